"""Recorded episodes as arrays, by replaying them."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import CloudpickleWrapper

from reel import Branch, Store, UsageError
from reel.gym._cache import Cache, Run
from reel.gym._columns import Column, from_columns, to_columns
from reel.gym._layers import Env
from reel.gym._machine import Machine
from reel.gym._replay import Replayer

if TYPE_CHECKING:
    from typing import Self

    import minari  # type: ignore[import-untyped]


@dataclass(frozen=True, eq=False)
class _Steps:
    #: One more than there are steps. For a Dict or Tuple space, a dict or tuple of arrays.
    observations: Any = field(repr=False)
    actions: Any = field(repr=False)
    rewards: Column = field(repr=False)
    terminations: Column = field(repr=False)
    truncations: Column = field(repr=False)

    def __len__(self) -> int:
        return len(self.rewards)


@dataclass(frozen=True, eq=False)
class Episode(_Steps):
    """An episode, or a window of one. Its arrays are the caller's to change."""

    #: Its index in the dataset.
    id: int
    #: Its branch, as RECORDING/BRANCH.
    name: str
    #: The frame of the first observation.
    start: int


@dataclass(frozen=True, eq=False)
class Batch(_Steps):
    """Windows of one length. The first axis of each array counts the windows."""

    #: For each window, the index of its episode, and the frame at which it starts.
    episodes: Column
    starts: Column


class Dataset:
    """An episode for each branch that matches, in the order of `ls`.

    make_env must make the environment that was recorded, with the same wrappers.
    pattern, where, sort and top choose branches as in Store.list, once. Replayed steps
    are kept in up to cache_bytes of memory.

    It can be pickled, used after a fork and shared by threads. Each process has its own
    environment and cache.
    """

    #: The branch of each episode, with its length, metadata and totals.
    branches: list[Branch]

    def __init__(
        self,
        store: Store,
        make_env: Callable[[], Env],
        pattern: str | None = None,
        *,
        where: str | None = None,
        sort: str | None = None,
        top: int | None = None,
        cache_bytes: int = 256 << 20,
    ) -> None:
        if not callable(make_env):
            raise TypeError("Dataset takes a function that makes the environment")
        if cache_bytes < 0:
            raise UsageError(f"cache_bytes must not be negative, and is {cache_bytes}")
        self.branches = store.list(pattern, where=where, sort=sort, top=top)
        self._store = store
        self._make_env = CloudpickleWrapper(make_env)  # So that a lambda will do.
        self._cache_bytes = cache_bytes
        self._lengths = np.array([branch.frames for branch in self.branches], np.int64)
        self._reader: _Reader | None = None

    @property
    def total_steps(self) -> int:
        """The steps of all episodes. Those that forks share count for each."""
        return int(self._lengths.sum())

    @property
    def cached_bytes(self) -> int:
        """What this process's cache holds now."""
        return self._own_reader().cache.size

    def __len__(self) -> int:
        return len(self.branches)

    def __getitem__(self, index: int) -> Episode:
        return self.window(index, 0, self.branches[self._index(index)].frames)

    def __iter__(self) -> Iterator[Episode]:
        return (self[index] for index in range(len(self)))

    def window(self, index: int, start: int, length: int) -> Episode:
        """Return `length` steps of an episode, from the observation at frame `start`."""
        index, start, length = self._index(index), *map(operator.index, (start, length))
        branch = self.branches[index]
        if start < 0 or length < 0 or start + length > branch.frames:
            raise IndexError(f"{branch.name} has {branch.frames} steps, so not {length} from {start}")
        reader = self._own_reader()
        run = reader.read(index, branch.name, start, start + length)
        fields = reader.arrange(run.observations, run.steps)
        return Episode(*fields, id=index, name=branch.name, start=start)

    def sample(self, count: int, length: int = 1, seed: int | np.random.Generator | None = None) -> Batch:
        """Return random windows. Each that lies within an episode is as likely as any."""
        if count < 1 or length < 1:
            raise UsageError(f"cannot sample {count} windows of {length} steps")
        ends = np.maximum(self._lengths - length + 1, 0).cumsum()
        if not len(ends) or not ends[-1]:
            raise UsageError(
                f"no episode has {length} steps: the longest of {len(self)} has {self._lengths.max(initial=0)}"
            )
        picks = np.random.default_rng(seed).integers(ends[-1], size=count)
        episodes = ends.searchsorted(picks, side="right")
        starts = picks - ends[episodes] + self._lengths[episodes] - length + 1
        reader = self._own_reader()
        runs = [
            reader.read(index, self.branches[index].name, start, start + length)
            for index, start in zip(episodes.tolist(), starts.tolist(), strict=True)
        ]
        observations = map(np.array, zip(*(r.observations for r in runs), strict=True))
        steps = map(np.array, zip(*(run.steps for run in runs), strict=True))
        fields = reader.arrange(list(observations), list(steps))
        return Batch(*fields, episodes=episodes, starts=starts)

    def to_minari(self, dataset_id: str, **options: Any) -> minari.MinariDataset:
        """Write the episodes as a local Minari dataset, one at a time.

        options go to minari.create_dataset_from_buffers. Pictures stay lossless unless
        they include jpeg_encoding=True.
        """
        from reel.gym._minari import write

        return write(self, self._own_reader().machine().env, dataset_id, options)

    def clear_cache(self) -> None:
        """Empty this process's cache."""
        self._own_reader().cache = Cache(self._cache_bytes)

    def close(self) -> None:
        """Close the environment and empty the cache. A later read starts afresh."""
        reader, self._reader = self._reader, None
        if reader is not None and reader.pid == os.getpid():
            reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_reader": None}

    def _index(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"no episode {index}: the dataset has {len(self)}")
        return int(index) % len(self)

    def _own_reader(self) -> _Reader:
        if self._reader is None or self._reader.pid != os.getpid():
            self._reader = _Reader(self._store, self._make_env, self._cache_bytes)
        return self._reader


class _Reader:
    """One process's environment and cache."""

    def __init__(self, store: Store, make_env: Callable[[], Env], budget: int) -> None:
        self.pid = os.getpid()
        self.cache = Cache(budget)
        self._store = store
        self._make_env = make_env
        self._replayer: Replayer | None = None
        self._lock = threading.RLock()
        self._spaces: tuple[spaces.Space[Any], spaces.Space[Any]]

    def machine(self) -> Machine:
        return self._started().machine

    def read(self, index: int, name: str, start: int, stop: int) -> Run:
        with self._lock:
            run = self.cache.get(index, start, stop)
            if run is None:
                run = self._replay(name, start, stop)
                self.cache.put(index, run)
                run = run.cut(start, stop)
            return run

    def arrange(self, observations: list[Column], steps: list[Column]) -> tuple[Any, Any, Column, Column, Column]:
        """Return columns as the fields of _Steps."""
        *actions, rewards, terminations, truncations = steps
        return (
            from_columns(self._spaces[0], iter(observations)),
            from_columns(self._spaces[1], iter(actions)),
            rewards,
            terminations,
            truncations,
        )

    def close(self) -> None:
        with self._lock:
            if self._replayer is not None:
                self._replayer.machine.env.close()

    def _started(self) -> Replayer:
        with self._lock:
            if self._replayer is None:
                machine = Machine(self._make_env)
                self._spaces = machine.env.observation_space, machine.env.action_space
                self._replayer = Replayer(self._store, machine)
            return self._replayer

    def _replay(self, name: str, start: int, stop: int) -> Run:
        """Return a run that ends at stop, and begins at start or as far before as it came."""
        frames = self._started().frames(name, start, stop)
        actions, observations, rewards, terminations, truncations = zip(*frames, strict=True)
        # The step that led to the first observation is not part of the run.
        steps = [
            *to_columns(self._spaces[1], actions[1:]),
            np.array(rewards[1:], np.float64),
            np.array(terminations[1:], np.bool_),
            np.array(truncations[1:], np.bool_),
        ]
        return Run(stop - len(frames) + 1, to_columns(self._spaces[0], observations), steps)
