"""The example runs, and what it finds is in the store."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from gym_needs import need

import reel

EXAMPLE = Path(__file__).parents[1] / "examples" / "go_explore.py"


@pytest.mark.slow
def test_go_explore_names_a_moment_with_its_score(tmp_path):
    need("gymnasium", "ale_py")
    said = subprocess.check_output([sys.executable, EXAMPLE, "MsPacman", "15"], cwd=tmp_path, text=True, timeout=300)
    score, moment = re.search(r"score is (\d+), at (\S+)\.", said).groups()
    with reel.open(tmp_path / "runs") as store:
        assert store.values(moment, "reward").sum() == int(score) > 0
        assert len(store.list()) == 16
    assert len(EXAMPLE.read_text().splitlines()) < 60
