"""A Gymnasium environment as a program, for replay-probe's --machine."""

from __future__ import annotations

import argparse
import ast
import functools
import importlib
import os
import pkgutil
from typing import Any

import gymnasium as gym

import reel
from reel.gym._layers import Env
from reel.gym._served import ServedMachine

_EXAMPLE = """example:
  replay-probe verify train-000001 --machine \\
    'python -m reel.gym ALE/Pong-v5 frameskip=1 -w AtariPreprocessing -w FrameStackObservation stack_size=4'
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m reel.gym",
        description=__doc__,
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "env",
        metavar="ENV_ID",
        help="an ID for gymnasium.make, retro/GAME, or MODULE:FUNCTION() for a function that makes the environment",
    )
    parser.add_argument(
        "arguments", nargs="*", metavar="KEY=VALUE", help="its arguments; a VALUE is a Python literal, or else text"
    )
    parser.add_argument(
        "-w",
        "--wrapper",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "KEY=VALUE"),
        help="wraps it in one of gymnasium.wrappers or in MODULE:CLASS; give the innermost first",
    )
    parser.add_argument("--seed", type=int, default=0, help="of the reset that `record` starts from (default: 0)")
    return parser


def _keywords(words: list[str]) -> dict[str, Any]:
    keywords = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not equals:
            raise ValueError(f"an argument is written KEY=VALUE, unlike {word!r}")
        try:
            keywords[key] = ast.literal_eval(text)
        except (SyntaxError, ValueError):
            keywords[key] = text
    return keywords


def _unwrapped(name: str, keywords: dict[str, Any]) -> Env:
    if name.endswith("()"):
        return pkgutil.resolve_name(name.removesuffix("()"))(**keywords)  # type: ignore[no-any-return]
    if name.startswith("retro/"):
        retro = importlib.import_module("stable_retro")
        return retro.make(name.removeprefix("retro/"), **{"render_mode": "rgb_array", **keywords})  # type: ignore[no-any-return]
    if name.startswith("ALE/") or "NoFrameskip-" in name:
        importlib.import_module("ale_py")  # Which registers its games.
    env = gym.make(name, **keywords)
    if "render_mode" in keywords or "rgb_array" not in env.metadata.get("render_modes", ()):
        return env
    env.close()
    return gym.make(name, render_mode="rgb_array", **keywords)


def _make(options: argparse.Namespace) -> Env:
    env = _unwrapped(options.env, _keywords(options.arguments))
    for name, *words in options.wrapper:
        wrapper = pkgutil.resolve_name(name if ":" in name else f"gymnasium.wrappers:{name}")
        env = wrapper(env, **_keywords(words))
    return env


def _main() -> None:
    """Serve the environment that the command line names."""
    options = _parser().parse_args()
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # pygame draws into memory, and needs no display.
    reel.serve(lambda: ServedMachine(functools.partial(_make, options), options.seed))


if __name__ == "__main__":
    _main()
