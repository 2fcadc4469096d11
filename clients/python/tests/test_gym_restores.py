"""Restores are exact. REEL_RESTORES=300 sets how many are tried for each environment."""

import os
import pickle
import subprocess
import sys

import pytest
from gym_needs import need

need("gymnasium")

from gym_envs import CASES, HEAVY, LIGHT, MAIN  # noqa: E402
from gym_restores import check_restores, fingerprint, play  # noqa: E402

from reel.gym import Dataset, Record  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*WARN", "error::reel.Warning")


def restores(default):
    return int(os.environ.get("REEL_RESTORES", default))


def record(store, case):
    """Record a case, and see that the environment returns what it does without Record."""
    bare = play(case(), case)
    env = Record(case(), store, "train")
    assert env.exact == case.exact
    episodes = play(env, case)
    assert [(e.observations, e.results) for e in episodes] == [(e.observations, e.results) for e in bare]
    return episodes


@pytest.mark.slow
@pytest.mark.parametrize("name", MAIN)
def test_restores_are_exact_in_a_new_process(store, name):
    job = pickle.dumps((store, name, record(store, MAIN[name]), restores(40)))
    done = subprocess.run(
        [sys.executable, "-m", "gym_restores"], input=job, capture_output=True, check=False, timeout=900
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("name", [*LIGHT, *(pytest.param(name, marks=pytest.mark.slow) for name in HEAVY)])
def test_restores_and_datasets_are_exact(store, name):
    case = CASES[name]
    episodes = record(store, case)
    with Dataset(store, case) as data:
        assert [len(episode) for episode in data] == [len(played.actions) for played in episodes]
        for episode, played in zip(data, episodes, strict=True):
            if hasattr(episode.observations, "ndim") and episode.observations.ndim > 1:
                assert [fingerprint(row) for row in episode.observations] == played.observations
    check_restores(Record(case(), store, "again"), episodes, restores(12))
