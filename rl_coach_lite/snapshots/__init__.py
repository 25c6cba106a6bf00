"""Environment snapshots: bytes from which another process continues exactly."""

from rl_coach_lite.snapshots.wrapper import Snapshotting

__all__ = ["Snapshotting"]
