"""Clocks. Each runs a contender on all its inputs, several times over, and gives microseconds a call."""

import itertools
import statistics
import time
from typing import Protocol

import torch

from contenders import Calls


class Clock(Protocol):
    device: torch.device
    device_name: str

    def measure(self, calls: Calls, replays: int, give_up_above_us: float) -> float:
        """The median of `replays`, after one to warm up; or that one, if it is above `give_up_above_us`."""

    def is_usable(self) -> bool:
        """Whether the device still works after a failure."""


def spoil(calls: Calls) -> None:
    """Makes sure that what is verified is what the timed calls wrote."""
    calls.values.fill_(-77)
    calls.indices.fill_(-77)


class GraphClock:
    """Replays a CUDA graph of the calls, which leaves the host's launch costs out."""

    def __init__(self) -> None:
        self.device = torch.device("cuda")
        properties = torch.cuda.get_device_properties(self.device)
        self.device_name: str = properties.name
        self._total_memory: int = properties.total_memory
        self._graph: torch.cuda.CUDAGraph | None = None  # the last one, whose memory pool the next one reuses
        self._in_capture = False  # stays set after one that failed, from which PyTorch does not recover
        torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]

    def measure(self, calls: Calls, replays: int, give_up_above_us: float) -> float:
        calls.run(0)  # loads the kernels, and meets a refusal outside the capture
        graph = self._capture(calls)
        spoil(calls)
        count = len(calls.values)
        first = self._replay(graph, 1)[0] / count
        if first > give_up_above_us:
            return first
        spoil(calls)
        # One more replay leads the way, so that the host is ahead of the device for all that count.
        return statistics.median(self._replay(graph, replays + (first * count < 1000))[-replays:]) / count

    def is_usable(self) -> bool:
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            return False
        return not self._in_capture

    def _capture(self, calls: Calls) -> torch.cuda.CUDAGraph:
        previous, self._graph = self._graph, None
        if torch.cuda.memory_reserved() > self._total_memory // 2:
            previous = None
            torch.cuda.empty_cache()  # which the allocator cannot do for itself during a capture
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(pool=previous.pool() if previous else None, capture_error_mode="relaxed")
        self._in_capture = True
        for call in range(len(calls.values)):
            calls.run(call)
        graph.capture_end()
        self._in_capture = False
        self._graph = graph
        return graph

    @staticmethod
    def _replay(graph: torch.cuda.CUDAGraph, times: int) -> list[float]:
        events = [torch.cuda.Event(enable_timing=True) for _ in range(times + 1)]  # type: ignore[no-untyped-call]
        events[0].record()
        for event in events[1:]:
            graph.replay()
            event.record()
        events[-1].synchronize()
        return [1000 * start.elapsed_time(end) for start, end in itertools.pairwise(events)]


class HostClock:
    """For trying the benchmark without a GPU."""

    device = torch.device("cpu")
    device_name = "CPU"

    def measure(self, calls: Calls, replays: int, give_up_above_us: float) -> float:
        first = self._replay(calls)
        return (
            first
            if first > give_up_above_us
            else statistics.median(self._replay(calls) for _ in range(replays))
        )

    def is_usable(self) -> bool:
        return True

    @staticmethod
    def _replay(calls: Calls) -> float:
        spoil(calls)
        start = time.perf_counter()
        for call in range(len(calls.values)):
            calls.run(call)
        return 1e6 * (time.perf_counter() - start) / len(calls.values)
