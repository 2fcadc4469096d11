"""What a recording says of its environment, and how two such descriptions differ.

The name is the environment's ID, and the version lists packages. The options have
each argument by its name, and each wrapper by its place: `1` is the innermost.
"""

from __future__ import annotations

import enum
import inspect
import re
import sys
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.utils import EzPickle

from reel import Description
from reel.gym._layers import Env, is_passive, layers_of
from reel.gym._snapshots import snapshots_of

_MAX_TEXT = 200
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def describe(env: Env, *, snapshots: bool) -> Description:
    """Return an environment's description."""
    base, *wrappers = (layer for layer in layers_of(env) if not is_passive(layer))
    arguments = _arguments(base)
    arguments.pop("render_mode", None)
    options = {name: _text(value) for name, value in arguments.items()}
    for place, wrapper in enumerate(wrappers, 1):
        given = getattr(wrapper, "_saved_kwargs", {}).items()
        listed = ", ".join(f"{k}={_text(v)}" for k, v in given if k != "env")
        options[str(place)] = f"{type(wrapper).__name__}({listed})"
    return Description(
        name=_name(base),
        version=_versions([base, *wrappers]),
        options=options,
        frame_rate=env.metadata.get("render_fps") or 60,
        snapshots=snapshots,
    )


def is_another_environment(recorded: Description, ours: Description) -> bool:
    """Say whether the IDs or the classes of the wrappers differ."""
    return recorded.name != ours.name or _wrappers(recorded) != _wrappers(ours)


def mismatches(recorded: Description, ours: Description) -> list[str]:
    """Name each way in which our environment is not the one that was recorded."""
    if recorded.name != ours.name:
        return [f"the environment was {recorded.name} and is {ours.name}"]
    was, now = _facts(recorded), _facts(ours)
    return [
        f"{fact} was {was.get(fact, 'absent')} and is {now.get(fact, 'absent')}"
        for fact in {**was, **now}
        if was.get(fact) != now.get(fact)
    ]


def _facts(description: Description) -> dict[str, str]:
    facts = {
        f"wrapper {key}" if key.isdigit() else f"the argument {key}": text for key, text in description.options.items()
    }
    for package in description.version.split(", "):
        name, _, version = package.partition(" ")
        facts[name] = version
    return facts


def _wrappers(description: Description) -> dict[str, str]:
    options = description.options.items()
    return {key: text.partition("(")[0] for key, text in options if key.isdigit()}


def _name(base: Env) -> str:
    if base.spec is not None:
        return base.spec.id
    if hasattr(base, "gamename"):  # stable-retro registers no IDs.
        return f"retro/{base.gamename}"
    return type(base).__name__


def _arguments(base: Env) -> dict[str, Any]:
    if base.spec is not None:
        return dict(base.spec.kwargs)
    if not hasattr(base, "_ezpickle_args"):
        return {}
    # EzPickle keeps them, and the class that handed them over knows their names.
    owner = next((cls for cls in type(base).__mro__ if EzPickle in cls.__bases__), type(base))
    named = zip(inspect.signature(owner).parameters, base._ezpickle_args, strict=False)
    return {**dict(named), **getattr(base, "_ezpickle_kwargs", {})}


def _versions(layers: list[Env]) -> str:
    packages = {"gymnasium", "numpy"}
    for layer in layers:
        packages.update(cls.__module__.partition(".")[0] for cls in type(layer).__mro__)
        packages.update(s.engine for s in snapshots_of(layer).values() if s.engine)
    versions = {
        package: getattr(sys.modules.get(package), "__version__", None)
        for package in sorted(packages)
        if not package.startswith("__")
    }
    return ", ".join(f"{p} {str(v).strip()}" for p, v in versions.items() if v)


def _text(value: Any) -> str:
    """Return short text that is the same for an equal value in any process."""
    text = _whole_text(value)
    if len(text) <= _MAX_TEXT:
        return text
    return f"{text[: _MAX_TEXT - 12]}...#{zlib.crc32(text.encode()):08x}"


def _whole_text(value: Any) -> str:
    if isinstance(value, (np.ndarray, np.generic)):
        return repr(value.tolist())
    if isinstance(value, Mapping):
        items = sorted(f"{key!r}: {_whole_text(item)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    if isinstance(value, (set, frozenset)):
        return "{" + ", ".join(sorted(map(_whole_text, value))) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(_whole_text, value)) + "]"
    if isinstance(value, enum.Enum):
        return value.name
    if inspect.isroutine(value) or inspect.isclass(value):
        return str(value.__name__)
    return _ADDRESS.sub("", repr(value)).replace("__mp_main__", "__main__")
