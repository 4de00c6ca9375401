"""How searches are put into scans, and every way in which a scan falls back."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from daemons import wait_for
from mirror import Connection, Mirror, Refused, whole_numbers

HARD_K = 13  # at which the simulated GPU gives up on a query whose first element is negative


def filled(daemon, rng, count=3000, dimension=24, **settings):
    docs = Mirror(daemon, dimension, **settings)
    docs.upsert(rng.permutation(count), whole_numbers(rng, count, dimension))
    return docs


def random_options(rng, queries):
    choices = {
        "tie_break": "prefer_larger_index",
        "where": {"group": rng.integers(0, 3, 2).tolist()},
        "allow": rng.integers(0, 3000, 200).tolist(),
        "exclude": rng.integers(0, 3000, (queries, 300)).tolist(),
    }
    return {name: choice for name, choice in choices.items() if rng.random() < 0.4}


def test_searches_of_all_clients_share_scans_whatever_their_options(start, kind):
    daemon, rng = start(kind, "--threads", "1"), np.random.default_rng(1)
    docs, sent = filled(daemon, rng), []
    connections = [Connection(daemon) for _ in range(60)]
    for connection in connections:
        connection.call("ping")
    with daemon.frozen():
        for connection in connections:
            queries = whole_numbers(rng, rng.integers(1, 4), 24)
            request, verify = docs.plan_search(
                queries, int(rng.integers(1, 60)), **random_options(rng, len(queries))
            )
            sent.append((connection, *connection.send(request), verify))
    for connection, number, verify in sent:
        verify(connection.receive(number))
    assert daemon.stat("search_scans") <= 10 and daemon.stat("search_queries") >= 60
    assert daemon.stat("search_survivors") >= daemon.stat("search_queries")


@pytest.mark.parametrize("metric", ["dot", "cosine", "l2"])
def test_many_queries_and_a_large_k(start, kind, metric):
    rng = np.random.default_rng(2)
    docs = filled(start(kind), rng, 6000, metric=metric)
    docs.search(whole_numbers(rng, 700, 24), 5, exclude=rng.integers(0, 6000, (700, 9)).tolist())
    docs.search(whole_numbers(rng, 40, 24), 4097, tie_break="prefer_larger_index")
    docs.search(whole_numbers(rng, 2, 24), 2**62, where={"group": [4]})


def test_queries_share_a_scan_however_long_their_common_list(start):
    daemon, rng = start("cpu", "--max-host-memory", "64MiB"), np.random.default_rng(9)
    filled(daemon, rng).search(whole_numbers(rng, 100, 24), 3, allow=list(range(0, 600000, 2)))
    assert daemon.stat("search_scans") == 1


def test_searches_leave_memory_for_their_scans(start):
    daemon, rng = start("cpu", "--max-host-memory", "32MiB", "--threads", "2"), np.random.default_rng(10)
    docs, connections = filled(daemon, rng, 1500, 4), [Connection(daemon) for _ in range(18)]
    request, verify = docs.plan_search(whole_numbers(rng, 100, 4), 1500)

    def search(connection):
        try:
            verify(connection.receive(*connection.send(request)))
        except Refused as failure:
            assert "no memory for this request" in str(failure)  # as for any that has waited too long

    with ThreadPoolExecutor(len(connections)) as pool:
        list(pool.map(search, connections))
    assert daemon.stat("search_queries") >= 1000


def test_a_lone_search_that_cannot_fit_is_too_large_and_not_overloaded(start):
    connection = Connection(start("cpu", "--max-host-memory", "16MiB", "--threads", "2"))
    connection.call("create", collection="docs", dimension=1, metric="dot")
    vectors = {"collection": "docs", "dtype": "float32"}
    for ids in np.arange(600000).reshape(6, -1):
        connection.call("upsert", ids=ids.tobytes(), vectors=ids.astype("f4").tobytes(), **vectors)
    outcomes = set()
    for k in range(100000, 600001, 100000):
        try:
            outcomes.add(connection.call("search", queries=bytes(4), k=k, **vectors)["shape"] == [1, k])
        except Refused as failure:
            outcomes.add(str(failure).partition(":")[0])
    assert outcomes == {True, "too_large"}


def test_an_unfit_query_fails_only_its_own_search(start, kind):
    rng = np.random.default_rng(9)
    docs, queries = filled(start(kind), rng, metric="cosine"), whole_numbers(rng, 900, 24)
    queries[300], queries[301, 5], queries[600, 23] = 0, np.inf, np.nan
    good, verify = docs.plan_search(queries[:200], 5)
    bad = docs.plan_search(queries, 5)[0]
    numbers = docs.connection.send(*[good, bad] * 4)
    for number in numbers[::2]:
        verify(docs.connection.receive(number))
    for number in numbers[1::2]:
        with pytest.raises(Refused, match="invalid_argument: queries: row 300 "):
            docs.connection.receive(number)
    for row in 300, 301, 600:  # a GPU is the first to see these
        with pytest.raises(Refused, match="invalid_argument: queries: row 2 "):
            docs.search(queries[[0, 1, row]], 5)


def test_queries_on_which_a_gpu_gives_up_are_run_again(start):
    daemon, rng = start("fake"), np.random.default_rng(3)
    docs, queries = filled(daemon, rng), whole_numbers(rng, 600, 24)
    docs.search(queries, HARD_K, exclude=rng.integers(0, 3000, (600, 50)).tolist())
    assert daemon.stat("search_fallbacks") == (queries[:, 0] < 0).sum() > 200
    assert daemon.stat("search_queries") == 600


def test_vectors_that_are_all_equal(start, kind):
    docs, count = Mirror(start(kind), 8), 600000 if kind == "gpu" else 9000  # more than a real scan keeps
    docs.upsert(range(count), np.ones((count, 8), "f4"))
    for tie_break in "prefer_smaller_index", "prefer_larger_index":
        docs.search(np.ones((3, 8), "f4"), 7, tie_break=tie_break)


def test_a_scan_whose_scratch_does_not_fit_is_cut_or_left_to_the_cpu(start):
    daemon, rng = start("fake", "--max-gpu-memory", "4MiB"), np.random.default_rng(4)
    docs = filled(daemon, rng, 40000, 4)
    result = docs.search(whole_numbers(rng, 200, 4), 9, where={"group": [3]}, exclude=[[3, 13]] * 200)
    assert result["backend"] == "gpu" and daemon.stat("pieces") > 1
    assert docs.search(whole_numbers(rng, 1, 4), 40000)["backend"] == "cpu"


def test_a_small_search_passes_a_huge_one(start, kind):
    daemon, rng = start(kind), np.random.default_rng(5)
    docs, huge = filled(daemon, rng, 30000, 8), Connection(daemon)
    huge.send(docs.plan_search(whole_numbers(rng, 1000000, 8), 1)[0])
    wait_for(lambda: daemon.stat("search_scans"))
    request, verify = docs.plan_search(whole_numbers(rng, 1, 8), 3)
    result, _ = map(docs.connection.receive, docs.connection.send(request, ("ping", {})))
    assert daemon.stat("search_queries") < 1000000
    huge.socket.close()
    verify(result)
    wait_for(lambda: daemon.stat("connections") == 2)


def test_a_deadline_ends_the_wait_for_a_scan(start, monkeypatch):
    monkeypatch.setenv("GPUTOPK_FAKE_FAULT", "hang:77")
    daemon, rng = start("fake"), np.random.default_rng(6)
    docs, other = filled(daemon, rng, 100, 77), filled(daemon, rng, 100, name="other")
    request, _ = docs.plan_search(whole_numbers(rng, 1, 77), 3)
    *_, late = docs.connection.send(request, request, ("search", request[1] | {"timeout_ms": 20}))
    with pytest.raises(Refused, match="deadline_exceeded"):
        docs.connection.receive(late)
    other.upsert([1], whole_numbers(rng, 1, 24))
    docs.upsert([1], whole_numbers(rng, 1, 77))
    daemon.kill()


def test_a_lost_gpu_fails_the_search_and_stops_the_daemon(start, monkeypatch):
    monkeypatch.setenv("GPUTOPK_FAKE_FAULT", "lose:77")
    daemon, rng = start("fake"), np.random.default_rng(7)
    with pytest.raises(Refused, match="unavailable"):
        filled(daemon, rng, 100, 77).search(whole_numbers(rng, 1, 77), 3)
    assert daemon.process.wait(60) == 1
    daemon.kill()


def test_the_backend_that_is_asked_for(start, gpu):
    rng = np.random.default_rng(8)
    docs = filled(start(gpu, backend="auto"), rng, 100)
    one, many = whole_numbers(rng, 1, 24), whole_numbers(rng, 200, 24)
    assert [docs.search(queries, 50)["backend"] for queries in (one, many)] == ["cpu", "gpu"]
    assert docs.search(one, 50, backend="gpu")["backend"] == "gpu"
    assert docs.search(many, 50, backend="cpu")["backend"] == "cpu"
    for kind, backend in (gpu, "cpu"), ("cpu", "gpu"):
        with pytest.raises(Refused, match="unsupported: backend"):
            Mirror(start(kind)).search(one, 1, backend=backend)
