"""libgputopk-kernels through ctypes: <gputopk/kernels.h> as it is, with failures raised as exceptions.

Arrays are passed as addresses, so the caller keeps them alive for as long as a job that names them is in use.
"""

import ctypes
import os
from ctypes import c_double, c_int64, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# Each gputopk_dtype, by the name that NumPy and PyTorch give it.
DTYPES = {
    "float16": 1,
    "bfloat16": 2,
    "float32": 3,
    "float64": 4,
    "float8_e4m3fn": 5,
    "float8_e5m2": 6,
    "int8": 7,
    "int16": 8,
    "int32": 9,
    "int64": 10,
    "uint8": 11,
    "uint16": 12,
    "uint32": 13,
    "uint64": 14,
}


class Column(ctypes.Structure):
    """gputopk_column"""

    _fields_ = (("data", c_void_p), ("dtype", c_uint32))


class NumberValue(ctypes.Union):
    _fields_ = (("f64", c_double), ("i64", c_int64), ("u64", c_uint64))


class Number(ctypes.Structure):
    """gputopk_number"""

    _fields_ = (("dtype", c_uint32), ("as", NumberValue))


class Job(ctypes.Structure):
    """gputopk_job. A field that the constructor is not given is zero, which means its default."""

    _fields_ = (
        ("data", c_void_p),
        ("rows", c_int64),
        ("n", c_int64),
        ("row_stride", c_int64),
        ("offsets", Column),
        ("packed_size", c_int64),
        ("starts", Column),
        ("lengths", Column),
        ("mask", c_void_p),
        ("mask_stride", c_int64),
        ("ids", c_void_p),
        ("ids_stride", c_int64),
        ("threshold", Number),
        ("k", c_int64),
        ("ks", Column),
        ("dtype", c_uint32),
        ("smallest", c_uint32),
        ("magnitude", c_uint32),
        ("tie_break", c_uint32),
        ("ordering", c_uint32),
        ("nan", c_uint32),
        ("index_dtype", c_uint32),
        ("value_dtype", c_uint32),
        ("value_scale", c_double),
        ("indices", c_void_p),
        ("values", c_void_p),
        ("winner_ids", c_void_p),
        ("counts", c_void_p),
        ("out_stride", c_int64),
        ("nan_row", c_void_p),
        ("mask_rows", Column),
        ("mask_count", c_int64),
        ("out_offsets", Column),
        ("out_size", c_int64),
        ("pad", c_uint32),
        ("logsumexp", c_void_p),
    )


class Setting(ctypes.Structure):
    """gputopk_setting"""

    _fields_ = (("value", Number), ("data", c_void_p), ("dtype", c_uint32), ("shared", c_uint32))


class SampleJob(ctypes.Structure):
    """gputopk_sample_job"""

    _fields_ = (
        ("data", c_void_p),
        ("rows", c_int64),
        ("n", c_int64),
        ("row_stride", c_int64),
        ("offsets", Column),
        ("packed_size", c_int64),
        ("dtype", c_uint32),
        ("tie_break", c_uint32),
        ("mask", c_void_p),
        ("mask_stride", c_int64),
        ("mask_rows", Column),
        ("mask_count", c_int64),
        *((name, Setting) for name in ("temperature", "k", "top_p", "min_p", "seed", "step", "uniform")),
        ("index_dtype", c_uint32),
        *((name, c_void_p) for name in ("indices", "values", "logprobs", "counts", "logsumexp")),
    )


class KernelsError(RuntimeError):
    """A call failed; the text is gputopk_kernels_error()."""


def default_path() -> Path:
    """The library named by GPUTOPK_KERNELS_LIBRARY, or else the one in the build tree."""
    build = Path(os.environ.get("GPUTOPK_BUILD", ROOT / "build"))
    return Path(os.environ.get("GPUTOPK_KERNELS_LIBRARY", build / "lib/libgputopk-kernels.so.0"))


def one(job: SampleJob) -> tuple[object, c_size_t, c_size_t]:
    """The first three arguments of an entry."""
    return ctypes.byref(job), c_size_t(1), c_size_t(ctypes.sizeof(job))


class Library:
    """The loaded library. Each method takes one job."""

    def __init__(self, path: Path | None = None) -> None:
        self._c = ctypes.CDLL(str(path or default_path()))
        jobs = (ctypes.POINTER(Job), c_size_t, c_size_t)
        self._c.gputopk_select_cpu.argtypes = (*jobs, c_uint)
        self._c.gputopk_gpu_scratch_size.argtypes = (*jobs, ctypes.POINTER(c_size_t))
        self._c.gputopk_select_gpu.argtypes = (*jobs, c_void_p, c_size_t, c_void_p)
        self._c.gputopk_kernels_error.restype = ctypes.c_char_p

    def select_cpu(self, job: Job, threads: int = 0) -> None:
        self._check(self._c.gputopk_select_cpu(job, 1, ctypes.sizeof(Job), threads))

    def gpu_prepare(self) -> None:
        self._check(self._c.gputopk_gpu_prepare())

    def gpu_scratch_size(self, job: Job) -> int:
        size = c_size_t()
        self._check(self._c.gputopk_gpu_scratch_size(job, 1, ctypes.sizeof(Job), size))
        return size.value

    def select_gpu(self, job: Job, scratch: int, scratch_size: int, stream: int) -> None:
        self._check(self._c.gputopk_select_gpu(job, 1, ctypes.sizeof(Job), scratch, scratch_size, stream))

    def sample_cpu(self, job: SampleJob, threads: int = 0) -> None:
        self._check(self._c.gputopk_sample_cpu(*one(job), threads))

    def sample_gpu_scratch_size(self, job: SampleJob) -> int:
        size = c_size_t()
        self._check(self._c.gputopk_sample_gpu_scratch_size(*one(job), ctypes.byref(size)))
        return size.value

    def sample_gpu(self, job: SampleJob, scratch: int, scratch_size: int, stream: int) -> None:
        arguments = c_void_p(scratch), c_size_t(scratch_size), c_void_p(stream)
        self._check(self._c.gputopk_sample_gpu(*one(job), *arguments))

    def _check(self, status: int) -> None:
        if status:
            raise KernelsError(self._c.gputopk_kernels_error().decode())
