"""Record, rewind and branch deterministic machines.

    with reel.open("runs", create=True) as store:
        with store.record("run", machine) as recorder:
            recorder.step(b"left", {"reward": 1})
        with store.play("run@1", machine) as player:
            player.seek(0)

The work is done by replay-probe, which comes with this package and runs as a child.
For Gymnasium environments see `reel.gym`.
"""

from reel._errors import (
    BusyError,
    ConflictError,
    ConnectionLostError,
    DamagedError,
    DiskFullError,
    DivergedError,
    Error,
    ExistsError,
    NotFoundError,
    UsageError,
    Warning,
    WrongMachineError,
)
from reel._machine import Description, Machine
from reel._player import Player
from reel._reading import Entries
from reel._recorder import Recorder
from reel._serve import serve
from reel._store import Branch, Hit, Store, open

__all__ = [
    "Branch",
    "BusyError",
    "ConflictError",
    "ConnectionLostError",
    "DamagedError",
    "Description",
    "DiskFullError",
    "DivergedError",
    "Entries",
    "Error",
    "ExistsError",
    "Hit",
    "Machine",
    "NotFoundError",
    "Player",
    "Recorder",
    "Store",
    "UsageError",
    "Warning",
    "WrongMachineError",
    "open",
    "serve",
]
