"""Reading the entries and values of a branch in bulk, without a machine."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from reel._connection import branch_name
from reel._errors import DivergedError, UsageError
from reel._machine import Description, description_from

if TYPE_CHECKING:
    from reel._store import Store


@dataclass(frozen=True, eq=False)
class Entries:
    """What led to each of some frames. Row i is the entry that led to `frames[i]`."""

    frames: NDArray[np.int64]
    inputs: NDArray[np.uint8]
    """Each row is an input, padded with zeros to the longest."""
    sizes: NDArray[np.uint32]
    """The size of each input."""
    values: dict[str, NDArray[np.float64]]
    """Each of the branch's values, with NaN where a frame has none."""

    def __len__(self) -> int:
        return len(self.frames)


class Span:
    """The entries after the frame `start`, up to the frame `stop`, for a caller that replays them itself."""

    def __init__(self, store: "Store", keys: dict[str, Any], parts: list[bytes], value_names: Sequence[str]) -> None:
        self._store = store
        self._keys = keys
        self.name = branch_name(keys)
        self.start: int = keys["from"]
        self.stop: int = keys["to"]
        self.state, self._sizes, self._inputs, self._checks, *columns = parts
        self.values = {name: np.frombuffer(data, "<f8") for name, data in zip(value_names, columns, strict=True)}

    @property
    def inputs(self) -> list[bytes]:
        ends = accumulate(struct.unpack(f"<{self.stop - self.start}I", self._sizes), initial=0)
        return [self._inputs[start:end] for start, end in pairwise(ends)]

    @property
    def description(self) -> Description:
        """The recording's, if it was asked for."""
        return description_from(self._keys["machine"])

    @property
    def value_names(self) -> list[str]:
        """Those that the branch has, if the description was asked for."""
        return list(self._keys.get("values", []))

    def require(self, checksums: Sequence[int]) -> None:
        """Raise DivergedError unless the checksum after each of the inputs passes its check."""
        if self._keys["writes"]:
            raise UsageError(f"{self.name} has writes to RAM, which only a player replays")
        packed = struct.pack(f"<{len(checksums)}Q", *checksums)
        result, _ = self._store._connect().call({"call": "compare"}, self._checks, packed)
        if result["wrong"] >= 0:
            frame = self.start + 1 + result["wrong"]
            raise DivergedError(f"the replay diverged: frame {frame} of {self.name} is not as it was recorded")

    def entries(self) -> Entries:
        sizes = np.frombuffer(self._sizes, "<u4").copy()
        inputs = np.zeros((len(sizes), sizes.max(initial=0)), np.uint8)
        inputs[np.arange(inputs.shape[1]) < sizes[:, None]] = np.frombuffer(self._inputs, np.uint8)
        values = {name: column.copy() for name, column in self.values.items()}
        return Entries(np.arange(self.start + 1, self.stop + 1, dtype=np.int64), inputs, sizes, values)


def read(
    store: "Store",
    spec: str,
    start: int = 0,
    stop: int | None = None,
    *,
    state: bool = False,
    values: Sequence[str] = (),
    describe: bool = False,
) -> Span:
    """Read a span in one call. With `state`, it starts at the last keyframe at or before `start`."""
    call = {
        "call": "read",
        "spec": spec,
        "from": int(start),
        "to": None if stop is None else int(stop),
        "state": state,
        "values": list(values),
        "describe": describe,
    }
    keys, parts = store._connect().call(call)
    return Span(store, keys, parts, values)
