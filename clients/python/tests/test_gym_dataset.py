"""Dataset: episodes, windows, the cache, workers and Minari."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gym_needs import need

gym = need("gymnasium")

from gym_envs import RegisteredWalk, made  # noqa: E402

import reel  # noqa: E402
from reel.gym import Dataset, Record, register  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")

FIELDS = ("observations", "actions", "rewards", "terminations", "truncations")
pendulum = made("Pendulum-v1")


class Dot(gym.Env):
    """A picture of a dot, which counts all steps that are taken."""

    action_space = gym.spaces.Discrete(5)
    observation_space = gym.spaces.Box(0, 255, (160, 160, 3), np.uint8)
    steps = 0
    smudge = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.picture(), {}

    def step(self, action):
        Dot.steps += 1
        self.place += int(action) * 1000 + 1
        return self.picture(), 0.5, False, False, {}

    def picture(self):
        picture = np.full(self.observation_space.shape, 9, np.uint8)
        picture.flat[self.place % picture.size] = 200
        if self.smudge is not None:
            picture.flat[self.smudge] ^= 128
        return picture


register(Dot, attributes=["place"])


def record(store, make, lengths):
    """Record episodes of at most those lengths, and return each as lists in the order of FIELDS."""
    env = Record(make(), store, "train")
    env.action_space.seed(0)
    episodes = []
    for seed, length in enumerate(lengths):
        columns = [[env.reset(seed=seed)[0]], [], [], [], []]
        for _ in range(length):
            action = env.action_space.sample()
            observation, *outcome, _ = env.step(action)
            for column, value in zip(columns, [observation, action, *outcome], strict=True):
                column.append(value)
        episodes.append(columns)
    env.close()
    return episodes


def assert_window(found, columns, start, length):
    for index, (array, column) in enumerate(zip(found, columns, strict=True)):
        expected = np.array(column)[start : start + length + (index == 0)]
        assert array.tobytes() == expected.tobytes()
        assert array.shape == expected.shape


def fields(steps):
    return [getattr(steps, name) for name in FIELDS]


def test_episodes_are_in_the_order_of_ls(store):
    episodes = record(store, pendulum, [200, 3, 70])
    data = Dataset(store, pendulum, "train-*")
    assert (len(data), data.total_steps) == (3, 273)
    for episode, columns in zip(data, episodes, strict=True):
        assert_window(fields(episode), columns, 0, len(episode))
    assert data[0].truncations[-1]
    assert (data[-1].id, data[-1].name) == (2, "train-000003/root")
    assert [len(episode) for episode in Dataset(store, pendulum, where="frames > 5", sort="-frames")] == [70, 200]
    with pytest.raises(IndexError, match="has 3"):
        data[3]
    with pytest.raises(IndexError, match="3 steps"):
        data.window(1, 2, 2)


def test_a_fork_is_a_whole_episode(store):
    [columns] = record(store, pendulum, [80])
    env = Record(pendulum(), store, "other")
    env.restore("train-000001@60")
    last = env.step(np.float32([2]))[0]
    fork = next(episode for episode in Dataset(store, pendulum) if "fork" in episode.name)
    assert np.array_equal(fork.observations, [*columns[0][:61], last])


def test_an_episode_may_have_no_step(store):
    env = Record(pendulum(), store, "train")
    first, _ = env.reset()
    env.moment()
    [episode] = Dataset(store, pendulum)
    assert np.array_equal(episode.observations, [first])
    assert episode.actions.shape == (0, 1)


def test_samples_are_seeded_and_cover_every_window(store):
    episodes = record(store, pendulum, [12, 9, 10])
    data = Dataset(store, pendulum)
    batch = data.sample(200, length=10, seed=0)
    places = list(zip(batch.episodes.tolist(), batch.starts.tolist(), strict=True))
    assert set(places) == {(0, 0), (0, 1), (0, 2), (2, 0)}
    for row, (index, start) in enumerate(places):
        assert_window([field[row] for field in fields(batch)], episodes[index], start, 10)
    assert np.array_equal(data.sample(200, length=10, seed=0).observations, batch.observations)
    with pytest.raises(reel.UsageError, match="the longest of 3 has 12"):
        data.sample(1, length=13)


@pytest.mark.parametrize(("make", "budget"), [(pendulum, 0), (pendulum, 9_000), (Dot, 400_000), (Dot, 1 << 30)])
def test_windows_are_right_and_the_cache_keeps_its_budget(store, make, budget):
    episodes = [[np.array(column) for column in columns] for columns in record(store, make, [150, 90])]
    data = Dataset(store, make, cache_bytes=budget)
    choose = np.random.default_rng(0)
    for _ in range(40):
        index, length = choose.integers(2), choose.integers(80)
        start = choose.integers(len(episodes[index][1]) - length + 1)
        window = fields(data.window(index, start, length))
        assert_window(window, episodes[index], start, length)
        assert data.cached_bytes <= budget
        for array in window:
            array[...] = 0  # which must not reach the cache
    assert (data.cached_bytes > 0) == (budget > 0)


def test_cached_pictures_are_small_and_not_played_again(store):
    record(store, Dot, [100])
    data = Dataset(store, Dot)
    whole = data[0].observations
    Dot.steps = 0
    data.sample(5, length=32)
    assert Dot.steps == 0
    assert data.cached_bytes < whole.nbytes / 20
    data.clear_cache()
    data.window(0, 65, 10)
    assert Dot.steps == 15  # from the keyframe at 60


@pytest.mark.parametrize("byte", [0, 7, 40_001, 160 * 160 * 3 - 1])
def test_one_wrong_bit_of_a_picture_raises(store, monkeypatch, byte):
    record(store, Dot, [5])
    monkeypatch.setattr(Dot, "smudge", byte)
    data = Dataset(store, Dot)
    with pytest.raises(reel.DivergedError, match="frame 1 of train-000001/root"):
        data[0]
    assert data.cached_bytes == 0


def test_dicts_tuples_and_text_are_arranged_as_in_minari(store):
    [(_, actions, *_)] = record(store, RegisteredWalk, [6])
    data = Dataset(store, RegisteredWalk)
    for episode in (data[0], data[0]):
        assert len(np.unique(episode.observations["place"], axis=0)) == 7
        assert episode.observations["heard"][0] == ["a"] + [action["say"] for action in actions]
        assert np.array_equal(episode.actions["move"][1], [action["move"][1] for action in actions])
    batch = data.sample(3, length=2, seed=0)
    assert batch.actions["keys"].shape == (3, 2, 2)
    assert batch.actions["say"] == [[action["say"] for action in actions[at : at + 2]] for at in batch.starts]


def sample_into(data, seed, answers):
    answers.put((seed, data.sample(4, length=8, seed=seed).observations))


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_workers_read_the_same(store, method):
    record(store, pendulum, [100, 100])
    data = Dataset(store, lambda: gym.make("Pendulum-v1"))
    expected = [data.sample(4, length=8, seed=seed).observations for seed in range(2)]
    context = multiprocessing.get_context(method)
    answers = context.Queue()
    workers = [context.Process(target=sample_into, args=(data, seed, answers)) for seed in range(2)]
    for worker in workers:
        worker.start()
    found = dict(answers.get(timeout=60) for _ in workers)
    for worker in workers:
        worker.join()
    assert np.array_equal([found[0], found[1]], expected)
    assert len(data[1]) == 100


def test_threads_may_share_it(store):
    [columns] = record(store, pendulum, [120])
    data = Dataset(store, pendulum, cache_bytes=0)
    with ThreadPoolExecutor(4) as pool:
        for start, window in enumerate(pool.map(lambda start: data.window(0, start, 60), range(40))):
            assert_window(fields(window), columns, start, 60)


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    return need("minari", "h5py", "PIL")


@pytest.mark.filterwarnings("ignore:::minari")
@pytest.mark.parametrize("make", [pendulum, Dot])
def test_minari_gets_the_episodes_without_loss(store, minari, make):
    episodes = record(store, make, [20, 5])
    Dataset(store, make).to_minari("test/train-v0", author="A")
    loaded = minari.load_dataset("test/train-v0")
    assert (loaded.total_steps, loaded.storage.metadata["author"]) == (25, {"A"})
    assert [meta["seed"] for meta in loaded.storage.get_episode_metadata([0, 1])] == [0, 1]
    for episode, columns in zip(loaded, episodes, strict=True):
        columns[-1][-1] = True  # It was cut short.
        assert_window(fields(episode), columns, 0, len(episode))
    if make is pendulum:
        assert loaded.recover_environment().spec.id == "Pendulum-v1"


@pytest.mark.filterwarnings("ignore:::minari")
def test_minari_gets_dicts_tuples_and_text(store, minari):
    record(store, RegisteredWalk, [6])
    data = Dataset(store, RegisteredWalk)
    [episode] = data.to_minari("walk-v0")
    np.testing.assert_equal(episode.observations, data[0].observations)
    np.testing.assert_equal(episode.actions, data[0].actions)


@pytest.mark.filterwarnings("ignore:::minari")
def test_a_failed_export_leaves_no_dataset_and_harms_none(store, minari, monkeypatch):
    record(store, Dot, [3])
    Dataset(store, Dot).to_minari("first-v0")
    with pytest.raises(ValueError, match="already exists"):
        Dataset(store, Dot).to_minari("first-v0")
    monkeypatch.setattr(Dot, "smudge", 1)
    with pytest.raises(reel.DivergedError):
        Dataset(store, Dot).to_minari("second-v0")
    assert list(minari.list_local_datasets()) == ["first-v0"]
    assert not minari.storage.get_dataset_path("second-v0").exists()
