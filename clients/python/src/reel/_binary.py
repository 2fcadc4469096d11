"""Where replay-probe is."""

import os
import sys
from pathlib import Path


def path() -> str:
    """Return $REEL_PROBE, or else the path of the binary in this package."""
    name = "replay-probe.exe" if sys.platform == "win32" else "replay-probe"
    return os.environ.get("REEL_PROBE") or str(Path(__file__).with_name("bin") / name)


def main() -> None:
    """Be the replay-probe command."""
    os.execv(path(), [path(), *sys.argv[1:]])
