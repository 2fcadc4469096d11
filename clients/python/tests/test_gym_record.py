"""Record: what it keeps, its moments, and how it fails."""

import multiprocessing
import pickle
import warnings
from functools import partial

import numpy as np
import pytest
from gym_needs import need

gym = need("gymnasium")

from gym_envs import Odometer, RegisteredTiring, Smooth, Tiring, Walk, made  # noqa: E402
from gymnasium import wrappers  # noqa: E402
from gymnasium.utils.env_checker import check_env  # noqa: E402

import reel  # noqa: E402
from reel.gym import Dataset, Record, register  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")

cartpole = made("CartPole-v1")
pendulum = made("Pendulum-v1")


def swing(env, steps, seed=1, torque=0.5):
    """Play from a reset, and return the observations."""
    return [env.reset(seed=seed)[0]] + [env.step(np.float32([torque]))[0] for _ in range(steps)]


def names(store):
    return [branch.name for branch in store.list()]


@pytest.mark.parametrize("make", [cartpole, made("FrozenLake-v1"), made("Pendulum-v1", Smooth)])
def test_it_passes_check_env(store, make, monkeypatch):
    need("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    env = Record(make(), store, "check")
    # Gymnasium cannot make Smooth from a spec, with or without Record.
    check_env(env, skip_render_check=not env.exact, skip_close_check=not env.exact)
    assert len(list(Dataset(store, make))) > 1


def test_each_episode_with_a_step_is_a_recording(store):
    env = Record(cartpole(), store, "train", meta={"policy": "left"})
    env.reset()
    env.reset(seed=5)
    steps = 1
    while not env.step(0)[2]:
        steps += 1
    env.reset()
    env.step(1)
    env.reset()
    first, second = store.list()
    assert (first.name, second.name) == ("train-000001/root", "train-000002/root")
    assert (first.meta, second.meta) == ({"policy": "left", "seed": "5"}, {"policy": "left"})
    assert (first.totals, second.totals) == ({"reward": steps, "terminated": 1}, {"reward": 1})


def test_the_step_after_a_restore_starts_a_branch(store):
    env = Record(pendulum(), store, "train")
    swing(env, 60)
    here = env.moment()
    for _ in range(10):
        env.step(np.float32([1]))
    env.restore(here)
    assert env.moment() == here
    assert names(store) == ["train-000001/root"]
    observation = env.step(np.float32([-1]))[0]
    in_fork = env.moment()
    fork = next(branch for branch in store.list() if branch.parent)
    assert (fork.name, fork.fork_frame, fork.frames) == (in_fork.branch, 60, 61)
    assert str(in_fork) == f"{fork.name}@61"
    assert len(pickle.dumps(in_fork)) < 150
    assert np.array_equal(env.restore(in_fork), observation)


def test_a_spec_can_be_restored(store):
    env = Record(pendulum(), store, "train")
    seen = swing(env, 70)
    assert np.array_equal(env.restore("train-000001"), seen[70])
    assert np.array_equal(env.restore("train-000001@50"), seen[50])
    assert str(env.moment()) == "train-000001/root@50"
    with pytest.raises(reel.NotFoundError):
        env.restore("other@3")


def restore_in(store, moment, answers):
    answers.put(Record(pendulum(), store, "other").restore(moment))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_moment_is_good_in_another_process_at_once(store, method):
    context = multiprocessing.get_context(method)
    answers = context.Queue()
    env = Record(pendulum(), store, "train")
    seen = swing(env, 7)
    worker = context.Process(target=restore_in, args=(store, env.moment(), answers))
    worker.start()
    assert np.array_equal(answers.get(timeout=60), seen[7])
    worker.join()


def test_a_moment_refuses_another_episode_of_its_name(store):
    env = Record(pendulum(), store, "train")
    swing(env, 5)
    here = env.moment()
    swing(env, 5, torque=-1)
    env.reset()
    store.command("rm", "train-000001")
    with pytest.raises(reel.NotFoundError):
        env.restore(here)
    store.command("mv", "train-000002", "train-000001")
    with pytest.raises(reel.ConflictError, match="no longer the episode"):
        env.restore(here)
    with pytest.raises(gym.error.ResetNeeded, match="restore failed"):
        env.step(np.float32([0]))


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode)[:2], ids=lambda mode: mode.name)
@pytest.mark.parametrize("method", [None, "fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_each_worker_of_a_vector_environment_records(store, method, mode):
    vector = partial(gym.vector.AsyncVectorEnv, context=method) if method else gym.vector.SyncVectorEnv
    envs = vector([lambda: Record(gym.make("CartPole-v1"), store, "train")] * 2, autoreset_mode=mode)
    envs.reset(seed=3)
    envs.action_space.seed(3)
    results = [envs.step(envs.action_space.sample()) for _ in range(100)]
    envs.close()
    episodes = list(Dataset(store, cartpole))
    assert sum(episode.rewards.sum() for episode in episodes) == sum(result[1].sum() for result in results)
    assert sum(episode.terminations.sum() for episode in episodes) == sum(result[2].sum() for result in results) > 4


@pytest.mark.parametrize("make", [made("FrozenLake8x8-v1"), made("FrozenLake8x8-v1", Smooth)])
def test_a_wrapper_outside_may_draw_from_np_random(store, make):
    def play(env):
        env = wrappers.StickyAction(env, 0.5)
        return [env.reset(seed=1)[0]] + [env.step(step % 3 + 1)[0] for step in range(12)]

    seen = play(Record(make(), store, "train", keyframe_every=5))
    assert seen == play(make())
    data = Dataset(store, make, cache_bytes=0)
    assert data[0].observations.tolist() == seen
    assert data.window(0, 7, 5).observations.tolist() == seen[7:]


@pytest.mark.parametrize("kind", [np.random.MT19937, np.random.PCG64, np.random.Philox, np.random.SFC64])
def test_np_random_may_be_replaced(store, kind):
    make = made("CliffWalkingSlippery-v1")
    env = Record(make(), store, "train", keyframe_every=5)
    seen = [env.reset()[0]]
    env.np_random = np.random.Generator(kind(1))
    for _ in range(30):
        env.np_random.integers(9, dtype=np.uint32)
        seen.append(env.step(0)[0])
    assert Dataset(store, make)[0].observations.tolist() == seen
    assert Record(make(), store, "other").restore(env.moment()) == seen[-1]


def test_an_environment_that_was_never_seeded_replays(store):
    env = Record(Walk, store, "train")
    place = env.reset()[0]["place"].copy()
    here = env.moment()
    assert np.array_equal(Record(Walk, store, "other").restore(here)["place"], place)


def test_car_racing_may_keep_its_colours(store):
    need("Box2D", "pygame")
    make = made("CarRacing-v3", domain_randomize=True)
    env = Record(make(), store, "train")
    picture, _ = env.reset(options={"randomize": False})
    assert np.array_equal(Record(make(), store, "other").restore(env.moment()), picture)


def test_an_episode_that_depends_on_earlier_ones_raises(store):
    env = Record(Odometer(pendulum()), store, "train")
    swing(env, 3)
    swing(env, 3)
    with pytest.raises(reel.DivergedError, match=r"frame 1 of train-000002.*Odometer.*register"):
        env.restore(env.moment())


def test_a_registered_wrapper_carries_its_state_over_one_without_snapshots(store):
    class Counted(Odometer):
        pass

    register(Counted, attributes=["steps"])
    make = made("Pendulum-v1", Smooth, Counted)
    env = Record(make(), store, "train")
    swing(env, 3)
    swing(env, 3)
    assert Dataset(store, make)[1].rewards.tolist() == [4, 5, 6]


def test_a_snapshot_that_lacks_state_raises(store):
    class Forgetful(Smooth):
        pass

    register(Forgetful)
    env = Record(Forgetful(pendulum()), store, "train", keyframe_every=5)
    swing(env, 8)
    with pytest.raises(reel.DivergedError, match="frame 6 "):
        env.restore(env.moment())


def test_a_class_may_be_registered_only_later(store):
    class Late(Smooth):
        pass

    env = Record(Late(pendulum()), store, "train")
    seen = swing(env, 8)
    register(Late, attributes=["total"])
    assert np.array_equal(Record(Late(pendulum()), store, "other").restore(env.moment()), seen[8])


def test_a_class_that_is_no_longer_registered_is_named(store):
    env = Record(RegisteredTiring(), store, "train")
    env.reset()
    unregistered = type("RegisteredTiring", (Tiring,), {})
    with pytest.raises(reel.WrongMachineError, match=r"RegisteredTiring has none here.*register"):
        Record(unregistered(), store, "other").restore(env.moment())


def test_a_patched_step_has_no_snapshots(store):
    env = cartpole()
    env.unwrapped.step = partial(env.unwrapped.step)
    assert not Record(env, store, "train").exact


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (cartpole, "the environment was Pendulum-v1 and is CartPole-v1"),
        (made("Pendulum-v1", wrappers.ClipAction), r"wrapper 2 was absent and is ClipAction\(\)"),
    ],
)
def test_another_environment_is_refused_by_name(store, make, words):
    swing(Record(pendulum(), store, "train"), 3)
    with pytest.raises(reel.WrongMachineError, match=words):
        Dataset(store, make)[0]


def test_other_arguments_and_versions_are_named(store, monkeypatch):
    swing(Record(gym.make("Pendulum-v1", g=9.0), store, "train"), 3)
    monkeypatch.setattr(gym, "__version__", "99.0")
    with pytest.warns(reel.Warning, match=r"gymnasium was 1\.\S+ and is 99\.0"):
        assert len(Dataset(store, made("Pendulum-v1", g=9.0))[0]) == 3
    words = r"wrapper 1 was TimeLimit\(max_episode_steps=200\) and is .*=9\); the argument g was 9.0 and is 2.0"
    with pytest.warns(reel.Warning, match=words), pytest.raises(reel.DivergedError, match=words):
        Dataset(store, made("Pendulum-v1", g=2.0, max_episode_steps=9))[0]


def test_wrappers_that_only_watch_need_not_match(store):
    watched = made("Pendulum-v1", wrappers.RecordEpisodeStatistics, wrappers.NormalizeReward)
    plain = made("Pendulum-v1", wrappers.NormalizeReward, render_mode="rgb_array", disable_env_checker=True)
    swing(Record(watched(), store, "a"), 60)
    swing(Record(plain(), store, "b"), 60)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [len(Dataset(store, make).window(i, 55, 5)) for make in (watched, plain) for i in (0, 1)] == [5] * 4


@pytest.mark.parametrize("reward", [np.inf, np.nan, np.array([1.0, 2.0])], ids=repr)
def test_a_reward_that_is_no_finite_number_is_replayed(store, reward):
    make = made("Pendulum-v1", lambda env: wrappers.TransformReward(env, lambda _: reward))
    swing(Record(make(), store, "train"), 2)
    data = Dataset(store, make)
    assert data.branches[0].totals == {}
    np.testing.assert_array_equal(data[0].rewards, [reward, reward])


def test_a_refused_action_loses_nothing(store):
    env = Record(cartpole(), store, "train")
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset()
    env.step(0)
    with pytest.raises(TypeError, match="of type object"):
        env.step(object())
    with pytest.raises(AssertionError):
        env.step(7)
    env.step(1)
    assert Dataset(store, cartpole)[0].actions.tolist() == [0, 1]


def test_an_interrupted_step_ends_the_episode(store):
    def interrupt(reward):
        if interrupting:
            raise KeyboardInterrupt
        return reward

    interrupting = False
    make = made("Pendulum-v1", lambda env: wrappers.TransformReward(env, interrupt))
    env = Record(make(), store, "train")
    swing(env, 2)
    interrupting = True
    with pytest.raises(KeyboardInterrupt):
        env.step(np.float32([1]))
    interrupting = False
    with pytest.raises(reel.UsageError, match="interrupted"):
        env.step(np.float32([1]))
    assert [len(episode) for episode in Dataset(store, make)] == [2]


def test_a_copy_records_episodes_of_its_own(store):
    env = Record(pendulum(), store, "train")
    swing(env, 2)
    twin = pickle.loads(pickle.dumps(env))
    swing(twin, 5)
    twin.close()
    env.step(np.float32([1]))
    assert [len(episode) for episode in Dataset(store, pendulum)] == [3, 5]


def test_the_death_of_replay_probe_raises_and_a_reset_records_again(store):
    env = Record(pendulum(), store, "train")
    swing(env, 2)
    store.flush()
    child = store._connect()._child
    child.kill()
    child.wait()
    with pytest.raises(reel.ConnectionLostError, match="killed"):
        env.step(np.float32([1]))
    swing(env, 5)
    assert [len(episode) for episode in Dataset(store, pendulum)] == [2, 5]


@pytest.mark.slow
def test_an_environment_without_an_id_has_its_arguments_named(store):
    need("mujoco")
    from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

    env = Record(HopperEnv(ctrl_cost_weight=0.5), store, "train")
    env.reset()
    with pytest.warns(reel.Warning, match="since the argument ctrl_cost_weight was 0.5 and is 0.001$"):
        Record(HopperEnv(), store, "other").restore(env.moment())


@pytest.mark.slow
def test_an_atari_keyframe_that_fails_gives_way_to_the_start(store, monkeypatch):
    need("ale_py")
    from reel.gym._snapshots import _atari

    monkeypatch.setattr(_atari, "_INEXACT_GAMES", set())
    make = made("ALE/YarsRevenge-v5", frameskip=1)
    env = Record(make(), store, "train", keyframe_every=1)
    env.action_space.seed(1)
    seen = [env.reset(seed=1)[0]] + [env.step(env.action_space.sample())[0] for _ in range(40)]
    env.close()
    data = Dataset(store, make, cache_bytes=0)
    for frame in range(40, 0, -1):
        assert np.array_equal(data.window(0, frame, 0).observations, [seen[frame]])


def test_wrong_arguments_are_refused(store):
    with pytest.raises(TypeError, match="each inside the vector"):
        Record(gym.make_vec("CartPole-v1"), store, "train")
    with pytest.raises(TypeError, match=r"reel\.open"):
        Record(cartpole(), "runs", "train")
    with pytest.raises(TypeError, match="both save and load"):
        register(Smooth, save=id)
    env = Record(cartpole(), store, "no/good")
    env.reset()
    with pytest.raises(reel.Error, match="no/good"):
        env.step(0)
