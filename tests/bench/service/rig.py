"""The processes that the benchmark starts: daemons, loads, ceilings and a private MPS server."""

import contextlib
import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import peers

PATIENCE_SECONDS = 120
MPS_CONTROL = "nvidia-cuda-mps-control"


class BenchError(Exception):
    """A case could not be measured."""


def run(command: list[str | Path], env: dict[str, str], stdin: str = "") -> str:
    done = subprocess.run(
        command, env=env, input=stdin, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False
    )
    if done.returncode != 0:
        raise BenchError(f"{Path(command[0]).name} exited with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting for {what}")
        time.sleep(0.01)


def stop(process: subprocess.Popen[str]) -> str:
    """Ends a process, gently if it can, and returns what it printed to a pipe."""
    process.terminate()
    try:
        return process.communicate(timeout=PATIENCE_SECONDS)[0]
    finally:
        process.kill()


@dataclass(frozen=True)
class Load:
    """Float32 requests, as the flags of `gpu-topk bench`."""

    rows: int
    n: int
    k: int
    backend: str = "auto"
    transport: str = "shared"
    clients: int = 1
    depth: int = 1

    @property
    def bytes(self) -> int:
        return self.rows * self.n * 4

    def flags(self, seconds: float) -> list[str]:
        return [
            *("--shape", f"{self.rows}x{self.n}", "-k", str(self.k), "--duration", f"{seconds * 1000:.0f}ms"),
            *("--backend", self.backend, "--transport", self.transport),
            *("--clients", str(self.clients), "--depth", str(self.depth)),
        ]


@dataclass(frozen=True)
class Rig:
    """Where the programs are, and the environment that they run in."""

    bin: Path
    daemon_program: Path
    env: dict[str, str] = field(default_factory=lambda: dict(os.environ))

    def ceiling_us(self, kind: str, *sizes: int) -> float:
        return float(run([self.bin / "bench-ceiling", kind, *map(str, sizes)], self.env))

    def peer_us(self, name: str, load: Load) -> float | None:
        """None if the peer is not installed."""
        command = [sys.executable, peers.__file__, name, str(load.rows), str(load.n), str(load.k)]
        done = subprocess.run(
            command, env=self.env, stdout=subprocess.PIPE, timeout=PATIENCE_SECONDS, check=False
        )
        if done.returncode == peers.NOT_INSTALLED:
            return None
        done.check_returncode()
        return float(done.stdout)

    @contextlib.contextmanager
    def daemon(self, *flags: str) -> Iterator["Daemon"]:
        with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w") as log:
            address = f"unix:{folder}/socket"
            command: list[str | Path] = [self.daemon_program, "--listen", address, *flags]
            process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log, text=True)
            try:
                daemon = Daemon(self, address, process, Path(log.name))
                wait_until(daemon.is_ready, "the daemon to start")
                yield daemon
            finally:
                stop(process)

    def has_mps(self) -> bool:
        return shutil.which(MPS_CONTROL) is not None

    @contextlib.contextmanager
    def mps(self) -> Iterator["Rig"]:
        """A rig whose processes share an MPS server that no other process can find."""
        with tempfile.TemporaryDirectory() as folder:
            env = {**self.env, "CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
            quiet = subprocess.DEVNULL  # the control daemon would hold a pipe open
            subprocess.run([MPS_CONTROL, "-d"], env=env, stdout=quiet, stderr=quiet, check=True)
            try:
                yield replace(self, env=env)
                if not run([MPS_CONTROL], env, "get_server_list\n").strip():
                    raise BenchError("no MPS server took part")
            finally:
                run([MPS_CONTROL], env, "quit\n")


@dataclass(frozen=True)
class Daemon:
    rig: Rig
    address: str
    process: subprocess.Popen[str]
    log: Path

    def is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise BenchError(f"the daemon ended: {self.log.read_text()}")
        return any(line.endswith("ready") for line in self.log.read_text().splitlines())

    def command(self, *arguments: str) -> list[str | Path]:
        return [self.rig.bin / "gpu-topk", *arguments, "--address", self.address, "--json"]

    def ask(self, *arguments: str) -> dict[str, Any]:
        answer: dict[str, Any] = json.loads(run(self.command(*arguments), self.rig.env))
        return answer

    def measure(self, load: Load, seconds: float) -> dict[str, Any]:
        return self.ask("bench", *load.flags(seconds))

    @contextlib.contextmanager
    def under(self, load: Load) -> Iterator[None]:
        """Keeps up a load in the background, from its steady state on."""
        steady = self.ask("stats")["requests"] + 2 + 2 * load.depth  # past its checked requests
        command = self.command("bench", *load.flags(PATIENCE_SECONDS))
        process = subprocess.Popen(command, env=self.rig.env, stdout=subprocess.PIPE, text=True)
        try:
            wait_until(
                lambda: process.poll() is not None or self.ask("stats")["requests"] > steady, "the load"
            )
            yield
            if process.poll() is not None:
                raise BenchError(f"the background load ended early, with status {process.returncode}")
        finally:
            stop(process)

    def cpu_seconds(self) -> float:
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)) != 0:
            raise BenchError("cannot read the daemon's CPU time")
        return time.clock_gettime(clock.value)

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
