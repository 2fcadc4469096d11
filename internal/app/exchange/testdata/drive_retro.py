"""Has stable-retro play or record a movie, for the tests of import and export.

    drive_retro.py play|record GAMES MOVIE [GAME]

GAMES is a folder of integrations. MOVIE.json gets the first pad's buttons on each
frame after the one that reset takes, as libretro's bits, and the RAM at the end.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import stable_retro as retro


def make(game: str, players: int) -> retro.RetroEnv:
    env: retro.RetroEnv = retro.make(
        game,
        state=retro.State.NONE,
        inttype=retro.data.Integrations.CUSTOM_ONLY,
        use_restricted_actions=retro.Actions.ALL,
        players=players,
        render_mode=None,
    )
    return env


def bits(keys: Sequence[bool]) -> int:
    return sum(1 << button for button, held in enumerate(keys) if held)


def play(path: str) -> tuple[retro.RetroEnv, list[int]]:
    """Plays a movie in the steps that stable-retro's own player takes."""
    movie = retro.Movie(path)
    movie.step()
    env = make(movie.get_game(), movie.players)
    env.initial_state = movie.get_state()
    env.reset()
    held = []
    while movie.step():
        keys = [movie.get_key(button, 0) for button in range(env.num_buttons)]
        env.step(keys)
        held.append(bits(keys))
    return env, held


def record(path: str, game: str) -> tuple[retro.RetroEnv, list[int]]:
    """Records a movie that starts some way into the game."""
    env = make(game, 1)
    env.reset()
    for _ in range(10):
        env.step([False] * env.num_buttons)
    env.initial_state = env.em.get_state()
    env.record_movie(path)
    env.reset()
    held = []
    for frame in range(40):
        pressed = {"A": frame % 3 == 0, "RIGHT": frame % 7 < 3}
        keys = [pressed.get(name, False) for name in env.buttons]
        env.step(keys)
        held.append(bits(keys))
    env.stop_record()
    return env, held


def main() -> None:
    verb, games, path, *game = sys.argv[1:]
    retro.data.Integrations.add_custom_path(games)
    env, held = play(path) if verb == "play" else record(path, *game)
    blocks = env.data.memory.blocks
    ram = {hex(address): bytes(blocks[address]).hex() for address in blocks}
    Path(path + ".json").write_text(json.dumps({"held": held, "ram": ram}))


if __name__ == "__main__":
    main()
