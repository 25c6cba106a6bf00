"""Skills_DIAYN without its skills: the top level's agent acts on the environment itself."""

from rl_coach_lite.presets.Skills_DIAYN import preset as with_skills

chooser = with_skills.levels["chooser"]
preset = with_skills.replace(levels={}, agent=chooser.agent, filters=chooser.filters)
