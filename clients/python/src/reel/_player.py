"""Taking a machine to any frame of a branch."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from reel._connection import Answer, Connection, branch_name
from reel._machine import Machine

if TYPE_CHECKING:
    from reel._store import Store


class Player:
    """Moves a machine through a branch, and raises `DivergedError` at a frame that is not as it was
    recorded. `Store.play` returns one. Nothing else may change its machine while it is in use."""

    name: str
    """RECORDING/BRANCH."""
    frame: int
    """The frame that the machine is at."""
    frames: int
    """The branch's last frame."""

    def __init__(self, store: "Store", connection: Connection, call: dict[str, Any], machine: Machine | None) -> None:
        self._store = store  # whose end would end the connection
        self._connection = connection
        self._id: int = call["id"]
        self._machine = machine
        self._closed = False
        position, _ = connection.call(call, machine=machine)
        self.name = branch_name(position)
        self.frame, self.frames = position["frame"], position["frames"]

    def _call(self, call: str, **keys: object) -> Answer:
        return self._connection.call({"call": call, "id": self._id, **keys}, machine=self._machine)

    def seek(self, frame: int) -> None:
        """Go to a frame, from 0 to `frames`."""
        position, _ = self._call("seek", frame=int(frame))
        self.frame, self.frames = position["frame"], position["frames"]

    def step(self) -> None:
        """Go one frame on."""
        self.seek(self.frame + 1)

    def ram(self) -> dict[str, NDArray[np.uint8]]:
        """Return a copy of each region of RAM, by its name."""
        sight, (ram, _, _) = self._call("look", ram=True)
        whole = np.frombuffer(ram, np.uint8).copy()
        return {region["name"]: whole[region["offset"] :][: region["size"]] for region in sight["regions"]}

    def picture(self) -> NDArray[np.uint8]:
        """Return the frame's picture, with the shape (height, width, 3)."""
        sight, (_, rgba, _) = self._call("look", picture=True)
        return np.frombuffer(rgba, np.uint8).reshape(sight["height"], sight["width"], 4)[..., :3].copy()

    def state(self) -> bytes:
        """Return a snapshot of the frame."""
        _, (_, _, state) = self._call("look", state=True)
        return state

    def close(self) -> None:
        """Let go of the machine, which stays where it is if it is your own."""
        if not self._closed and not self._connection.ended:
            self._closed = True
            self._connection.tell({"call": "close", "id": self._id})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
