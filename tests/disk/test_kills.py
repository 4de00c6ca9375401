"""SIGKILL at random moments, under concurrent writers. GPUTOPK_KILLS sets how many times."""

import contextlib
import itertools
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from daemons import PROGRAM, Daemon, wait_for
from model import connect, crash, create, fill, names, random_write, served

import gpu_topk

KILLS = int(os.environ.get("GPUTOPK_KILLS", "8"))
WRITERS = 4
GONE = (gpu_topk.ConnectionLost, gpu_topk.CannotConnect)


def write_until_killed(docs, rng):
    """Gives the acknowledged writes by version, and the one that got no reply."""
    acknowledged = {}
    with contextlib.suppress(*GONE):
        while True:
            write = random_write(rng)
            acknowledged[write.send(docs)["version"]] = write
    return acknowledged, write


def read_until_killed(docs):
    version = 0
    with contextlib.suppress(*GONE):
        while True:
            version = docs.fetch(limit=1).version
            time.sleep(0.001)
    return version


def create_until_killed(daemon, numbers):
    """Creates each collection before it drops the last. Gives those that may, and must, be there."""
    may, must = set(), set()
    with contextlib.suppress(*GONE):
        for name in map("passing-{}".format, numbers):
            may.add(name)
            create(daemon, name)
            must = {name}
            for old in may - must:
                connect(daemon).drop(old)
                may.remove(old)
    return may, must


def possible_states(start, last_version, acknowledged, unanswered):
    """Versions that no reply named must have gone to the unanswered writes, in some order."""
    versions = range(start.version + 1, last_version + 1)
    gaps = [version for version in versions if version not in acknowledged]
    for order in itertools.permutations(unanswered, len(gaps)):
        state, writes = start, acknowledged | dict(zip(gaps, order, strict=True))
        for version in versions:
            state = state.after(writes[version])
        yield state


def wait_for_version(docs, version):
    wait_for(lambda: docs.fetch(limit=1).version >= version)


def kill_while_starting(delay):
    flags = ["--backend=cpu", "--listen=tcp:127.0.0.1:0", "--data-dir=data"]
    with subprocess.Popen([PROGRAM, *flags], stderr=subprocess.DEVNULL) as process:
        time.sleep(delay)
        process.kill()


def test_no_acknowledged_write_is_lost_and_none_is_half_applied():
    rng, numbers = np.random.default_rng(1), itertools.count()
    landed_unanswered = 0
    with Daemon("--data-dir", "data") as daemon, ThreadPoolExecutor(WRITERS + 2) as pool:
        state, docs = fill(daemon), create(daemon)
        for _ in range(KILLS):
            writers = [pool.submit(write_until_killed, docs, own) for own in rng.spawn(WRITERS)]
            reader = pool.submit(read_until_killed, docs)
            creator = pool.submit(create_until_killed, daemon, numbers)
            try:
                wait_for_version(docs, state.version + rng.integers(30))
                time.sleep(rng.uniform(0, 0.2))
            finally:
                daemon.kill()
            replies, unanswered = zip(*(writer.result() for writer in writers), strict=True)
            acknowledged = {version: write for reply in replies for version, write in reply.items()}
            assert len(acknowledged) == sum(map(len, replies)), "two writes got one version"
            seen, (may, must) = reader.result(), creator.result()
            crash(daemon)
            if rng.random() < 0.3:
                kill_while_starting(rng.uniform(0, 0.05))

            daemon.start()
            found = served(docs)
            assert found.version >= max(state.version, seen, *acknowledged)
            assert found in possible_states(state, found.version, acknowledged, unanswered)
            landed_unanswered += found.version - state.version - len(acknowledged)
            state = found
            passing = set(names(daemon)) - {"docs"}
            assert must <= passing <= may and " error " not in daemon.log()
            for name in passing:
                connect(daemon).drop(name)
    assert sorted(os.listdir("data")) == ["docs.collection", "lock"]
    print(f"{KILLS} kills in {state.version} writes, of which {landed_unanswered} landed without a reply")
