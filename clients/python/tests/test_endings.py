"""Every way in which a program or its child can end."""

import gc
import multiprocessing
import os
import pickle
import re
import signal
import struct
import subprocess
import sys
import time

import pytest
from machines import Full, record, state_at

import reel

GREETING = b"reel\1\0\0\0"
OPEN = GREETING + b"R\0\0\0\0"

RECORDING = """
import sys, time, reel
from machines import Full, input_of
store = reel.open(sys.argv[1], create=True)
recorder = store.record("run", Full(), numbered=sys.argv[2] == "True")
for frame in range(1, 1001):
    recorder.step(input_of(frame))
print(store._connect()._child.pid, flush=True)
"""


def child_of(store):
    return store._connect()._child.pid


def await_end(pid):
    """Wait until a process has gone, or is only waiting to be reaped."""
    deadline = time.monotonic() + 60
    status = ["ps", "-o", "stat=", "-p", str(pid)]
    while subprocess.run(status, capture_output=True, check=False).stdout[:1] not in (b"", b"Z"):
        assert time.monotonic() < deadline, f"process {pid} is left"
        time.sleep(0.01)


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize(
    ("ending", "sent", "status"),
    [
        ("", None, 0),
        ("1 / 0", None, 1),
        ("time.sleep(60)", signal.SIGKILL, -signal.SIGKILL),
        ("while True: time.sleep(0.01)", signal.SIGINT, -signal.SIGINT),
        ("while True: recorder.step(b'')", signal.SIGINT, -signal.SIGINT),
        ("store.command('record', 'endless')", signal.SIGINT, -signal.SIGINT),
        ("store.command('record', 'endless')", signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_however_python_ends_its_frames_are_kept_and_its_child_goes(tmp_path, numbered, ending, sent, status):
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # a background job ignores it
    command = [sys.executable, "-c", heed + RECORDING + ending, tmp_path / "s", str(numbered)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as python:
        child = int(python.stdout.readline())
        if sent:
            time.sleep(0.05)
            os.killpg(python.pid, sent)  # as a terminal does
        said = python.communicate(timeout=60)[1]
    assert python.returncode == status
    assert not re.search(rb"reel\.\w*Error", said)
    await_end(child)
    with reel.open(tmp_path / "s") as store:
        [branch] = store.list("run*")
        assert not branch.live
        assert store.play(f"{branch.name}@1000", Full()).state() == state_at(1000)
        assert store.command("fsck")["ok"]


def test_the_childs_death_raises_and_the_store_starts_another(store):
    recorder = store.record("run", Full())
    recorder.step(b"")
    store.flush()
    os.kill(child_of(store), signal.SIGKILL)
    await_end(child_of(store))
    for _ in range(2):
        with pytest.raises(reel.Error, match=r"killed by signal 9|unrecorded"):
            recorder.step(b"")
    recorder.close()
    assert [branch.frames for branch in store.list()] == [1]


def test_a_child_that_died_unnoticed_fails_the_close(tmp_path):
    store = reel.open(tmp_path / "s", create=True)
    os.kill(child_of(store), signal.SIGKILL)
    with pytest.raises(reel.ConnectionLostError, match="signal 9"):
        store.close()


def _record_in_worker(store, name):
    record(store, name, Full(), 50)
    store.close()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_uses_a_store_that_is_open_in_its_parent(store, method):
    with store.record("parent", Full()) as recorder:
        worker = multiprocessing.get_context(method).Process(target=_record_in_worker, args=(store, "worker"))
        worker.start()
        recorder.step(b"")
        worker.join(60)
        recorder.step(b"")
    assert worker.exitcode == 0
    assert {branch.recording: branch.frames for branch in store.list()} == {"parent": 2, "worker": 50}


def _step_inherited(recorder):
    with pytest.raises(reel.ConnectionLostError, match="before a fork"):
        recorder.step(b"")


def test_a_fork_cannot_write_to_its_parents_recorder(store):
    with store.record("run", Full()) as recorder:
        worker = multiprocessing.get_context("fork").Process(target=_step_inherited, args=(recorder,))
        worker.start()
        worker.join(60)
    assert (worker.exitcode, store.list()[0].frames) == (0, 0)


def test_a_fork_that_lives_on_does_not_keep_the_child_alive(tmp_path):
    script = RECORDING + "import os\nif os.fork(): os._exit(0)\nsys.stdin.read()"
    command = [sys.executable, "-c", script, tmp_path / "s", "False"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as python:
        await_end(int(python.stdout.readline()))


def test_a_store_that_is_dropped_is_closed(tmp_path):
    store = pickle.loads(pickle.dumps(reel.open(tmp_path / "s", create=True)))
    record(store, "run", Full(), 5, numbered=True)
    child = child_of(store)
    del store
    gc.collect()
    await_end(child)
    with reel.open(tmp_path / "s") as again:
        assert again.list()[0].frames == 5
    with pytest.raises(reel.UsageError, match="closed"):
        again.list()


@pytest.mark.parametrize(
    ("output", "stays", "cause"),
    [
        (b"hello", True, "began with b'h"),
        (b"reel\2\0\0\0", True, "version 2"),
        (OPEN + b"q\0\0\0\0", True, "out of turn"),
        (OPEN + b"R\xff\xff\xff\xff", True, "limit"),
        (OPEN + b"R" + struct.pack("<II", 6, 9) + b"{}", True, "does not fit"),
        (OPEN + b"R" + struct.pack("<II", 5, 1) + b"{", True, "not JSON"),
        (OPEN + b"R" + struct.pack("<I", 1 << 30) + b"{}", False, "exited with status 0"),
    ],
)
def test_a_peer_that_sends_rubbish_is_refused(tmp_path, monkeypatch, output, stays, cause):
    peer = tmp_path / "peer"
    peer.write_text(f"#!{sys.executable}\nimport os, time\nos.write(1, {output!r})\ntime.sleep({600 * stays})\n")
    peer.chmod(0o755)
    monkeypatch.setenv("REEL_PROBE", str(peer))
    with pytest.raises(reel.ConnectionLostError, match=cause):
        reel.open(tmp_path / "s").list()


def test_a_missing_binary_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("REEL_PROBE", str(tmp_path / "missing"))
    with pytest.raises(reel.Error, match=r"cannot start .*missing"):
        reel.open(tmp_path / "s")
