"""Runs real daemons on sockets of their own."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import gpu_topk

T = TypeVar("T")
ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("GPUTOPK_BIN", ROOT / "build/bin")) / "gpu-topkd"


def wait_for(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition did not come to hold"
        time.sleep(0.005)
    return outcome


class Daemon:
    """Listens on `unix` and on `tcp`. On leaving, it must exit cleanly unless it was killed."""

    def __init__(self, *flags: str, backend: str = "cpu", program: Sequence[str | Path] = (PROGRAM,)) -> None:
        self._program = program
        self._folder = tempfile.TemporaryDirectory(prefix="topk-", dir="/tmp")
        self.folder = Path(self._folder.name)
        self.unix = f"unix:{self.folder}/gpu-topkd.sock"
        self._flags = ["--listen", self.unix, "--listen", "tcp:127.0.0.1:0", "--backend", backend, *flags]
        self._killed = False

    def __enter__(self) -> "Daemon":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        for address in (self.unix, self.tcp):
            gpu_topk.Client(address).close()
        self.process.terminate()
        try:
            assert self.process.wait(60) == 0 or self._killed, self.log()
        finally:
            self.process.kill()
            self._folder.cleanup()

    def start(self) -> None:
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen([*self._program, *self._flags], stdout=log, stderr=log)
        self._killed = False
        wait_for(lambda: re.search(r"\bready\b", self.log()) or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.tcp = re.findall(r"tcp:127\.0\.0\.1:[1-9]\d*", self.log())[0]

    def kill(self) -> None:
        self._killed = True
        self.process.kill()
        self.process.wait()

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def stat(self, name: str) -> int:
        """Asks over TCP, which leaves the Unix connections as they are."""
        return int(gpu_topk.Client(self.tcp, timeout=60).stats()[name])

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """What is sent meanwhile is served afterwards."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
