#!/usr/bin/env python3
"""Measures search through the daemon, from the C client, and prints a Markdown table as the results come.

    tests/bench/service/search.py --embeddings FILE.npy    everything, on a GPU with 80 GB
    tests/bench/service/search.py targets clients          only these parts
    tests/bench/service/search.py --quick                  everything, tiny, on any machine

It needs NumPy, PyTorch, this folder, and a build's gpu-topkd, gpu-topk and libgputopk.so. To run it
elsewhere, copy the last three into one folder and name that with --bin. It starts daemons of its own, and
changes no setting of the GPU. Every reply is verified, bit for bit. After a part fails, the next gets a new
daemon, and the exit status is 1. A missed target is only reported.
"""

import argparse
import contextlib
import itertools
import signal
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import corpora
import torch
from library import describe
from rig import BenchError, Rig
from stage import Collection, Searches, Stage, Timing
from table import HEADING, Row, us
from torch import Tensor

BASE = (10**6, 768)  # the collection that most parts search, or compare with

# (vectors, dimension, k): {queries: the most microseconds on an H100}
TARGETS_US = {
    (*BASE, 100): {1: 350, 16: 400, 128: 600, 1024: 2800},
    (10**5, 1536, 10): {1: 140, 128: 270},
}
LARGE_TARGETS_US = {
    (10**7, 128, 10): {1: 550, 128: 900},
    (10**7, 384, 100): {1: 1400, 128: 1750},
}
COMPARED = (Searches(1, 100), Searches(128, 100))
UPSERTS_PER_SECOND = 1000
OVERWRITES = 12


class Bench:
    """What the parts share: a daemon, started when it is wanted, and the base collection with its timings."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.seconds: float = arguments.seconds
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.exits = contextlib.ExitStack()
        self.running: Stage | None = None
        self.loaded: Collection | None = None
        self.base_timings: dict[Searches, Timing] = {}

    @property
    def stage(self) -> Stage:
        if not self.running:
            torch.cuda.empty_cache()  # a daemon sizes its budgets by what is free
            rig = Rig(self.arguments.bin, self.arguments.daemon or self.arguments.bin / "gpu-topkd")
            self.running = Stage(self.exits, rig, self.arguments.library, self.arguments.daemon_flag)
        return self.running

    def stop(self) -> None:
        self.running = self.loaded = None
        self.exits.close()

    def fresh_stage(self) -> Stage:
        """One that has held nothing, and so has no freed memory to use again."""
        if self.stage.loads:
            self.stop()
        return self.stage

    def make(self, kind: Callable[[int, int, str], corpora.Data], count: int, dimension: int) -> corpora.Data:
        torch.manual_seed(self.arguments.seed)
        return kind(max(1, count // self.arguments.shrink), dimension, self.device)

    def base(self) -> Collection:
        if not self.loaded:
            data = self.make(corpora.gaussian, *BASE)
            self.loaded = self.fresh_stage().load(data)
        return self.loaded

    def fitted(self, load: Searches) -> Searches:
        if self.arguments.quick:
            return replace(load, batch=min(load.batch, 4), clients=min(load.clients, 8))
        return load

    def measure(self, collection: Collection, load: Searches) -> Timing:
        return self.stage.measure(collection, self.fitted(load), self.seconds)

    def base_timing(self, load: Searches) -> Timing:
        if load not in self.base_timings:
            self.base_timings[load] = self.measure(self.base(), load)
        return self.base_timings[load]


def case(collection: Collection, timing: Timing, what: str = "") -> str:
    """Also tells of whatever did not go the usual way on a GPU."""
    report, location = timing.report, collection.description["location"]
    words = [what, str(collection.data), f"k {report['k']}", f"batch {report['batch']}"]
    if location != "gpu":
        words.append(f"kept as {location}")
    if location != "cpu" and report["on_gpu"] < report["requests"]:
        words.append(f"{report['on_gpu'] / report['requests']:.0%} on a GPU")
    if report["overloaded"]:
        words.append(f"{report['overloaded']} refused")
    if collection.upkeep_seconds > 0.1:
        words.append(f"after {collection.upkeep_seconds:.1f} s of upkeep")
    return ", ".join(word for word in words if word)


def measured(timing: Timing) -> str:
    queries, survivors, fallbacks = (timing.counted[name] for name in ("queries", "survivors", "fallbacks"))
    fell_back = f" and {fallbacks / queries:.2g} fallbacks" if fallbacks else ""
    return f"p50 {us(timing.p50)}; {survivors / queries:,.0f} survivors{fell_back} a query"


def compared(name: str, timing: Timing, other: str, plain: Timing, factor: float) -> Row:
    beside = f"{other} {us(plain.p50)} ({timing.p50 / plain.p50:.2f} x)"
    return Row(name, measured(timing), beside, f"at most {factor} x", timing.p50 <= factor * plain.p50)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def loading(b: Bench) -> Iterator[Row]:
    """the rate of upserts from shared memory, and the host memory that they take"""
    base = b.base()
    rate = base.vector_bytes / base.load_seconds / 1e9
    yield Row(
        f"loading {base.data}", f"{rate:.2f} GB/s", f"{base.load_seconds:.2f} s", "at least 1 GB/s", rate >= 1
    )
    ratio = base.host_bytes / base.vector_bytes
    said = (
        f"{megabytes(base.description[f'{side}_bytes'])} on the {name}"
        for side, name in (("host", "host"), ("gpu", "GPU"))
    )
    grown = f"{ratio:.2f} x the vectors' {megabytes(base.vector_bytes)}"
    yield Row(
        f"host memory, {base.data}",
        grown,
        f"it reports {' and '.join(said)}",
        "at most 1.4 x",
        ratio <= 1.4,
    )


def pytorch(vectors: Tensor, queries: Tensor, ours: Timing, seconds: float) -> str:
    """Times the calls that a user would make in our place, with the queries already on the device."""
    batch, k = ours.report["batch"], ours.ids.shape[1]
    q = queries[:batch].to(vectors.dtype)
    times: list[float] = []
    while len(times) < 5 or sum(times[2:]) < seconds:
        start = time.perf_counter()
        winners = (q @ vectors.T).topk(k).indices
        if vectors.is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    p50 = statistics.median(times[2:]) * 1e6
    right = (winners.cpu().sort().values == torch.from_numpy(ours.ids[:batch]).sort().values).all(dim=1)
    name = str(vectors.dtype).removeprefix("torch.")
    return f"{name} {us(p50)} ({p50 / ours.p50:.1f} x; {int(right.sum())} of {batch} sets right)"


def beside_pytorch(b: Bench, shapes: dict[tuple[int, int, int], dict[int, int]]) -> Iterator[Row]:
    for (count, dimension, k), limits in shapes.items():
        is_base = (count, dimension) == BASE
        with (
            contextlib.nullcontext(b.base())
            if is_base
            else b.stage.holding(b.make(corpora.gaussian, count, dimension))
        ) as collection:
            data = collection.data
            halves = data.vectors.half()
            for batch, limit in limits.items():
                load = Searches(batch, k)
                timing = b.base_timing(load) if is_base else b.measure(collection, load)
                peers = (pytorch(x, data.queries, timing, b.seconds / 5) for x in (data.vectors, halves))
                beside = f"PyTorch {', '.join(peers)}"
                yield Row(case(collection, timing), measured(timing), beside, us(limit), timing.p50 <= limit)
        del collection, data, halves


def targets(b: Bench) -> Iterator[Row]:
    """10^6 x 768 and 10^5 x 1536 Gaussian vectors, beside PyTorch in float32 and float16"""
    return beside_pytorch(b, TARGETS_US)


def large(b: Bench) -> Iterator[Row]:
    """the same for 10^7 x 128 and 10^7 x 384, which take the longest to load"""
    return beside_pytorch(b, LARGE_TARGETS_US)


def filters(b: Bench) -> Iterator[Row]:
    """a condition that leaves 0.01%, 1%, 50% or 99% of the vectors, beside none"""
    for load, share in itertools.product(COMPARED, (0.0001, 0.01, 0.5, 0.99)):
        timing = b.measure(b.base(), replace(load, share=share))
        name = case(b.base(), timing, f"a filter that leaves {100 * share:g}%")
        yield compared(name, timing, "none", b.base_timing(load), 1.3)


class Writer:
    """Upserts one vector at each call, on a schedule. It is the one that is there, so no answer changes."""

    IN_FLIGHT = 64

    def __init__(self, stage: Stage, collection: Collection) -> None:
        self.stage, self.name = stage, collection.name
        vectors = collection.data.vectors
        ids = torch.randint(len(vectors), (8192,))
        self.arrays = (
            ids.numpy(),
            vectors[ids.to(vectors.device)].cpu().numpy(),
            collection.ranks[ids.numpy()],
        )
        self.sent = 0
        self.start = time.perf_counter()

    def __call__(self) -> None:
        time.sleep(max(0, self.start + self.sent / UPSERTS_PER_SECOND - time.perf_counter()))
        ids, data, ranks = self.arrays
        one = slice(self.sent % len(ids), self.sent % len(ids) + 1)
        self.stage.client.submit_upsert(self.name, describe(ids[one], data[one], ranks[one]))
        self.stage.client.collect_until(self.IN_FLIGHT)
        self.sent += 1
        self.rate = self.sent / (time.perf_counter() - self.start)


def clients(b: Bench) -> Iterator[Row]:
    """256 clients with one query each in flight, alone and beside 1,000 upserts a second"""
    base, load = b.base(), b.fitted(Searches(1, 10, clients=256))
    for plain in COMPARED:
        b.base_timing(plain)  # for later parts, before the writes leave their traces

    def text(timing: Timing) -> str:
        per_second, p99 = timing.report["queries_per_second"], timing.report["p99_us"]
        return f"{per_second:,.0f} queries a second, p50 {us(timing.p50)}, p99 {us(p99)}"

    alone = b.stage.measure(base, load, 5 * b.seconds)
    rate = alone.report["queries_per_second"]
    met = rate >= 80_000 and alone.report["p99_us"] < 10_000
    yield Row(
        case(base, alone, f"{load.clients} clients"), text(alone), "", "80,000, and p99 under 10 ms", met
    )

    writer = Writer(b.stage, base)
    timing = b.stage.measure(base, load, 5 * b.seconds, writer)
    b.stage.client.collect_until(0)
    share = timing.report["queries_per_second"] / rate
    name = case(base, timing, f"{load.clients} clients beside {writer.rate:,.0f} upserts a second")
    met = share >= 0.8 and writer.rate >= 0.95 * UPSERTS_PER_SECOND
    yield Row(name, text(timing), f"{share:.0%} of that alone", "at least 80%", met)


def metrics(b: Bench) -> Iterator[Row]:
    """cosine and l2, beside dot"""
    plain = {load: b.base_timing(load) for load in COMPARED}
    for metric in ("cosine", "l2"):
        with b.stage.holding(b.make(corpora.gaussian, *BASE), metric) as collection:
            for load in COMPARED:
                timing = b.measure(collection, load)
                yield compared(case(collection, timing, metric), timing, "dot", plain[load], 1.15)


def beside_gaussian(b: Bench, what: str, data: corpora.Data, plain: dict[Searches, Timing]) -> Iterator[Row]:
    with b.stage.holding(data) as collection:
        for load in COMPARED:
            timing = b.measure(collection, load)
            yield compared(case(collection, timing, what), timing, "Gaussian", plain[load], 1.3)


def crowded(b: Bench) -> Iterator[Row]:
    """the real embeddings of --embeddings, beside Gaussian vectors of the same shape"""
    if not b.arguments.embeddings:
        yield Row("real embeddings", "skipped: pass --embeddings")
        return
    data = corpora.from_file(b.arguments.embeddings, b.device)
    count, dimension = data.vectors.shape
    twin = corpora.gaussian(count, dimension, b.device)
    with b.stage.holding(replace(twin, queries=twin.queries[: len(data.queries)])) as collection:
        plain = {load: b.measure(collection, load) for load in COMPARED}
    yield from beside_gaussian(b, "real embeddings", data, plain)


def drift(b: Bench) -> Iterator[Row]:
    """clusters that drift away from the first upsert, beside Gaussian vectors"""
    plain = {load: b.base_timing(load) for load in COMPARED}
    yield from beside_gaussian(b, "drifting clusters", b.make(corpora.drifting, *BASE), plain)


class Peaks:
    """The most by which the daemon's memory, and that in use on the GPU, have grown at any call."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.first = self.now()
        self.host = self.gpu = 0

    def now(self) -> tuple[int, int]:
        free, total = torch.cuda.mem_get_info() if torch.cuda.is_available() else (0, 0)
        return self.stage.daemon.resident_bytes(), total - free - torch.cuda.memory_reserved()

    def __call__(self) -> None:
        host, gpu = self.now()
        self.host, self.gpu = max(self.host, host - self.first[0]), max(self.gpu, gpu - self.first[1])
        time.sleep(0.005)


def defeat(b: Bench) -> Iterator[Row]:
    """vectors that no bound can tell apart: all equal, and near-duplicates"""
    for what, kind in (("all equal", corpora.equal), ("near-duplicates", corpora.near_duplicates)):
        with b.stage.holding(b.make(kind, BASE[0] // 4, BASE[1])) as collection:
            for load in COMPARED:
                peaks = Peaks(b.stage)
                timing = b.stage.measure(collection, b.fitted(load), b.seconds / 2, peaks)
                grown = f"host memory grew by {megabytes(peaks.host)}, the GPU's by {megabytes(peaks.gpu)}"
                yield Row(case(collection, timing, what), f"right; {measured(timing)}", grown)


def scaling(b: Bench) -> Iterator[Row]:
    """the time and memory of ten times the vectors"""
    base = b.base()
    plain = {load: b.base_timing(load) for load in COMPARED}
    with b.fresh_stage().holding(b.make(corpora.gaussian, BASE[0] // 10, BASE[1])) as tenth:
        figures: list[tuple[str, Callable[[float], str], float, float]] = [
            ("loading", us, base.load_seconds * 1e6, tenth.load_seconds * 1e6),
            ("host memory", megabytes, base.host_bytes, tenth.host_bytes),
            ("GPU memory", megabytes, base.description["gpu_bytes"], tenth.description["gpu_bytes"]),
        ]
        for load in COMPARED:
            timing = b.measure(tenth, load)
            figures.append((f"p50 of batch {timing.report['batch']}", us, plain[load].p50, timing.p50))
    for what, text, whole, small in figures:
        name = f"ten times the vectors, {base.data}: {what}"
        if small > 0:
            beside = f"a tenth {text(small)} ({whole / small:.1f} x)"
            yield Row(name, text(whole), beside, "at most 11 x", whole <= 11 * small)
        else:
            yield Row(name, text(whole), "a tenth took none")


def overwrite(b: Bench) -> Iterator[Row]:
    """memory while every vector is replaced again and again, in random order"""
    stage = b.fresh_stage()
    peaks = Peaks(stage)
    with stage.holding(b.make(corpora.gaussian, BASE[0] // 10, BASE[1])) as collection:
        so_far = []
        for _ in range(OVERWRITES):
            stage.write(collection, torch.randperm(len(collection.data.vectors)), peaks)
            so_far.append((peaks.host, peaks.gpu))
        timing = b.measure(collection, COMPARED[0])
    size = collection.vector_bytes
    for side, half, whole in zip(("host", "GPU"), so_far[OVERWRITES // 2 - 1], so_far[-1], strict=True):
        if side == "host" or stage.has_gpu:
            yield Row(
                f"{collection.data} overwritten {OVERWRITES} times, {side} memory",
                f"at most {whole / size:.2f} x the vectors; then p50 {us(timing.p50)}",
                f"{half / size:.2f} x after {OVERWRITES // 2} times",
                "grows by under half the vectors",
                whole - half < size / 2,
            )


# `clients` leaves the base collection written to, and the last two need daemons of their own.
PARTS = {
    part.__name__: part
    for part in (
        loading,
        targets,
        filters,
        clients,
        large,
        metrics,
        crowded,
        drift,
        defeat,
        scaling,
        overwrite,
    )
}


def parse_arguments() -> argparse.Namespace:
    parts = "parts:\n" + "".join(f"  {name:11}{part.__doc__}\n" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=parts, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="those to run, in this order; all by default")
    add("--bin", type=Path, default=Path("build/bin"), help="the programs (%(default)s)")
    add("--library", type=Path, help="libgputopk.so (by default among them, or in ../lib from there)")
    add("--daemon", type=Path, help="another daemon than the gpu-topkd among them")
    add("--daemon-flag", action="append", default=[], metavar="FLAG", help="as in --daemon-flag=--threads=8")
    add("--embeddings", type=Path, metavar="FILE", help="a .npy array of real ones, such as e5-small-v2's")
    add(
        "--seconds",
        type=float,
        default=0.3,
        help="of one timing (%(default)s); `clients` takes five times that",
    )
    add("--shrink", type=int, default=1, metavar="N", help="divide the number of vectors by N")
    add("--seed", type=int, default=0, help="of the data (%(default)s)")
    add("--quick", action="store_true", help="tiny and short: only shows that each part runs")
    arguments = parser.parse_args()
    if arguments.quick:
        arguments.shrink, arguments.seconds = 1000, 0.01
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"no such part: {', '.join(unknown)}")
    if arguments.shrink < 1 or arguments.seconds < 0.01:
        parser.error("--shrink must be 1 or more, and --seconds 0.01 or more")
    if arguments.shrink == 1 and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU, so pass --quick or --shrink")
    if arguments.embeddings and not arguments.embeddings.is_file():
        parser.error(f"--embeddings: {arguments.embeddings} is no file")
    places = [arguments.bin / "libgputopk.so", arguments.bin / "../lib/libgputopk.so"]
    arguments.library = arguments.library or next((path for path in places if path.exists()), None)
    if not arguments.library:
        parser.error(f"there is no {places[0]} or {places[1]}; pass --library")
    return arguments


def run_part(bench: Bench, name: str) -> bool:
    try:
        for row in PARTS[name](bench):
            print(row, flush=True)
    except Exception as error:
        print(Row(name, f"FAILED: {' '.join(str(error).split())}"), flush=True)
        if not isinstance(error, BenchError):
            traceback.print_exc()
        if bench.running:
            print(*bench.running.daemon.log.read_text().splitlines()[-5:], sep="\n", file=sys.stderr)
            bench.running.daemon.process.kill()  # it may be stuck
        bench.stop()
        return False
    return True


def main() -> int:
    bench = Bench(parse_arguments())
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, which stops the daemon
    passed = True
    seconds = []
    with bench.exits:
        info = bench.stage.info
        gpus = ", ".join(device["name"] for device in info["devices"]) or "no GPU"
        print(f"gpu-topkd {info['version']}, {gpus}; PyTorch {torch.__version__} on {bench.device}\n")
        print(HEADING, flush=True)
        for name in bench.arguments.parts or PARTS:
            start = time.monotonic()
            passed &= run_part(bench, name)
            seconds.append(f"{name} {time.monotonic() - start:.1f}")
    print(f"\nSeconds taken: {', '.join(seconds)}.")
    return int(not passed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(f"{sys.argv[0]}: {error}")
