"""A place in a recording to come back to."""

from __future__ import annotations

import os
import sys
import weakref
from dataclasses import dataclass, field
from typing import Any

from reel import Store


class Unflushed:
    """Frames that other processes may not see yet. The moments among them share it."""

    def __init__(self, store: Store) -> None:
        self.store: Store | None = store

    def flush(self) -> None:
        """Make the frames visible. Only the first call does anything."""
        if self.store is not None:
            self.store.flush()
            self.store = None


_in_moments: weakref.WeakSet[Unflushed] = weakref.WeakSet()


def _flush_for_fork() -> None:
    """A forked process inherits moments without their being pickled."""
    for unflushed in list(_in_moments):
        unflushed.flush()


if sys.platform != "win32":
    os.register_at_fork(before=_flush_for_fork)


@dataclass(frozen=True)
class Moment:
    """A step of a recorded episode, for Record.restore. str() gives its SPEC.

    It is good in any process once it has been pickled or inherited by a fork, or the store flushed.
    """

    __module__ = "reel.gym"  # So that a saved pickle outlasts this file's name.

    #: The branch, as RECORDING/BRANCH.
    branch: str
    #: How many steps of the episode came before it.
    frame: int
    #: Of the whole episode up to here, so that no other can pass for it.
    _checksum: int = field(repr=False)
    _unflushed: Unflushed | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self._unflushed is not None:
            _in_moments.add(self._unflushed)

    def __str__(self) -> str:
        return f"{self.branch}@{self.frame}"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._unflushed is not None:
            self._unflushed.flush()
        return Moment, (self.branch, self.frame, self._checksum)

    def __deepcopy__(self, memo: dict[int, Any]) -> Moment:
        return self
