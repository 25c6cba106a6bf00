"""HAC at three levels: a far spot, the next spot on the way there, and the push."""

from rl_coach_lite.presets.PointMaze_HAC import preset as two_levels

from rl_coach_lite import Mark, RelativeGoal

navigator, driver = two_levels.levels.values()

preset = two_levels.replace(
    levels={
        "navigator": navigator.replace(agent=navigator.agent.replace(discount=0.85, updates=16)),
        "guide": navigator.replace(
            agent=navigator.agent.replace(discount=0.85),
            directive=RelativeGoal(reach=6, shown_as="both"),
            steps_limit=6,
        ),
        "driver": driver.replace(directive=RelativeGoal(reach=2.5), steps_limit=30),
    },
    steps=480_000,
    mark=Mark(success_rate=0.85),
)
