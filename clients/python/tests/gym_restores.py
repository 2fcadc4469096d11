"""Records episodes, and checks restores against what was seen. As a program it checks in a new process."""

import hashlib
import pickle
import random
import sys
from typing import Any, NamedTuple

import numpy as np
from gym_envs import CASES
from gymnasium import wrappers

import reel
import reel.gym

AHEAD = 30


class Played(NamedTuple):
    moments: list[Any]
    observations: list[str]
    actions: list[Any]
    results: list[str]


def fingerprint(value):
    """Return text that is equal only for the same types and bits."""
    if isinstance(value, dict):
        # RecordEpisodeStatistics gives the time by the clock, and ALE the seeds of a reset.
        return repr({key: fingerprint(item) for key, item in value.items() if key != "t"})
    if isinstance(value, tuple | list):
        return repr([fingerprint(item) for item in value])
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {hashlib.sha1(value.tobytes()).hexdigest()}"
    return repr(value)


def play(env, case):
    """Play a case's episodes, some with a seed and some without, and return what happened."""
    moment = getattr(env, "moment", lambda: None)
    goes_on = any(isinstance(layer, wrappers.Autoreset) for layer in (env, getattr(env, "env", None)))
    env.action_space.seed(7)
    episodes = []
    for number in range(case.episodes):
        observation, _ = env.reset(seed=None if number % 2 else number, options=case.options)
        played = Played([moment()], [fingerprint(observation)], [], [])
        for _ in range(case.steps):
            action = (case.act or (lambda action: action))(env.action_space.sample())
            result = env.step(action)
            played.moments.append(moment())
            played.observations.append(fingerprint(result[0]))
            played.actions.append(action)
            played.results.append(fingerprint(result))
            if (result[2] or result[3]) and not goes_on:
                break
        episodes.append(played)
    env.close()
    return episodes


def check_restores(env, episodes, count):
    """Restore first, last and random steps in a shuffled order, and play on from each."""
    choose = random.Random(1)
    places = [(played, frame) for played in episodes for frame in (0, len(played.actions))][: count // 2]
    while len(places) < count:
        played = choose.choice(episodes)
        places.append((played, choose.randrange(len(played.moments))))
    choose.shuffle(places)
    for played, frame in places:
        moment = played.moments[frame]
        assert fingerprint(env.restore(moment)) == played.observations[frame], f"at {moment}"
        for step in range(frame, min(frame + AHEAD, len(played.actions))):
            assert fingerprint(env.step(played.actions[step])) == played.results[step], f"step {step} after {moment}"
    env.close()


if __name__ == "__main__":
    store, name, episodes, count = pickle.load(sys.stdin.buffer)
    with store:
        check_restores(reel.gym.Record(CASES[name](), store, "again"), episodes, count)
