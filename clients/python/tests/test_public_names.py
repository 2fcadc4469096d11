"""What is listed here must keep working in later releases, so nothing joins it by accident."""

import inspect
import pickle
import pkgutil
import traceback

import pytest
from gym_needs import need

import reel

ERRORS = """Error BusyError ConflictError ConnectionLostError DamagedError DiskFullError DivergedError ExistsError
    NotFoundError UsageError WrongMachineError Warning"""

# A class has its members. A function has its parameters, and so has a class that users call.
REEL = dict.fromkeys(ERRORS.split(), "") | {
    "open": "(address, *, create)",
    "serve": "(make_machine)",
    "Branch": "branch fork_frame frames live machine meta name parent pinned recording seconds totals",
    "Description": """(name, version, options, frame_rate, snapshots, buttons, snapshot_disturbs)
        buttons frame_rate name options snapshot_disturbs snapshots version""",
    "Entries": "frames inputs sizes values",
    "Hit": "branch first last",
    "Machine": "restore(state, /) snapshot() step(input, /)",
    "Player": "close() frame frames name picture() ram() seek(frame) state() step()",
    "Recorder": "close() frame mark(name, note) name record(input, values) set_meta(key, value) step(input, values)",
    "Store": """close() collect(*, cap, repack, dry_run) command(*args) entries(spec, start) find(spec, where, *, all)
        flush() fork(spec, machine, *, name, keyframe_every, meta) list(pattern, *, where, sort, top, reverse)
        play(spec, machine, *, rom, core, core_options) pull(remote, *names, thin, prune)
        push(remote, *names, thin, prune) record(name, machine, *, keyframe_every, meta, numbered)
        resume(name, machine, *, keyframe_every, meta) values(spec, name, start)""",
}
GYM = {
    "register": "(cls, save, load, *, attributes, keyframe_every)",
    "Batch": "actions episodes observations rewards starts terminations truncations",
    "Dataset": """(store, make_env, pattern, *, where, sort, top, cache_bytes)
        branches cached_bytes clear_cache() close() sample(count, length, seed) to_minari(dataset_id, **options)
        total_steps window(index, start, length)""",
    "Episode": "actions id name observations rewards start terminations truncations",
    "Moment": "branch frame",
    "Record": """(env, store, name, *, keyframe_every, meta)
        close() exact moment() reset(*, seed, options) restore(moment) spec step(action)""",
}
CALLED_BY_USERS = {"Description", "Dataset", "Record"}


def public(names):
    return {name for name in names if not name.startswith("_")}


def parameters(function):
    kept = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return str(inspect.Signature([p.replace(annotation=p.empty, default=p.empty) for p in kept]))


def outline(thing):
    if not inspect.isclass(thing):
        return parameters(thing)
    members = {}
    for cls in reversed(thing.__mro__):
        if cls.__module__.partition(".")[0] == "reel":
            members |= inspect.get_annotations(cls) | vars(cls)
    words = [parameters(thing.__init__)] if thing.__name__ in CALLED_BY_USERS else []
    for name in sorted(public(members)):
        words.append(name + parameters(members[name]) if inspect.isfunction(members[name]) else name)
    return " ".join(words)


@pytest.mark.parametrize(("name", "promised", "modules"), [("reel", REEL, {"gym"}), ("reel.gym", GYM, set())])
def test_a_package_has_just_its_promised_names(name, promised, modules):
    package = need(name)
    assert public(module.name for module in pkgutil.iter_modules(package.__path__)) == modules
    assert public(vars(package)) - modules == set(package.__all__)
    found = {name: outline(getattr(package, name)) for name in package.__all__}
    assert found == {name: " ".join(words.split()) for name, words in promised.items()}


def test_objects_have_no_attributes_that_their_classes_do_not_declare(store):
    gym, reel_gym = need("gymnasium"), need("reel.gym")
    env = reel_gym.Record(gym.make("CartPole-v1"), store, "train")
    env.reset(seed=1)
    env.step(0)
    moment, recorder = env.moment(), env._recorder
    env.close()
    store.command("record", "run", "--bot=random", "--frames=1")
    data = reel_gym.Dataset(store, lambda: gym.make("CartPole-v1"), "train-*")
    for made in (store, store.play("run"), recorder, env, moment, data, data[0], data.sample(1)):
        declared = set((REEL | GYM)[type(made).__name__].split())
        inherited = set(vars(gym.Wrapper(env))) if made is env else set()
        assert public(vars(made)) - inherited <= declared


def test_tracebacks_and_pickles_use_public_names(store):
    with pytest.raises(reel.NotFoundError) as caught:
        store.play("nothing")
    assert traceback.format_exception_only(caught.value)[0].startswith("reel.NotFoundError: ")
    moment = need("reel.gym").Moment("train-000001/root", 3, 0)
    for thing in (caught.value, moment):
        assert b"._" not in pickle.dumps(thing)
    assert pickle.loads(pickle.dumps(moment)) == moment
