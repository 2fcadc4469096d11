"""Takes a machine through part of a recording, and checks every step."""

from __future__ import annotations

import warnings
from typing import Any

from reel._errors import DivergedError, Warning, WrongMachineError
from reel._machine import Description
from reel._reading import Span, read
from reel._store import Store
from reel.gym._columns import keep
from reel.gym._description import is_another_environment, mismatches
from reel.gym._machine import Machine

# The action that led to a frame, its observation, the reward, terminated and truncated.
Frame = tuple[Any, Any, Any, bool, bool]


class Replayer:
    """Replays the recordings of one store on one machine."""

    def __init__(self, store: Store, machine: Machine) -> None:
        self.machine = machine
        self._store = store
        self._warned: set[str] = set()

    def seek(self, branch: str, frame: int) -> None:
        """Take the machine to a frame."""
        self._replay(branch, frame, frame, None)

    def frames(self, branch: str, first: int, last: int) -> list[Frame]:
        """Return the frames up to `last`, from `first` or from as far before it as the replay began."""
        frames: list[Frame] = []
        self._replay(branch, first, last, frames)
        return frames

    def _replay(self, branch: str, first: int, last: int, frames: list[Frame] | None) -> None:
        # A keyframe has no observation, so it must lie before the first frame.
        span = read(self._store, f"{branch}@{last}", max(first - 1, 0), last, state=True, describe=True)
        differences = self._compare(span.name, span.description)
        try:
            self._play(span, frames)
        except (DivergedError, WrongMachineError) as error:
            if not (span.start > 0 and self.machine.keyframes_may_fail):
                raise type(error)(f"cannot replay {span.name}: {error}{self._cause(differences)}") from None
            self._replay(branch, 0, last, frames)

    def _play(self, span: Span, frames: list[Frame] | None) -> None:
        machine = self.machine
        machine.restore(span.state)
        if frames is not None:
            frames[:] = [(None, keep(machine.observation), 0.0, False, False)] if span.start == 0 else []
        checksums = []
        for data in span.inputs:
            if frames is None:
                machine.step(data)
            else:
                action = machine.action(data)
                observation, reward, terminated, truncated, _ = machine.play(keep(action), data)
                frames.append((action, keep(observation), reward, terminated, truncated))
            checksums.append(machine.checksum())
        span.require(checksums)

    def _compare(self, branch: str, recorded: Description) -> str:
        """Return how our environment differs from the recording's, and refuse it or warn of that."""
        ours = self.machine.description
        if (recorded.name, recorded.version, recorded.options) == (ours.name, ours.version, ours.options):
            return ""
        differences = "; ".join(mismatches(recorded, ours))
        if is_another_environment(recorded, ours):
            raise WrongMachineError(f"{branch} was recorded on another environment: {differences}")
        if differences not in self._warned:
            warnings.warn(f"{branch} may not replay, since {differences}", Warning, stacklevel=2)
            self._warned.add(differences)
        return differences

    def _cause(self, differences: str) -> str:
        if differences:
            return f". Note that {differences}"
        if self.machine.inexact:
            return (
                f". With no snapshots of {', '.join(self.machine.inexact)}, an episode must follow from a new "
                "environment, np_random and the actions. If it depends on earlier episodes, see reel.gym.register"
            )
        return ""
