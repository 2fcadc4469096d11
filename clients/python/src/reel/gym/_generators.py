"""The state of an environment's np_random, as plain data."""

from __future__ import annotations

import struct
from typing import Any

import gymnasium as gym
import numpy as np

_KINDS = {
    kind.__name__: kind
    for kind in (
        np.random.MT19937,
        np.random.PCG64,
        np.random.PCG64DXSM,
        np.random.Philox,
        np.random.SFC64,
    )
}

# Gymnasium's own kind is kept in 37 bytes, since every episode stores one.
_PCG64 = struct.Struct("<16s16sBI")


def save_generator(env: gym.Env[Any, Any]) -> Any:
    """Return the state of env.np_random."""
    state = env.np_random.bit_generator.state
    if state["bit_generator"] != "PCG64":
        return state
    return _PCG64.pack(
        state["state"]["state"].to_bytes(16, "little"),
        state["state"]["inc"].to_bytes(16, "little"),
        state["has_uint32"],
        state["uinteger"],
    )


def load_generator(env: gym.Env[Any, Any], state: Any) -> None:
    """Set env.np_random, in place if it can, since others may hold it."""
    if isinstance(state, bytes):
        position, increment, has_uint32, uinteger = _PCG64.unpack(state)
        state = {
            "bit_generator": "PCG64",
            "state": {
                "state": int.from_bytes(position, "little"),
                "inc": int.from_bytes(increment, "little"),
            },
            "has_uint32": has_uint32,
            "uinteger": uinteger,
        }
    kind = _KINDS[state["bit_generator"]]
    # numpy takes a position on trust, and would read outside its buffer.
    if not 0 <= state["state"].get("pos", 0) <= 624 or state.get("buffer_pos", 0) < 0:
        raise ValueError("a generator's position is out of range")
    if type(env.np_random.bit_generator) is not kind:
        env.np_random = np.random.Generator(kind())
    env.np_random.bit_generator.state = state
