"""A dask.distributed cluster on loopback."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any

import distributed
from daemons import Daemon


def _use_daemon(addresses: list[str], dask_worker: Any) -> None:
    os.environ["GPU_TOPK_ADDRESS"] = addresses[dask_worker.name]


@contextlib.contextmanager
def cluster(workers: int, threads: int = 1, backend: str = "cpu") -> Iterator[list[Daemon]]:
    """Worker processes named 0, 1, ..., each with a daemon of its own. Dask computes on them meanwhile."""
    dask: Any = distributed
    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(Daemon(backend=backend)) for _ in range(workers)]
        local = dask.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        )
        client = stack.enter_context(dask.Client(stack.enter_context(local)))
        client.run(_use_daemon, [daemon.unix for daemon in daemons])
        yield daemons
