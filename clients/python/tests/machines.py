"""Machines for the tests. Run as a program, it serves the one that its argument names."""

import sys
import zlib

import numpy as np

import reel


class Plain:
    """Has only what every machine needs. Its state depends on all the inputs so far."""

    def __init__(self):
        self.memory = bytearray(8)
        self.steps = 0

    def step(self, input):
        self.steps += 1
        frame = int.from_bytes(self.memory[4:], "little") + 1
        self.memory[:4] = zlib.crc32(input + self.memory).to_bytes(4, "little")
        self.memory[4:] = frame.to_bytes(4, "little")
        return frame

    def snapshot(self):
        return bytes(self.memory)

    def restore(self, state):
        self.memory[:] = state


class Full(Plain):
    description = reel.Description("full", "1", {"size": "8"}, frame_rate=30)

    def checksum(self):
        return -int.from_bytes(self.memory, "little")

    def picture(self):
        return np.frombuffer(bytes(self.memory[:6]), np.uint8).reshape(1, 2, 3)

    def ram(self):
        return {"hash": memoryview(self.memory)[:4], "frame": memoryview(self.memory)[4:]}

    def random_input(self, seed):
        return seed.to_bytes(8, "little")[:2]


class StartOnly(Full):
    description = reel.Description("start-only", snapshots=False)

    def snapshot(self):
        assert not any(self.memory), "it was asked for a snapshot after its start"
        return b"seed"

    def restore(self, state):
        assert state == b"seed"
        self.memory[:] = bytes(8)


def input_of(frame):
    return bytes([frame % 251]) * (frame % 3)


def state_at(frame):
    machine = Plain()
    for earlier in range(1, frame + 1):
        machine.step(input_of(earlier))
    return machine.snapshot()


def record(store, name, machine, frames, **options):
    with store.record(name, machine, **options) as recorder:
        for frame in range(1, frames + 1):
            recorder.step(input_of(frame), {"reward": frame / 2} if frame % 10 else None)
    return recorder


def _make():
    print("a banner")
    return globals()[sys.argv[1]]()


if __name__ == "__main__":
    reel.serve(_make)
