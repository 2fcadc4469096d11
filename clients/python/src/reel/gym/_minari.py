"""Writes a Dataset through Minari's own API."""

from __future__ import annotations

import shutil
import warnings
from typing import TYPE_CHECKING, Any

try:
    import minari  # type: ignore[import-untyped]
    from minari.data_collector import EpisodeBuffer  # type: ignore[import-untyped]
    from minari.storage import get_dataset_path  # type: ignore[import-untyped]
except ImportError as error:
    raise ImportError("to_minari needs Minari: pip install 'minari[hdf5]' pillow") from error

from reel import Warning as ReelWarning
from reel.gym._layers import Env

if TYPE_CHECKING:
    from reel.gym._dataset import Dataset


def write(data: Dataset, env: Env, dataset_id: str, options: dict[str, Any]) -> minari.MinariDataset:
    """Make the Minari dataset. Episodes without a step are left out."""
    options = {
        "env": env.spec if _has_portable_spec(env) else None,
        "observation_space": env.observation_space,
        "action_space": env.action_space,
        "jpeg_encoding": False,
        **options,
    }
    indices = [index for index, branch in enumerate(data.branches) if branch.frames]
    buffers: Any = (_buffer(data, index) for index in indices)
    path = get_dataset_path(dataset_id)
    existed = path.exists()
    try:
        return minari.create_dataset_from_buffers(dataset_id, buffers, **options)
    except BaseException:
        if not existed:  # Half a dataset would pass for a whole one, and hold its name.
            shutil.rmtree(path, ignore_errors=True)
        raise


def _buffer(data: Dataset, index: int) -> EpisodeBuffer:
    episode = data[index]
    # Minari's episodes all end in one way or the other.
    episode.truncations[-1] |= not episode.terminations[-1]
    seed = data.branches[index].meta.get("seed", "")
    fields: dict[str, Any] = {
        "observations": episode.observations,
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": episode.terminations,
        "truncations": episode.truncations,
    }
    has_seed = seed.isdecimal() and int(seed) < 1 << 64
    return EpisodeBuffer(seed=int(seed) if has_seed else None, infos={}, **fields)


def _has_portable_spec(env: Env) -> bool:
    if env.spec is None:
        return False
    try:
        env.spec.to_json()
    except (TypeError, ValueError) as error:
        message = f"Minari will not be able to recover the environment: {error}"
        warnings.warn(message, ReelWarning, stacklevel=4)
        return False
    return True
