"""Record, fork and replay Gymnasium environments.

Record keeps each episode as its actions and a few keyframes, and can go back to any
Moment. Dataset replays recordings into arrays. register gives exact snapshots to an
environment or wrapper of your own. `python -m reel.gym` is a command for --machine.
"""

try:
    import gymnasium as _gymnasium  # noqa: F401
except ImportError as error:
    raise ImportError("reel.gym needs Gymnasium: pip install gymnasium") from error

from reel.gym._dataset import Batch, Dataset, Episode
from reel.gym._moment import Moment
from reel.gym._record import Record
from reel.gym._snapshots import register

__all__ = ["Batch", "Dataset", "Episode", "Moment", "Record", "register"]
