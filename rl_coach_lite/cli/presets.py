"""The commands about presets: `list`, `show` and `validate`."""

import logging
import tempfile
import textwrap
from argparse import Namespace
from typing import Any

from rl_coach_lite.api import train as train_api
from rl_coach_lite.cli.outcome import Outcome, evaluation_data, table
from rl_coach_lite.config.explaining import as_flags, explain
from rl_coach_lite.config.lookup import find_preset, preset_names, resolve, with_environment
from rl_coach_lite.core.errors import InputError

log = logging.getLogger(__name__)
LIST_WIDTH = 100
NAME_WIDTH = 30
LIST_FOOTER = (
    "Train one with `coach -p NAME`, and see its settings with `coach show NAME`.\n"
    "-lvl takes another task: a Gymnasium id, or a short name such as breakout, hopper or push."
)


def list_presets(args: Namespace) -> Outcome:
    """`coach list`: the presets that ship with the package."""
    entries = []
    for named in map(find_preset, preset_names()):
        mark = named.preset.mark
        entries.append(
            {
                "name": named.name,
                "env": named.preset.env.name,
                "steps": named.preset.steps,
                "mark": dict(mark) if mark else None,
                "summary": named.summary,
            }
        )
    return Outcome({"presets": entries}, _grouped(entries))


def _grouped(entries: list[dict[str, Any]]) -> str:
    """The presets under a heading for each first word of their names, such as Atari."""
    families: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        families.setdefault(entry["name"].partition("_")[0], []).append(entry)
    groups = {family: members for family, members in families.items() if len(members) > 1}
    groups["Others"] = [members[0] for members in families.values() if len(members) == 1]

    sections = [_section(heading, members) for heading, members in groups.items()]
    return "\n\n".join([*sections, LIST_FOOTER])


def _section(heading: str, entries: list[dict[str, Any]]) -> str:
    """Some presets with their summaries. An environment that they all have is named only once."""
    is_shared = len({entry["env"] for entry in entries}) == 1
    lines = [f"{heading} [{entries[0]['env'] or '--data'}]" if is_shared else heading]
    for entry in entries:
        lines += textwrap.wrap(
            entry["summary"] if is_shared else f"{entry['summary']} [{entry['env']}]",
            LIST_WIDTH,
            initial_indent=f"  {entry['name']}  ".ljust(NAME_WIDTH),
            subsequent_indent=" " * NAME_WIDTH,
            break_on_hyphens=False,
        )
    return "\n".join(lines)


def show(args: Namespace) -> Outcome:
    """`coach show`: every setting of a preset, as the flags change it."""
    named = find_preset(args.preset)
    env = with_environment(named.preset.env, args.env, dict(args.env_arg), args.max_episode_steps)
    budget = {"steps": args.steps, "data": args.data, "updates": args.updates}
    preset = resolve(named.preset, env, args.custom_parameter, **budget)
    data = {"preset": named.name, "settings": [setting._asdict() for setting in explain(preset)]}
    return Outcome(data, f"# {named.name}. {named.summary}\n{as_flags(preset)}")


def validate(args: Namespace) -> Outcome:
    """`coach validate`: trains presets, and fails if one misses its mark."""
    from rl_coach_lite.reporting.progress import ProgressDisplay, describe

    presets = [find_preset(source) for source in args.presets or preset_names()]
    for named in presets:
        if named.preset.mark is None and args.presets:
            raise InputError(f"{named.name} has no mark to validate against.")

    results = []
    rows: list[list[object]] = [["preset", "seed", "steps", "seconds", "score", "mark", ""]]
    with tempfile.TemporaryDirectory() as scratch:
        for named in presets:
            mark = named.preset.mark
            if mark is None:
                continue
            for seed in args.seeds:
                log.info("%s, seed %d: needs %s", named.name, seed, mark)
                result = train_api.train(
                    named,
                    seed=seed,
                    eval_episodes=mark.episodes,
                    experiment_path=args.experiment_path or scratch,
                    num_workers=args.num_workers,
                    listeners=[ProgressDisplay()],
                )
                assert result.evaluation
                passed = mark.met_by(result.evaluation)
                seconds = result.steps / result.steps_per_second
                results.append(
                    {
                        "preset": named.name,
                        "seed": seed,
                        "steps": result.steps,
                        "seconds": seconds,
                        "evaluation": evaluation_data(result.evaluation),
                        "passed": passed,
                    }
                )
                score = describe(result.evaluation)
                verdict = "pass" if passed else "MISS"
                rows.append(
                    [named.name, seed, result.steps, f"{seconds:.0f}", score, mark, verdict]
                )

    all_passed = all(entry["passed"] for entry in results)
    data = {"passed": all_passed, "results": results}
    return Outcome(data, table(rows), status=0 if all_passed else 1)
