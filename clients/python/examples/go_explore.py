"""Go-Explore on an Atari game: go back to a cell that was seldom tried, and play on at random.

pip install './clients/python[gym]' ale-py
python clients/python/examples/go_explore.py [GAME [ROUNDS]]
"""

import random
import sys
from collections import Counter
from typing import Any

import gymnasium as gym

import reel
import reel.gym


def cell_of(picture: Any) -> bytes:
    """Return a picture in 10 by 8 blocks of 8 greys, so that like places are one cell."""
    blocks = picture[:210].reshape(10, 21, 8, 20, 3).mean(axis=(1, 3, 4))
    return bytes((blocks // 32).astype("uint8"))


def explore(env: reel.gym.Record[Any, Any], rounds: int) -> tuple[float, reel.gym.Moment, int]:
    """Return the best score, its moment, and the number of cells that were found."""
    picture, _ = env.reset(seed=0)
    archive = {cell_of(picture): (0.0, env.moment())}  # each cell's best score, and where that was
    tries: Counter[bytes] = Counter()
    choose = random.Random(0)
    for _ in range(rounds):
        [cell] = choose.choices(list(archive), [(1 + tries[cell]) ** -0.5 for cell in archive])
        tries[cell] += 1
        score, moment = archive[cell]
        env.restore(moment)
        for step in range(100):
            if step == 0 or choose.random() < 0.1:
                action = choose.randrange(env.action_space.n)  # type: ignore[attr-defined]
            picture, reward, terminated, truncated, _ = env.step(action)
            score += float(reward)
            if terminated or truncated:
                break
            cell, here = cell_of(picture), env.moment()
            known = archive.get(cell)
            if known is None or (score, -here.frame) > (known[0], -known[1].frame):
                archive[cell] = score, here
    return *max(archive.values(), key=lambda best: best[0]), len(archive)


if __name__ == "__main__":
    game = sys.argv[1] if len(sys.argv) > 1 else "MsPacman"
    with reel.open("runs", create=True) as store:
        env = reel.gym.Record(gym.make(f"ale_py:ALE/{game}-v5"), store, "explore")
        score, moment, cells = explore(env, int(sys.argv[2]) if len(sys.argv) > 2 else 200)
        env.close()
    print(f"{cells} cells. The best score is {score:g}, at {moment}. To watch it:")
    print(f"replay-probe --store runs serve --machine 'python -m reel.gym ALE/{game}-v5'")
