"""A machine as a program of its own, for --machine."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from reel import _framing, _machine
from reel._errors import Error


def serve(make_machine: Callable[[], _machine.Machine]) -> None:
    """Make a machine, and answer replay-probe's requests on stdin and stdout until those end.

    Call it before anything is printed. From then on, what the program prints goes to stderr.
    """
    if os.isatty(0):
        sys.exit("This program is a machine: give its command to replay-probe with --machine.")
    with open(os.dup(1), "wb") as out, suppress(EOFError, BrokenPipeError):
        os.dup2(2, 1)

        def send(data: bytes) -> None:
            out.write(data)
            out.flush()

        send(_framing.GREETING)
        try:
            machine = make_machine()
            description = json.dumps(_machine.describe(machine)).encode()
        except Exception as error:
            send(_framing.failure(error))
            sys.exit(1)
        send(_framing.message(b"R", description))
        try:
            _answer_all(machine, send)
        except _framing.BrokenError as error:
            raise Error(f"the program that started this machine is not replay-probe: {error}") from None


def _answer_all(machine: _machine.Machine, send: Callable[[bytes], None]) -> None:
    reader = _framing.Reader(partial(os.read, 0), _framing.MAX_BODY)
    reader.greeting()
    while True:
        reply, _ = _machine.reply(machine, *reader.message(_machine.REQUESTS))
        send(reply)
