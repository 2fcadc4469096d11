"""The protocol's messages as bytes: see docs/protocol.md."""

import struct
from collections.abc import Callable

GREETING = b"reel" + struct.pack("<I", 1)
MAX_STATE = 1 << 30
MAX_INPUT = 16 << 20
MAX_BODY = MAX_STATE + MAX_INPUT + (1 << 20)
# An answer to read has a state, and as many bytes again.
MAX_ANSWER = MAX_BODY + MAX_STATE

HEADER = struct.Struct("<cI")
_SIZE = struct.Struct("<I")
_READ_AT_ONCE = 1 << 16


class BrokenError(Exception):
    """The other side does not keep to the protocol."""


def message(kind: bytes, body: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(body)) + body


def failure(error: BaseException) -> bytes:
    """Return an E that reports an exception."""
    return message(b"E", b"\1" + f"{type(error).__name__}: {error}".encode(errors="replace")[:60_000])


def join_parts(*parts: bytes) -> bytes:
    return b"".join([_SIZE.pack(len(part)) + part for part in parts])


def split_parts(body: bytes) -> list[bytes]:
    parts: list[bytes] = []
    start = 0
    while start < len(body) or not parts:
        end = start + 4 + int.from_bytes(body[start : start + 4], "little")
        if end > len(body):
            raise BrokenError("it sent a part that does not fit in its message")
        parts.append(body[start + 4 : end])
        start = end
    return parts


class Reader:
    """Reads messages with a function that returns up to so many bytes. The end of those is an EOFError."""

    def __init__(self, read: Callable[[int], bytes], limit: int) -> None:
        self._read = read
        self._limit = limit
        self.waiting = b""  # has arrived, and is not part of a message yet

    def _take(self, size: int) -> bytes:
        data = self.waiting
        if len(data) < size:
            chunks = [data]
            have = len(data)
            while have < size:  # so a size that lies costs no memory
                chunks.append(self._read(_READ_AT_ONCE))
                if not chunks[-1]:
                    raise EOFError
                have += len(chunks[-1])
            data = b"".join(chunks)
        self.waiting = data[size:]
        return data[:size]

    def greeting(self) -> None:
        for index, expected in enumerate(GREETING[:4]):
            seen = self._take(1)
            if seen[0] != expected:
                raise BrokenError(f"it began with {GREETING[:index] + seen + self.waiting[:60]!r}, not with a greeting")
        [version] = _SIZE.unpack(self._take(4))
        if version != 1:
            raise BrokenError(f"it speaks version {version} of the protocol, and this package 1; upgrade the older one")

    def message(self, kinds: bytes) -> tuple[bytes, bytes]:
        """Return the type and the body of the next message, which must have one of some types."""
        kind, size = HEADER.unpack(self._take(HEADER.size))
        if kind not in kinds:
            raise BrokenError(f"it sent a message of type {kind!r} out of turn")
        if size > self._limit:
            raise BrokenError(f"it announced {size} bytes where the limit is {self._limit}")
        return kind, self._take(size)
