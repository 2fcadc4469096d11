"""A Gymnasium environment as one of reel's machines.

A state is a kind (one byte), the checksum (u32) and an encoded list:

- _KEYFRAME: np_random, and what each layer saved.
- _START: the same just after a reset, and the observation that it returned.
- _SEED, where a layer has no exact snapshots: np_random before the reset, what the
  layers carried into it, and its seed and options. To restore is to reset again.

The checksum is a running CRC of the start and of each input, observation, reward and
flag since. So it stands for a whole history, and a wrong step spoils all that follow.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any, NamedTuple, SupportsFloat, TypeAlias
from zlib import crc32

import gymnasium as gym
import numpy as np

from reel import DivergedError, UsageError, WrongMachineError
from reel.gym._description import describe
from reel.gym._encoding import decode, encode
from reel.gym._generators import GeneratorWatch, load_generator, save_generator
from reel.gym._inputs import RESEED, Inputs, reseeding, split_reseeding
from reel.gym._layers import Env, is_passive, layers_of, renewer
from reel.gym._snapshots import Snapshot, is_builtin, is_exact, snapshots_of

StepResult: TypeAlias = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

_KEYFRAME, _START, _SEED = range(1, 4)
_HEAD = struct.Struct("<BI")
_pack_outcome = struct.Struct("<d??").pack

_DEFAULT_KEYFRAME_EVERY = 30

_LARGE = 1 << 16  # Bytes of an observation.
_GRID_WIDTH = 509  # A prime, so that its columns are not those of the picture.

# What code raises when it is handed data of a shape that it did not expect.
_MISFITS = (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError, struct.error)


class _Part(NamedTuple):
    """The state that one class adds to one layer."""

    key: str
    layer: Env
    save: Callable[[Any], Any]
    load: Callable[[Any, Any], None]
    snapshot: Snapshot


class Machine:
    """Steps, saves and restores an environment. It is not safe for concurrent use."""

    def __init__(self, env: Env | Callable[[], Env]) -> None:
        #: What makes a new environment, if that was given.
        self.make = None if isinstance(env, gym.Env) else env
        self._adopt(env if isinstance(env, gym.Env) else _made(env))
        layers = layers_of(self.env)
        #: The layers that have no exact snapshots. With any, it replays from the reset.
        self.inexact = [type(layer).__name__ for layer in layers if not is_exact(layer)]
        self.description = describe(self.env, snapshots=not self.inexact)
        snapshots = snapshots_of(layers[0]).values()
        self.keyframes_may_fail = any(snapshot.keyframes_may_fail for snapshot in snapshots)
        spacings = [snapshot.keyframe_every for snapshot in snapshots]
        self.keyframe_every = [_DEFAULT_KEYFRAME_EVERY, *filter(None, spacings)][-1]
        #: What the last reset or step returned. A keyframe does not have it.
        self.observation: Any = None
        self._inputs = Inputs(self.env.action_space)
        self._is_known = all(map(is_builtin, layers))
        self._renew = renewer(self.env) if self.inexact and not self.make else None
        self._checksum = 0
        self._start: bytes | None = None  # The state, until the episode's first step.

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Reset the environment, and return what that does."""
        if self.inexact:
            carried = self._carry(after_reset=False)
            before = encode([save_generator(self._base), carried, seed, options])
        result = self.env.reset(seed=seed, options=options)
        self._is_new = False
        self.observation = result[0]
        if self.inexact:
            body = encode([before, self._carry(after_reset=True)])
            self._checksum = crc32(encode(self.observation), crc32(body))
        else:
            body = encode([*self._save(), self.observation])
            self._checksum = crc32(body)
        self._start = _HEAD.pack(_SEED if self.inexact else _START, self._checksum) + body
        self._generator.note()
        return result

    def input(self, action: Any) -> bytes:
        """Return the input for an action that is about to be played.

        If others have drawn from np_random since the last step, as StickyAction does
        from outside, the input also says where they left it.
        """
        data = self._inputs.input(action)
        if self._generator.has_moved():
            return reseeding(save_generator(self._base), data)
        return data

    def play(self, action: Any, data: bytes) -> StepResult:
        """Step the environment with an action, whose input is data."""
        result = self.env.step(action)
        observation, reward, terminated, truncated, _ = result
        try:
            outcome = _pack_outcome(reward, terminated, truncated)
        except (struct.error, ValueError):  # Such as a reward for each of several goals.
            outcome = encode([reward, terminated, truncated])
        if type(observation) is np.ndarray and observation.nbytes < _LARGE and not observation.dtype.hasobject:
            self._checksum = crc32(data + outcome + observation.tobytes(), self._checksum)
        else:
            self._checksum = _add_observation(crc32(data + outcome, self._checksum), observation)
        self.observation = observation
        self._start = None
        self._generator.note()
        return result

    def action(self, data: bytes) -> Any:
        """Return the action of a stored input, and set np_random if that says to."""
        try:
            if data[:1] == RESEED:
                generator, data = split_reseeding(data)
                load_generator(self._base, generator)
            return self._inputs.action(data)
        except _MISFITS as error:
            raise WrongMachineError(f"an input is no action of {self.description.name}: {error}") from error

    def step(self, input: bytes) -> None:
        """Play a stored input."""
        self.play(self.action(input), input)

    def checksum(self) -> int:
        """Sum up the episode so far."""
        return self._checksum

    def snapshot(self) -> bytes:
        """Return the state."""
        if self._start is not None:
            return self._start
        if self.inexact:
            raise UsageError(f"{self.inexact[0]} has no snapshots in mid-episode")
        return _HEAD.pack(_KEYFRAME, self._checksum) + encode(self._save())

    def restore(self, state: bytes) -> None:
        """Go to a state. This may replace self.env with a new environment."""
        if len(state) <= _HEAD.size or state[0] not in (_KEYFRAME, _START, _SEED):
            raise WrongMachineError("the state is not one that this reel.gym writes")
        kind, checksum = _HEAD.unpack_from(state)
        if kind == _SEED:
            self._reset_again(state[_HEAD.size :], checksum)
        else:
            self._load(state[_HEAD.size :], kind)
        self._checksum = checksum
        self._start = None if kind == _KEYFRAME else state
        self._generator.note()

    def _adopt(self, env: Env) -> None:
        self.env = env
        self._base = env.unwrapped
        self._generator = GeneratorWatch(self._base)
        self._is_new = True
        self._parts: list[_Part] = []
        # Passive wrappers come last, since a reader may have other ones, or none.
        layers = sorted(layers_of(env), key=is_passive)
        for index, layer in enumerate(layers):
            for cls, snapshot in snapshots_of(layer).items():
                if snapshot.attach:
                    snapshot.attach(layer)
                if snapshot.save and snapshot.load:
                    key = f"{index}{cls.__name__}"
                    part = _Part(key, layer, snapshot.save, snapshot.load, snapshot)
                    self._parts.append(part)

    def _save(self) -> list[Any]:
        return [save_generator(self._base), [p.save(p.layer) for p in self._parts]]

    def _load(self, body: bytes, kind: int) -> None:
        if self.inexact:
            raise WrongMachineError(
                f"it was recorded with snapshots, but {self.inexact[0]} has none here: "
                "call reel.gym.register as the recording program did"
            )
        if self._is_new:
            self.env.reset()  # Which sets up much that is not state.
            self._is_new = False
        try:
            generator, saved, *observation = decode(body)
            if len(saved) < sum(not part.snapshot.passive for part in self._parts):
                raise ValueError("it has too few parts")
            for part, value in zip(self._parts, saved, strict=False):
                part.load(part.layer, value)
            load_generator(self._base, generator)
            self.observation = observation[0] if kind == _START else None
        except _MISFITS as error:
            raise self._misfit(error) from error

    def _carry(self, *, after_reset: bool) -> dict[str, Any]:
        """Save what the layers that have snapshots carry from one episode to the next."""
        carried = {}
        for part in self._parts:
            if part.snapshot.after_reset == after_reset and not part.snapshot.passive:
                try:
                    carried[part.key] = part.save(part.layer)
                except (AttributeError, TypeError):
                    # Before its first reset it may lack its state, and carries nothing.
                    if not self._is_new:
                        raise
        return carried

    def _reset_again(self, body: bytes, checksum: int) -> None:
        if not self._is_new and not self._is_known:
            self._replace()
        try:
            before, after = decode(body)
            generator, carried, seed, options = decode(before)
            carried.update(after)
            for part in self._parts:
                if part.key in carried:
                    part.load(part.layer, carried[part.key])
            load_generator(self._base, generator)
        except _MISFITS as error:
            raise self._misfit(error) from error
        self._is_new = False
        self.observation, _ = self.env.reset(seed=seed, options=options)
        if crc32(encode(self.observation), crc32(body)) != checksum:
            raise DivergedError("the replay diverged at frame 0: reset() gave another observation")

    def _replace(self) -> None:
        """Get a new environment, since an unknown layer may remember earlier episodes."""
        if self.make is not None:
            self.env.close()  # First, since some allow only one in a process.
            self._adopt(_made(self.make))
        elif self._renew is not None:
            self._adopt(self._renew(self.env))

    def _misfit(self, error: Exception) -> WrongMachineError:
        return WrongMachineError(f"the state does not fit {self.description.name}: {error}")


def _add_observation(checksum: int, observation: Any) -> int:
    """Go on with a checksum over an observation that is not a small array."""
    if type(observation) is not np.ndarray or observation.dtype.hasobject:
        return crc32(encode(observation), checksum)
    # A picture's CRC would be most of what recording costs. So its words are laid out
    # in a grid, of which the sums of the rows and of the columns are taken.
    data = observation.ravel().view(np.uint8)
    whole = len(data) - len(data) % (8 * _GRID_WIDTH)
    grid = data[:whole].view(np.uint64).reshape(-1, _GRID_WIDTH)
    for part in (np.add.reduce(grid, 0), np.add.reduce(grid, 1), data[whole:]):
        checksum = crc32(part.data, checksum)
    return checksum


def _made(make: Callable[[], Env]) -> Env:
    env = make() if callable(make) else make
    if isinstance(env, gym.vector.VectorEnv):
        raise TypeError("reel takes one environment: wrap each inside the vector environment")
    if not isinstance(env, gym.Env):
        raise TypeError(f"expected a Gymnasium environment or a function that makes one, not {env!r}")
    return env
