"""The child process behind a store, and the pipes to it."""

import itertools
import json
import os
import select
import subprocess
import sys
import tempfile
import threading
import warnings
import weakref
from functools import partial
from io import FileIO
from typing import Any, NoReturn, cast

from reel import _binary, _errors, _framing, _machine

Answer = tuple[dict[str, Any], list[bytes]]

_NOTICES = b"XW"
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_connections: "weakref.WeakSet[Connection]" = weakref.WeakSet()


class Connection:
    """A running `replay-probe connect`. Threads take turns at it.

    An exception in the middle of a message, such as Ctrl-C, ends the connection, since nothing
    could follow that. The child then keeps all that came before, and exits.
    """

    def __init__(self, address: str, *, create: bool) -> None:
        self.ended: str | None = None
        """Why it can no longer be used."""
        self.stopped: dict[int, _errors.Error] = {}
        """The error that has stopped a recorder, by its id."""
        self.ids = itertools.count(1)
        self._unraised: list[_errors.Error] = []
        self._warnings: list[str] = []
        self._lock = threading.RLock()
        self._calling = False
        self._said = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lasts as long as the child)
        command = [_binary.path(), f"--store={address}", "connect", *["--create"] * create]
        try:
            # In a session of its own it misses the terminal's Ctrl-C.
            self._child = subprocess.Popen(
                command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._said, start_new_session=True
            )
        except OSError as error:
            self._said.close()
            raise _errors.Error(f"cannot start {command[0]}: {error.strerror}") from error
        self._to, self._from = cast("FileIO", self._child.stdin), cast("FileIO", self._child.stdout)
        self._reader = _framing.Reader(partial(os.read, self._from.fileno()), _framing.MAX_ANSWER)
        _connections.add(self)
        try:
            self._write(_framing.GREETING)
            self._reader.greeting()
            kind, body = self._next(b"RE")
        except BaseException as error:
            self._abandon(error)
        if kind == b"E":
            self._end("the store did not open")
            raise _errors.from_failure(body)

    def send(self, message: bytes) -> None:
        """Send a message that has no answer."""
        with self._lock:
            if self.ended or self._calling:
                self._refuse()
            try:
                self._write(message)
            except BaseException as error:
                self._abandon(error)

    def tell(self, call: dict[str, Any], *parts: bytes) -> None:
        """Make a call without waiting. If it fails, a later `call` or `poll` raises."""
        self.send(_message(b"T", call, parts))

    def call(self, call: dict[str, Any], *parts: bytes, machine: _machine.Machine | None = None) -> Answer:
        """Make a call, let it drive a machine, and return the JSON and the further parts of its answer."""
        message = _message(b"C", call, parts)
        with self._lock:
            if self.ended or self._calling:
                self._refuse()
            try:
                self._calling = True
                self._write(message)
                answer = self._await_answer(machine)
            except BaseException as error:
                self._abandon(error)
            finally:
                self._calling = False
            self._report()
        if isinstance(answer, Exception):
            raise answer
        return answer

    def poll(self) -> None:
        """Raise the failure of anything that was not waited for, if word of it has come."""
        if sys.platform == "win32":  # which cannot look at a pipe; the next call finds out
            return
        with self._lock:
            if self.ended or self._calling:
                return
            pipe = select.poll()
            pipe.register(self._from, select.POLLIN)
            try:
                while self._reader.waiting or pipe.poll(0):
                    self._notice(*self._reader.message(_NOTICES))
            except BaseException as error:
                self._abandon(error)
            self._report()

    def close(self) -> None:
        """Make all that was sent durable, and wait for the child to exit."""
        with self._lock:
            if self.ended:
                return
            try:
                self.call({"call": "bye"})
            finally:
                self._end("the store is closed")

    def _write(self, data: bytes) -> None:
        written = self._to.write(data)
        while written < len(data):
            written += self._to.write(memoryview(data)[written:])

    def _next(self, kinds: bytes) -> tuple[bytes, bytes]:
        """Return the next message that is not a notice."""
        while True:
            kind, body = self._reader.message(kinds + _NOTICES)
            if kind not in _NOTICES:
                return kind, body
            self._notice(kind, body)

    def _await_answer(self, machine: _machine.Machine | None) -> Answer | Exception:
        kinds = b"RE" if machine is None else b"RE" + _machine.REQUESTS
        raised: Exception | None = None  # by the machine
        while True:
            kind, body = self._next(kinds)
            if kind == b"E":
                return raised or _errors.from_failure(body)
            if kind == b"R":
                text, *parts = _framing.split_parts(body)
                try:
                    return json.loads(text), parts
                except ValueError as error:
                    raise _framing.BrokenError(f"its answer is not JSON: {error}") from None
            reply, failure = _machine.reply(machine, kind, body)
            raised = raised or failure
            self._write(reply)

    def _notice(self, kind: bytes, body: bytes) -> None:
        if kind == b"W":
            self._warnings.append(body.decode(errors="replace"))
            return
        concerns = int.from_bytes(body[:4], "little")
        if concerns not in self.stopped:
            self.stopped[concerns] = _errors.from_failure(body[4:])
            self._unraised.append(self.stopped[concerns])

    def _report(self) -> None:
        while self._warnings:
            warnings.warn(self._warnings.pop(0), _errors.Warning, stacklevel=5)
        if self._unraised:
            first, self._unraised = self._unraised[0], []
            raise first

    def _refuse(self) -> NoReturn:
        if self.ended:
            raise _errors.ConnectionLostError(self.ended)
        raise _errors.UsageError("a machine cannot use the store that is driving it")

    def _abandon(self, error: BaseException) -> NoReturn:
        """End the connection because of an exception, and raise what the user should see."""
        if isinstance(error, _framing.BrokenError):
            self._child.kill()
            self._end(f"{_binary.path()} breaks the protocol: {error}")
        elif isinstance(error, EOFError | BrokenPipeError):
            self._end(None)
        else:
            self._end(f"the connection to the store was cut by {type(error).__name__}; what came before is kept")
            raise error
        raise _errors.ConnectionLostError(self.ended) from None

    def _end(self, why: str | None) -> None:
        """Close the pipes and wait for the child. Without a reason, that is how the child ended."""
        if self.ended:
            return
        self.ended = why or "replay-probe has ended"
        self._to.close()
        self._from.close()
        with self._said as said:
            if why is None:
                try:
                    self._child.wait(5)
                except subprocess.TimeoutExpired:  # it has closed its pipes, and stays
                    self._child.kill()
            status = self._child.wait()
            if why is None:
                said.seek(0)
                how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
                words = said.read(2000).decode(errors="replace")
                self.ended = f"replay-probe {how}, so the last second of any recording may be lost. {words}".strip()

    def _disown(self) -> None:
        """Let go of a connection that a forked process has inherited, without a word to its child."""
        self._lock = threading.RLock()
        self.ended = self.ended or "it was opened before a fork, and belongs to the parent process"
        self._child.returncode = 0  # it is not this process's to wait for
        for file in (self._to, self._from, self._said):
            file.close()


def branch_name(keys: dict[str, Any]) -> str:
    """Return the RECORDING/BRANCH that an answer is about."""
    return f"{keys['recording']}/{keys['branch']}"


def _message(kind: bytes, call: dict[str, Any], parts: tuple[bytes, ...]) -> bytes:
    if any(len(part) > _framing.MAX_STATE for part in parts):
        raise _errors.UsageError("a state is past the limit of 1 GiB")
    return _framing.message(kind, _framing.join_parts(_encode(call).encode(), *parts))


def _after_fork() -> None:
    for connection in _connections:
        connection._disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
