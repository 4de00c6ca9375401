"""Exact top-k, sampling and vector search for NumPy, PyTorch and DLPack arrays, here or in a daemon.

values, indices = gpu_topk.topk(x, 50)
values, indices = gpu_topk.Client().topk(x, 50)
tokens = gpu_topk.sample(logits, top_p=0.9).indices
scores, ids = gpu_topk.Client().collection("docs").search(queries, 10)
"""

from ._client import AsyncClient, Client
from ._collection import AsyncCollection, Collection
from ._draw import Sample
from ._errors import (
    AlreadyExists,
    CannotConnect,
    ConnectionLost,
    DeadlineExceeded,
    DeviceError,
    Error,
    Internal,
    InvalidArgument,
    NoMemory,
    NotFound,
    Overloaded,
    PermissionDenied,
    ProtocolError,
    ResourceExhausted,
    TimedOut,
    TooLarge,
    Unauthenticated,
    Unavailable,
    UnknownMethod,
    Unsupported,
)
from ._in_process import sample, topk
from ._options import InProcessOptions, Options, SampleOptions, SearchOptions
from ._result import TopK
from ._serve import serve
from ._shared import shared_copy, shared_empty
from ._vectors import Fetched, Matches

__version__ = "0.1.0"

__all__ = [
    "AlreadyExists",
    "AsyncClient",
    "AsyncCollection",
    "CannotConnect",
    "Client",
    "Collection",
    "ConnectionLost",
    "DeadlineExceeded",
    "DeviceError",
    "Error",
    "Fetched",
    "InProcessOptions",
    "Internal",
    "InvalidArgument",
    "Matches",
    "NoMemory",
    "NotFound",
    "Options",
    "Overloaded",
    "PermissionDenied",
    "ProtocolError",
    "ResourceExhausted",
    "Sample",
    "SampleOptions",
    "SearchOptions",
    "TimedOut",
    "TooLarge",
    "TopK",
    "Unauthenticated",
    "Unavailable",
    "UnknownMethod",
    "Unsupported",
    "sample",
    "serve",
    "shared_copy",
    "shared_empty",
    "topk",
]
