"""Plain data as bytes, with its exact types. Decoding imports and runs nothing.

A value is a tag of one byte, and then what that tag needs. Sizes and counts are
LEB128. Types are kept because they decide results: a float32 action that is
replayed as float64 takes another path.
"""

from __future__ import annotations

import math
import struct
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import GraphInstance

_NONE, _FALSE, _TRUE, _INT, _FLOAT, _TEXT, _BYTES = b"nftidsb"
_LIST, _TUPLE, _SET, _DEQUE, _DICT, _GRAPH = b"luzqmg"
_SCALAR, _ARRAY, _OBJECTS = b"xao"

# A stored dtype is an index into this, so new ones go at the end.
_DTYPES = [
    np.dtype(code)
    for code in ["?", "i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f2", "<f4", "<f8", "<c8", "<c16"]
]
_DTYPE_CODES = {dtype: code for code, dtype in enumerate(_DTYPES)}
_DOUBLE = struct.Struct("<d")
_MAX_DEPTH = 64


class MalformedError(ValueError):
    """The bytes are not what encode() writes."""


def encode(value: Any) -> bytes:
    """Return the bytes of a value, or raises TypeError if it is not plain data."""
    out = bytearray()
    _write(out, value)
    return bytes(out)


def decode(data: bytes) -> Any:
    """Return the value that encode() made these bytes of."""
    reader = _Reader(data)
    try:
        value = reader.value(0)
    except (IndexError, OverflowError, TypeError, ValueError) as error:
        raise MalformedError(f"malformed data: {error}") from error
    if reader.at != len(data):
        raise MalformedError("malformed data: bytes follow its end")
    return value


def _write(out: bytearray, value: Any) -> None:
    if isinstance(value, np.ndarray):
        _write_array(out, value)
    elif isinstance(value, np.generic) and value.dtype in _DTYPE_CODES:
        out.append(_SCALAR)
        out.append(_DTYPE_CODES[value.dtype])
        out += value.tobytes()
    elif value is None:
        out.append(_NONE)
    elif isinstance(value, bool):
        out.append(_TRUE if value else _FALSE)
    elif isinstance(value, int):
        size = (value.bit_length() + 8) // 8
        _write_sized(out, _INT, value.to_bytes(size, "little", signed=True))
    elif isinstance(value, float):
        out.append(_FLOAT)
        out += _DOUBLE.pack(value)
    elif isinstance(value, str):
        _write_sized(out, _TEXT, value.encode(errors="surrogatepass"))
    elif isinstance(value, (bytes, bytearray)):
        _write_sized(out, _BYTES, value)
    else:
        _write_collection(out, value)


def _write_collection(out: bytearray, value: Any) -> None:
    if isinstance(value, list):
        _write_items(out, _LIST, value)
    elif isinstance(value, GraphInstance):
        _write_items(out, _GRAPH, value)
    elif isinstance(value, tuple):
        _write_items(out, _TUPLE, value)
    elif isinstance(value, Mapping):
        _write_items(out, _DICT, [part for item in value.items() for part in item])
    elif isinstance(value, deque):
        _write_items(out, _DEQUE, [value.maxlen, *value])
    elif isinstance(value, (set, frozenset)):
        _write_items(out, _SET, sorted(value, key=encode))
    elif hasattr(value, "__array__") and not isinstance(value, np.generic):
        _write_array(out, np.asarray(value))  # Such as a tensor.
    else:
        raise TypeError(
            f"reel cannot keep a value of type {type(value).__qualname__}, only None, numbers, "
            "text, bytes, arrays, and lists, tuples, sets, deques and dicts of those"
        )


def _write_array(out: bytearray, array: np.ndarray[Any, Any]) -> None:
    code = _DTYPE_CODES.get(array.dtype)
    if code is None:
        if array.dtype.kind not in "OUS":
            raise TypeError(f"reel cannot keep an array of dtype {array.dtype}")
        parts = [array.dtype.kind, array.shape, array.ravel().tolist()]
        _write_items(out, _OBJECTS, parts)
        return
    out.append(_ARRAY)
    out.append(code)
    out.append(array.ndim)
    for size in array.shape:
        _write_size(out, size)
    out += array.tobytes()


def _write_items(out: bytearray, tag: int, items: list[Any] | tuple[Any, ...]) -> None:
    out.append(tag)
    _write_size(out, len(items))
    for item in items:
        _write(out, item)


def _write_sized(out: bytearray, tag: int, data: bytes | bytearray) -> None:
    out.append(tag)
    _write_size(out, len(data))
    out += data


def _write_size(out: bytearray, size: int) -> None:
    while size > 0x7F:
        out.append(size & 0x7F | 0x80)
        size >>= 7
    out.append(size)


def objects(items: Iterable[Any]) -> np.ndarray[Any, Any]:
    """Return an array with an element for each item, even if those are sequences."""
    return np.fromiter(items, dtype=object)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def size(self) -> int:
        size = 0
        for shift in range(0, 64, 7):
            byte = self.byte()
            size |= (byte & 0x7F) << shift
            if byte <= 0x7F:
                return size
        raise ValueError("a size has no end")

    def take(self, size: int) -> bytes:
        if size > len(self.data) - self.at:
            raise ValueError("it is cut short")
        self.at += size
        return self.data[self.at - size : self.at]

    def value(self, depth: int) -> Any:
        tag = self.byte()
        if tag == _ARRAY:
            dtype = _DTYPES[self.byte()]
            shape = [self.size() for _ in range(self.byte())]
            data = self.take(math.prod(shape) * dtype.itemsize)
            return np.frombuffer(data, dtype).reshape(shape).copy()
        if tag == _SCALAR:
            dtype = _DTYPES[self.byte()]
            return np.frombuffer(self.take(dtype.itemsize), dtype)[0]
        if tag == _INT:
            return int.from_bytes(self.take(self.size()), "little", signed=True)
        if tag == _FLOAT:
            return _DOUBLE.unpack(self.take(_DOUBLE.size))[0]
        if tag == _TEXT:
            return self.take(self.size()).decode(errors="surrogatepass")
        if tag == _BYTES:
            return self.take(self.size())
        if tag in (_NONE, _FALSE, _TRUE):
            return None if tag == _NONE else tag == _TRUE
        return self.collection(tag, depth)

    def collection(self, tag: int, depth: int) -> Any:
        if tag not in (_LIST, _TUPLE, _DICT, _DEQUE, _SET, _GRAPH, _OBJECTS):
            raise ValueError(f"unknown tag {tag}")
        if depth == _MAX_DEPTH:
            raise ValueError(f"it is nested over {_MAX_DEPTH} deep")
        items = [self.value(depth + 1) for _ in range(self.size())]
        if tag == _LIST:
            return items
        if tag == _TUPLE:
            return tuple(items)
        if tag == _DICT:
            return dict(zip(items[::2], items[1::2], strict=True))
        if tag == _DEQUE:
            return deque(items[1:], maxlen=items[0])
        if tag == _SET:
            return set(items)
        if tag == _GRAPH:
            return GraphInstance(*items)
        kind, shape, elements = items
        if kind not in ("O", "U", "S"):
            raise ValueError("unknown kind of array")
        return objects(elements).astype(kind).reshape(shape)
