"""The Kubernetes manifests of one run, as plain data: Redis, a trainer and its workers."""

import hashlib
import re
import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from rl_coach_lite.core.errors import InputError

Manifest = dict[str, Any]

REDIS_IMAGE = "redis:8"
REDIS_PORT = 6379
USER = 10001  # as in docker/Dockerfile
GRACE_SECONDS = 60  # from SIGTERM, for the trainer's last checkpoint
RETRIES = 6  # of a pod that fails for another reason than bad input
# The password goes in on standard input, where no process list shows it.
REDIS_SCRIPT = f"""\
case "$REDIS_PASSWORD" in ""|*[!A-Za-z0-9._~-]*)
  echo "REDIS_PASSWORD goes into a URL: use letters, digits and ._~- only." >&2; exit 2
esac
exec redis-server - --port {REDIS_PORT} --save "" <<EOF
requirepass $REDIS_PASSWORD
EOF
"""
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"


def object_name(run: str) -> str:
    """The name that a run's Kubernetes objects begin with. No two runs share one.

    It is a DNS label with room for a role and a pod's index. A run's name that is no such label
    is simplified, and gets a hash of itself appended.
    """
    looks_hashed = re.search(r"-[0-9a-f]{8}$", run)
    if re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", run) and not looks_hashed:
        return run
    plain = unicodedata.normalize("NFKD", run).encode("ascii", "ignore").decode().lower()
    stem = "-".join(re.findall(r"[a-z0-9]+", plain))
    if not stem[:1].isalpha():
        stem = f"run-{stem}"
    digest = hashlib.sha256(run.encode()).hexdigest()
    return f"{stem[:31].rstrip('-')}-{digest[:8]}"


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """One run on Kubernetes: a Redis server, a Job for the trainer and a Job for the workers."""

    name: str
    """From `object_name`."""
    namespace: str | None
    secret: str
    """The name of the Secret that holds Redis's password and S3's keys."""
    image: str
    worker_image: str
    workers: int
    trainer_flags: Sequence[str]
    """They reach `coach` exactly as they are given, as do `worker_flags`."""
    worker_flags: Sequence[str]

    def __post_init__(self) -> None:
        if self.namespace is not None and not re.fullmatch(_DNS_LABEL, self.namespace):
            raise InputError(
                f"--namespace {self.namespace!r} is not a Kubernetes name: use at most 63 "
                "lower-case letters, digits and inner dashes."
            )
        if len(self.secret) > 253 or not re.fullmatch(_DNS_NAME, self.secret):
            # The text is not repeated: it may be the password itself.
            raise InputError(
                "--secret is the name of a Secret: lower-case letters, digits, inner dashes, dots."
            )
        for image in (self.image, self.worker_image):
            if not re.fullmatch(r"[\w\[][\w.:/@\[\]-]*", image, re.ASCII):
                raise InputError(f"{image!r} is not an image such as registry/name:tag.")

    def manifests(self) -> list[Manifest]:
        """All objects of the run, in the order in which to apply them."""
        return [self._redis(), self._service(), self._trainer(), self._workers()]

    def _redis(self) -> Manifest:
        container = {
            "image": REDIS_IMAGE,
            "command": ["sh", "-c", _literal(REDIS_SCRIPT)],
            "env": [self._password()],
            "ports": [{"containerPort": REDIS_PORT}],
            "readinessProbe": {"tcpSocket": {"port": REDIS_PORT}, "periodSeconds": 2},
            "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}},
        }
        spec = {
            "replicas": 1,
            "strategy": {"type": "Recreate"},  # two servers at once would split the run
            "selector": {"matchLabels": self._labels("redis")},
            "template": self._pod("redis", container, "Always"),
        }
        return self._object("apps/v1", "Deployment", "redis", spec)

    def _service(self) -> Manifest:
        spec = {"selector": self._labels("redis"), "ports": [{"port": REDIS_PORT}]}
        return self._object("v1", "Service", "redis", spec)

    def _trainer(self) -> Manifest:
        container = {
            **self._coach(self.image, "trainer", self.trainer_flags),
            "envFrom": [{"secretRef": {"name": self.secret}}],  # only the trainer gets S3's keys
            "resources": {"requests": {"cpu": "1", "memory": "2Gi"}},
        }
        spec = {
            "backoffLimit": RETRIES,
            "podFailurePolicy": _failure_policy("FailJob"),
            "template": self._pod("trainer", container, "Never"),
        }
        return self._object("batch/v1", "Job", "trainer", spec)

    def _workers(self) -> Manifest:
        container = self._coach(self.worker_image, "rollout-worker", self.worker_flags)
        container["args"] += ["--worker-id", "$(JOB_COMPLETION_INDEX)"]
        container["resources"] = {"requests": {"cpu": "500m", "memory": "256Mi"}}
        spec = {
            "completionMode": "Indexed",
            "completions": self.workers,
            "parallelism": self.workers,
            "backoffLimitPerIndex": RETRIES,  # the others take over from a worker that stays away
            "podFailurePolicy": _failure_policy("FailIndex"),
            "template": self._pod("workers", container, "Never"),
        }
        return self._object("batch/v1", "Job", "workers", spec)

    def _coach(self, image: str, command: str, flags: Sequence[str]) -> Manifest:
        url = f"redis://:$(REDIS_PASSWORD)@{self.name}-redis:{REDIS_PORT}/0"
        return {
            "image": image,
            "command": ["coach"],
            "args": [command, *map(_literal, flags)],
            "env": [self._password(), {"name": "COACH_REDIS_URL", "value": url}],
        }

    def _password(self) -> Manifest:
        reference = {"name": self.secret, "key": "REDIS_PASSWORD"}
        return {"name": "REDIS_PASSWORD", "valueFrom": {"secretKeyRef": reference}}

    def _pod(self, role: str, container: Manifest, restart: str) -> Manifest:
        limits = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        return {
            "metadata": {"labels": self._labels(role)},
            "spec": {
                "restartPolicy": restart,
                "terminationGracePeriodSeconds": GRACE_SECONDS,
                "automountServiceAccountToken": False,
                "enableServiceLinks": False,
                "securityContext": {
                    "runAsNonRoot": True,
                    "runAsUser": USER,
                    "runAsGroup": USER,
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "containers": [{"name": role, **container, "securityContext": limits}],
            },
        }

    def _object(self, version: str, kind: str, role: str, spec: Manifest) -> Manifest:
        metadata: Manifest = {"name": f"{self.name}-{role}"}
        if self.namespace:
            metadata["namespace"] = self.namespace
        metadata["labels"] = self._labels(role)
        return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}

    def _labels(self, role: str) -> dict[str, str]:
        return {
            "app.kubernetes.io/name": "rl-coach-lite",
            "app.kubernetes.io/instance": self.name,
            "app.kubernetes.io/component": role,
        }


def _failure_policy(on_bad_input: str) -> Manifest:
    """When a Job retries a pod: an eviction uses up no retry, and bad input gets none."""
    evicted = [{"type": "DisruptionTarget", "status": "True"}]
    bad_input = {"operator": "In", "values": [InputError.exit_status]}
    return {
        "rules": [
            {"action": "Ignore", "onPodConditions": evicted},
            {"action": on_bad_input, "onExitCodes": bad_input},
        ]
    }


def _literal(text: str) -> str:
    """Escapes a word of a container's command, in which Kubernetes would expand $(NAME)."""
    return text.replace("$", "$$")


class _Dumper(yaml.SafeDumper):
    """Writes YAML in which kubectl reads every string as a string."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Quotes all but plain words. PyYAML alone would leave y, n and 1e3 bare."""
        bare = re.fullmatch(r"[A-Za-z][\w./-]+", text, re.ASCII)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if bare else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(manifests: Sequence[Manifest]) -> str:
    """The manifests as one YAML file."""
    return yaml.dump_all(manifests, Dumper=_Dumper, sort_keys=False, width=sys.maxsize)
