"""Actions as the inputs of a recording.

An input is one of:

- nothing: an idle entry, which stands for the space's zero action;
- _RAW and the elements of an array that has the space's dtype and shape;
- any action, encoded;
- RESEED and an encoded pair: the state to give np_random, and then an input.
"""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import create_zero_array

from reel.gym._encoding import decode, encode

_RAW = b"\x00"
RESEED = b"\x01"

_INTEGERS = (int, np.int64, np.int32)
_MAX_REMEMBERED = 1024


class Inputs:
    """Converts the actions of one space."""

    def __init__(self, space: gym.Space[Any]) -> None:
        self._space = space
        self._dtype = space.dtype
        self._shape = space.shape
        # Discrete actions recur, so each is converted once. 1 equals np.int64(1),
        # so each type has a table of its own.
        self._inputs: dict[type, dict[int, bytes]] = {kind: {} for kind in _INTEGERS}
        self._actions: dict[bytes, Any] = {}

    def input(self, action: Any) -> bytes:
        """Return the input that stands for an action."""
        kind = type(action)
        if kind is np.ndarray:
            if action.shape == self._shape and action.dtype == self._dtype:
                return _RAW + action.tobytes()  # type: ignore[no-any-return]
            return encode(action)
        known = self._inputs.get(kind)
        if known is None:
            return encode(action)
        data = known.get(action)
        if data is None:
            data = encode(action)
            if len(known) < _MAX_REMEMBERED:
                known[action] = data
        return data

    def action(self, data: bytes) -> Any:
        """Return the action of an input that does not reseed."""
        if data[:1] == _RAW:
            elements = np.frombuffer(bytearray(data[1:]), self._dtype)
            return elements.reshape(self._shape)
        action = self._actions.get(data)
        if action is None:
            action = decode(data) if data else create_zero_array(self._space)
            if type(action) in _INTEGERS and len(self._actions) < _MAX_REMEMBERED:
                self._actions[data] = action
        return action


def reseeding(generator: Any, data: bytes) -> bytes:
    """Return an input that sets np_random to a state, and then does as data does."""
    return RESEED + encode((generator, data))


def split_reseeding(data: bytes) -> tuple[Any, bytes]:
    """Undo reseeding()."""
    generator, data = decode(data[1:])
    return generator, data
