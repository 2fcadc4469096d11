"""Snapshots of stable-retro's games."""

from __future__ import annotations

import inspect
import json
from pathlib import Path
from typing import Any

from reel.gym._snapshots._snapshot import Snapshot


def _save(env: Any) -> bytes:
    return bytes(env.em.get_state())


def _load(env: Any, state: bytes) -> None:
    if not env.em.set_state(state):
        raise ValueError("the emulator refused the state")
    # A reward is a change in RAM since the last look, so look again.
    env.data.reset()
    env.data.update_ram()


def _has_no_scripts(env: Any) -> bool:
    """A scenario's Lua scripts keep variables that no state holds."""
    import stable_retro  # type: ignore[import-untyped]

    if type(env) is not stable_retro.RetroEnv:
        return True  # Its arguments are its own, and whoever registered it knows.
    given = inspect.signature(type(env)).bind(*env._ezpickle_args).arguments
    scenario = given["scenario"] or "scenario"
    if not scenario.endswith(".json"):
        scenario = stable_retro.data.get_file_path(given["game"], f"{scenario}.json", given["inttype"])
    return not scenario or not json.loads(Path(scenario).read_bytes()).get("scripts")


SNAPSHOTS: dict[str, Snapshot] = {
    "stable_retro.retro_env.RetroEnv": Snapshot(_save, _load, exact=_has_no_scripts, keyframe_every=60),
}
