"""A bare connection, and a collection beside a dict of what it must hold.

Vectors are small whole numbers, whose sums are exact in any order and whose scores often tie.
"""

import itertools
import socket

import msgpack
import numpy as np


class Refused(Exception):
    pass


class Connection:
    def __init__(self, daemon):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(120)
        self.socket.connect(daemon.unix.removeprefix("unix:"))
        self._unpacker, self._numbers, self._replies = msgpack.Unpacker(), itertools.count(), {}

    def send(self, *requests):
        """Sends each (method, params) at once, and returns their numbers."""
        numbers = [next(self._numbers) for _ in requests]
        packed = (
            msgpack.packb([0, n, method, [params]])
            for n, (method, params) in zip(numbers, requests, strict=True)
        )
        self.socket.sendall(b"".join(packed))
        return numbers

    def has_reply(self, number):
        return number in self._replies

    def receive(self, number):
        while number not in self._replies:
            data = self.socket.recv(1 << 20)
            assert data, "the daemon closed the connection"
            self._unpacker.feed(data)
            self._replies |= {reply[1]: reply[2:] for reply in self._unpacker}
        error, result = self._replies.pop(number)
        if error:
            raise Refused(error)
        return result

    def call(self, method, **params):
        return self.receive(*self.send((method, params)))

    def __del__(self):
        self.socket.close()


def whole_numbers(rng, count, dimension, shift=0):
    vectors = rng.integers(-3, 4, (count, dimension)) + shift
    vectors[:, -1] = rng.integers(1, 4, count)  # so that each has a cosine
    return vectors.astype("f4")


class Mirror:
    """Its one attribute, `group`, is each id's last digit. `plan` methods give a request for the daemon."""

    def __init__(self, daemon, dimension=24, metric="dot", name="docs"):
        self.connection, self.name, self.dimension, self.metric = Connection(daemon), name, dimension, metric
        self.rows, self.version = {}, 0
        self.connection.call(*self.plan_create()[:1], **self.plan_create()[1])

    def plan_create(self):
        settings = {"dimension": self.dimension, "metric": self.metric, "attributes": ["group"]}
        return "create", {"collection": self.name, **settings}

    def request_upsert(self, ids, vectors):
        ids = np.array(ids, "i8")
        arrays = {
            "ids": ids.tobytes(),
            "vectors": vectors.tobytes(),
            "attributes": {"group": (ids % 10).tobytes()},
        }
        return "upsert", {"collection": self.name, "dtype": "float32", **arrays}

    def plan_upsert(self, ids, vectors):
        self.rows = self.rows | dict(zip(map(int, ids), vectors, strict=True))
        self.version += 1
        return self.request_upsert(ids, vectors)

    def plan_delete(self, ids):
        gone = set(map(int, ids))
        self.rows = {number: vector for number, vector in self.rows.items() if number not in gone}
        self.version += 1
        return "delete", {"collection": self.name, "ids": np.array(ids, "i8").tobytes()}

    def carry_out(self, request):
        result = self.connection.receive(*self.connection.send(request))
        assert (result["version"], result["count"]) == (self.version, len(self.rows))

    def upsert(self, ids, vectors):
        """Changes the dict only if the daemon takes it."""
        self.connection.receive(*self.connection.send(self.request_upsert(ids, vectors)))
        self.plan_upsert(ids, vectors)

    def delete(self, ids):
        self.carry_out(self.plan_delete(ids))

    def plan_search(self, queries, k, **options):
        """The request, and a function that holds its result to the dict as it is now."""
        rows, version = self.rows, self.version

        def verify(result):
            ids, scores = self._best(rows, queries, k, options)
            assert (result["version"], result["shape"]) == (version, list(ids.shape))
            assert result["ids"] == ids.tobytes() and result["scores"] == scores.tobytes()
            assert result["counts"] == (ids >= 0).sum(1).astype("i8").tobytes()
            return result

        params = {"collection": self.name, "queries": queries.tobytes(), "dtype": "float32", "k": k}
        return ("search", params | options), verify

    def search(self, queries, k, **options):
        request, verify = self.plan_search(queries, k, **options)
        return verify(self.connection.receive(*self.connection.send(request)))

    def _best(self, rows, queries, k, options):
        ids = np.array(sorted(rows, reverse=options.get("tie_break") == "prefer_larger_index"), "i8")
        x, q = (
            np.array([rows[number] for number in ids], "f8").reshape(-1, self.dimension),
            queries.astype("f8"),
        )
        scores, squares = q @ x.T + 0.0, ((q * q).sum(1)[:, None], (x * x).sum(1))
        if self.metric != "dot":
            scores = (
                sum(squares) - 2 * scores if self.metric == "l2" else scores / np.sqrt(np.multiply(*squares))
            )
        scores, sign = scores.astype("f4"), 1 if self.metric == "l2" else -1
        may = np.isin(ids % 10, options.get("where", {}).get("group", range(10)))
        may = may & np.isin(ids, options.get("allow", ids))
        may = np.array([may & ~np.isin(ids, listed) for listed in options.get("exclude", [[]] * len(q))])
        order = np.argsort(np.where(may, sign * scores, np.inf), axis=1, kind="stable")[:, :k]
        won = np.take_along_axis(may, order, 1)
        worst = np.float32(sign * np.inf)
        return np.where(won, ids[order], -1), np.where(won, np.take_along_axis(scores, order, 1), worst)

    def describe(self):
        return next(entry for entry in self.connection.call("collections") if entry["name"] == self.name)

    def audit(self, rng):
        """Everything that it holds, by page, by id and by search."""
        ids = sorted(self.rows)
        vectors = np.array([self.rows[number] for number in ids], "f4").tobytes()
        for asked in {"limit": len(ids) + 1}, {"ids": [*ids, -1]}:
            found = self.connection.call("fetch", collection=self.name, **asked)
            assert (found["version"], found["ids"]) == (self.version, np.array(ids, "i8").tobytes())
            assert found["vectors"] == vectors
            assert found["attributes"] == {"group": (np.array(ids, "i8") % 10).tobytes()}
        for tie_break in "prefer_smaller_index", "prefer_larger_index":
            self.search(
                whole_numbers(rng, 3, self.dimension), 40, tie_break=tie_break, where={"group": [1, 2, 7]}
            )
