"""An environment as its layers: the unwrapped one, and each wrapper around it."""

from __future__ import annotations

import copy
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeAlias

import gymnasium as gym

from reel.gym._snapshots import is_builtin, snapshots_of

Env: TypeAlias = gym.Env[Any, Any]


def layers_of(env: Env) -> list[Env]:
    """Return the layers, from the unwrapped environment outwards."""
    layers = [env]
    while isinstance(layers[0], gym.Wrapper):
        layers.insert(0, layers[0].env)
    return layers


def is_passive(layer: Env) -> bool:
    """Say whether a layer only watches, so that a reader can do without it."""
    return is_builtin(layer) and snapshots_of(layer)[type(layer)].passive


def renewer(env: Env) -> Callable[[Env], Env]:
    """Return a function that makes env, however it is used from now on, as good as new.

    It is for an environment that came without the function that made it. An unwrapped
    environment that reel does not know is made again from its spec. Any other unknown
    layer gets back a copy of the attributes that it has now, if they can be copied.
    """
    layers = layers_of(env)
    spec = None if is_builtin(layers[0]) else layers[0].spec
    attributes = {
        index: _copy_attributes(vars(layer), layers, index)
        for index, layer in enumerate(layers)
        if not is_builtin(layer) and (index > 0 or spec is None)
    }

    def renew(env: Env) -> Env:
        layers = layers_of(env)
        if spec is not None:
            layers[0].close()
            layers[0] = gym.make(spec).unwrapped
        for index, saved in attributes.items():
            fresh = saved and _copy_attributes(saved, layers, index)
            if fresh:
                vars(layers[index]).clear()
                vars(layers[index]).update(fresh)
        for inner, wrapper in pairwise(layers):
            wrapper.env = inner  # type: ignore[attr-defined]
        return layers[-1]

    return renew


def _copy_attributes(attributes: dict[str, Any], layers: list[Env], index: int) -> dict[str, Any] | None:
    """Copy those of one layer, but not the layers or what belongs to lower ones."""
    shared = [*layers, *(v for layer in layers[:index] for v in vars(layer).values())]
    own = {name: value for name, value in attributes.items() if name != "env" or not index}
    try:
        return copy.deepcopy(own, {id(value): value for value in shared})
    except Exception:  # It holds a file, a lock or a native object.
        return None
