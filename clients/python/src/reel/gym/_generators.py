"""The state of an environment's np_random, as plain data."""

from __future__ import annotations

import ctypes
import struct
from typing import Any

import gymnasium as gym
import numpy as np

from reel.gym._encoding import encode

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


class GeneratorWatch:
    """Tells whether an environment's np_random has moved. It is asked at every step, so it must be quick."""

    def __init__(self, base: gym.Env[Any, Any]) -> None:
        self._base = base
        self._watch()
        self.note()

    def note(self) -> None:
        """Remember where it is now."""
        if self._base._np_random is not self._generator:
            self._watch()
        self._noted = self._state.raw

    def has_moved(self) -> bool:
        """Say whether it has been drawn from or replaced since note()."""
        return self._base._np_random is not self._generator or self._state.raw != self._noted

    def _watch(self) -> None:
        self._generator = self._base.np_random
        self._state = _in_place(self._generator.bit_generator) or _Copied(self._generator.bit_generator)


class _Copied:
    """The state of any bit generator, by its documented and slower means."""

    def __init__(self, bits: np.random.BitGenerator) -> None:
        self._bits = bits

    @property
    def raw(self) -> bytes:
        return encode(self._bits.state)


def _in_place(bits: np.random.BitGenerator) -> Any:
    """Return a view of the bytes that are a PCG64's state, or None if it is not laid out as expected.

    They are a pointer and a spare 32-bit draw, and just after those the 32 bytes that it points to.
    """
    if type(bits) is not np.random.PCG64:
        return None
    start = bits.ctypes.state_address
    end = (ctypes.c_void_p.from_address(start).value or 0) + 32
    return (ctypes.c_char * (end - start)).from_address(start) if 32 < end - start <= 64 else None
