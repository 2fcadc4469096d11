"""Snapshots of the Arcade Learning Environment.

ALE's own state leaves out three things:

- The *held* action, which a sticky frame repeats. It is the last one that got
  through, and only ALE's generator says which that was. So reel notes each action
  that ALE is given, and makes the same draws from a copy of that generator.
- The screen. The next frame draws it again, unless the game is over.
- Some of how it is drawing, such as whether a frame is half drawn. load() sets that by
  playing a frame, or at an episode's start by a reset. That is not enough for a few games,
  which have no exact snapshots.

The copy also saves space. The generator is 2,496 random bytes that all change every
312 frames, so a snapshot has its state at an earlier *origin*, which the store keeps
once, and the number of draws since.
"""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from reel.gym._snapshots._snapshot import Snapshot

_IDLE = (0, 1.0)  # NOOP, and a paddle's strength.
_DRAWS_A_FRAME = 2  # One for each player.
_WORDS = 624  # In a Mersenne Twister.
_MAX_DRAWS = 1 << 17  # From an origin. A restore makes them again, in under 1 ms.
_TRAILER = 8  # Bytes of ALE's state after the generator: the paddles' limits.
_DIGITS = b"0123456789 "
_AFTER_PROCESSOR = b"\x05\x00\x00\x00M6532"  # The part that follows it in ALE's state.
_LONGEST_FRAME = 100  # In calls of act(), after a reset.
# Board games leave frames half drawn while they think, and show older ones. Yars' Revenge
# draws with sprite masks from the frame before.
_INEXACT_GAMES = {"tic_tac_toe_3d", "video_checkers", "video_chess", "yars_revenge"}


def _is_half_drawn(state: bytes) -> bool:
    """The processor's last field says whether it stopped at the end of a frame."""
    return not state[state.index(_AFTER_PROCESSOR) - 4] & 1


def _split(state: bytes) -> tuple[bytes, bytes, bytes]:
    """Cut ALE's state into what is before its generator, that as text, and the rest."""
    before = state[:-_TRAILER].rstrip(_DIGITS)
    text = state[len(before) : -_TRAILER]
    if before[-4:] != struct.pack("<i", len(text)):
        raise RuntimeError("reel does not know the states of this version of ale-py")
    return before, text, state[-_TRAILER:]


def _parse(text: bytes) -> Any:
    """Return a generator's words and position. Some C++ libraries write no position."""
    numbers = np.fromstring(text, np.uint32, sep=" ")
    return numbers if len(numbers) > _WORDS else np.append(numbers, np.uint32(_WORDS))


class _Tracked:
    """Stands in for an AtariEnv's `ale`, and notes what its state leaves out."""

    def __init__(self, ale: Any) -> None:
        self._ale = ale
        self._act = ale.act
        self._given: list[tuple[Any, float]] = []  # Since the copy last drew.
        self._held = _IDLE
        self._still: Any = None  # The screen in colour and grey, if ALE's is stale.
        self._is_reset = False  # No frame has been played since.
        self._copy = np.random.MT19937(0)
        self._start_at(_split(self._state())[1])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(self._ale, name)
        setattr(self, name, method)
        return method

    def act(self, action: Any, paddle_strength: float = 1.0) -> Any:
        reward = self._act(action, paddle_strength)
        self._given.append((action, paddle_strength))
        if self._is_reset:
            self._is_reset = False
            self._still = None
        return reward

    def reset_game(self) -> None:
        self._catch_up()
        self._ale.reset_game()
        self._held, self._still, self._is_reset = _IDLE, None, True

    def loadROM(self, path: Any) -> None:
        self._ale.loadROM(path)
        self._given.clear()
        self._held, self._still = _IDLE, None
        self._start_at(_split(self._state())[1])

    def restoreState(self, state: Any) -> None:
        self._catch_up()
        self._ale.restoreState(state)
        self._still = None
        self._start_at(_split(self._state())[1])

    def getScreenRGB(self, *out: Any) -> Any:
        return self._ale.getScreenRGB(*out) if self._still is None else self._show(0, out)

    def getScreenGrayscale(self, *out: Any) -> Any:
        if self._still is None:
            return self._ale.getScreenGrayscale(*out)
        return self._show(1, out)

    def save(self) -> list[Any]:
        """Return all that load() needs."""
        self._catch_up()
        before, text, after = _split(self._state())
        if self._draws > _MAX_DRAWS or not self._copy_matches(text):
            self._start_at(text)
        still = None
        if self._is_reset or self._ale.game_over():
            still = [self.getScreenRGB(), self.getScreenGrayscale()]
        return [before, after, self._origin, self._draws, self._held, self._is_reset, still]

    def load(self, saved: list[Any]) -> None:
        """Put ALE and all that is noted here back to where save() was called."""
        import ale_py

        before, after, origin, draws, held, is_reset, still = saved
        if not 0 <= draws <= _MAX_DRAWS:
            raise ValueError("too many draws since the generator's origin")
        self._start_at(origin)
        text = origin
        if draws:
            self._draw(draws)
            words = self._copy.state["state"]
            text = " ".join(map(str, [*words["key"].tolist(), words["pos"]])).encode()
        state = ale_py.ALEState(before + text + after)
        if is_reset:
            self._ale.reset_game()
        else:
            self._warm_up(state, held)
        self._ale.restoreState(state)
        self._given.clear()
        self._held, self._is_reset, self._still = held, is_reset, still

    def _warm_up(self, state: Any, held: tuple[int, float]) -> None:
        """Leave ALE holding an action, between frames, and set to draw this scene."""
        import ale_py

        action = ale_py.Action(held[0]), held[1]
        position = self._copy.state
        self._ale.restoreState(state)
        self._play_until_held(action)
        if _is_half_drawn(self._state()):
            self._ale.reset_game()
            self._play_until_held(action)
            for _ in range(_LONGEST_FRAME):
                if not _is_half_drawn(self._state()):
                    break
                self._act(*action)
        self._copy.state = position

    def _play_until_held(self, action: tuple[Any, float]) -> None:
        stickiness = self._stickiness()
        while True:
            self._act(*action)
            draw = self._copy.random_raw(_DRAWS_A_FRAME)[0]
            if draw >= stickiness or stickiness >= 1 << 32:
                return

    def _catch_up(self) -> None:
        """Make the draws of the frames since the last call, to learn what is held."""
        draws = self._draw(_DRAWS_A_FRAME * len(self._given))[::_DRAWS_A_FRAME]
        through = np.flatnonzero(draws >= self._stickiness())
        if len(through):
            action, strength = self._given[through[-1]]
            self._held = (int(getattr(action, "value", action)), float(strength))
        self._given.clear()

    def _stickiness(self) -> float:
        """A frame repeats the held action if its draw is below this."""
        return float(self._ale.getFloat("repeat_action_probability")) * (1 << 32)

    def _draw(self, count: int) -> Any:
        self._draws += count
        return self._copy.random_raw(count)

    def _start_at(self, origin: bytes) -> None:
        numbers = _parse(origin)
        if len(numbers) != _WORDS + 1 or numbers[-1] > _WORDS:
            raise ValueError("ALE's generator is malformed")
        words = {"key": numbers[:_WORDS], "pos": int(numbers[-1])}
        self._copy.state = {"bit_generator": "MT19937", "state": words}  # type: ignore[typeddict-item]
        self._origin, self._draws = origin, 0

    def _copy_matches(self, text: bytes) -> bool:
        words = self._copy.state["state"]
        return text.endswith(b" %d %d" % (words["key"][-1], words["pos"]))

    def _state(self) -> bytes:
        return bytes(self._ale.cloneState(include_rng=True).serialize())

    def _show(self, which: int, out: tuple[Any, ...]) -> Any:
        if not out:
            return self._still[which].copy()
        out[0][...] = self._still[which].reshape(out[0].shape)
        return None


def _attach(env: Any) -> None:
    if not isinstance(env.ale, _Tracked):
        env.ale = _Tracked(env.ale)


SNAPSHOTS: dict[str, Snapshot] = {
    "ale_py.env.AtariEnv": Snapshot(
        lambda env: env.ale.save(),
        lambda env, saved: env.ale.load(saved),
        attach=_attach,
        # No state holds the sound that is being played.
        exact=lambda env: not env.sound_obs and env._game not in _INEXACT_GAMES,
        keyframes_may_fail=True,
        keyframe_every=30,
    ),
}
