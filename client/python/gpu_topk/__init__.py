"""Exact top-k for NumPy, PyTorch and DLPack arrays, from a gpu-topkd daemon.

values, indices = gpu_topk.Client().topk(x, 50)
"""

from ._client import AsyncClient, Client
from ._errors import (
    CannotConnect,
    ConnectionLost,
    DeadlineExceeded,
    DeviceError,
    Error,
    Internal,
    InvalidArgument,
    Overloaded,
    ProtocolError,
    TimedOut,
    TooLarge,
    Unauthenticated,
    Unavailable,
    UnknownMethod,
    Unsupported,
)
from ._options import Options
from ._result import TopK
from ._shared import shared_copy, shared_empty

__version__ = "0.1.0"

__all__ = [
    "AsyncClient",
    "CannotConnect",
    "Client",
    "ConnectionLost",
    "DeadlineExceeded",
    "DeviceError",
    "Error",
    "Internal",
    "InvalidArgument",
    "Options",
    "Overloaded",
    "ProtocolError",
    "TimedOut",
    "TooLarge",
    "TopK",
    "Unauthenticated",
    "Unavailable",
    "UnknownMethod",
    "Unsupported",
    "shared_copy",
    "shared_empty",
]
