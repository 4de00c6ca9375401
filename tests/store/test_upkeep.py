"""Memory comes back, centres follow the data, and collections move on and off the GPUs. No result changes."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from daemons import wait_for
from mirror import Connection, Mirror, Refused, whole_numbers

MIB = 1 << 20
ROW = 256 * 5 + 32  # what a vector of 256 takes, but for its id's entry


def grow(docs, rng, count, shift=0):
    first = max(docs.rows, default=-1) + 1
    docs.upsert(range(first, first + count), whole_numbers(rng, count, docs.dimension, shift))


def fill(docs, rng):
    """Until not one more vector fits."""
    count = 4096
    while count:
        try:
            grow(docs, rng, count)
        except Refused:
            count //= 2


def comes_to_lie(docs, location):
    return wait_for(lambda: (found := docs.describe())["location"] == location and found)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_history_in_small_segments(start, kind, seed):
    flags = ["--max-collection-memory", "4MiB", "--max-collection-gpu-memory", "150KiB", "--devices", "0,0"]
    daemon, rng = start(kind, *flags), np.random.default_rng(seed)
    docs = Mirror(daemon, metric=["dot", "cosine", "l2"][seed])
    for step in range(80):
        ids = rng.integers(0, 5000, int(4000 ** rng.random()))
        if rng.random() < 0.4:
            docs.delete(ids if step % 9 else list(docs.rows)[5:])
        else:
            docs.upsert(ids, whole_numbers(rng, len(ids), 24, step // 20 * 30))
        docs.audit(rng)
    assert daemon.stat("vectors_moved") > 0
    docs.connection.call("drop", collection="docs")
    wait_for(lambda: daemon.stat("collection_memory") == 0)


def test_endless_overwriting_stays_within_a_budget_that_is_nearly_full(start, kind):
    flags = ["--max-collection-memory", "16MiB", "--max-collection-gpu-memory", "1000KiB"]
    daemon, rng = start(kind, *flags), np.random.default_rng(1)  # where moves to the GPU keep failing
    docs, count = Mirror(daemon, 256), 10500
    for _ in range(count // 50):
        grow(docs, rng, 50)
    assert docs.describe()["host_bytes"] > 0.85 * 16 * MIB
    for _ in range(150):
        docs.upsert(rng.integers(0, count, 200), whole_numbers(rng, 200, 256))
    assert daemon.stat("collection_memory") <= 16 * MIB
    docs.audit(rng)


@pytest.mark.parametrize("searches", [0, 4])
def test_collections_that_are_overwritten_at_once_share_a_full_budget(start, searches):
    """A search may be holding the segment whose room a write needs."""
    daemon = start("cpu", "--max-collection-memory", "8MiB")
    every = [Mirror(daemon, 128, name=name) for name in "abcd"]
    for docs in every:
        grow(docs, np.random.default_rng(11), 2450)

    def overwrite(docs):
        rng, searcher = np.random.default_rng(ord(docs.name)), Connection(daemon)
        search, _ = docs.plan_search(whole_numbers(rng, 32, 128), 1)
        for _ in range(10):
            writes = [
                docs.plan_upsert(rng.integers(0, 2450, 50), whole_numbers(rng, 50, 128)) for _ in range(20)
            ]
            searching = searcher.send(*[search] * searches)
            for number in docs.connection.send(*writes):
                docs.connection.receive(number)
            for number in searching:
                searcher.receive(number)
        docs.audit(rng)

    with ThreadPoolExecutor(len(every)) as pool:
        list(pool.map(overwrite, every))


def test_a_write_waits_a_while_for_the_room_that_a_search_holds(start):
    daemon = start("cpu", "--max-collection-memory", "8MiB", "--threads", "1")
    old, new, rng = Mirror(daemon, 8, name="old"), Mirror(daemon, 8, name="new"), np.random.default_rng(12)
    grow(old, rng, 40000)
    upsert = new.plan_upsert(range(40000), whole_numbers(rng, 40000, 8))
    endless = old.plan_search(whole_numbers(rng, 1000000, 8), 1)[0]
    _, dropped = old.connection.send(endless, ("drop", {"collection": "old"}))
    old.connection.receive(dropped)
    with pytest.raises(Refused, match="resource_exhausted"):
        new.carry_out(upsert)

    (waiting,) = new.connection.send(upsert)
    time.sleep(0.1)
    old.connection.socket.close()
    assert new.connection.receive(waiting)["count"] == 40000


@pytest.mark.parametrize(("in_flight", "queries"), [(1, 32), (8, 128)])
def test_searches_that_come_and_go_never_have_a_write_refused(start, in_flight, queries):
    """One may end just after it made a step fail; and the waits of many writes add up to seconds."""
    daemon = start("cpu", "--max-collection-memory", "8MiB", "--threads", "1")
    docs, rng = Mirror(daemon, 128), np.random.default_rng(13)
    fill(docs, rng)
    count = len(docs.rows) - 700
    docs.delete(range(count, count + 700))
    search, _ = docs.plan_search(whole_numbers(rng, queries, 128), 1)

    def overwrite():
        waiting, end = [], time.monotonic() + 3
        while time.monotonic() < end:
            write = docs.plan_upsert(rng.integers(0, count, 200), whole_numbers(rng, 200, 128))
            waiting += docs.connection.send(write)
            if len(waiting) == in_flight:
                docs.connection.receive(waiting.pop(0))
        for number in waiting:
            docs.connection.receive(number)

    with ThreadPoolExecutor(1) as pool:
        searcher, writing = Connection(daemon), pool.submit(overwrite)
        while not writing.done():
            searcher.receive(*searcher.send(search))
        writing.result()
    docs.audit(rng)


def test_a_write_gets_the_room_of_deleted_ids(start):
    daemon, rng = start("cpu", "--max-collection-memory", "8MiB"), np.random.default_rng(14)
    old, new = Mirror(daemon, 8, name="old"), Mirror(daemon, 8, name="new")
    fill(old, rng)
    count = len(old.rows) * 85 // 100
    upsert = new.plan_upsert(range(count), whole_numbers(rng, count, 8))
    _, upserted = old.connection.send(old.plan_delete([id for id in old.rows if id % 20]), upsert)
    assert old.connection.receive(upserted)["count"] == count


def test_a_few_deletes_make_room_for_a_full_budget(start, kind):
    daemon, rng = start(kind, "--max-collection-memory", "16MiB"), np.random.default_rng(2)
    docs, other = Mirror(daemon, 256), Mirror(daemon, 256, name="other")
    grow(docs, rng, 10000)
    with pytest.raises(Refused, match=r"resource_exhausted: .*--max-collection-memory \(16MiB\)"):
        for _ in range(200):
            grow(docs, rng, 10)
    docs.delete(range(0, 5000, 500))
    grow(docs, rng, 10)
    with pytest.raises(Refused, match="resource_exhausted"):
        grow(other, rng, 256)
    needs_all_that = other.plan_upsert(range(4000), whole_numbers(rng, 4000, 256))
    for number in docs.connection.send(docs.plan_delete(range(1, 10000, 2)), needs_all_that):
        docs.connection.receive(number)
    docs.audit(rng)
    other.audit(rng)


@pytest.mark.parametrize(("dimension", "mebibytes"), [(4, 4), (4, 5), (256, 16)])
def test_the_whole_budget_can_be_used_and_is_loaded_again(start, tmp_path, dimension, mebibytes):
    daemon = start("cpu", "--max-collection-memory", f"{mebibytes}MiB", "--data-dir", str(tmp_path / "data"))
    docs, rng = Mirror(daemon, dimension), np.random.default_rng(7)
    for _ in range(20):
        grow(docs, rng, 500)
    fill(docs, rng)
    assert daemon.stat("collection_memory") > 0.91 * mebibytes * MIB
    daemon.kill()
    daemon.start()
    docs.connection = Connection(daemon)
    docs.delete(range(0, 10000, 8))
    grow(docs, rng, 200)
    docs.audit(rng)


def test_a_small_write_to_a_full_budget_waits_only_for_the_room_that_it_needs(start):
    daemon, rng = start("cpu", "--max-collection-memory", "16MiB"), np.random.default_rng(10)
    docs = Mirror(daemon, 256)
    fill(docs, rng)
    docs.delete(range(0, 11000, 20))
    grow(docs, rng, 1)
    assert daemon.stat("vectors_moved") < 4000


def test_writes_take_turns_with_winning_back_the_room_of_deletes(start):
    docs, rng = Mirror(start("cpu", "--max-collection-memory", "16MiB"), 256), np.random.default_rng(8)
    grow(docs, rng, 10000)
    requests = docs.plan_delete(range(0, 10000, 2)), ("collections", {}), docs.plan_delete([1])
    *_, (found,) = map(docs.connection.receive, docs.connection.send(*requests, ("collections", {})))
    assert found["host_bytes"] > 8000 * ROW
    wait_for(lambda: docs.describe()["host_bytes"] < 7000 * ROW)


def test_the_room_of_deleted_vectors_comes_back(start, kind):
    docs, rng = Mirror(start(kind), 256), np.random.default_rng(3)
    grow(docs, rng, 20000)
    grow(docs, rng, 1)
    docs.delete(np.setdiff1d(range(20001), [7, 19000, 20000]))
    wait_for(lambda: max(docs.describe()["host_bytes"], docs.describe()["gpu_bytes"]) < 300 * ROW)
    docs.audit(rng)


def test_the_centre_follows_data_that_drift(start):
    daemon, rng = start("cpu"), np.random.default_rng(4)
    docs, queries = Mirror(daemon, 64, "l2"), whole_numbers(rng, 4, 64, 1000)

    def survivors():
        before = daemon.stat("search_survivors")
        docs.search(queries, 10)
        return (daemon.stat("search_survivors") - before) / len(queries)

    grow(docs, rng, 10)
    grow(docs, rng, 200, 1000)
    assert survivors() > 150, "the first centre is far from these"
    grow(docs, rng, 8000, 1000)
    wait_for(lambda: survivors() < 1000)


def test_a_collection_moves_down_as_it_grows_and_up_as_it_shrinks(start, gpu):
    flags = ["--max-collection-memory", "32MiB", "--max-collection-gpu-memory", "2MiB", "--devices", "0,0"]
    docs, rng = Mirror(start(gpu, *flags), 256), np.random.default_rng(5)
    steps = [(1000, "gpu", 1), (1200, "gpu", 2), (6000, "gpu_codes", 2), (10000, "mixed", 2)]
    for count, location, gpus in steps:
        grow(docs, rng, count)
        docs.audit(rng)
        found = comes_to_lie(docs, location)
        assert len(found["gpus"]) == gpus and 0 < found["gpu_bytes"] <= 4 * MIB
        docs.audit(rng)
    docs.delete(list(docs.rows)[500:])
    comes_to_lie(docs, "gpu")
    docs.audit(rng)


def test_a_collection_takes_the_room_that_another_leaves(start, gpu):
    daemon, rng = start(gpu, "--max-collection-gpu-memory", "2100KiB"), np.random.default_rng(6)
    first, second = Mirror(daemon, 256, name="first"), Mirror(daemon, 256, name="second")
    grow(first, rng, 1500)
    grow(second, rng, 320)
    assert second.describe()["location"] == "cpu" and not second.describe()["gpus"]
    assert second.search(whole_numbers(rng, 1, 256), 5)["backend"] == "cpu"
    first.connection.call("drop", collection="first")
    assert comes_to_lie(second, "gpu")["gpus"] == [0]
    assert second.search(whole_numbers(rng, 1, 256), 5)["backend"] == "gpu"


def test_a_write_that_fails_takes_nothing_off_the_gpu(start, gpu):
    daemon, rng = start(gpu, "--max-collection-gpu-memory", "2200KiB"), np.random.default_rng(9)
    docs = Mirror(daemon, 256)
    grow(docs, rng, 1500)
    with pytest.raises(Refused, match="invalid_argument"):
        docs.upsert(range(320), np.full((320, 256), np.nan, "f4"))
    docs.delete([])  # which comes after any step of upkeep that was due
    assert docs.describe()["location"] == "gpu" and daemon.stat("vectors_moved") == 0
