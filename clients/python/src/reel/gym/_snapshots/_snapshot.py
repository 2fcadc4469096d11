"""What reel knows about the state of one class."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any


@dataclass(frozen=True)
class Snapshot:
    """Saves and loads the state that a class adds to that of its base classes.

    np_random is no part of it. With no fields given, the class adds no state.
    """

    #: Returns the state as plain data, which is encoded before the next step.
    save: Callable[[Any], Any] | None = None
    load: Callable[[Any, Any], None] | None = None
    #: Is called once for each instance, before any save or load.
    attach: Callable[[Any], None] | None = None
    #: Whether a loaded instance goes on as the saved one does, in mid-episode too.
    exact: Callable[[Any], bool] = lambda _: True
    #: A keyframe may now and then replay wrongly, so the episode's start is worth a try.
    keyframes_may_fail: bool = False
    #: For a class that is replayed from its reset: is saved after that reset, and
    #: loaded before it is done again.
    after_reset: bool = False
    #: The wrapper only watches: it changes no action, observation, reward or flag.
    passive: bool = False
    #: Steps between keyframes, for an environment.
    keyframe_every: int | None = None
    #: The module that does the simulation, whose version is recorded.
    engine: str | None = None


def attributes(*names: str, **fields: Any) -> Snapshot:
    """Return the Snapshot of a class whose state is those attributes, as `a` or `a.b`."""
    if not names:
        return Snapshot(**fields)
    getters = [attrgetter(name) for name in names]

    def save(layer: Any) -> list[Any]:
        return [get(layer) for get in getters]

    def load(layer: Any, values: list[Any]) -> None:
        for name, value in zip(names, values, strict=True):
            owner, _, last = name.rpartition(".")
            setattr(attrgetter(owner)(layer) if owner else layer, last, value)

    return Snapshot(save, load, **fields)
