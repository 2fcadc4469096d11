"""Finds the snapshots of a layer, which is an environment or one wrapper."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym

from reel._recorder import check_spacing
from reel.gym._snapshots import _atari, _box2d, _gymnasium, _mujoco, _retro, _snapshot
from reel.gym._snapshots._snapshot import Snapshot

# These go by name, so that reel imports no simulator that the user has not.
_BUILTIN = {
    **_gymnasium.SNAPSHOTS,
    **_mujoco.SNAPSHOTS,
    **_box2d.SNAPSHOTS,
    **_atari.SNAPSHOTS,
    **_retro.SNAPSHOTS,
}
_registered: dict[type, Snapshot] = {}


def register(
    cls: type[gym.Env[Any, Any]],
    save: Callable[[Any], Any] | None = None,
    load: Callable[[Any, Any], None] | None = None,
    *,
    attributes: Iterable[str] = (),
    keyframe_every: int | None = None,
) -> None:
    """Give exact snapshots to a class of environment or wrapper, but not its subclasses.

    Its state is either what save(env) returns and load(env, state) is given, or the
    named attributes. With neither, it has none. The state must be plain data: None,
    numbers, text, bytes, arrays, and lists, tuples, sets, deques and dicts of those.
    Leave out np_random and the state of base classes that have snapshots already.

    Register a class in each process that records or reads it, before Record or
    Dataset meets it.
    """
    if not (isinstance(cls, type) and issubclass(cls, gym.Env)):
        raise TypeError(f"register takes a class of environment or wrapper, not {cls!r}")
    names = [attributes] if isinstance(attributes, str) else list(attributes)
    if (save is None) != (load is None) or (save is not None and names):
        raise TypeError("register takes both save and load, or else attributes")
    check_spacing(keyframe_every)
    if save is None:
        _registered[cls] = _snapshot.attributes(*names, keyframe_every=keyframe_every)
    else:
        _registered[cls] = Snapshot(save, load, keyframe_every=keyframe_every)


def snapshots_of(layer: gym.Env[Any, Any]) -> dict[type, Snapshot]:
    """Return those of a layer's class and its base classes, the most basic first."""
    found = {cls: _lookup(cls) for cls in reversed(type(layer).__mro__)}
    return {cls: snapshot for cls, snapshot in found.items() if snapshot is not None}


def is_builtin(layer: gym.Env[Any, Any]) -> bool:
    """Say whether reel itself knows all that a layer keeps from episode to episode."""
    return _name(type(layer)) in _BUILTIN and not _is_patched(layer)


def is_exact(layer: gym.Env[Any, Any]) -> bool:
    """Say whether a layer's snapshots hold all its state.

    A subclass may have added state, so it counts only if it is registered itself.
    """
    if type(layer) not in _registered and not is_builtin(layer):
        return False
    return all(snapshot.exact(layer) for snapshot in snapshots_of(layer).values())


def _lookup(cls: type) -> Snapshot | None:
    return _registered.get(cls) or _BUILTIN.get(_name(cls))


def _name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _is_patched(layer: gym.Env[Any, Any]) -> bool:
    return "step" in vars(layer) or "reset" in vars(layer)
