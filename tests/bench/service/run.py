#!/usr/bin/env python3
"""Measures the service beside its ceilings, and prints a Markdown table as the results come.

It starts daemons of its own and changes no setting of the GPU. Every reply is verified. The exit status is 1
if a case could not be measured; a missed target is only reported.
"""

import argparse
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from rig import BenchError, Daemon, Load, Rig
from table import HEADING, Row, us

DECODE = Load(64, 151936, 50)
TOKEN = Load(1, 128256, 50)
SMALL = Load(1, 4096, 10)
LONGEST_SWEPT_ROW = 2**18


@dataclass(frozen=True)
class Setting:
    rig: Rig
    daemon: Daemon
    has_gpu: bool
    seconds: float  # of one measurement
    largest: int  # bytes in the largest request

    @property
    def backend(self) -> str:
        """For a case that is about the GPU, but also says something without one."""
        return "gpu" if self.has_gpu else "cpu"


def size_text(size: int) -> str:
    unit = (size.bit_length() - 1) // 10
    return f"{size >> 10 * unit} {('B', 'KiB', 'MiB', 'GiB')[unit]}"


def within(case: str, p50: float, ceiling_name: str, ceiling: float, factor: float) -> Row:
    beside = f"{ceiling_name} {us(ceiling)} ({p50 / ceiling:.2f} x)"
    return Row(case, f"p50 {us(p50)}", beside, f"at most {factor} x", p50 <= factor * ceiling)


def shared(s: Setting) -> Iterator[Row]:
    case = f"64 x 151936, k 50, shared memory, {s.backend.upper()}"
    p50 = s.daemon.measure(replace(DECODE, backend=s.backend), s.seconds)["p50_us"]
    if not s.has_gpu:
        yield Row(case, f"p50 {us(p50)}")
        return
    yield within(case, p50, "bare pinned copy", s.rig.ceiling_us("pinned", DECODE.bytes), 1.2)
    if (torch := s.rig.peer_us("torch", DECODE)) is not None:
        yield Row(case, f"p50 {us(p50)}", f"torch.topk from pinned memory {us(torch)}", "faster", p50 < torch)


def inline(s: Setting) -> Iterator[Row]:
    case = f"64 x 151936, k 50, inline, {s.backend.upper()}"
    p50 = s.daemon.measure(replace(DECODE, backend=s.backend, transport="inline"), s.seconds)["p50_us"]
    yield within(case, p50, "bare socket transfer", s.rig.ceiling_us("socket", DECODE.bytes), 1.25)


def ipc(s: Setting) -> Iterator[Row]:
    case = "64 x 151936, k 50, CUDA IPC, results on the GPU"
    if not s.has_gpu:
        yield Row(case, "skipped: no GPU")
        return
    load = replace(DECODE, transport="cuda")
    kernel = s.rig.ceiling_us("kernel", load.rows, load.n, load.k)

    def row(name: str, daemon: Daemon, limit: float | None) -> Row:
        result = daemon.measure(load, s.seconds)
        p50, cycle = result["p50_us"], 1e6 / result["requests_per_second"]
        measured = f"p50 {us(p50)}; {us(cycle)} with the caller's own kernel and check"
        beside = f"kernel {us(kernel)} (+ {us(p50 - kernel)})"
        if limit is None:
            return Row(name, measured, beside)
        return Row(name, measured, beside, f"at most + {limit:.0f} µs", p50 <= kernel + limit)

    yield row(f"{case}, without MPS", s.daemon, None)
    if not s.rig.has_mps():
        yield Row(f"{case}, under MPS", "skipped: MPS is not installed")
        return
    with s.rig.mps() as rig, rig.daemon("--backend", "gpu") as daemon:
        under_mps = row(f"{case}, under MPS", daemon, 50)
    yield under_mps


def token(s: Setting) -> Iterator[Row]:
    result = s.daemon.measure(TOKEN, s.seconds)
    numpy = s.rig.peer_us("numpy", TOKEN)
    measured = f"p50 {us(result['p50_us'])}, p99 {us(result['p99_us'])}"
    beside = "" if numpy is None else f"NumPy in-process {us(numpy)}"
    yield Row(
        "1 x 128256, k 50, shared memory, auto", measured, beside, "p50 at most 50 µs", result["p50_us"] <= 50
    )


def pipeline_at(s: Setting, depth: int) -> Iterator[Row]:
    case = f"64 clients, {depth} in flight each, 1 x 4096, k 10, shared memory, {s.backend.upper()}"
    load = replace(SMALL, backend=s.backend, clients=64, depth=depth)
    before = s.daemon.ask("stats")
    rate = s.daemon.measure(load, s.seconds)["requests_per_second"]
    after = s.daemon.ask("stats")
    batch = (after["requests"] - before["requests"]) / max(1, after["batches"] - before["batches"])
    yield Row(case, f"{rate:,.0f} a second", f"{batch:.1f} to a batch", "at least 200,000", rate >= 200_000)
    if s.has_gpu:
        with s.rig.daemon("--max-batch", "1") as daemon:
            alone = daemon.measure(load, s.seconds)["requests_per_second"]
        beside = f"with --max-batch 1, {alone:,.0f} ({rate / alone:.2f} x)"
        yield Row(case, f"{rate:,.0f} a second", beside, "at least 3 x", rate >= 3 * alone)


def pipeline(s: Setting) -> Iterator[Row]:
    for depth in (32, 128):
        yield from pipeline_at(s, depth)


def fairness(s: Setting) -> Iterator[Row]:
    for backend in ("gpu", "cpu") if s.has_gpu else ("cpu",):
        small = replace(SMALL, backend=backend)
        alone = s.daemon.measure(small, s.seconds / 4)
        with s.daemon.under(Load(1, s.largest // 4, 1000, backend, depth=2)):
            result = s.daemon.measure(small, s.seconds)
        yield Row(
            f"1 x 4096 beside a stream of {size_text(s.largest)}, {backend.upper()}",
            f"p99 {us(result['p99_us'])}, p50 {us(result['p50_us'])}",
            f"alone, p99 {us(alone['p99_us'])}",
            "p99 under 5 ms",
            result["p99_us"] < 5000,
        )


def auto(s: Setting) -> Iterator[Row]:
    if not s.has_gpu:
        yield Row("auto", "skipped: no GPU")
        return
    size = 1024
    while size <= s.largest:
        n = min(size // 4, LONGEST_SWEPT_ROW)
        load = Load(size // 4 // n, n, 50)
        seconds = s.seconds * (0.25 if size < 2**28 else 0.75)  # a median needs some dozens of requests
        gpu, cpu, chosen = (
            s.daemon.measure(replace(load, backend=backend), seconds) for backend in ("gpu", "cpu", "auto")
        )
        ratio = chosen["p50_us"] / min(gpu["p50_us"], cpu["p50_us"])
        yield Row(
            f"auto, {size_text(size)} ({load.rows} x {n}, k 50), shared memory",
            f"p50 {us(chosen['p50_us'])}, {chosen['on_gpu'] / chosen['requests']:.0%} on the GPU",
            f"GPU {us(gpu['p50_us'])}, CPU {us(cpu['p50_us'])} ({ratio:.2f} x)",
            "at most 1.25 x",
            ratio <= 1.25,
        )
        size *= 4


def idle(s: Setting) -> Iterator[Row]:
    s.daemon.measure(
        replace(SMALL, backend=s.backend), s.seconds / 10
    )  # so that it has work to wind down from
    cpu, wall = s.daemon.cpu_seconds(), time.monotonic()
    time.sleep(2 * s.seconds)
    share = (s.daemon.cpu_seconds() - cpu) / (time.monotonic() - wall)
    yield Row("idle", f"{share:.2%} of a core", "", "under 1%", share < 0.01)


CASES: dict[str, Callable[[Setting], Iterator[Row]]] = {
    case.__name__: case for case in (shared, inline, token, pipeline, idle, fairness, auto, ipc)
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the programs (%(default)s)")
    parser.add_argument("--daemon", type=Path, help="another daemon than the gpu-topkd among them")
    parser.add_argument(
        "--quick", action="store_true", help="small and short: only shows that each case runs"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no such case: {', '.join(unknown)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, which stops the daemons and MPS
    rig = Rig(arguments.bin, arguments.daemon or arguments.bin / "gpu-topkd")
    failed = False
    with rig.daemon() as daemon:
        info = daemon.ask("info")
        seconds, largest = (0.05, 2**22) if arguments.quick else (1.0, 2**30)
        setting = Setting(rig, daemon, "gpu" in info["backends"], seconds, largest)
        gpus = ", ".join(device["name"] for device in info["devices"]) or "no GPU"
        print(f"gpu-topkd {info['version']}, {gpus}, float32\n")
        print(HEADING, flush=True)
        for name in arguments.cases or CASES:
            try:
                for row in CASES[name](setting):
                    print(row, flush=True)
            except (BenchError, subprocess.SubprocessError) as error:
                print(Row(name, f"FAILED: {error}"), flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError) as error:
        sys.exit(f"{sys.argv[0]}: {error}")
