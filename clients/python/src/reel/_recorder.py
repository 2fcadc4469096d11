"""Recording frames that the caller's own loop steps."""

import math
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

from reel import _framing
from reel._connection import Connection, branch_name
from reel._errors import UsageError
from reel._machine import U64, Machine, as_bytes

if TYPE_CHECKING:
    from reel._store import Store

_FRAME = struct.Struct("<cIIQBBI")  # a message's header, and the start of an F
_FRAME_BODY = _FRAME.size - _framing.HEADER.size
_NUMBER = struct.Struct("<d")
_POLL_EVERY = 256  # frames


@lru_cache(maxsize=1024)
def _value_name(name: str) -> bytes:
    if not name.isprintable() or not 1 <= len(name.encode()) <= 64:
        raise UsageError(f"{name!r} cannot name a value: a name is 1 to 64 bytes of printable text")
    return bytes([len(name.encode())]) + name.encode()


def value_encoder(name: str) -> Callable[[float], bytes]:
    """Return a quicker `encode_values` for one name, whose numbers are known not to be infinite."""
    encoded = _value_name(name)
    return partial(struct.Struct(f"<{len(encoded)}sd").pack, encoded)


def encode_values(values: Mapping[str, float]) -> bytes:
    """Return values as a frame has them."""
    encoded = b""
    for name, value in values.items():
        if math.isinf(value):
            raise UsageError(f"the value {name} is {value}, and must be finite")
        encoded += _value_name(name) + _NUMBER.pack(value)
    if len(values) > 255:
        raise UsageError(f"a frame has {len(values)} values, and the limit is 255")
    return encoded


def check_spacing(keyframe_every: int | None) -> None:
    """Refuse a distance between keyframes that cannot be. None stands for a default."""
    if keyframe_every is not None and keyframe_every < 1:
        raise UsageError(f"keyframes cannot be {keyframe_every} frames apart")


class Recorder:
    """Adds frames to a branch. `Store.record`, `Store.fork` and `Store.resume` return one.

    It never waits for an answer to record a frame, so an error such as a full disk is raised by a later
    call. Each frame is durable within a second. It is for one thread, in the process that made it.
    """

    frame: int
    """The last frame that was recorded."""

    def __init__(
        self,
        store: "Store",
        connection: Connection,
        call: dict[str, Any],
        machine: Machine,
        position: dict[str, Any],
        *,
        in_batch: bool,
    ) -> None:
        self.frame = position["frame"]
        self._store = store  # whose end would end the connection
        self._connection = connection
        self._id: int = call["id"]
        self._machine = machine
        self._position = position
        self._in_batch = in_batch
        self._every: int = call["keyframe_every"] if call["machine"].get("snapshots") else 0
        self._checksum: Callable[[], int] = machine.checksum if call["machine"].get("checksum") else int  # type: ignore[attr-defined]
        self._closed = False
        self._unusable: str | None = None

    @property
    def name(self) -> str:
        """RECORDING/BRANCH. A numbered one is asked for at the first use, while the store is open."""
        if "branch" not in self._position:
            self._position, _ = self._connection.call({"call": "position", "id": self._id})
        return branch_name(self._position)

    def step(self, input: bytes, values: Mapping[str, float] | None = None) -> Any:
        """Step the machine, record that, and return what the machine's `step` did.

        Values are named numbers about the new frame, such as a reward. NaN stands for none.
        """
        input = as_bytes(input)
        self._accept(input)
        encoded = encode_values(values) if values else b""
        self._unusable = "its machine failed in a step"
        result = self._machine.step(input)
        self._unusable = None
        self._send(input, len(values or ()), encoded)
        return result

    def record(self, input: bytes, values: Mapping[str, float] | None = None) -> None:
        """Record a step that the machine has just taken."""
        try:
            input = as_bytes(input)
            encoded = encode_values(values) if values else b""
        except BaseException:
            self._unusable = self._unusable or "a step was refused"
            raise
        self._send(input, len(values or ()), encoded)

    def _accept(self, input: bytes) -> None:
        """Raise unless a frame with this input can be recorded."""
        if self._unusable:
            raise UsageError(f"the recorder takes no more frames, since {self._unusable}")
        if self._id in self._connection.stopped:
            raise self._connection.stopped[self._id]
        if len(input) > _framing.MAX_INPUT:
            raise UsageError(f"an input has {len(input)} bytes, and the limit is 16 MiB")

    def _send(self, input: bytes, count: int, values: bytes) -> None:
        """Record a step, with `count` encoded values. reel.gym calls this itself, to save a microsecond."""
        try:
            self._accept(input)
        finally:
            self._unusable = self._unusable or "a step went unrecorded"  # unless this gets to its end
        frame = self.frame + 1
        keyframe = self._every > 0 and frame % self._every == 0
        rest = values + input
        if keyframe:
            state = as_bytes(self._machine.snapshot())
            if len(state) > _framing.MAX_STATE:
                raise UsageError(f"the snapshot has {len(state)} bytes, and the limit is 1 GiB")
            rest += state
        checksum = int(self._checksum()) & U64
        head = _FRAME.pack(b"F", _FRAME_BODY + len(rest), self._id, checksum, keyframe, count, len(input))
        self._connection.send(head + rest)
        self.frame, self._unusable = frame, None
        if frame % _POLL_EVERY == 0:
            self._connection.poll()

    def set_meta(self, key: str, value: str) -> None:
        """Set metadata from the last frame on. An empty value removes the key."""
        self._connection.call({"call": "meta", "id": self._id, "meta": {key: value}})

    def mark(self, name: str, note: str = "") -> None:
        """Durably name the last frame, so that `RECORDING/BRANCH@NAME` stands for it."""
        self._connection.call({"call": "mark", "id": self._id, "name": name, "note": note})

    def close(self) -> None:
        """End the branch. It is durable on return or, if it is a fork or numbered, within a second."""
        if self._closed:
            return
        self._closed, self._unusable = True, "it is closed"
        if self._connection.ended:  # which has closed it, and has raised if that was not asked for
            return
        if self._in_batch:
            self._connection.tell({"call": "close", "id": self._id})
            self._connection.poll()
        else:
            self._connection.call({"call": "close", "id": self._id})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
