"""Writes whose every byte follows from a number, their stamp; and what a collection must hold after them."""

from typing import NamedTuple

import files
import numpy as np

import gpu_topk

DIMENSION, ID_COUNT = 256, 6000


def vectors_of(ids, stamps):
    return (ids[:, None] % 97 + np.outer(stamps, np.arange(DIMENSION)) % 8191).astype("f4")


class Write(NamedTuple):
    ids: np.ndarray
    stamp: int  # 0 for a delete

    def send(self, collection):
        if not self.stamp:
            return collection.delete(self.ids)
        stamps = np.full(len(self.ids), self.stamp)
        return collection.upsert(self.ids, vectors_of(self.ids, stamps), {"stamp": stamps}, atomic=True)


def random_write(rng):
    """Of each order of magnitude, from one id to megabytes."""
    ids = rng.integers(0, ID_COUNT, int(ID_COUNT ** rng.random()))
    return Write(ids, 0 if rng.random() < 0.3 else int(rng.integers(1, 2**31)))


class State(NamedTuple):
    version: int = 0
    stamps: bytes = bytes(8 * ID_COUNT)  # an int64 for each id, which is 0 if it is absent

    def after(self, write):
        stamps = np.frombuffer(self.stamps, "i8").copy()
        stamps[write.ids] = write.stamp
        return State(self.version + 1, stamps.tobytes())

    def __repr__(self):
        return f"version {self.version} with {np.count_nonzero(np.frombuffer(self.stamps, 'i8'))} vectors"


def state_of(version, ids, stamps, vectors):
    assert np.array_equal(vectors, vectors_of(ids, stamps))
    by_id = np.zeros(ID_COUNT, "i8")
    by_id[ids] = stamps
    return State(version, by_id.tobytes())


def served(collection):
    found = collection.fetch(limit=ID_COUNT + 1)
    return state_of(found.version, found.ids, found.attributes["stamp"], found.vectors)


def stored(path):
    (*_, version, _), rows = files.read(path)
    stamps, vectors = (b"".join(row[i] for row in rows.values()) for i in (0, 1))
    vectors = np.frombuffer(vectors, "f4").reshape(-1, DIMENSION)
    return state_of(version, np.array(list(rows), "i8"), np.frombuffer(stamps, "i8"), vectors)


def connect(daemon):
    return gpu_topk.Client(daemon.unix, timeout=120)


def create(daemon, name="docs"):
    return connect(daemon).create(name, DIMENSION, "l2", attributes=["stamp"])


def fill(daemon, name="docs", count=100):
    write = Write(np.arange(count), 7)
    write.send(create(daemon, name))
    return State().after(write)


def names(daemon):
    return [description["name"] for description in connect(daemon).collections()]


def crash(daemon):
    daemon.kill()
    connect(daemon).close()
