"""What an agent or a directive kind of your own is made from, and the check that it must pass."""

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.api.conformance import check_conformance
from rl_coach_lite.checkpoints.savers import Value
from rl_coach_lite.core.protocols import Decision
from rl_coach_lite.core.transitions import End
from rl_coach_lite.directives.base import Directive, Rule

__all__ = ["Agent", "Decision", "Directive", "End", "Rule", "Value", "check_conformance"]
