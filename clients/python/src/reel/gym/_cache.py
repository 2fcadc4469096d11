"""Keeps replayed steps in memory, under a budget of bytes."""

from __future__ import annotations

import bisect
from collections import OrderedDict
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from reel.gym._columns import Column
from reel.gym._encoding import encode

_PIECE_STEPS = 64
_LARGE_ROW = 4096  # Bytes. A row of this size is likely to be a picture.
_OVERHEAD = 256  # Bytes of Python's objects, for each array and each piece.


class Run(NamedTuple):
    """Consecutive steps of an episode, from frame `start`.

    The columns of `steps` have a row for each step. Those of `observations` have one
    more: they begin with what was seen before the first step.
    """

    start: int
    observations: list[Column]
    steps: list[Column]

    @property
    def stop(self) -> int:
        """The frame after the last step."""
        return self.start + len(self.steps[-1])

    def cut(self, start: int, stop: int) -> Run:
        """Return a view of the part between two frames."""
        first, last = start - self.start, stop - self.start
        return Run(
            start,
            [column[first : last + 1] for column in self.observations],
            [column[first:last] for column in self.steps],
        )


def join(runs: list[Run]) -> Run:
    """Return a copy of runs that follow each other, as one."""
    # Each run begins with the observation that the one before ends with.
    observations = [
        np.concatenate([first, *(column[1:] for column in rest)])
        for first, *rest in zip(*(run.observations for run in runs), strict=True)
    ]
    steps = [np.concatenate(parts) for parts in zip(*(r.steps for r in runs), strict=True)]
    return Run(runs[0].start, observations, steps)


class _Changes:
    """A column of pictures, as the first and the 8-byte words that change in each."""

    def __init__(self, column: Column) -> None:
        words = column.reshape(len(column), -1).view(np.uint64)
        self._dtype, self._shape = column.dtype, column.shape[1:]
        self._first = words[0].copy()
        places = [np.flatnonzero(a != b) for a, b in pairwise(words)]
        self._changes = [(where.astype(np.uint32), row[where]) for where, row in zip(places, words[1:], strict=True)]
        self.nbytes = self._first.nbytes + sum(
            where.nbytes + words.nbytes + 2 * _OVERHEAD for where, words in self._changes
        )

    def __getitem__(self, rows: slice) -> Column:
        words = np.empty((rows.stop - rows.start, len(self._first)), np.uint64)
        words[0] = self._first
        for where, changed in self._changes[: rows.start]:
            words[0][where] = changed
        changes = self._changes[rows.start : rows.stop - 1]
        for row, (where, changed) in enumerate(changes, 1):
            words[row] = words[row - 1]
            words[row][where] = changed
        return words.view(self._dtype).reshape(-1, *self._shape)


def _compact(column: Column) -> Column | _Changes:
    row = column.nbytes // len(column)
    if row >= _LARGE_ROW and row % 8 == 0 and column.dtype.kind != "O":
        changes = _Changes(np.ascontiguousarray(column))
        if changes.nbytes < column.nbytes:
            return changes
    return column.copy()


def _size(column: Column | _Changes) -> int:
    if isinstance(column, np.ndarray) and column.dtype.kind == "O":
        return len(encode(column)) + _OVERHEAD * (1 + len(column))
    return column.nbytes + _OVERHEAD


@dataclass(eq=False, slots=True)
class _Piece:
    start: int
    stop: int
    #: Its observations may be _Changes, which a cut turns back into columns.
    run: Run
    size: int


class Cache:
    """Holds pieces of episodes, and drops those that were used longest ago."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        #: The bytes that it holds now.
        self.size = 0
        self._episodes: dict[int, list[_Piece]] = {}  # In order, with no step twice.
        self._used: OrderedDict[_Piece, int] = OrderedDict()  # With each one's episode.

    def get(self, episode: int, start: int, stop: int) -> Run | None:
        """Return a copy of the steps between two frames, if it has them all."""
        pieces = self._overlapping(episode, start, stop)
        if not pieces or _gaps(pieces, start, stop):
            return None
        for piece in pieces:
            self._used.move_to_end(piece)
        return join([p.run.cut(max(p.start, start), min(p.stop, stop)) for p in pieces])

    def put(self, episode: int, run: Run) -> None:
        """Keep a copy of those steps of a run that it lacks."""
        if not self._budget:
            return
        pieces = self._overlapping(episode, run.start, run.stop)
        for start, stop in _gaps(pieces, run.start, run.stop):
            for first in range(start, stop, _PIECE_STEPS):
                self._add(episode, run.cut(first, min(first + _PIECE_STEPS, stop)))

    def _add(self, episode: int, run: Run) -> None:
        observations: list[Any] = [_compact(column) for column in run.observations]
        steps = [column.copy() for column in run.steps]
        size = _OVERHEAD + sum(map(_size, [*observations, *steps]))
        if size > self._budget:
            return
        while self.size + size > self._budget:
            self._drop_oldest()
        piece = _Piece(run.start, run.stop, Run(run.start, observations, steps), size)
        bisect.insort(self._episodes.setdefault(episode, []), piece, key=_START)
        self._used[piece] = episode
        self.size += size

    def _drop_oldest(self) -> None:
        piece, episode = self._used.popitem(last=False)
        self._episodes[episode].remove(piece)
        if not self._episodes[episode]:
            del self._episodes[episode]
        self.size -= piece.size

    def _overlapping(self, episode: int, start: int, stop: int) -> list[_Piece]:
        pieces = self._episodes.get(episode, [])
        first = bisect.bisect_right(pieces, start, key=_STOP)
        return pieces[first : bisect.bisect_left(pieces, stop, key=_START)]


_START, _STOP = attrgetter("start"), attrgetter("stop")


def _gaps(pieces: list[_Piece], start: int, stop: int) -> list[tuple[int, int]]:
    """Return the stretches between two frames that the pieces leave out."""
    starts = [start, *map(_STOP, pieces)]
    stops = [*map(_START, pieces), stop]
    return [(a, b) for a, b in zip(starts, stops, strict=True) if a < b]
