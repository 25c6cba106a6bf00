from setuptools import find_packages, setup

# Elsewhere Box2D has no wheel, and environments/making.py says how to build it.
HAS_BOX2D = "python_version < '3.14' and (sys_platform != 'linux' or platform_machine != 'aarch64')"
EXTRAS = {
    "atari": ["ale-py>=0.12"],  # earlier ones cannot serialize the emulator's state
    "box2d": [f"box2d>=2.3.10; {HAS_BOX2D}", "pygame-ce>=2.5"],
    "gym": ["gym==0.26.2"],
    "minigrid": ["minigrid>=3.1"],  # 3.0 brings pygame, which overwrites pygame-ce
    # gymnasium-robotics 1.4 cannot build Fetch or the hand under later MuJoCo releases.
    "mujoco": ["mujoco>=3.3,<3.10", "gymnasium-robotics>=1.4"],
    "pettingzoo": ["pettingzoo>=1.28", "mpe2>=1.2", "pygame-ce>=2.5"],
    "ray": ["ray>=2.61,<2.62"],
    "render": ["imageio-ffmpeg>=0.6", "pygame-ce>=2.5"],
}
# Later dm_control releases need a later MuJoCo than the extra "mujoco" allows.
DM_CONTROL = ["dm_control>=1.0.41,<1.0.43", "mujoco>=3.8.1,<3.10"]
# Not in "all": they are large, or need packages that have no wheels for some platforms.
FURTHER_EXTRAS = {
    "dm-control": [*DM_CONTROL, "shimmy>=2"],
    "gpu": ["tensorflow[and-cuda]; sys_platform == 'linux'"],
    "highway": ["highway-env>=1.10"],
    "ogbench": [*DM_CONTROL, "ogbench>=1.2"],
    "panda": ["panda-gym>=3.0.7"],
}
ALL = sorted({need for needs in EXTRAS.values() for need in needs})

setup(
    packages=[*find_packages(include=["rl_coach_lite*"]), "rl_coach_lite.presets"],
    package_dir={"rl_coach_lite.presets": "presets"},
    package_data={"rl_coach_lite": ["py.typed"], "rl_coach_lite.reporting": ["*.html"]},
    extras_require={**EXTRAS, **FURTHER_EXTRAS, "all": ALL},
)
