"""The exceptions, and which of them each of the protocol's codes stands for."""


class Error(Exception):
    """Something that reel could not do. The message names the cause."""


class UsageError(Error, ValueError):
    """A request is wrong in itself, such as a malformed name or expression."""


class DivergedError(Error):
    """A replay did not give the frames that were recorded."""


class DamagedError(Error):
    """Stored bytes are damaged or missing."""


class ConflictError(Error):
    """A push would have overwritten history."""


class NotFoundError(Error, LookupError):
    """There is no such store, recording or branch."""


class ExistsError(Error):
    """A name is taken."""


class BusyError(Error):
    """A branch is being recorded."""


class WrongMachineError(Error):
    """A machine or its game is not the recording's."""


class DiskFullError(Error):
    """The disk refused a write."""


class ConnectionLostError(Error):
    """The replay-probe behind a store has gone. Its recorders and players are of no more use."""


class Warning(UserWarning):
    """Something to know although the work goes on, such as an eviction or a damaged keyframe."""


# Tracebacks and pickles then have the name that a user can import.
for _exception in (Error, *Error.__subclasses__(), Warning):
    _exception.__module__ = "reel"

_BY_CODE: dict[int, type[Error]] = {
    2: UsageError,
    3: DivergedError,
    4: DamagedError,
    5: ConflictError,
    6: NotFoundError,
    7: ExistsError,
    8: BusyError,
    9: WrongMachineError,
    10: DiskFullError,
}


def from_failure(body: bytes) -> Error:
    """Return the exception for a code and the message after it."""
    return _BY_CODE.get(int.from_bytes(body[:1], "little"), Error)(body[1:].decode(errors="replace"))
