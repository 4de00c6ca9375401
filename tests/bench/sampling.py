"""Times sampling and logsumexp on the GPU beside FlashInfer and PyTorch, by the method of gpu.py.

Every result of ours must be the bytes that the CPU entry gives, and a peer must draw among what we keep.
"""

import argparse
import ctypes
import math
from collections.abc import Iterator
from ctypes import c_double, c_int64, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

import inputs
from binding import DTYPES, ROOT, Library, Number, NumberValue, SampleJob, Setting
from cases import Case, Method
from contenders import Calls, Contender, Ours, compiled_peers, current_stream, outputs
from options import Option
from timing import Clock, GraphClock, HostClock
from verify import Verifier, WrongResultError, require

SHAPES = ((1, 128256, "float32"), (8, 151936, "bfloat16"), (64, 151936, "bfloat16"), (256, 151936, "float32"))
K, TOP_P_WITH_K, TOP_P_ALONE, LOGPROBS = 50, 0.9, 0.95, 20

# Each input is a generator of inputs.py, and a factor.
INPUTS = {"token logits": ("token logits", 1), "3 x normal": ("normal", 3), "normal": ("normal", 1)}


class DrawCall(ctypes.Structure):
    """draw_call in peers/flashinfer_sampling.cu"""

    _fields_ = (
        *((name, c_void_p) for name in ("logits", "tokens", "widened", "probabilities", "valid", "drawn")),
        *((name, c_int64) for name in ("rows", "n", "element_size")),
        ("top_p", c_double),
        ("seed", c_uint64),
        ("stream", c_void_p),
    )


def integer(value: int) -> Setting:
    return Setting(Number(DTYPES["int64"], NumberValue(i64=value)))


@dataclass
class Bench:
    """Each method that takes `data`, of shape (calls, rows, n), gives the microseconds of one call."""

    clock: Clock
    method: Method
    library: Library
    selectors: list[Contender]  # FlashInfer's kernels for top-k
    sampler: ctypes.CDLL | None  # and for sampling

    def time(self, calls: Calls) -> float:
        return self.clock.measure(calls, self.method.replays, math.inf)

    def prepare_sample(self, data: Tensor, k: int | Tensor, top_p: float) -> Calls:
        """The values are log-probabilities. The indices are those drawn, and then how many were kept."""
        count, rows, n = data.shape
        logprobs = data.new_empty((count, rows), dtype=torch.float32)
        integers = data.new_empty((count, 2, rows), dtype=torch.int64)
        seeds = torch.arange(rows, device=data.device)
        ks = k if isinstance(k, int) else k.to(data.device)

        def job(call: int) -> SampleJob:
            return SampleJob(
                data=data[call].data_ptr(),
                rows=rows,
                n=n,
                dtype=DTYPES[str(data.dtype).removeprefix("torch.")],
                k=integer(ks) if isinstance(ks, int) else Setting(data=ks.data_ptr(), dtype=DTYPES["int64"]),
                top_p=Setting(Number(DTYPES["float64"], NumberValue(f64=top_p))),
                seed=Setting(data=seeds.data_ptr(), dtype=DTYPES["int64"]),
                step=integer(call),
                indices=integers[call, 0].data_ptr(),
                counts=integers[call, 1].data_ptr(),
                logprobs=logprobs[call].data_ptr(),
            )

        if not data.is_cuda:
            return Calls(lambda call: self.library.sample_cpu(job(call)), logprobs, integers)
        scratch = data.new_empty(self.library.sample_gpu_scratch_size(job(0)), dtype=torch.uint8)

        def run(call: int) -> None:
            self.library.sample_gpu(job(call), scratch.data_ptr(), len(scratch), current_stream())

        return Calls(run, logprobs, integers)

    def our_sample(
        self, data: Tensor, on_host: Tensor, k: int | Tensor, top_p: float
    ) -> tuple[float, Tensor]:
        """Also gives how many were kept in each row."""
        calls, wanted = self.prepare_sample(data, k, top_p), self.prepare_sample(on_host, k, top_p)
        us = self.time(calls)
        for call in range(len(data)):
            wanted.run(call)
        require(calls.indices.cpu() == wanted.indices, "a draw or a count is not the CPU's")
        require(calls.values.cpu() == wanted.values, "a log-probability is not the CPU's")
        return us, calls.indices[:, 1]

    def our_top_k(self, data: Tensor, k: int, with_logsumexp: bool) -> float:
        sums = data.new_zeros(data.shape[:2], dtype=torch.float32)
        option = Option(lambda call: {"logsumexp": sums[call].data_ptr()}) if with_logsumexp else Option()
        calls = Ours(self.library).prepare(data, k, option)
        us = self.time(calls)
        Verifier(data).check_strict(calls.values, calls.indices)
        if with_logsumexp:
            require((sums - data.double().logsumexp(-1)).abs() < 2e-5, "logsumexp is off")
        return us

    def torch_logprobs(self, data: Tensor) -> float:
        values, indices = outputs(data, LOGPROBS, torch.int64)

        def run(call: int) -> None:
            torch.topk(data[call].log_softmax(-1), LOGPROBS, out=(values[call], indices[call]))

        return self.time(Calls(run, values, indices))

    def flashinfer(self, data: Tensor, listed: Calls | None, top_p: float, kept: Tensor) -> float:
        """Draws from the rows, or from what a top-k lists of them."""
        sampler, logits = self.sampler, listed.values if listed else data
        if sampler is None:
            return math.nan
        count, rows, n = logits.shape
        room = data.new_empty((2, rows, n), dtype=torch.float32)
        valid, drawn = data.new_empty((2, count, rows), dtype=torch.int32)

        def run(call: int) -> None:
            if listed:
                listed.run(call)
            tokens = listed.indices[call].data_ptr() if listed else None
            arrays = (array.data_ptr() for array in (room[0], room[1], valid[call], drawn[call]))
            sizes = rows, n, data.element_size()
            arguments = DrawCall(
                logits[call].data_ptr(), tokens, *arrays, *sizes, top_p, call, current_stream()
            )
            if error := sampler.peer_draw(ctypes.byref(arguments)):
                raise RuntimeError(error.decode())

        us = self.time(Calls(run, valid, drawn))
        require((drawn >= 0) & (drawn < data.shape[-1]), "FlashInfer's index is out of range")
        better = (data > data.gather(-1, drawn.long()[..., None])).sum(-1)
        require(better <= kept * 1.01 + 1, "FlashInfer drew beyond the nucleus")
        return us

    def flashinfer_after_top_k(self, data: Tensor, kept: Tensor) -> Iterator[float]:
        for selector in self.selectors:
            try:
                if listed := selector.prepare(data, K, Option()):
                    yield self.flashinfer(data, listed, TOP_P_WITH_K, kept)
            except WrongResultError as error:
                print(f"{selector.name} does not count: {error}")

    def measure(self, data: Tensor) -> dict[str, float]:
        on_host = data.cpu()
        with_k, kept_with_k = self.our_sample(data, on_host, K, TOP_P_WITH_K)
        alone, kept_alone = self.our_sample(data, on_host, 0, TOP_P_ALONE)
        return {
            f"top {K}": self.our_top_k(data, K, with_logsumexp=False),
            f"k {K}, p {TOP_P_WITH_K}": with_k,
            "a k for each row": self.our_sample(data, on_host, torch.full(data.shape[1:2], K), TOP_P_WITH_K)[
                0
            ],
            "FlashInfer, with k": min(self.flashinfer_after_top_k(data, kept_with_k), default=math.nan),
            f"p {TOP_P_ALONE}": alone,
            "FlashInfer, p alone": self.flashinfer(data, None, TOP_P_ALONE, kept_alone),
            f"top {LOGPROBS} and logsumexp": self.our_top_k(data, LOGPROBS, with_logsumexp=True),
            "PyTorch": self.torch_logprobs(data),
        }


def make_bench(arguments: argparse.Namespace) -> Bench:
    library = Library(arguments.library)
    if arguments.dry_run:
        return Bench(HostClock(), Method(max_calls=2, replays=1), library, [], None)
    if arguments.no_peers:
        return Bench(GraphClock(), Method(), library, [], None)
    sampler = ctypes.CDLL(str(arguments.peers.resolve() / "libpeer-flashinfer_sampling.so"))
    sampler.peer_draw.restype = ctypes.c_char_p
    selectors: list[Contender] = [
        peer for peer in compiled_peers(arguments.peers) if peer.origin == "flashinfer"
    ]
    return Bench(GraphClock(), Method(), library, selectors, sampler)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--inputs", default=",".join(INPUTS), metavar="NAME,...", help="default: %(default)s")
    add("--no-peers", action="store_true", help="leave out FlashInfer")
    add("--peers", type=Path, default=ROOT / "build/peers", metavar="FOLDER", help="what peers/build made")
    add("--library", type=Path, metavar="FILE", help="libgputopk-kernels (default: the one in build/lib)")
    add("--dry-run", action="store_true", help="try the benchmark itself: a few short rows, on the CPU")
    arguments = parser.parse_args()
    bench = make_bench(arguments)
    shapes = [(2, 1000, "bfloat16")] if arguments.dry_run else SHAPES
    runs = [(name, *shape) for name in arguments.inputs.split(",") for shape in shapes]
    for line, (name, rows, n, dtype) in enumerate(runs):
        generator, factor = INPUTS[name]
        case = Case("sampling", name, rows, n, K, dtype, generator)
        times = bench.measure(
            inputs.generate(case, bench.method.calls(case), {}, bench.clock.device) * factor
        )
        if line == 0:
            print("| input | rows x n |", " | ".join(times), "|\n" + "| --- " * (len(times) + 2) + "|")
        print(
            f"| {name} | {rows} x {n} {dtype} |",
            " | ".join(f"{us:.1f}" for us in times.values()),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    main()
