"""What a running daemon makes of damaged files, a slow load, a backup and a restore."""

import contextlib
import os
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from daemons import PROGRAM, Daemon, wait_for
from files import VERSION_1, command, sql
from model import connect, create, fill, names, random_write, served, stored

import gpu_topk

FILE = Path("data/docs.collection")


def flip_a_bit():
    numbers = np.float32([57, 64, 71]).tobytes()
    FILE.write_bytes(FILE.read_bytes().replace(numbers, b"\1" + numbers[1:]))


@pytest.mark.parametrize("flags", [[], ["--read-only"]])
def test_format_1_is_served(flags):
    os.mkdir("data")
    shutil.copy(VERSION_1, "data/renamed.collection")
    with Daemon("--data-dir", "data", *flags) as daemon:
        found = connect(daemon).collection("renamed").search([1, 2], 9, where={"group": 1})
        assert (found.ids.tolist(), found.scores.tolist(), found.version) == (
            [3, 2**63 - 1, -1],
            [0, 6.25, np.inf],
            2,
        )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (flip_a_bit, "does not match its checksum"),
        (lambda: os.truncate(FILE, 50000), "damaged"),
        (lambda: FILE.write_bytes(b""), "empty"),
        (lambda: sql(FILE, "PRAGMA user_version = 2"), "format version 2"),
    ],
)
def test_a_bad_file_is_reported_left_alone_and_can_be_replaced(damage, cause):
    with Daemon("--data-dir", "data") as daemon:
        state, other = fill(daemon), fill(daemon, "other", 5)
        command("backup --data-dir data docs backup")
    damage()
    content = FILE.read_bytes()
    with Daemon("--data-dir", "data") as daemon:
        client = connect(daemon)
        assert cause in daemon.log()
        assert names(daemon) == ["other"] and served(client.collection("other")) == other
        docs = gpu_topk.Collection(client, client.collections()[0] | {"name": "docs"})
        with pytest.raises(gpu_topk.NotFound, match=cause):
            docs.delete([1])
        with pytest.raises(gpu_topk.AlreadyExists):
            create(daemon)
        with pytest.raises(gpu_topk.NotFound, match=cause):
            client.drop("docs")
        assert FILE.read_bytes() == content

        FILE.rename("damaged")
        command("restore --data-dir data backup")
        wait_for(lambda: "docs" in names(daemon))
        assert served(docs) == state


def probe(path):
    with contextlib.closing(socket.socket(socket.AF_UNIX)) as http:
        http.connect("metrics")
        http.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return int(http.makefile().readline().split()[1])


def test_a_slow_load_holds_back_readiness_and_nothing_else():
    """Opening the pipe stalls the load until its other end is opened."""
    os.mkdir("data")
    os.mkfifo("data/a.collection")
    shutil.copy(VERSION_1, FILE)
    program = ["env", f"NOTIFY_SOCKET={Path('notify').absolute()}", PROGRAM]
    daemon = Daemon("--data-dir=data", "--read-only", "--metrics=unix:metrics", program=program)

    def watch():
        try:
            assert systemd.recv(100) == b"EXTEND_TIMEOUT_USEC=60000000"
            assert (probe("/healthz"), probe("/readyz")) == (200, 503)
            waiting = pool.submit(names, daemon)
            assert connect(daemon).topk([1, 3, 2], 1).indices == [1]
            assert systemd.recv(100) == b"EXTEND_TIMEOUT_USEC=60000000" and not waiting.done()
        finally:
            os.close(os.open("data/a.collection", os.O_WRONLY))
        return waiting.result()

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, ThreadPoolExecutor() as pool:
        systemd.bind("notify")
        systemd.settimeout(60)
        watcher = pool.submit(watch)
        with daemon:
            assert watcher.result() == ["docs"] and probe("/readyz") == 200
            wait_for(lambda: systemd.recv(100) == b"READY=1")


def test_a_backup_under_writes_is_one_version_and_is_restored_live():
    rng, stop = np.random.default_rng(1), threading.Event()
    with Daemon("--data-dir", "data") as daemon, ThreadPoolExecutor() as pool:
        states, docs = [fill(daemon, count=5000)], create(daemon)

        def write():
            while not stop.is_set():
                write = random_write(rng)
                write.send(docs)
                states.append(states[-1].after(write))

        writer = pool.submit(write)
        try:
            floors = []
            for i in range(4):
                wait_for(lambda: len(states) > max(floors, default=0) or writer.done())
                floors.append(states[-1].version)
                command(f"backup --data-dir data docs backup{i}")
            assert f"process {daemon.process.pid}," in command("restore --data-dir data backup3 copy")
            wait_for(lambda: "copy" in names(daemon))
        finally:
            stop.set()
        writer.result()
        for i, floor in enumerate(floors):
            assert stored(f"backup{i}") in states[floor - 1 :]
        assert served(docs) == states[-1]

        copy, write = connect(daemon).collection("copy"), random_write(rng)
        write.send(copy)
        daemon.process.send_signal(signal.SIGHUP)  # which must leave alone what is loaded
        assert served(copy) == stored("backup3").after(write)
    assert stored("data/copy.collection") == stored("backup3").after(write)
