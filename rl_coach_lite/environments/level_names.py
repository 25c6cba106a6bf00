"""RL Coach's short names of Atari, MuJoCo and Fetch levels, such as `half_cheetah`."""

_ATARI = """
    air_raid alien amidar assault asterix asteroids atlantis bank_heist battle_zone beam_rider
    berzerk bowling boxing breakout carnival centipede chopper_command crazy_climber demon_attack
    double_dunk elevator_action enduro fishing_derby freeway frostbite gopher gravitar hero
    ice_hockey jamesbond journey_escape kangaroo krull kung_fu_master montezuma_revenge ms_pacman
    name_this_game phoenix pitfall pong pooyan private_eye qbert riverraid road_runner robotank
    seaquest skiing solaris space_invaders star_gunner tennis time_pilot tutankham up_n_down venture
    video_pinball wizard_of_wor yars_revenge zaxxon
"""
_MUJOCO = """
    ant half_cheetah hopper humanoid humanoid_standup inverted_double_pendulum inverted_pendulum
    pusher reacher swimmer walker2d
"""
_FETCH = "pick_and_place push reach slide"


def _ids(names: str, pattern: str) -> dict[str, str]:
    """The id of each name: `pattern`, filled with the name's capitalized words."""
    return {
        name: pattern.format("".join(word.capitalize() for word in name.split("_")))
        for name in names.split()
    }


LEVEL_IDS = _ids(_ATARI, "ALE/{}-v5") | _ids(_MUJOCO, "{}-v5") | _ids(_FETCH, "Fetch{}-v4")
REMOVED_LEVELS = ("striker", "thrower")  # MuJoCo tasks that Gymnasium does not have
