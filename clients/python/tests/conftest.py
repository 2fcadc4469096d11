import os
import subprocess
from pathlib import Path

import pytest

import reel

CHECKOUT = Path(__file__).resolve().parents[3]


@pytest.fixture(scope="session", autouse=True)
def replay_probe(tmp_path_factory):
    """The path of the binary under test: $REEL_PROBE, or one built from this checkout."""
    with pytest.MonkeyPatch.context() as patch:
        if "REEL_PROBE" not in os.environ:
            binary = tmp_path_factory.mktemp("bin") / "replay-probe"
            subprocess.run(["go", "build", "-o", binary, "./cmd/replay-probe"], cwd=CHECKOUT, check=True)
            patch.setenv("REEL_PROBE", str(binary))
        # For the programs that tests start.
        here = Path(__file__).resolve().parent
        patch.setenv("PYTHONPATH", os.pathsep.join([str(here.parent / "src"), str(here)]))
        yield os.environ["REEL_PROBE"]


@pytest.fixture
def store(tmp_path):
    with reel.open(tmp_path / "store", create=True) as opened:
        yield opened
