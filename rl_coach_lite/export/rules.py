"""Each built-in directive kind's `accept`, `show` and `check`. They mirror `levels/`."""

import math

import numpy as np

from rl_coach_lite.directives.base import Rule
from rl_coach_lite.directives.goals import GoalRule, TaskGoalRule
from rl_coach_lite.directives.skills import MemberRule, SkillRule
from rl_coach_lite.directives.subgoals import AbsoluteRule, RelativeRule, TableRule
from rl_coach_lite.export.graph import Expression, Integers, Unexportable, join, turn

KNOWN = (Rule, TaskGoalRule, AbsoluteRule, RelativeRule, TableRule, SkillRule, MemberRule)


def require_known(rule: Rule) -> None:
    if type(rule) not in KNOWN:
        raise Unexportable(f"its directive's {type(rule).__name__}, which is your own code")


def accept(rule: Rule, numbers: Expression, action: Expression) -> Expression:
    if isinstance(rule, TaskGoalRule):
        if rule.desired is None:
            return numbers.graph.zeros(rule.width) + rule.fixed
        return numbers[rule.desired]
    if isinstance(rule, RelativeRule):
        return _achieved(rule, numbers) + _turned(rule, numbers, action, 1)
    return action.look_up(rule.table) if isinstance(rule, TableRule) else action[: rule.width]


def show(rule: Rule, numbers: Expression, directive: Expression) -> Expression:
    if isinstance(rule, SkillRule):
        return directive.equals(np.arange(len(rule.skill.names)))
    if isinstance(rule, TableRule) and rule.one_hot:
        gaps = directive.reshape(1, rule.width).op("Sub", rule.table, shape=rule.table.shape)
        gaps = _wrapped(rule, gaps) / rule.tolerance
        squares = (gaps * gaps).op("ReduceSum", Integers([2]), keepdims=0, shape=gaps.shape[:1])
        return (squares * -1).argmax().equals(np.arange(len(rule.table)))
    if not isinstance(rule, GoalRule) or rule.goal.shown_as == "absolute":
        return directive
    offset = _turned(rule, numbers, _offset(rule, numbers, directive), -1)
    if limit := rule.goal.offset_limit:
        offset /= rule.tolerance
        offset *= offset.norm().op("Max", limit).op("Reciprocal") * limit
    return offset if rule.goal.shown_as == "offset" else join(directive, offset)


def check(rule: Rule, numbers: Expression, directive: Expression) -> Expression | None:
    """Whether each row must hand back, or None if the directive never ends an attempt."""
    if isinstance(rule, SkillRule) and rule.skill.until:
        raise Unexportable("the `until` functions of its Skill")
    if not (isinstance(rule, GoalRule) and rule.goal.ends_when_reached):
        return None
    done = (_offset(rule, numbers, directive) / rule.tolerance).norm().op("LessOrEqual", 1)
    if isinstance(rule, TaskGoalRule):
        moved = (accept(rule, numbers, directive) - directive).op("Sign").norm().cast(bool)
        done = done.op("Or", moved)
    return done


def _achieved(rule: GoalRule, numbers: Expression) -> Expression:
    if rule.columns is None:
        raise Unexportable("the `achieved` function of its goal")
    return numbers[rule.columns]


def _wrapped(rule: GoalRule, gaps: Expression) -> Expression:
    if not rule.goal.angles:
        return gaps
    turns = ((gaps + math.pi) / math.tau).op("Floor")
    return gaps - turns * (math.tau * np.isin(np.arange(rule.width), rule.goal.angles))


def _offset(rule: GoalRule, numbers: Expression, directive: Expression) -> Expression:
    return _wrapped(rule, directive - _achieved(rule, numbers))


def _turned(rule: GoalRule, numbers: Expression, offset: Expression, way: int) -> Expression:
    if rule.heading is None:
        return offset
    angle = numbers[rule.heading] * way
    return join(turn(offset[:2], angle.op("Cos"), angle.op("Sin")), offset[2:])
