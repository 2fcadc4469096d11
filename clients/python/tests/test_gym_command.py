"""`python -m reel.gym`, as replay-probe's --machine."""

import shlex
import sys

import numpy as np
import pytest
from gym_needs import need

gym = need("gymnasium")

from gym_envs import Tiring, airstriker, made  # noqa: E402
from gymnasium import wrappers  # noqa: E402

import reel  # noqa: E402
from reel.gym import Dataset, Record  # noqa: E402
from reel.gym._served import ServedMachine  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")


def machine(words):
    return f"--machine={shlex.quote(sys.executable)} -m reel.gym {words}"


def record(store, env, steps):
    env = Record(env, store, "train")
    env.action_space.seed(0)
    seen = [env.reset(seed=1)[0]] + [env.step(env.action_space.sample())[0] for _ in range(steps)]
    env.close()
    return seen


def test_arguments_and_wrappers_come_from_the_command_line(store):
    record(store, wrappers.FrameStackObservation(gym.make("Pendulum-v1", g=3.0), 2, padding_type="zero"), 120)
    right = "Pendulum-v1 g=3.0 -w FrameStackObservation stack_size=2 padding_type=zero"
    store.command("verify", "train-000001", machine(right))
    with pytest.warns(reel.Warning, match="4.0"), pytest.raises(reel.DivergedError):
        store.command("verify", "train-000001", machine(right.replace("3.0", "4.0")))


@pytest.mark.slow
def test_a_function_of_ones_own_may_make_the_environment(store):
    record(store, Tiring(), 8)
    store.command("verify", "train-000001", machine("'gym_envs:Tiring()'"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"), [("Nope-v0", "Nope"), ("Pendulum-v1 g", "KEY=VALUE"), ("Pendulum-v1 -w Nope", "Nope")]
)
def test_a_wrong_command_line_names_its_fault(store, words, cause):
    record(store, gym.make("Pendulum-v1"), 1)
    with pytest.raises(reel.Error, match=cause):
        store.command("verify", "train-000001", machine(words))


@pytest.mark.slow
def test_what_the_command_records_is_a_dataset(store):
    store.command("record", "made", "--bot=random", "--frames=70", machine("Pendulum-v1 --seed 4"))
    [episode] = Dataset(store, made("Pendulum-v1"))
    assert np.array_equal(episode.observations[0], gym.make("Pendulum-v1").reset(seed=4)[0])
    assert len(np.unique(episode.actions)) > 1


@pytest.mark.slow
def test_an_edit_may_put_in_idle_steps(store):
    record(store, gym.make("Pendulum-v1"), 9)
    store.command("edit", "train-000001", "--insert=4:2", "--name=idle", machine("Pendulum-v1"))
    data = Dataset(store, made("Pendulum-v1"))
    actions = {episode.name.partition("/")[2]: episode.actions[:, 0].tolist() for episode in data}
    assert actions["idle"] == [*actions["root"][:3], 0, 0, *actions["root"][3:]]


@pytest.mark.slow
def test_probe_finds_it_exact(store):
    store.command("probe", "--trials=10", machine("FrozenLake8x8-v1 render_mode=None -w Autoreset"))


@pytest.mark.slow
@pytest.mark.parametrize("frame", [0, 30, 41])
def test_seek_gives_an_atari_games_picture_and_ram(store, tmp_path, frame):
    imageio = need("imageio.v3", "ale_py", "PIL")
    pictures = record(store, gym.make("ALE/Breakout-v5"), 45)
    rams = record(store, gym.make("ALE/Breakout-v5", obs_type="ram"), 45)
    files = [f"--png={tmp_path / 'at.png'}", f"--ram={tmp_path / 'ram'}"]
    store.command("seek", f"train-000001@{frame}", *files, machine("ALE/Breakout-v5"))
    assert np.array_equal(imageio.imread(tmp_path / "at.png")[..., :3], pictures[frame])
    assert (tmp_path / "ram").read_bytes() == rams[frame].tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("make", [made("ale_py:ALE/Breakout-v5"), airstriker], ids=["ALE", "stable-retro"])
def test_a_write_to_ram_reaches_the_emulator(make):
    need("ale_py")
    served = ServedMachine(make, 0)
    served.step(b"")
    ram = served.ram()["ram"]
    ram[101] ^= 0x55
    expected, state = ram.copy(), served.snapshot()
    served.step(b"")
    served.restore(state)
    assert np.array_equal(served.ram()["ram"], expected)
    served.env.close()


@pytest.mark.slow
def test_an_atari_game_that_is_over_keeps_its_picture(store):
    need("ale_py")
    make = made("ALE/Breakout-v5", max_num_frames_per_episode=100)
    seen = record(store, make(), 40)
    store.command("seek", "train-000001@33", machine("ALE/Breakout-v5 max_num_frames_per_episode=100"))
    assert np.array_equal(Dataset(store, make).window(0, 33, 1).observations, seen[33:35])
