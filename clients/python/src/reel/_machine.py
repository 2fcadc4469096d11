"""What a machine is, and how it answers replay-probe's requests."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from reel import _framing

REQUESTS = b"snrkpmwi"
U64 = (1 << 64) - 1


class Machine(Protocol):
    """Advances one frame at a time, and gives the same frames for the same state and inputs.

    It may also have:

    - `description`, a `Description`.
    - `checksum() -> int`, which sums up the frame. Without it a replay is checked only at keyframes.
    - `picture()`, an array of uint8 with the shape (height, width), or (height, width, 3 or 4).
    - `ram()`, a dict of writable buffers by name, whose names and sizes never change.
    - `random_input(seed: int) -> bytes`, for `probe` and `--bot random`.
    """

    def step(self, input: bytes, /) -> object:
        """Run one frame."""

    def snapshot(self) -> bytes:
        """Return the whole state."""

    def restore(self, state: bytes, /) -> object:
        """Return to a snapshot."""


@dataclass(frozen=True)
class Description:
    """What a machine says of itself. A recording keeps it, refuses a machine with
    another name, and warns of one with another version or other options."""

    name: str = ""
    version: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    frame_rate: float = 60
    snapshots: bool = True
    """False if the machine can give only its start. It then needs a checksum, and every seek replays from there."""
    buttons: Sequence[str] = ()
    """The names of its pad's buttons, if its inputs are pad inputs."""
    snapshot_disturbs: bool = False
    """True if taking a snapshot may change what follows."""

    @cached_property
    def _json(self) -> dict[str, Any]:
        rate = Fraction(self.frame_rate).limit_denominator(10_000)
        keys: dict[str, Any] = {
            "name": self.name,
            "version": self.version,
            "options": dict(self.options),
            "frame_rate": rate != 60 and [rate.numerator, rate.denominator],
            "snapshots": self.snapshots,
            "snapshot_disturbs": self.snapshot_disturbs,
        }
        if self.buttons:
            keys |= {"input_format": "pad", "buttons": list(self.buttons), "players": 1}
        return {key: value for key, value in keys.items() if value}


_PLAIN = Description()


def description_from(keys: Mapping[str, Any]) -> Description:
    """Return the description in a recording's header."""
    frames, seconds = keys.get("frame_rate", (60, 1))
    return Description(
        name=keys.get("name", ""),
        version=keys.get("version", ""),
        options=keys.get("options", {}),
        frame_rate=frames / seconds if frames and seconds else 60,
        snapshots=keys.get("snapshots", False),
        buttons=tuple(keys.get("buttons", ())),
        snapshot_disturbs=keys.get("snapshot_disturbs", False),
    )


def _regions(machine: Any) -> dict[str, memoryview]:
    return {name: memoryview(region).cast("B") for name, region in machine.ram().items()}


def describe(machine: Machine) -> dict[str, Any]:
    """Return a machine's description as the protocol has it."""
    keys = dict(getattr(machine, "description", _PLAIN)._json)
    for method in ("checksum", "picture", "random_input"):
        if callable(getattr(machine, method, None)):
            keys[method] = True
    if callable(getattr(machine, "ram", None)):
        keys["ram"] = []
        address = 0
        for name, region in _regions(machine).items():
            keys["ram"].append({"name": name, "address": address, "size": len(region)})
            address += len(region)
    return keys


def as_bytes(data: Any) -> bytes:
    """Return the bytes of a buffer. Unlike bytes(), it refuses a number."""
    return data if type(data) is bytes else memoryview(data).tobytes()


def reply(machine: Any, request: bytes, body: bytes) -> tuple[bytes, Exception | None]:
    """Return the message that answers a machine request, and what the machine raised if it failed."""
    try:
        return _framing.message(b"R", _answer(machine, request, body)), None
    except Exception as error:
        return _framing.failure(error), error


def _answer(machine: Any, request: bytes, body: bytes) -> bytes:
    """Do what a machine request asks, and return the body of its answer."""
    if request == b"s":
        machine.step(body)
    elif request == b"r":
        machine.restore(body)
    elif request == b"w":
        index, offset = struct.unpack_from("<II", body)
        list(_regions(machine).values())[index][offset : offset + len(body) - 8] = body[8:]
    elif request == b"n":
        return as_bytes(machine.snapshot())
    elif request == b"m":
        return b"".join(_regions(machine).values())
    elif request == b"p":
        return _rgba(machine.picture())
    elif request == b"i":
        return as_bytes(machine.random_input(int.from_bytes(body, "little")))
    checksum = getattr(machine, "checksum", None)
    return struct.pack("<Q", int(checksum()) & U64 if callable(checksum) else 0)


def _rgba(picture: Any) -> bytes:
    pixels = np.atleast_3d(picture)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        raise ValueError(f"a picture is uint8 in grey, RGB or RGBA, not {pixels.dtype} of the shape {pixels.shape}")
    height, width = pixels.shape[:2]
    rgba = np.full((height, width, 4), 255, np.uint8)
    rgba[..., :3] = pixels[..., :3]
    return struct.pack("<II", width, height) + rgba.tobytes()
