"""The wrapper that records."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from math import isfinite
from typing import Any, SupportsFloat, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from reel._errors import ConflictError, Error, UsageError
from reel._reading import read
from reel._recorder import Recorder, check_spacing, value_encoder
from reel._store import Store
from reel.gym._columns import keep
from reel.gym._machine import Machine
from reel.gym._moment import Moment, Unflushed
from reel.gym._replay import Replayer

Observation = TypeVar("Observation")
Action = TypeVar("Action")

_NUMBERS = (float, int, np.floating)
_encode_reward = value_encoder("reward")


class Record(gym.Wrapper[Observation, Action, Observation, Action]):
    """Records each episode as NAME-000001 and so on, and can go back to any step of one.

    It returns just what the environment does. Only the wrappers inside it are recorded
    and restored. `env` may also be a function that makes the environment, by which one
    without snapshots is made anew for a restore. Each episode gets `meta`, and its seed.

    Steps are durable within a second. It is for one thread.
    """

    def __init__(
        self,
        env: gym.Env[Observation, Action] | Callable[[], gym.Env[Observation, Action]],
        store: Store,
        name: str,
        *,
        keyframe_every: int | None = None,
        meta: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(store, Store):
            raise TypeError(f"Record takes a store from reel.open, not {store!r}")
        check_spacing(keyframe_every)
        self._machine = Machine(env)
        super().__init__(self._machine.env)
        self._store = store
        self._name = name
        self._every = keyframe_every or self._machine.keyframe_every
        self._meta = dict(meta or {})
        self._replayer = Replayer(store, self._machine)
        self._unflushed = Unflushed(store)
        # A recording or a branch begins with its first step, so that none is empty.
        self._recorder: Recorder | None = None
        self._has_recorded = False
        self._seed: int | None = None
        self._restored: Moment | None = None
        self._lost: str | None = "it has not been reset"  # Why it is in no episode.

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """That of the environment inside: one that is made from it does not record."""
        return self.env.spec

    @property
    def exact(self) -> bool:
        """Whether the environment and all its wrappers have snapshots. If not, a restore replays from the reset."""
        return not self._machine.inexact

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Reset the environment. What follows is a new recording."""
        self._leave("its last reset failed")
        result = self._machine.reset(seed, options)
        self._seed, self._lost = seed, None
        return result

    def step(self, action: Action) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        """Step the environment, and record the action, with the reward as the value `reward`."""
        machine = self._machine
        data = machine.input(action)
        recorder = self._recorder or self._begin()
        try:
            result = machine.play(action, data)
            _, reward, terminated, truncated, _ = result
            if isinstance(reward, _NUMBERS) and isfinite(reward) and not (terminated or truncated):
                recorder._send(data, 1, _encode_reward(reward))  # type: ignore[arg-type]
            else:
                recorder.record(data, _values(reward, terminated, truncated))
        except KeyboardInterrupt:
            self._leave("a step was interrupted")
            raise
        return result

    def moment(self) -> Moment:
        """Return the present step, to come back to. It stores nothing."""
        if self._restored is not None:
            return self._restored
        recorder = self._recorder or self._begin()
        if self._unflushed.store is None:
            self._unflushed = Unflushed(self._store)
        return Moment(recorder.name, recorder.frame, self._machine.checksum(), self._unflushed)

    def restore(self, moment: Moment | str) -> Observation:
        """Go to a moment or a SPEC, and return its observation. The next step starts a branch there."""
        if isinstance(moment, str):
            span = read(self._store, moment)
            branch, frame = span.name, span.stop
        elif isinstance(moment, Moment):
            branch, frame = moment.branch, moment.frame
        else:
            raise TypeError(f"restore takes a Moment or a SPEC, not {moment!r}")
        self._leave("its last restore failed")
        machine = self._machine
        try:
            self._replayer.seek(branch, frame)
        finally:
            self.env = machine.env
        if isinstance(moment, str):
            moment = Moment(branch, frame, machine.checksum(), Unflushed(self._store))
        elif machine.checksum() != moment._checksum:
            raise ConflictError(f"{branch} is no longer the episode that the moment {moment} was taken in")
        self._restored, self._lost = moment, None
        return keep(machine.observation)  # type: ignore[no-any-return]

    def close(self) -> None:
        """End the recording, durably, and close the environment. The store stays open."""
        try:
            self._leave("it is closed")
            self._store.flush()
        finally:
            super().close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy records episodes of its own, from its next reset or restore."""
        copy = partial(type(self), keyframe_every=self._every, meta=self._meta)
        return copy, (self._machine.make or self.env, self._store, self._name)

    def _begin(self) -> Recorder:
        if self._lost:
            raise _NoEpisodeError(f"the environment needs reset() or restore(), since {self._lost}")
        if self._restored is not None:
            self._recorder = self._store._fork(
                str(self._restored), self._machine, self._every, self._meta, in_place=True
            )
            self._restored = None
        else:
            meta = self._meta if self._seed is None else {"seed": str(self._seed), **self._meta}
            self._recorder = self._store.record(
                self._name, self._machine, keyframe_every=self._every, meta=meta, numbered=True
            )
            if not self._has_recorded:
                self._await_start(self._recorder)
        return self._recorder

    def _await_start(self, recorder: Recorder) -> None:
        """Wait for the first recording, so that a bad name or a read-only store fails at once."""
        try:
            self._has_recorded = bool(recorder.name)
        except Error:
            self._leave("its recording could not be started")
            raise

    def _leave(self, why: str) -> None:
        recorder, self._recorder = self._recorder, None
        self._restored, self._lost = None, why
        if recorder is not None:
            recorder.close()


class _NoEpisodeError(UsageError, gym.error.ResetNeeded):
    """It is also what Gymnasium raises for a step before a reset."""


def _values(reward: Any, terminated: bool, truncated: bool) -> dict[str, float]:
    """Return those of a step. A value is one finite number, so any other reward has none."""
    try:
        values = {"reward": reward} if isfinite(reward) else {}
    except (TypeError, ValueError):
        values = {}
    if terminated:
        values["terminated"] = 1
    if truncated:
        values["truncated"] = 1
    return values
