"""What a machine needs beyond recording, for replay-probe to drive and show it."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from reel.gym._generators import load_generator, save_generator
from reel.gym._layers import Env
from reel.gym._machine import Machine


class ServedMachine(Machine):
    """Starts from a reset, makes up inputs, and has a picture and RAM where the environment does."""

    def __init__(self, make_env: Callable[[], Env], seed: int) -> None:
        super().__init__(make_env)
        self.reset(seed)
        self._space = copy.deepcopy(self.env.action_space)
        self._memory = _memory_of(self.env.unwrapped)
        # A machine declares what it has by its attributes.
        if self._can_draw():
            self.picture = self._picture
        if self._memory:
            self.ram = self._memory.regions

    def random_input(self, seed: int) -> bytes:
        """Return an action from the space, by the seed alone."""
        self._space.seed(seed)
        return self._inputs.input(self._space.sample())

    def step(self, input: bytes) -> None:
        if self._memory:
            self._memory.write_back()
        super().step(input)

    def snapshot(self) -> bytes:
        if self._memory and self._memory.write_back():
            self._start = None
        return super().snapshot()

    def restore(self, state: bytes) -> None:
        super().restore(state)
        if self._memory:
            self._memory.look_at(self.env.unwrapped)

    def _picture(self) -> Any:
        if self._start is not None and hasattr(self.env.unwrapped, "em") and _is_picture(self.observation):
            return self.observation  # stable-retro draws nothing at a restore.
        # Some wrappers draw from np_random to render, which must not change what follows.
        generator = save_generator(self.env)
        picture = self.env.render()
        load_generator(self.env, generator)
        return picture

    def _can_draw(self) -> bool:
        if self.env.render_mode != "rgb_array":
            return False
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return _is_picture(self._picture())
        except Exception as error:  # Such as no pygame, or no OpenGL for MuJoCo.
            print(f"warning: {self.description.name} has no picture here: {error}", file=sys.stderr)
            return False


def _is_picture(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.uint8 and value.shape[2:] == (3,)


class _Memory:
    """An emulator's RAM as a buffer. What is written there reaches the emulator before it next runs."""

    def __init__(self, base: Any, read: Callable[[Any], Any], write: Callable[[Any, int, int], None]) -> None:
        self._read, self._write = read, write
        self.look_at(base)

    def look_at(self, base: Any) -> None:
        self._base = base
        self._shown: Any = None
        self._before: Any = None

    def regions(self) -> dict[str, Any]:
        if self._shown is None:
            self._before = self._read(self._base)
            self._shown = self._before.copy()
        return {"ram": self._shown}

    def write_back(self) -> bool:
        """Say whether anything had been written."""
        shown, self._shown = self._shown, None
        changed = [] if shown is None else np.flatnonzero(shown != self._before).tolist()
        for offset in changed:
            self._write(self._base, offset, int(shown[offset]))
        return bool(changed)


def _memory_of(base: Any) -> _Memory | None:
    if hasattr(base, "ale"):
        return _Memory(base, lambda env: env.ale.getRAM(), lambda env, offset, byte: env.ale.setRAM(offset, byte))
    if hasattr(base, "em") and hasattr(base, "get_ram"):
        return _Memory(base, lambda env: env.get_ram(), _write_retro)
    return None


def _write_retro(env: Any, offset: int, byte: int) -> None:
    import stable_retro  # type: ignore[import-untyped]

    # get_ram() joins the blocks in the order of their addresses. It has the Genesis's
    # words in this machine's order of bytes, and assign() takes the console's.
    *_, word_size = stable_retro.get_system_info(env.system).get("overlay", [1])
    offset ^= word_size - 1
    for address, block in sorted(env.data.memory.blocks.items()):
        if offset < len(block):
            env.data.memory.assign(address + offset, "|u1", byte)
            return
        offset -= len(block)
