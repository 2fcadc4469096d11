"""Many values of a space as arrays: a column for each leaf of its Dicts and Tuples."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from reel.gym._encoding import objects

Column: TypeAlias = np.ndarray[Any, Any]

_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)


def keep(value: Any) -> Any:
    """Return a copy of a value, which an environment may go on to change in place."""
    if type(value) is np.ndarray:
        return value.copy()
    return value if isinstance(value, (int, np.generic)) else copy.deepcopy(value)


def to_columns(space: spaces.Space[Any], values: Sequence[Any]) -> list[Column]:
    """Return the columns of some values. Numbers keep the dtype that they came in."""
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        keys: Iterable[Any] = space.spaces if isinstance(space, spaces.Dict) else range(len(space))
        return [column for key in keys for column in to_columns(space[key], [value[key] for value in values])]
    if not isinstance(space, _NUMERIC):
        return [objects(values)]
    if not values:
        return [np.empty((0, *(space.shape or ())), space.dtype)]
    return [np.array(values)]


def from_columns(space: spaces.Space[Any], columns: Iterator[Column]) -> Any:
    """Take a space's columns, and arrange them as Minari does.

    A Dict is a dict and a Tuple a tuple. Text, and other values that differ in size,
    are in lists.
    """
    if isinstance(space, spaces.Dict):
        return {key: from_columns(part, columns) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(from_columns(part, columns) for part in space.spaces)
    column = next(columns)
    return column if isinstance(space, _NUMERIC) else copy.deepcopy(column.tolist())
