"""The implementations of top-k that are timed: ours, and each variant of each peer."""

import ctypes
from collections.abc import Callable, Iterator
from ctypes import c_char_p, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from binding import DTYPES, Job, Library
from options import Option
from results import OURS, TORCH

# FlashInfer gives a row one block or one cluster, which on longer rows is a hundred times behind.
LONGEST_ROWS = {"flashinfer": 2**24}

# DeepSelect writes whole sectors of this many bytes, so it is asked for a k that fills them.
RESULT_BYTES = {"deepselect": 32}


@dataclass
class Calls:
    """A contender made ready for inputs of shape (calls, rows, n)."""

    run: Callable[[int], None]  # enqueues the call on one input, on the current stream
    values: Tensor  # (calls, rows, k), as `indices` is
    indices: Tensor
    scratch_bytes: int = 0


class Contender(Protocol):
    origin: str  # "ours", or one of Method.peers
    name: str

    def prepare(self, data: Tensor, k: int, option: Option) -> Calls | None:
        """None if it cannot take this shape."""


def outputs(data: Tensor, k: int, index_dtype: torch.dtype = torch.int32) -> tuple[Tensor, Tensor]:
    shape = (*data.shape[:-1], k)
    return data.new_empty(shape), data.new_empty(shape, dtype=index_dtype)


def current_stream() -> int:
    return int(torch.cuda.current_stream().cuda_stream)


class Ours:
    """The strictest mode, which is the default. Data on the host goes to the CPU entry."""

    origin = "ours"
    name = OURS

    def __init__(self, library: Library) -> None:
        self._library = library

    def prepare(self, data: Tensor, k: int, option: Option) -> Calls:
        calls, rows, n = data.shape
        values, indices = outputs(data, k)
        dtype = DTYPES[str(data.dtype).removeprefix("torch.")]
        jobs = [Job(rows=rows, n=n, k=k, dtype=dtype, index_dtype=DTYPES["int32"]) for _ in range(calls)]
        for call, job in enumerate(jobs):
            job.data, job.values, job.indices = (array[call].data_ptr() for array in (data, values, indices))
            for name, value in option.fields(call).items():
                setattr(job, name, value)
        if not data.is_cuda:
            return Calls(lambda call: self._library.select_cpu(jobs[call]), values, indices)

        size = max(self._library.gpu_scratch_size(job) for job in jobs)
        scratch = data.new_full((size,), 0xA5, dtype=torch.uint8)  # the library may assume no contents

        def run(call: int) -> None:
            self._library.select_gpu(jobs[call], scratch.data_ptr(), size, current_stream())

        return Calls(run, values, indices, size)


class Torch:
    origin = "torch"

    def __init__(self, is_sorted: bool) -> None:
        self._sorted = is_sorted
        self.name = TORCH if is_sorted else "torch unsorted"

    def prepare(self, data: Tensor, k: int, option: Option) -> Calls:
        values, indices = outputs(data, k, torch.int64)

        def run(call: int) -> None:
            torch.topk(data[call], k, sorted=self._sorted, out=(values[call], indices[call]))

        return Calls(run, values, indices)


class PeerCall(ctypes.Structure):
    """peer_call in peers/peer.cuh"""

    _fields_ = (
        ("data", c_void_p),
        ("values", c_void_p),
        ("indices", c_void_p),
        ("rows", c_int64),
        ("n", c_int64),
        ("k", c_int64),
        ("element_size", c_int64),
        ("scratch", c_void_p),
        ("scratch_size", c_size_t),
        ("stream", c_void_p),
    )


class CompiledPeer:
    """One variant in a library that peers/build has compiled."""

    def __init__(self, library: ctypes.CDLL, index: int, origin: str, name: str) -> None:
        self._library = library
        self._index = index
        self.origin = origin
        self.name = f"{origin} {name}"

    def prepare(self, data: Tensor, k: int, option: Option) -> Calls | None:
        _, rows, n = data.shape
        if data.dtype not in (torch.float32, torch.bfloat16) or n > LONGEST_ROWS.get(self.origin, n):
            return None
        k += -k % max(RESULT_BYTES.get(self.origin, 1) // data.element_size(), 1)
        values, indices = outputs(data, k)
        arguments = PeerCall(data.data_ptr(), values.data_ptr(), indices.data_ptr(), rows, n, k)
        arguments.element_size = data.element_size()
        arguments.stream = current_stream()
        if not self._select(arguments):
            return None
        scratch = data.new_zeros(max(arguments.scratch_size, 1), dtype=torch.uint8)

        def run(call: int) -> None:
            pointers = (array[call].data_ptr() for array in (data, values, indices))
            arguments.data, arguments.values, arguments.indices = pointers
            arguments.scratch = scratch.data_ptr()
            arguments.stream = current_stream()
            if not self._select(arguments):
                raise RuntimeError("refused the shape after sizing its scratch")

        return Calls(run, values, indices, arguments.scratch_size)

    def _select(self, arguments: PeerCall) -> bool:
        error = self._library.peer_select(self._index, arguments)
        if error not in (None, b"cudaErrorNotSupported"):
            raise RuntimeError(error.decode())
        return error is None


def compiled_peers(folder: Path) -> Iterator[CompiledPeer]:
    for path in sorted(folder.glob("libpeer-*.so")):
        library = ctypes.CDLL(str(path.resolve()))
        if not hasattr(library, "peer_select"):
            continue
        library.peer_name.argtypes = (c_size_t,)
        library.peer_select.argtypes = (c_size_t, ctypes.POINTER(PeerCall))
        library.peer_name.restype = library.peer_select.restype = c_char_p
        index = 0
        while name := library.peer_name(index):
            yield CompiledPeer(library, index, path.stem.removeprefix("libpeer-"), name.decode())
            index += 1
