"""A daemon for the search benchmark, the collections in it, and verified timings of their searches."""

import contextlib
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import exact
import numpy as np
import torch
from corpora import Data
from library import ATTRIBUTE, Client, describe
from numpy.typing import NDArray
from rig import BenchError, Rig, run
from torch import Tensor

PART_BYTES = 2**28
LEAST_PARTS = 8
LEAST_QUERIES = 256
LONGEST_UPKEEP_SECONDS = 8
PATIENCE_SECONDS = 30  # for one timing, beyond its duration


@dataclass(frozen=True)
class Searches:
    """A load, as the flags of `gpu-topk bench search`."""

    batch: int
    k: int
    clients: int = 1
    share: float | None = None  # of the vectors, which a filter leaves


@dataclass(frozen=True)
class Timing:
    report: dict[str, Any]
    ids: NDArray[np.int64]  # of the winners of the first queries
    counted: dict[str, int]  # by how much the daemon's counters of searches rose

    @property
    def p50(self) -> float:
        return float(self.report["p50_us"])


@dataclass
class Collection:
    name: str
    metric: str
    data: Data
    ranks: NDArray[np.int64]  # its attribute: the numbers of the rows, shuffled
    load_seconds: float = 0
    upkeep_seconds: float = 0  # for which the daemon stayed busy afterwards
    host_bytes: int = 0  # by which the daemon grew
    description: dict[str, Any] = field(default_factory=dict)

    @property
    def vector_bytes(self) -> int:
        return self.data.vectors.numel() * 4


class Stage:
    """One daemon, which stops with `exits`."""

    def __init__(self, exits: contextlib.ExitStack, rig: Rig, library: Path, flags: list[str]) -> None:
        self.daemon = exits.enter_context(rig.daemon(*flags))
        self.client = exits.enter_context(contextlib.closing(Client(library, self.daemon.address)))
        self.folder = self.daemon.log.parent
        self.info = self.daemon.ask("info")
        self.has_gpu = "gpu" in self.info["backends"]
        self.loads = 0

        # So that what the daemon sets up once is not charged to the first collection.
        with self.holding(Data(torch.randn(1000, 64), torch.randn(1, 64))):
            self.loads = 0

    def write(
        self, collection: Collection, order: Tensor, after_part: Callable[[], object] = lambda: None
    ) -> float:
        """Upserts the rows in `order` from shared memory. Returns the seconds that the calls took."""
        vectors = collection.data.vectors
        part = min(PART_BYTES // (vectors.shape[1] * 4), -(-len(order) // LEAST_PARTS))
        seconds = 0.0
        with self.client.buffer(part, vectors.shape[1]) as buffer:
            for rows in torch.split(order, part):
                ids, data = rows.numpy(), buffer[: len(rows)]
                torch.from_numpy(data).copy_(vectors[rows.to(vectors.device)])
                ranks = collection.ranks[ids]
                start = time.perf_counter()
                self.client.upsert(collection.name, describe(ids, data, ranks))
                seconds += time.perf_counter() - start
                after_part()
        return seconds

    def load(self, data: Data, metric: str = "dot") -> Collection:
        """Its time includes a first search, in case the daemon has put work off until then."""
        torch.cuda.empty_cache()  # the daemon may need the room
        count, dimension = data.vectors.shape
        self.loads += 1
        collection = Collection(f"c{self.loads}", metric, data, np.random.default_rng(0).permutation(count))
        before = self.daemon.resident_bytes()
        self.client.create(collection.name, dimension, metric)
        collection.load_seconds = self.write(collection, torch.arange(count))
        query = data.queries[0].cpu().numpy()
        start = time.perf_counter()
        self.client.search_once(collection.name, query)
        collection.load_seconds += time.perf_counter() - start
        collection.upkeep_seconds = self.settle()
        collection.host_bytes = self.daemon.resident_bytes() - before
        collection.description = self.describe(collection)
        return collection

    def settle(self) -> float:
        """The seconds until the daemon is idle, as when it has coded drifted vectors again."""
        start, pause = time.monotonic(), 0.05
        while (waited := time.monotonic() - start) < LONGEST_UPKEEP_SECONDS:
            before = self.daemon.cpu_seconds()
            time.sleep(pause)
            if self.daemon.cpu_seconds() - before < pause / 20:
                break
        return waited

    def describe(self, collection: Collection) -> dict[str, Any]:
        listed: list[dict[str, Any]] = json.loads(run(self.daemon.command("list"), self.daemon.rig.env))
        return next(entry for entry in listed if entry["name"] == collection.name)

    @contextlib.contextmanager
    def holding(self, data: Data, metric: str = "dot") -> Iterator[Collection]:
        collection = self.load(data, metric)
        yield collection
        self.client.drop(collection.name)

    def run_bench(
        self, flags: list[str], seconds: float, meanwhile: Callable[[], object] | None
    ) -> dict[str, Any]:
        command = self.daemon.command("bench", "search", *flags, "--duration", f"{seconds * 1000:.0f}ms")
        deadline = time.monotonic() + seconds + PATIENCE_SECONDS
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                while meanwhile and process.poll() is None and time.monotonic() < deadline:
                    meanwhile()
                output, errors = process.communicate(timeout=max(1, deadline - time.monotonic()))
            finally:
                process.kill()
        if process.returncode != 0:
            raise BenchError(f"gpu-topk exited with {process.returncode}: {errors.strip()}")
        report: dict[str, Any] = json.loads(output)
        return report

    def measure(
        self,
        collection: Collection,
        load: Searches,
        seconds: float,
        meanwhile: Callable[[], object] | None = None,
    ) -> Timing:
        """`gpu-topk` holds every reply to one answer, which it saves for us to verify."""
        vectors = collection.data.vectors
        queries = collection.data.queries[: max(LEAST_QUERIES if self.has_gpu else 8, 2 * load.batch)]
        queries_file, ids_file, scores_file = (
            f"{self.folder}/{name}.npy" for name in ("queries", "ids", "scores")
        )
        np.save(queries_file, queries.cpu().numpy())
        flags = [
            *(collection.name, queries_file, "--save-ids", ids_file, "--save-scores", scores_file),
            *(
                "-k",
                str(load.k),
                "--batch",
                str(min(load.batch, len(queries))),
                "--clients",
                str(load.clients),
            ),
            *("--transport", "inline" if load.batch == 1 else "shared"),
        ]
        allowed = None
        if load.share is not None:
            count = max(1, round(load.share * len(vectors)))
            flags += ["--where", f"{ATTRIBUTE}=..{count - 1}"]
            allowed = torch.from_numpy(collection.ranks < count).to(vectors.device)
        if vectors.is_cuda:
            torch.cuda.synchronize()  # our own work would take turns with the daemon's
        before = self.daemon.ask("stats")
        report = self.run_bench(flags, seconds, meanwhile)
        after = self.daemon.ask("stats")
        if report["changed"]:
            raise BenchError(f"WRONG ANSWER: {report['changed']} replies changed, though no vector did")
        ids = np.load(ids_file)
        exact.verify(collection.metric, vectors, queries, load.k, allowed, ids, np.load(scores_file))
        return Timing(
            report,
            ids,
            {
                name: after[f"search_{name}"] - before[f"search_{name}"]
                for name in ("queries", "survivors", "fallbacks")
            },
        )
