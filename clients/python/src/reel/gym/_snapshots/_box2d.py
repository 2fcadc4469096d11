"""What Box2D's environments need in order to be replayed from their reset.

A Box2D world cannot be saved. And BipedalWalker and CarRacing keep theirs from one
episode to the next, where it hands out the IDs of fixtures in an order that depends
on all earlier episodes. Contacts are solved in the order of those IDs, so the same
seed and actions give another episode in a used world than in a new one.

So the order of the IDs is saved after a reset. Before that reset is replayed, a new
world is made to hand them out in the same order.
"""

from __future__ import annotations

import ctypes
import struct
from typing import Any

import numpy as np

from reel.gym._snapshots._snapshot import Snapshot

# Box2D's b2FixtureProxy: bounds, the fixture's address, a child's index and the ID.
_PROXY = struct.Struct("16xPii")

# CarRacing can be told to keep these from the episode before.
_COLOURS = ("road_color", "bg_color", "grass_color")


def _proxy_id(fixture: Any) -> int:
    # The bindings do not give the ID, but they give the bounds in place.
    bounds = int(fixture.GetAABB(0).this)
    owner, _, proxy_id = _PROXY.unpack(ctypes.string_at(bounds, _PROXY.size))
    if owner != int(fixture.this):
        raise RuntimeError("reel does not know this build of Box2D")
    return int(proxy_id)


def _save(env: Any) -> list[Any]:
    # Bodies are listed in the order of their making.
    ids = [_proxy_id(fixture) for body in env.world.bodies for fixture in body.fixtures]
    ranks = np.argsort(np.argsort(ids)).astype(np.uint16)
    return [ranks, [getattr(env, name, None) for name in _COLOURS]]


def _load(env: Any, saved: list[Any]) -> None:
    import Box2D  # type: ignore[import-untyped]

    ranks, colours = saved
    world = Box2D.b2World(gravity=env.world.gravity)
    if not np.array_equal(ranks, np.arange(len(ranks))):
        # A new world gives out rising IDs, and then reuses the one freed last.
        shape = Box2D.b2CircleShape(radius=0.1)
        bodies = [world.CreateStaticBody(position=(x, 0)) for x in range(len(ranks))]
        for body in bodies:
            body.CreateFixture(shape=shape)
        for rank in ranks[::-1]:
            world.DestroyBody(bodies[rank])
    env._destroy()
    env.world = world
    for name, colour in zip(_COLOURS, colours, strict=True):
        if colour is not None:
            setattr(env, name, colour)


_KEEPS_ITS_WORLD = Snapshot(_save, _load, exact=lambda _: False, after_reset=True, engine="Box2D")

SNAPSHOTS: dict[str, Snapshot] = {
    "gymnasium.envs.box2d.bipedal_walker.BipedalWalker": _KEEPS_ITS_WORLD,
    "gymnasium.envs.box2d.car_racing.CarRacing": _KEEPS_ITS_WORLD,
    "gymnasium.envs.box2d.lunar_lander.LunarLander": Snapshot(exact=lambda _: False, engine="Box2D"),
}
