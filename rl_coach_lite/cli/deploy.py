"""`coach deploy`: checks a run's flags here, and writes the manifests that pass them on."""

import logging
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from rl_coach_lite.cli.outcome import Outcome
from rl_coach_lite.config.lookup import (
    NamedPreset,
    check_target,
    find_preset,
    resolve,
    with_environment,
)
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.distributed.kubernetes import Cluster, object_name, to_yaml
from rl_coach_lite.distributed.launch import MOST_WORKERS
from rl_coach_lite.levels.config import Level, Pretrained

log = logging.getLogger(__name__)
# Every other flag goes to the trainer.
_DEPLOY_ONLY = {"words", "json", "image", "worker_image", "namespace", "secret", "output"}


def deploy(args: Namespace) -> Outcome:
    """`coach deploy`: prints the Kubernetes manifests of a run, or writes them to `-o`."""
    _check_flags(args)
    named_preset = find_preset(args.preset)
    config = _resolve(named_preset, args)
    for_trainer = {name: value for name, value in vars(args).items() if name not in _DEPLOY_ONLY}
    for_trainer["env_arg"] = _typed_env_args(args.words)
    for_workers = {key: for_trainer[key] for key in ("preset", "experiment_name", "worker_timeout")}
    if config.env.source != named_preset.preset.env.source:  # by -lvl or by -cp
        for_workers["env"] = config.env.name
    name = object_name(args.experiment_name)
    cluster = Cluster(
        name=name,
        namespace=args.namespace,
        secret=f"{name}-secrets" if args.secret is None else args.secret,
        image=args.image,
        worker_image=args.image if args.worker_image is None else args.worker_image,
        workers=args.num_workers,
        trainer_flags=_flags(for_trainer),
        worker_flags=_flags(for_workers),
    )
    manifests = cluster.manifests()
    text = to_yaml(manifests).rstrip("\n")
    if args.output:
        try:
            Path(args.output).expanduser().write_text(f"{text}\n")
        except OSError as error:
            raise InputError(f"{args.output} cannot be written: {error.strerror}.") from None
        text = f"Wrote {args.output}, which needs the Secret {cluster.secret}."
    for needed in _local_inputs(named_preset, config, args):
        log.warning("The manifests do not carry %s: the images must have it.", needed)
    data = {"name": name, "secret": cluster.secret, "output": args.output, "manifests": manifests}
    return Outcome(data, text)


def _check_flags(args: Namespace) -> None:
    try:
        "".join(args.words).encode()
    except UnicodeEncodeError:
        raise InputError("A manifest holds only UTF-8 text, and a flag has other bytes.") from None
    if not args.preset:
        raise InputError("Name a preset with -p. `coach list` shows them.")
    if not args.experiment_name:
        raise InputError("Name the run with -e. Its trainer and workers meet by that name.")
    folder = PurePosixPath(args.experiment_name)
    if folder.is_absolute() or ".." in folder.parts or len(bytes(folder)) > 255:
        raise InputError("-e names a folder in the pod: at most 255 bytes, no '..' or leading '/'.")
    if not 1 <= args.num_workers <= MOST_WORKERS:
        raise InputError(f"Give the number of workers with -n, from 1 to {MOST_WORKERS}.")
    if not args.worker_timeout > 0:
        raise InputError("--worker-timeout must be above 0.")
    # Not by opening the store: the cluster's credentials need not be on this machine.
    store = re.fullmatch(r"(?is)s3://[\w.-]+(/.*)?", args.store or "")
    if not store or {".", ".."} & set(args.store.split("/")):
        raise InputError(
            "Give --store s3://bucket/prefix, without keys, '.' or '..'. A pod's own files are "
            "lost with it, and its replacement resumes from the store."
        )


def _resolve(named_preset: NamedPreset, args: Namespace) -> Preset:
    config = resolve(
        named_preset.preset,
        with_environment(
            named_preset.preset.env, args.env, dict(args.env_arg), args.max_episode_steps
        ),
        args.custom_parameter,
        steps=args.steps,
        data=args.data,
        updates=args.updates,
        seed=args.seed,
        eval_episodes=args.eval_episodes,
        checkpoint_seconds=args.checkpoint_save_secs,
        checkpoint_steps=args.checkpoint_steps,
    )
    if args.apply_stop_condition:
        check_target(config)
    if args.weights_only and not args.checkpoint_restore_dir:
        raise InputError("--weights-only needs -crd SOURCE.")
    return config


def _typed_env_args(words: list[str]) -> list[str]:
    """Each --env-arg as typed, since a parsed value does not always print back to its text."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--env-arg", "--env_arg", action="append", default=[])
    return parser.parse_known_args(words)[0].env_arg


def _flags(values: dict[str, Any]) -> list[str]:
    """`values` as flags. Each is one word, --name=value, so that a value may begin with a dash."""
    flags = []
    for name, given in values.items():
        flag = f"--{name.replace('_', '-')}"
        repeats = given if isinstance(given, list) else [given]
        for value in repeats:
            if value is True:
                flags.append(flag)
            elif value is not None and value is not False:
                flags.append(f"{flag}={value}")
    return flags


def _local_inputs(named_preset: NamedPreset, config: Preset, args: Namespace) -> list[str]:
    """The files and modules of this machine that the run needs."""
    needed = [args.preset] if named_preset.file else []
    needed += [source for source in config.data if "://" not in source]
    if config.env.source != named_preset.preset.env.source and ":" in config.env.name:
        needed.append(config.env.name)
    sources = [args.checkpoint_restore_dir, *_pretrained_sources(config.stack.values())]
    return needed + [source for source in sources if source and "://" not in source]


def _pretrained_sources(levels: Iterable[Level]) -> Iterator[str]:
    for level in levels:
        if isinstance(level.agent, Pretrained):
            yield str(level.agent.source)
        yield from _pretrained_sources(member for _, member in level.members())
