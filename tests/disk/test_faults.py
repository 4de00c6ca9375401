"""A disk that fails or is full, and memory that runs out. The daemon and its files agree with the replies."""

import contextlib
import errno
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from daemons import PROGRAM, Daemon
from model import ID_COUNT, State, Write, connect, crash, create, fill, names, served, stored

import gpu_topk

WRITE, SYNC = 1, 2  # as in faults.h
WRITES = [Write(np.arange(95, 105), 8), Write(np.arange(3, 9), 0), Write(np.arange(5, 7), 9)]


def on_disk(folder):
    return {path.stem: stored(path) for path in Path(folder).glob("*.collection")}


def make_changes(daemon, expected, refusals):
    """One of each kind. `expected` follows those that succeed."""
    client = connect(daemon)
    for write in WRITES:
        with contextlib.suppress(*refusals):
            write.send(client.collection("docs"))
            expected["docs"] = expected["docs"].after(write)
    with contextlib.suppress(*refusals):
        try:
            create(daemon, "new")
        except (gpu_topk.Overloaded, gpu_topk.Internal):  # the latter for want of room for the description
            create(daemon, "new")
        expected["new"] = State()
    with contextlib.suppress(*refusals):
        if client.drop("old"):
            del expected["old"]


def sweep(setting, refusals):
    """Runs a daemon's life with its first call failing, then its second, and so on while there are more."""
    with Daemon("--data-dir", "start") as daemon:
        start = {"docs": fill(daemon), "old": fill(daemon, "old", 3)}
    outcomes = set()
    for nth in itertools.count():
        shutil.rmtree("data", ignore_errors=True)
        shutil.copytree("start", "data")
        program = ["env", setting(nth), PROGRAM.with_name("gpu-topkd-frail")]
        daemon, expected, struck = (
            Daemon("--data-dir", "data", "--threads=1", program=program),
            dict(start),
            True,
        )
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(daemon)
            except AssertionError:
                assert daemon.process.returncode == 1 and "frail: failing" in daemon.log(), daemon.log()
            else:
                make_changes(daemon, expected, refusals)
                struck = "frail: failing" in daemon.log()
                if struck:
                    # A file that could not be loaded is left out, and the log says so.
                    loaded = {name: served(connect(daemon).collection(name)) for name in names(daemon)}
                    for name, state in expected.items():
                        assert loaded.pop(name, None) == state or f"cannot load {name}" in daemon.log(), nth
                    assert not loaded, nth
                crash(daemon)
        assert on_disk("data") == expected, nth
        outcomes.add(frozenset(expected.items()))
        if not struck:
            assert expected["docs"].version == 1 + len(WRITES) and set(expected) == {"docs", "new"}
            assert len(outcomes) >= 4, "too few changes were refused to show anything"
            return


@pytest.mark.parametrize(
    ("kinds", "count", "error", "refusal"),
    [
        (WRITE, 1, errno.ENOSPC, gpu_topk.ResourceExhausted),
        (SYNC, 1, errno.EIO, gpu_topk.Internal),
        (SYNC, 3, errno.EIO, gpu_topk.Internal),
    ],
)
def test_each_write_and_sync_fails_in_turn(kinds, count, error, refusal):
    sweep(lambda nth: f"GPUTOPK_FAIL_DISK={kinds} {nth} {count} {error}", [refusal, gpu_topk.NotFound])


def test_each_allocation_fails_in_turn():
    refusals = [gpu_topk.Overloaded, gpu_topk.Internal, gpu_topk.ResourceExhausted, gpu_topk.NotFound]
    sweep(lambda nth: f"GPUTOPK_FAIL_ALLOCATION={nth + 1}", refusals)


@pytest.fixture
def small_disk():
    """A disk of 6 MiB at `disk`, in a mount namespace of its own. Gives what runs a command there."""
    os.mkdir("disk")
    hold = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    hold.append("mount -t tmpfs -o size=6m small disk && echo mounted && cat")
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("cannot mount a file system in a user namespace")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--preserve-credentials", "--mount", "--wd"]


def test_a_full_disk_fails_only_the_write_that_does_not_fit(small_disk):
    with Daemon("--data-dir", "disk/data", program=[*small_disk, PROGRAM]) as daemon:
        other, state, docs = fill(daemon, "other"), State(), create(daemon)
        with pytest.raises(gpu_topk.ResourceExhausted, match="No space left"):
            Write(np.arange(ID_COUNT), 1).send(docs)
        for first in range(0, ID_COUNT, 100):
            with contextlib.suppress(gpu_topk.ResourceExhausted):
                write = Write(np.arange(first, first + 100), 2)
                write.send(docs)
                state = state.after(write)
        assert 25 < state.version < ID_COUNT // 100 and served(docs) == state

        crash(daemon)
        subprocess.run([*small_disk, "sh", "-c", "cat /dev/zero >disk/rest"], capture_output=True)
        daemon.start()
        assert served(docs) == state and served(create(daemon, "other")) == other
        assert docs.search(np.ones(docs.dimension), 1).version == state.version
        with pytest.raises(gpu_topk.ResourceExhausted):
            create(daemon, "new")
        for write in (Write(np.arange(10, ID_COUNT), 0), Write(np.arange(500), 3)):
            write.send(docs)
            state = state.after(write)
        assert connect(daemon).drop("other")

        crash(daemon)
        subprocess.run([*small_disk, "cp", "-r", "disk/data", "crashed"], check=True)
        assert on_disk("crashed") == {"docs": state}
