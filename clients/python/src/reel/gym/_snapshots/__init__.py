"""How each class of environment and wrapper is saved and loaded."""

from reel.gym._snapshots._registry import is_builtin, is_exact, register, snapshots_of
from reel.gym._snapshots._snapshot import Snapshot

__all__ = ["Snapshot", "is_builtin", "is_exact", "register", "snapshots_of"]
