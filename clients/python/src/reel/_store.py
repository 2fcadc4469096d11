"""A store of recordings."""

import builtins
import json
import os
import re
import threading
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reel import _reading
from reel._connection import Connection
from reel._errors import UsageError
from reel._machine import Machine, as_bytes, describe
from reel._player import Player
from reel._recorder import Recorder, check_spacing

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Branch:
    """A row of `Store.list`, as in `replay-probe ls --json`."""

    recording: str
    branch: str
    frames: int
    seconds: float
    parent: str | None
    fork_frame: int | None
    machine: str
    pinned: bool
    live: bool
    meta: dict[str, str]
    totals: dict[str, float]
    """The sum of each value."""

    @property
    def name(self) -> str:
        """RECORDING/BRANCH."""
        return f"{self.recording}/{self.branch}"


@dataclass(frozen=True)
class Hit:
    """Frames of a branch at which a condition holds, from `first` to `last`."""

    branch: str
    first: int
    last: int


def open(address: _Path, *, create: bool = False) -> "Store":
    """Open the store in a folder or a .reel file, or at a remote's address. With `create`, make it if there is none."""
    text = os.fspath(address)
    if not text:
        raise UsageError("the store's address is empty")
    # A worker must find the same folder from wherever it runs.
    is_remote = not isinstance(address, os.PathLike) and re.match(r"[^/\\]{2,}:", text)
    store = Store(text if is_remote else os.path.abspath(os.path.expanduser(text)))
    store._connect(create=create)
    return store


class Store:
    """Holds recordings. `reel.open` returns one.

    A SPEC is `RECORDING[/BRANCH][@WHEN]`, as on the command line. A store may be shared among threads,
    pickled, and used after a fork: each process gets a replay-probe of its own. So does a
    store whose replay-probe has gone. What is still open when Python exits is closed, and kept.
    """

    def __init__(self, address: str) -> None:
        self._address = address
        self._connection: Connection | None = None
        self._closed = False
        self._connecting = {os.getpid(): threading.Lock()}  # a fork may have copied a lock that is held

    def __reduce__(self) -> tuple[type["Store"], tuple[str]]:
        return Store, (self._address,)

    def __repr__(self) -> str:
        return f"<reel.Store {self._address!r}>"

    def _connect(self, *, create: bool = False) -> Connection:
        connection = self._connection
        if connection and not connection.ended:
            return connection
        with self._connecting.setdefault(os.getpid(), threading.Lock()):
            if self._closed:
                raise UsageError(f"the store {self._address} is closed")
            if self._connection is None or self._connection.ended:
                self._connection = Connection(self._address, create=create)
                weakref.finalize(self, self._connection.close)
            return self._connection

    def record(
        self,
        name: str,
        machine: Machine,
        *,
        keyframe_every: int = 30,
        meta: Mapping[str, str] | None = None,
        numbered: bool = False,
    ) -> Recorder:
        """Start a recording whose frame 0 is the machine as it is now.

        With `numbered` it is named like NAME-000001, waits for nothing, and is committed with
        others a few times a second. That suits thousands of short ones, from any number of processes.
        """
        connection, call = self._start("record", machine, keyframe_every, meta)
        call["name"] = name
        start = as_bytes(machine.snapshot())
        position: dict[str, Any] = {"frame": 0}
        if numbered:
            connection.tell(call | {"naming": "numbered", "batch": True}, start)
        else:
            position, _ = connection.call(call, start)
        return Recorder(self, connection, call, machine, position, in_batch=numbered)

    def fork(
        self,
        spec: str,
        machine: Machine,
        *,
        name: str | None = None,
        keyframe_every: int = 30,
        meta: Mapping[str, str] | None = None,
    ) -> Recorder:
        """Take the machine to a moment, and record on in a new branch, by default like `fork-at-500-1`."""
        return self._fork(spec, machine, keyframe_every, meta, name=name)

    def _fork(
        self,
        spec: str,
        machine: Machine,
        keyframe_every: int,
        meta: Mapping[str, str] | None,
        *,
        name: str | None = None,
        in_place: bool = False,
    ) -> Recorder:
        """As `fork`. With `in_place` the caller vouches that the machine is at that moment, as reel.gym can."""
        connection, call = self._start("fork", machine, keyframe_every, meta)
        position, _ = connection.call(call | {"spec": spec, "name": name, "in_place": in_place}, machine=machine)
        return Recorder(self, connection, call, machine, position, in_batch=True)

    def resume(
        self, name: str, machine: Machine, *, keyframe_every: int = 30, meta: Mapping[str, str] | None = None
    ) -> Recorder:
        """Take the machine to the end of RECORDING[/BRANCH], and record on from there."""
        connection, call = self._start("resume", machine, keyframe_every, meta)
        position, _ = connection.call(call | {"spec": name}, machine=machine)
        return Recorder(self, connection, call, machine, position, in_batch=False)

    def _start(
        self, call: str, machine: Machine, keyframe_every: int, meta: Mapping[str, str] | None
    ) -> tuple[Connection, dict[str, Any]]:
        check_spacing(keyframe_every)
        connection = self._connect()
        return connection, {
            "call": call,
            "id": next(connection.ids),
            "machine": describe(machine),
            "keyframe_every": int(keyframe_every),
            "meta": meta and dict(meta),
        }

    def play(
        self,
        spec: str,
        machine: Machine | None = None,
        *,
        rom: _Path | None = None,
        core: _Path | None = None,
        core_options: Mapping[str, str] | None = None,
    ) -> Player:
        """Take a machine to a moment, by default the branch's end.

        Without one of your own, it is the arena or the emulator that the recording was made on.
        `rom`, `core` and `core_options` then help to find that, as the flags do.
        """
        connection = self._connect()
        call: dict[str, Any] = {"call": "play", "id": next(connection.ids), "spec": spec}
        if machine is None:
            call["rom"], call["core"] = rom and os.path.abspath(rom), core and os.fspath(core)
            call["core_options"] = core_options and dict(core_options)
        else:
            call["machine"] = describe(machine)
        return Player(self, connection, call, machine)

    def entries(self, spec: str, start: int = 0) -> _reading.Entries:
        """Return the inputs and values after the frame `start`, up to a moment. It needs no machine."""
        branch = _reading.read(self, spec, 0, 0, describe=True)
        return _reading.read(self, spec, start, values=branch.value_names).entries()

    def values(self, spec: str, name: str, start: int = 0) -> NDArray[np.float64]:
        """Return one value, as `entries` has it."""
        return _reading.read(self, spec, start, values=[name]).values[name].copy()

    def list(
        self,
        pattern: str | None = None,
        *,
        where: str | None = None,
        sort: str | None = None,
        top: int | None = None,
        reverse: bool = False,
    ) -> builtins.list[Branch]:
        """Return branches, picked and ranked as by `replay-probe ls`."""
        rows = self._run("ls", *filter(None, [pattern]), where=where, sort=sort, top=top, reverse=reverse)
        names = [field.name for field in fields(Branch)]
        return [Branch(**{name: row[name] for name in names}) for row in rows]

    def find(self, spec: str, where: str, *, all: bool = False) -> builtins.list[Hit]:
        """Return the first frame at which a condition holds, or with `all` every run of such frames."""
        return [Hit(hit["branch"], hit["from"], hit["to"]) for hit in self._run("find", spec, where=where, all=all)]

    def push(self, remote: _Path, *names: str, thin: bool = False, prune: bool = False) -> dict[str, Any]:
        """Send a remote what it lacks, of some recordings or of all. Return the command's JSON."""
        return dict(self._run("push", _remote(remote), *names, thin=thin, prune=prune))

    def pull(self, remote: _Path, *names: str, thin: bool = False, prune: bool = False) -> dict[str, Any]:
        """Fetch what this store lacks, as `push` sends it."""
        return dict(self._run("pull", _remote(remote), *names, thin=thin, prune=prune))

    def collect(self, *, cap: int | str | None = None, repack: bool = False, dry_run: bool = False) -> dict[str, Any]:
        """Free what nothing needs, and hold the store's cap or the one given. Return the JSON of `gc`."""
        return dict(self._run("gc", cap=cap, repack=repack, dry_run=dry_run))

    def command(self, *args: _Path) -> Any:
        """Run any replay-probe command on this store, as in `command("pin", "run")`, and return its JSON."""
        call = {"call": "command", "args": [os.fspath(arg) for arg in args], "dir": os.getcwd()}
        _, [output] = self._connect().call(call)
        return json.loads(output)

    def _run(self, command: str, *args: str, **flags: object) -> Any:
        given = [(name, value) for name, value in flags.items() if value is not None and value is not False]
        return self.command(command, *[f"--{name.replace('_', '-')}={value}" for name, value in given], "--", *args)

    def flush(self) -> None:
        """Make all that this process has recorded durable, and visible to other processes."""
        if self._connection and not self._connection.ended:
            self._connection.call({"call": "flush"})

    def close(self) -> None:
        """Close the recorders and players, durably, and end replay-probe. Closing again does nothing."""
        self._closed = True
        if self._connection:
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _remote(remote: _Path) -> str:
    return os.path.abspath(remote) if isinstance(remote, os.PathLike) else remote
