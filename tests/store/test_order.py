"""What each request sees, among pipelined writes and other clients'."""

import signal

import numpy as np
import pytest
from daemons import wait_for
from mirror import Connection, Mirror, Refused, whole_numbers


def test_a_connection_sees_its_earlier_writes_and_none_of_its_later(start, kind):
    daemon, rng = start(kind), np.random.default_rng(1)
    pair = [Mirror(daemon, metric=metric, name=metric) for metric in ("l2", "cosine")]
    requests, checks = [], []
    for step in range(240):
        docs, ids = pair[rng.integers(2)], rng.integers(0, 300, rng.integers(1, 40))
        if step % 80 == 79:
            docs.rows, docs.version = {}, 0
            requests += [("drop", {"collection": docs.name}), docs.plan_create()]
        elif rng.random() < 0.5:
            request, verify = docs.plan_search(whole_numbers(rng, rng.choice([1, 40]), 24), 9)
            checks.append((len(requests), verify))
            requests.append(request)
        else:
            requests.append(
                docs.plan_upsert(ids, whole_numbers(rng, len(ids), 24)) if step % 4 else docs.plan_delete(ids)
            )
    results = [pair[0].connection.receive(number) for number in pair[0].connection.send(*requests)]
    for place, verify in checks:
        verify(results[place])


def test_a_bad_write_fails_alone_among_those_committed_with_it(start, kind):
    daemon, rng = start(kind), np.random.default_rng(2)
    docs, requests = Mirror(daemon), []
    for step in range(60):
        ids, vectors = rng.integers(0, 500, 50), whole_numbers(rng, 50, 24)
        vectors[49, 3] = np.nan if step % 3 == 1 else 0
        requests.append((docs.request_upsert if step % 3 == 1 else docs.plan_upsert)(ids, vectors))
    versions = []
    for step, number in enumerate(docs.connection.send(*requests)):
        if step % 3 == 1:
            with pytest.raises(Refused, match="invalid_argument: vectors: row 49 "):
                docs.connection.receive(number)
        else:
            versions.append(docs.connection.receive(number)["version"])
    assert versions == list(range(1, 41))
    docs.audit(rng)


def test_clients_that_create_and_drop_one_name_agree(start):
    daemon = start("cpu")
    connections = [Connection(daemon) for _ in range(8)]

    def all_at_once(method, params_of):
        with daemon.frozen():
            numbers = [
                each.send((method, {"collection": "docs", **params_of(i)}))
                for i, each in enumerate(connections)
            ]
        for connection, (number,) in zip(connections, numbers, strict=True):
            try:
                yield connection.receive(number)
            except Refused as failure:
                yield str(failure).partition(":")[0]

    made = list(all_at_once("create", lambda i: {"dimension": 1 + i % 2, "metric": "dot"}))
    assert made.count("already_exists") == 4 and made.count(*connections[0].call("collections")) == 4
    assert sorted(all_at_once("drop", lambda _: {})) == [False] * 7 + [True]


def test_writes_outlast_their_client_and_a_drain(start, kind, tmp_path):
    daemon, rng = start(kind, "--data-dir", str(tmp_path / "data")), np.random.default_rng(3)
    docs, gone = Mirror(daemon), Connection(daemon)
    gone.send(docs.plan_upsert(range(100), whole_numbers(rng, 100, 24)))
    gone.socket.shutdown(1)
    wait_for(lambda: docs.describe()["version"] == 1)

    vectors = whole_numbers(rng, 20, 24)
    numbers = docs.connection.send(
        *(docs.request_upsert([i], vectors[i : i + 1]) for i in range(20)), ("ping", {})
    )
    docs.connection.receive(numbers.pop())
    daemon.process.send_signal(signal.SIGTERM)
    for i, number in enumerate(numbers):
        docs.plan_upsert([i], vectors[i : i + 1])
        assert docs.connection.receive(number)["version"] == docs.version
    assert daemon.process.wait(60) == 0
    daemon.start()
    docs.connection = Connection(daemon)
    docs.audit(rng)
