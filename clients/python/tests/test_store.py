import re
import shlex
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from machines import Full, Plain, StartOnly, input_of, record, state_at

import reel

EACH_KIND = pytest.mark.parametrize("kind", [Plain, Full, StartOnly])
pytestmark = pytest.mark.filterwarnings("ignore:a banner")


def served(kind):
    return f"--machine={shlex.quote(sys.executable)} -m machines {kind.__name__}"


@EACH_KIND
def test_a_machine_plays_every_frame_as_recorded(store, kind):
    record(store, "run", kind(), 100)
    machine = kind()
    with store.play("run", machine) as player:
        assert (player.name, player.frame, player.frames) == ("run/root", 100, 100)
        for frame in (0, 99, 30, 31, 1, 60):
            player.seek(frame)
            assert machine.memory == state_at(frame)
        player.step()
        assert machine.memory == state_at(61)
        with pytest.raises(reel.UsageError, match="no frame 101"):
            player.seek(101)


@EACH_KIND
@pytest.mark.parametrize("numbered", [False, True])
def test_forks_and_resumed_branches_replay(store, kind, numbered):
    machine = kind()
    parent = store.record("run", machine, numbered=numbered)
    for frame in range(1, 51):
        parent.step(input_of(frame))
    with store.fork(f"{parent.name}@45", machine) as fork:  # whose frames are not durable yet
        assert (fork.frame, machine.memory) == (45, state_at(45))
        for _ in range(40):
            fork.step(b"other")
    parent.close()
    with store.resume(fork.name, machine) as resumed:
        resumed.step(b"more")
    again = kind()
    assert store.play(fork.name, again).frame == 86
    assert again.memory == machine.memory
    assert store.command("verify", fork.name, served(kind))["ok"]


def test_a_fork_in_place_does_not_move_the_machine(store):
    machine = Full()
    record(store, "run", machine, 50)
    store.play("run@45", machine).close()
    steps = machine.steps
    with store._fork("run@45", machine, 30, None, name="here", in_place=True) as fork:
        assert machine.steps == steps
        fork.step(b"x")
    assert store.command("verify", "run/here", served(Full))["ok"]


@pytest.mark.parametrize(("kind", "frame"), [(Full, 40), (Plain, 60)])
def test_a_wrong_frame_raises(store, kind, frame):
    class Wrong(kind):
        def step(self, input):
            super().step(input + b"!" * (self.memory[4] >= 39))

    record(store, "run", kind(), 100)
    with pytest.raises(reel.DivergedError, match=f"frame {frame} of run"):
        store.play("run@60", Wrong())


def test_another_machine_is_refused_and_another_version_warned_of(store):
    record(store, "run", Full(), 5)
    with pytest.raises(reel.WrongMachineError, match="start-only"):
        store.play("run", StartOnly())
    newer = Full()
    newer.description = reel.Description("full", "2", {"size": "8"})
    with pytest.warns(reel.Warning, match='version "1"'):
        store.play("run", newer)


def test_a_machines_exception_comes_back_and_the_store_goes_on(store):
    class Failing(Full):
        def restore(self, state):
            raise ZeroDivisionError("no")

    class Meddling(Full):
        def restore(self, state):
            store.list()

    record(store, "run", Full(), 5)
    with pytest.raises(ZeroDivisionError):
        store.play("run", Failing())
    with pytest.raises(reel.UsageError, match="driving it"):
        store.play("run", Meddling())
    assert store.play("run", Full()).frame == 5


def test_entries_and_values_are_arrays(store):
    record(store, "run", Plain(), 3000)
    entries = store.entries("run@2500", start=7)
    assert entries.frames.tolist() == list(range(8, 2501))
    assert [row[:size].tobytes() for row, size in zip(entries.inputs, entries.sizes, strict=True)] == [
        input_of(frame) for frame in entries.frames
    ]
    rewards = np.where(entries.frames % 10, entries.frames / 2, np.nan)
    np.testing.assert_array_equal(entries.values["reward"], rewards)
    np.testing.assert_array_equal(store.values("run@2500", "reward", start=7), rewards)
    assert len(store.entries("run@0")) == 0


def test_ram_and_pictures_of_the_arena(store, tmp_path):
    store.command("record", "arena", "--bot=random", "--frames=100")
    sought = store.command("seek", "arena@70", "--ram", tmp_path / "ram")
    with store.play("arena@70") as player:
        ram, picture = player.ram(), player.picture()
        player.seek(3)
        assert not np.array_equal(player.picture(), picture)
    assert list(ram) == [region["name"] for region in sought["regions"]]
    assert b"".join(ram.values()) == (tmp_path / "ram").read_bytes()
    assert picture.shape[2] == 3


def test_list_find_push_pull_and_collect(store, tmp_path, monkeypatch):
    for frames in (20, 40, 30):
        record(store, "ep", Full(), frames, numbered=True, meta={"length": str(frames)})
    assert [b.name for b in store.list("ep-*", sort="reward", top=2)] == ["ep-000002/root", "ep-000003/root"]
    assert [b.meta for b in store.list(where="frames < 25")] == [{"length": "20"}]
    assert [(hit.first, hit.last) for hit in store.find("ep-000001", "reward > 4", all=True)] == [(9, 9), (11, 19)]
    monkeypatch.chdir(tmp_path)
    assert len(store.push("far")["branches"]) == 3
    with reel.open("other", create=True) as other:
        other.pull(tmp_path / "far", "ep-000002")
        assert [b.frames for b in other.list()] == [40]
    store.command("rm", "ep-000001")
    assert store.collect(repack=True)["after"] > 0


def test_numbers_go_on_after_the_greatest(tmp_path):
    for expected in ("ep-000001/root", "ep-000002/root", "ep-000003/root"):
        with reel.open(tmp_path / "s", create=True) as store:
            assert record(store, "ep", Plain(), 1, numbered=True).name == expected
            if expected.startswith("ep-000002"):
                store.command("rm", "ep-000001")


def test_two_stores_never_make_up_the_same_name(store, tmp_path):
    record(store, "run", Full(), 5)
    with reel.open(tmp_path / "store") as other:
        names = [record(s, "ep", Full(), 1, numbered=True).name for s in (store, other) * 120]
        names += [s.fork("run@3", Full()).name for s in (store, other) * 5]
    assert sorted(b.name for b in store.list()) == sorted([*names, "run/root"])


def test_threads_share_a_store(store):
    threads = [threading.Thread(target=record, args=(store, f"t{n}", Full(), 500)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for n in range(4):
        assert store.play(f"t{n}", Full()).state() == state_at(500)


def test_errors_have_types_and_name_their_cause(store, tmp_path):
    open_one = store.record("run", Plain())
    for error, cause, call in [
        (reel.NotFoundError, "nowhere", lambda: reel.open(tmp_path / "nowhere")),
        (reel.NotFoundError, "lost", lambda: store.play("lost", Plain())),
        (reel.ExistsError, "run", lambda: store.record("run", Plain())),
        (reel.BusyError, "being recorded", lambda: store.resume("run", Plain())),
        (reel.UsageError, "a/b", lambda: store.record("a/b", Plain())),
        (reel.UsageError, "--help", lambda: store.find("--help", "frame > 1")),
        (reel.UsageError, "must be finite", lambda: open_one.step(b"", {"r": float("inf")})),
        (reel.UsageError, "cannot name a value", lambda: open_one.step(b"", {"": 1})),
        (reel.UsageError, "16 MiB", lambda: open_one.step(bytes(17 << 20))),
        (TypeError, "int", lambda: open_one.step(3)),
    ]:
        with pytest.raises(error, match=cause):
            call()
    open_one.step(input_of(1))  # none of those has touched the machine
    assert store.play("run", Plain()).state() == state_at(1)


def test_a_failure_that_was_not_waited_for_is_raised_later(store):
    recorder = store.record("a/b", Plain(), numbered=True)
    with pytest.raises(reel.UsageError, match="a/b"):
        store.flush()
    with pytest.raises(reel.UsageError, match="a/b"):
        recorder.step(b"")
    with pytest.raises(reel.UsageError, match="a/b"):
        store.close()


def test_a_step_that_went_unrecorded_stops_the_recorder(store):
    with store.record("run", Plain()) as recorder:
        with pytest.raises(reel.UsageError, match="finite"):
            recorder.record(b"", {"r": float("inf")})
        with pytest.raises(reel.UsageError, match="no more frames"):
            recorder.record(b"")


def test_marks_and_metadata(store):
    with store.record("run", Plain()) as recorder:
        recorder.step(b"")
        recorder.mark("boss", "here")
        recorder.step(b"")
        recorder.set_meta("score", "7")
    assert store.play("run@boss", Plain()).frame == 1
    assert store.list()[0].meta == {"score": "7"}


def test_a_large_state_goes_both_ways(store):
    class Large(Plain):
        def __init__(self):
            super().__init__()
            self.rest = np.random.default_rng(1).bytes(5 << 20)

        def snapshot(self):
            return super().snapshot() + self.rest

        def restore(self, state):
            super().restore(state[:8])
            self.rest = state[8:]

    record(store, "run", Large(), 65)
    machine = Large()
    machine.rest = b""
    store.play("run@61", machine)
    assert machine.snapshot() == state_at(61) + Large().rest


@pytest.mark.parametrize("kind", [Full, StartOnly])
def test_commands_work_on_a_served_machine(store, tmp_path, kind):
    store.command("record", "run", "--bot=random", "--frames=70", served(kind))
    machine = kind()
    store.play("run@50", machine)
    store.command("seek", "run@50", "--ram", tmp_path / "ram", "--png", tmp_path / "png", served(kind))
    assert (tmp_path / "ram").read_bytes() == machine.memory
    assert (tmp_path / "png").read_bytes().startswith(b"\x89PNG")
    assert store.command("trace", "run", "--watch=n=u32(4)", served(kind))[50] == {"frame": 50, "n": 50}
    assert len(set(map(bytes, store.entries("run").inputs))) > 60


def test_the_manuals_example_prints_what_it_says(tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[3] / "docs/python.md").read_text()
    example = manual.split("```python\n")[1].split("```")[0]
    monkeypatch.chdir(tmp_path)
    exec(example, {})  # noqa: S102
    assert capsys.readouterr().out.split() == re.findall(r"# (\d+)", example) == ["45", "10"]


def test_a_branch_that_is_closed_after_a_flush_is_idle(store):
    with store.record("ep", Plain(), numbered=True) as recorder:
        recorder.step(b"")
        assert store.list()[0].live
    assert not store.list()[0].live
    assert store.resume(recorder.name, Plain()).frame == 1
