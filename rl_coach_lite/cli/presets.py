"""The commands about presets: `list`, `show` and `validate`."""

import logging
import tempfile
from argparse import Namespace

from rl_coach_lite.api import train as train_api
from rl_coach_lite.cli.outcome import Outcome, evaluation_data, table
from rl_coach_lite.config.explaining import as_flags, explain
from rl_coach_lite.config.lookup import find_preset, preset_names, resolve, with_environment
from rl_coach_lite.core.errors import InputError

log = logging.getLogger(__name__)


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
    rows = [[entry["name"], entry["env"], entry["summary"]] for entry in entries]
    return Outcome({"presets": entries}, table(rows))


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
