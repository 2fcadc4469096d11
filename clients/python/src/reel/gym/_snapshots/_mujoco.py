"""Snapshots of Gymnasium's MuJoCo environments."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from reel.gym._snapshots._snapshot import Snapshot


@functools.cache
def _parts() -> int:
    """All that decides the next step, less the controls, which that step sets."""
    import mujoco  # type: ignore[import-untyped]

    return int(mujoco.mjtState.mjSTATE_INTEGRATION) & ~int(mujoco.mjtState.mjSTATE_CTRL)


def _save(env: Any) -> Any:
    import mujoco

    state = np.empty(mujoco.mj_stateSize(env.model, _parts()))
    mujoco.mj_getState(env.model, env.data, state, _parts())
    return state


def _load(env: Any, state: Any) -> None:
    import mujoco

    mujoco.mj_setState(env.model, env.data, state, _parts())
    # This places the bodies for render(). In some versions it also overwrites the
    # solver's warm start, so the state is set again.
    mujoco.mj_forward(env.model, env.data)
    mujoco.mj_setState(env.model, env.data, state, _parts())


def _positions(*names: str) -> Snapshot:
    """For an environment that reads where its bodies are before it steps.

    Those positions date from before the last integration, so the state does not
    give them.
    """

    def save(env: Any) -> list[Any]:
        return [getattr(env.data, name) for name in names]

    def load(env: Any, values: list[Any]) -> None:
        for name, value in zip(names, values, strict=True):
            getattr(env.data, name)[:] = value

    return Snapshot(save, load)


_ENVIRONMENTS = {
    ("ant", "AntEnv"): _positions("xpos"),
    ("half_cheetah", "HalfCheetahEnv"): Snapshot(),
    ("hopper", "HopperEnv"): Snapshot(),
    ("humanoid", "HumanoidEnv"): _positions("xipos"),
    ("humanoidstandup", "HumanoidStandupEnv"): Snapshot(),
    ("inverted_double_pendulum", "InvertedDoublePendulumEnv"): Snapshot(),
    ("inverted_pendulum", "InvertedPendulumEnv"): Snapshot(),
    ("pusher", "PusherEnv"): _positions("xpos"),
    ("reacher", "ReacherEnv"): _positions("xpos"),
    ("swimmer", "SwimmerEnv"): Snapshot(),
    ("walker2d", "Walker2dEnv"): Snapshot(),
}

SNAPSHOTS: dict[str, Snapshot] = {
    "gymnasium.envs.mujoco.mujoco_env.MujocoEnv": Snapshot(_save, _load, keyframe_every=25, engine="mujoco"),
    **{
        f"gymnasium.envs.mujoco.{module}_{version}.{cls}": snapshot
        for (module, cls), snapshot in _ENVIRONMENTS.items()
        for version in ("v4", "v5")
    },
}
