#!/usr/bin/env python3
"""What --data-dir costs: a bulk load beside a plain synced write, a start, and many small writers.

It needs NumPy and msgpack, and room for the vectors in the folder and twice in memory.
"""

import argparse
import os
import select
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgpack
import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "client/python"), str(ROOT / "tests/python")]

from daemons import PROGRAM, Daemon  # noqa: E402

import gpu_topk  # noqa: E402

Ids = NDArray[np.int64]
Vectors = NDArray[np.float32]
WRITERS = 64


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def hashed(numbers: Ids) -> Ids:
    """Distinct ids in no order."""
    return numbers * 0x1E3779B97F4A7C15 & (2**63 - 1)


def batches(block: Vectors, count: int) -> Iterator[tuple[Ids, Vectors]]:
    for first in range(0, count, len(block)):
        yield np.arange(first, min(first + len(block), count)), block[: count - first]


def write_plainly(path: Path, block: Vectors, count: int) -> None:
    with path.open("wb") as file:
        for _, vectors in batches(block, count):
            file.write(vectors.data)
        file.flush()
        os.fsync(file.fileno())


def load(docs: gpu_topk.Collection, block: Vectors, count: int, ids_of: Callable[[Ids], Ids]) -> None:
    for numbers, vectors in batches(block, count):
        docs.upsert(ids_of(numbers), vectors)


def write_singly(daemon: Daemon, writers: int, ids: Iterator[int], vector: Vectors, seconds: float) -> float:
    """Writes a second. Each writer is a connection that waits for its reply; one thread serves them all."""
    fields = {"collection": "docs", "vectors": vector.tobytes(), "dtype": "float32", "ids": bytes(8)}
    head = msgpack.packb([0, 0, "upsert", [fields]])[:-8]
    sockets, poll = {}, select.epoll()
    for _ in range(writers):
        writer = socket.socket(socket.AF_UNIX)
        writer.connect(daemon.unix.removeprefix("unix:"))
        sockets[writer.fileno()] = writer
        poll.register(writer, select.EPOLLIN)
    done, start = 0, time.perf_counter()
    for writer in sockets.values():
        writer.sendall(head + next(ids).to_bytes(8, "little"))
    while sockets:
        events = poll.poll(60)
        assert events, "no reply for a minute"
        goes_on = time.perf_counter() - start < seconds
        for fd, _ in events:
            error = msgpack.unpackb(sockets[fd].recv(4096))[2]
            assert error is None, error
            if goes_on:
                sockets[fd].sendall(head + next(ids).to_bytes(8, "little"))
            else:
                sockets.pop(fd).close()
        done += len(events)
    return done / (time.perf_counter() - start)


def measure(options: argparse.Namespace, folder: Path) -> None:
    rng, count = np.random.default_rng(1), options.count
    block = rng.standard_normal((min(options.batch, count), options.dimension), np.float32)
    ids_of: Callable[[Ids], Ids] = hashed if options.hashed else np.asarray
    megabytes = count * block[0].nbytes / 1e6
    print(
        f"{count:,} x {options.dimension} float32, {len(block):,} at a time, in {folder.parent}", flush=True
    )

    plain = megabytes / timed(lambda: write_plainly(folder / "plain", block, count))
    (folder / "plain").unlink()
    os.sync()
    with Daemon(f"--data-dir={folder}/data", backend=options.backend, program=[options.daemon]) as daemon:
        client = gpu_topk.Client(daemon.unix, timeout=600)
        docs = client.create("docs", options.dimension, "dot")
        durable = megabytes / timed(lambda: load(docs, block, count, ids_of))
        print(f"bulk load: {durable:,.0f} MB/s, {durable / plain:.2f} of a plain synced write's {plain:,.0f}")

        before = docs.search(block[:4], 100)
        daemon.kill()
        client.close()
        print(f"ready after a kill, from the page cache: {timed(daemon.start):.2f} s", flush=True)
        sample = rng.integers(0, count, 1000)
        assert docs.describe()["count"] == count and np.array_equal(docs.search(block[:4], 100), before)
        assert np.array_equal(docs.fetch(ids_of(sample)).vectors, block[sample % len(block)])

        docs.upsert(ids_of(np.arange(1)), block[:1])  # the first write after a kill also empties the log,
        docs.upsert(ids_of(np.arange(1)), block[:1])  # which the second waits for
        most = int(options.seconds * 2e6) + 2 * WRITERS
        new, old = count + np.arange(most), rng.integers(0, count, most)
        for name, numbers in ("new ids", new), ("random old ids", old):
            ids = iter(ids_of(numbers).tolist())
            one, many = (write_singly(daemon, n, ids, block[0], options.seconds) for n in (1, WRITERS))
            print(f"{name}: {WRITERS} writers {many:,.0f} a second, {many / one:.1f} x one's {one:,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--daemon", type=Path, default=PROGRAM, help="the program")
    parser.add_argument("--backend", default="cpu", help="the daemon's")
    parser.add_argument("--folder", default="/var/tmp", help="on the disk to measure")
    parser.add_argument("--count", type=int, default=1_000_000, help="vectors")
    parser.add_argument("--dimension", type=int, default=768, help="of each")
    parser.add_argument("--batch", type=int, default=20_000, help="vectors in an upsert")
    parser.add_argument("--hashed", action="store_true", help="ids in no order, and not 0, 1, 2...")
    parser.add_argument("--seconds", type=float, default=1, help="for each rate of small writes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        measure(options, Path(folder))


if __name__ == "__main__":
    main()
