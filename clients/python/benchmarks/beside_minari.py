"""Measures reel.gym beside Minari, each with its defaults, on the same random play.

    pip install './clients/python[gym]' 'minari[create,hdf5]' pillow ale-py 'gymnasium[mujoco]'
    python clients/python/benchmarks/beside_minari.py [Atari HalfCheetah CartPole]

Times are CPU times, of Python and replay-probe together. Each is the least of some rounds, in
which the sides take turns, and sizes are the median. It needs Linux, for the CPU time of a running child.
"""

import argparse
import os
import resource
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import minari
import numpy as np

import reel
import reel.gym

WINDOW = 32


@dataclass(frozen=True)
class Workload:
    env_id: str
    steps: int
    windows: int
    targets: tuple[float, float, float, float]  # bytes, added time, a cold window and a cached one


WORKLOADS = {
    "Atari": Workload("ale_py:ALE/Tetris-v5", 6_000, 30, (0.02, 0.15, 0.4, 0.1)),
    "HalfCheetah": Workload("HalfCheetah-v5", 20_000, 300, (0.25, 0.25, 3, 0.3)),
    "CartPole": Workload("CartPole-v1", 20_000, 300, (0.05, 0.15, 1, 0.3)),
}


def cpu_seconds() -> float:
    """Return the CPU time of this process and of its children, running or ended."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    # This is the ID of a process's CPU clock, as clock_getcpuclockid makes it.
    running = sum(time.clock_gettime(~int(pid) << 3 | 2) for pid in children)
    return time.process_time() + running + ended.ru_utime + ended.ru_stime


def timed(work: Callable[[], object]) -> float:
    before = cpu_seconds()
    work()
    return cpu_seconds() - before


def play(env: gym.Env[Any, Any], actions: list[Any]) -> None:
    """Each episode has a seed, or else DataCollector would make one up and the sides would differ."""
    ended = True
    for step, action in enumerate(actions):
        if ended:
            env.reset(seed=step)
        _, _, terminated, truncated, _ = env.step(action)
        ended = terminated or truncated


def record_with_reel(env: gym.Env[Any, Any], actions: list[Any], store: reel.Store) -> None:
    recording = reel.gym.Record(env, store, "train")
    play(recording, actions)
    recording.close()
    store.close()  # which merges the packs


def record_with_minari(env: gym.Env[Any, Any], actions: list[Any]) -> None:
    collector = minari.DataCollector(env)
    play(collector, actions)
    collector.create_dataset("bench/train-v0")
    collector.close()


def minari_windows(data: minari.MinariDataset, places: list[tuple[int, int]]) -> None:
    """Minari reads whole episodes, from which a window is cut."""
    for index, start in places:
        episode = data[index]
        episode.observations[start : start + WINDOW + 1].copy()
        for column in (episode.actions, episode.rewards, episode.terminations, episode.truncations):
            column[start : start + WINDOW].copy()


def reel_windows(data: reel.gym.Dataset, places: list[tuple[int, int]]) -> None:
    for index, start in places:
        data.window(index, start, WINDOW)


def cold_windows(data: reel.gym.Dataset, places: list[tuple[int, int]]) -> None:
    """Each finds the cache empty, and adds to it."""
    for index, start in places:
        data.clear_cache()
        data.window(index, start, WINDOW)


def size_of(folder: Path) -> int:
    """Return the bytes of all files but reel's `reserve`, which is empty space kept for a full disk."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and path.name != "reserve")


def one_round(workload: Workload, folder: Path) -> dict[str, float]:
    make = partial(gym.make, workload.env_id)
    space = make().action_space
    space.seed(0)
    actions = [space.sample() for _ in range(workload.steps)]
    os.environ["MINARI_DATASETS_PATH"] = str(folder / "minari")

    bare = timed(partial(play, make(), actions))
    with reel.open(folder / "reel", create=True) as store:
        work = partial(record_with_reel, make(), actions, store)
        before = time.process_time()
        ours = timed(work)
        in_python = time.process_time() - before
    theirs = timed(partial(record_with_minari, make(), actions))
    figures = {
        "bare": bare / workload.steps,
        "reel bytes": size_of(folder / "reel") / workload.steps,
        "Minari bytes": size_of(folder / "minari") / workload.steps,
        "reel step": ours / workload.steps,
        "Python step": in_python / workload.steps,
        "Minari step": theirs / workload.steps,
    }

    with reel.open(folder / "reel") as store, reel.gym.Dataset(store, make) as data:
        batch = data.sample(workload.windows, WINDOW, seed=0)
        places = list(zip(batch.episodes.tolist(), batch.starts.tolist(), strict=True))
        peer = minari.load_dataset("bench/train-v0")
        if not np.array_equal(peer[places[0][0]].rewards, data[places[0][0]].rewards):
            raise AssertionError("the two sides did not record the same play")
        figures["reel cached"] = timed(partial(reel_windows, data, places)) / len(places)
        figures["Minari window"] = timed(partial(minari_windows, peer, places)) / len(places)
    with reel.open(folder / "reel") as store, reel.gym.Dataset(store, make) as data:
        data.window(0, 0, 1)  # which makes the environment
        figures["reel cold"] = timed(partial(cold_windows, data, places)) / len(places)
    return figures


def report(name: str, workload: Workload, rounds: list[dict[str, float]]) -> None:
    figures = {key: min(figures[key] for figures in rounds) for key in rounds[0]}
    for side in ("reel", "Minari"):
        figures[f"{side} bytes"] = statistics.median(figures[f"{side} bytes"] for figures in rounds)
    for side in ("reel", "Python", "Minari"):
        figures[f"{side} added"] = figures[f"{side} step"] - figures["bare"]
    print(f"\n{name}: {workload.steps:,} steps of {workload.env_id}, at {figures['bare'] * 1e6:.1f} µs bare")
    print(f"{'':26}{'reel':>10}{'Minari':>10}{'ratio':>8}{'target':>8}")
    rows = [
        ("bytes a step", "reel bytes", "Minari bytes", 1),
        ("µs added to a step", "reel added", "Minari added", 1e6),
        ("  without replay-probe's", "Python added", "Minari added", 1e6),
        ("µs for a cold window", "reel cold", "Minari window", 1e6),
        ("µs for a cached window", "reel cached", "Minari window", 1e6),
    ]
    size, added, cold, cached = workload.targets
    for (title, ours, theirs, unit), target in zip(rows, (size, added, added, cold, cached), strict=True):
        ratio = figures[ours] / figures[theirs]
        sides = f"{figures[ours] * unit:10.1f}{figures[theirs] * unit:10.1f}"
        print(f"{title:26}{sides}{ratio:8.3f}{target:8}{'' if ratio <= target else '  missed'}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(WORKLOADS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"no workload is named {unknown.pop()}")
    warnings.filterwarnings("ignore", module="minari")  # It asks for an author, and so on.
    import jax.tree_util  # noqa: F401 (DataCollector would import it in its first step)

    for name in options.workloads or WORKLOADS:
        rounds = []
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory() as folder:
                rounds.append(one_round(WORKLOADS[name], Path(folder)))
        report(name, WORKLOADS[name], rounds)


if __name__ == "__main__":
    main()
