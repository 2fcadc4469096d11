"""States and actions are plain data, and what is malformed is refused."""

import pickle
import random
from collections import deque

import numpy as np
import pytest
from gym_needs import need

gym = need("gymnasium")

import reel  # noqa: E402
from reel.gym._encoding import MalformedError, decode, encode, objects  # noqa: E402
from reel.gym._machine import Machine  # noqa: E402

VALUES = [
    *[None, True, False, 0, -1, 127, 128, -(2**130), 0.1, -0.0, float("inf"), "", "é\ud800", b"\0" * 300],
    *[np.bool_(True), np.int8(-3), np.uint64(2**63), np.float32(0.1), np.float64(0.1), np.complex64(1j)],
    *[np.array(1.5), np.zeros((0, 3), np.float16), np.arange(12).reshape(3, 4).T, np.array([["a", "bc"]])],
    *[objects([(1, 2), None]), [1, (2.0, {"a": {3: []}})], {1, 2}, deque([1], 4), deque([()])],
    gym.spaces.GraphInstance(np.ones((2, 1)), None, None),
]


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_a_value_keeps_its_types_and_bits(value):
    assert repr(decode(encode(value))) == repr(value)


@pytest.mark.parametrize("value", [object(), len, np.zeros(1, "datetime64[s]"), [np.random.default_rng()]])
def test_what_is_not_plain_data_is_refused(value):
    with pytest.raises(TypeError, match="cannot keep"):
        encode(value)


@pytest.mark.parametrize(
    "data",
    [b"", b"nn", b"l\x01" * 500, b"l\xff\xff\xff\xff\x0f", b"a\x0b\x02\xff\xff\xff\x7f\xff\xff\x7f", pickle.dumps(1)],
    ids=["empty", "too long", "deep", "a lying count", "a lying shape", "a pickle"],
)
def test_malformed_bytes_are_refused(data):
    with pytest.raises(MalformedError):
        decode(data)


def mutations(data, count):
    choose = random.Random(0)
    for _ in range(count):
        at = choose.randrange(len(data))
        yield data[:at] + choose.randbytes(choose.randrange(3)) + data[at + choose.randrange(3) :]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_changed_state_is_taken_or_refused_with_reels_own_error():
    machine = Machine(gym.wrappers.FrameStackObservation(gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")), 2))
    machine.reset(1)
    refused = 0
    for state in mutations(machine.snapshot(), 2000):
        try:
            machine.restore(state)
        except reel.WrongMachineError:
            refused += 1
    assert 500 < refused < 2000
