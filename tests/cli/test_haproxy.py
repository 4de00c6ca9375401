"""Both shipped HAProxy files, chained on loopback in front of two real replicas."""

import contextlib
import re
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from daemons import ROOT, Daemon, wait_for
from programs import best, refusal, run, strict_json

import gpu_topk

NAME = "topk.example.com"
CLIENTS = 4


def make_certificate(stem, name=NAME):
    """Writes STEM.crt, which is its own authority, and STEM.pem with the key."""
    key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {stem}.key"
    run(*f"openssl req -x509 -days 1 -subj /CN={name} {key} -out {stem}.crt".split())
    Path(f"{stem}.pem").write_text(Path(f"{stem}.crt").read_text() + Path(f"{stem}.key").read_text())


@contextlib.contextmanager
def haproxy(name, bind, changes):
    """Runs a shipped file with those changes, on a free port in place of `bind`, and yields that port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        text = (ROOT / "deploy/haproxy" / name).read_text()
        for old, new in {f"bind {bind}": f"bind fd@{listener.fileno()}", **changes}.items():
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        assert "192.0.2." not in text, "an example address is left"
        Path(name).write_text(text)
        with open(f"{name}.log", "w") as log:
            process = subprocess.Popen(
                ["haproxy", "-db", "-f", name], stderr=log, pass_fds=[listener.fileno()]
            )
        port = listener.getsockname()[1]
    try:
        yield port
    finally:
        process.kill()
        process.wait()
        print(Path(f"{name}.log").read_text())


def place(replica):
    metrics = re.search(r"metrics on tcp:127\.0\.0\.1:(\d+)", replica.log())[1]
    return f"{replica.tcp.removeprefix('tcp:')} port {metrics}"


@contextlib.contextmanager
def cluster(*flags, served="ours.pem", trusted="ours.crt", own_flags=((), ())):
    """Yields the two replicas, and the address of the tunnel that leads to them."""
    make_certificate("ours")
    flags = ["--metrics", "tcp:127.0.0.1:0", *flags]
    with Daemon(*flags, *own_flags[0]) as first, Daemon(*flags, *own_flags[1]) as second:
        balancer = {
            "192.0.2.1:7411 port 9411": place(first),
            "192.0.2.2:7411 port 9411": place(second),
            "/etc/haproxy/gpu-topkd.pem": served,
        }
        with haproxy("replicas.cfg", ":7412", balancer) as port:
            tunnel = {"192.0.2.10:7412": f"127.0.0.1:{port}", "/etc/haproxy/gpu-topkd-ca.pem": trusted}
            with haproxy("tunnel.cfg", "127.0.0.1:7411", tunnel) as port:
                yield first, second, f"tcp:127.0.0.1:{port}"


def wait_until_busy(*replicas):
    for replica in replicas:
        goal = replica.stat("requests") + 20
        wait_for(lambda: replica.stat("requests") > goal)  # noqa: B023


def wait_until_marked_down(name):
    wait_for(lambda: f"{name} is DOWN" in Path("replicas.cfg.log").read_text())


@contextlib.contextmanager
def python_load(address, retries):
    """Threads that check every reply. On leaving, the first failure of any of them is raised."""
    client, stop = gpu_topk.Client(address, retries=retries, timeout=60), threading.Event()

    def work(seed):
        rng = np.random.default_rng(seed)
        while not stop.is_set():
            x = rng.integers(0, 50, (2, 500))
            assert client.topk(x, 20).indices.tolist() == best(x, 20)

    with client, ThreadPoolExecutor(CLIENTS) as pool:
        workers = [pool.submit(work, seed) for seed in range(CLIENTS)]
        try:
            yield
        finally:
            stop.set()
        for worker in workers:
            worker.result()


def kill_under_c_load(retries):
    """The load is `gpu-topk bench`, which pipelines through the C client and checks every reply."""
    for seconds in (2, 8, 32):  # on a slow machine a short run may end before the kill
        load = f"gpu-topk bench --json --shape 2x500 --clients {CLIENTS} --depth 8 --duration {seconds}"
        with cluster() as (first, second, address):
            command = [*load.split(), "--address", address, "--retries", str(retries), "--timeout", "60"]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            ) as bench:
                wait_for(lambda: first.stat("requests") > 100 or bench.poll() is not None)
                before = second.stat("connections")
                first.kill()
                wait_for(lambda: second.stat("connections") > before or bench.poll() is not None)  # noqa: B023
                moved = bench.poll() is None
                output, errors = bench.communicate(timeout=120)
        if moved or bench.returncode:
            return bench.returncode, output, errors
    pytest.fail("no client moved to the other replica")


def test_c_clients_lose_no_request_when_a_replica_is_killed():
    status, output, errors = kill_under_c_load(retries=8)
    assert status == 0, errors
    report = strict_json(output)
    assert report["requests"] > 0 and report["overloaded"] == 0


def test_without_retries_they_do():
    status, _, errors = kill_under_c_load(retries=0)
    assert status == 1 and "connection_lost" in errors


def test_python_clients_lose_no_request_when_a_replica_is_killed():
    with cluster() as (first, second, address), python_load(address, retries=8):
        wait_until_busy(first, second)
        first.kill()
        wait_until_busy(second)


def test_replicas_from_a_backup_answer_as_the_writer_did_and_refuse_writes():
    x = np.random.default_rng(1).standard_normal((500, 16))
    with Daemon("--data-dir", "writer") as writer:
        docs = gpu_topk.Client(writer.unix).create("docs", 16, "cosine")
        docs.upsert(range(500), x)
        wanted = docs.search(x[:9], 20)
        run("gpu-topkd", "backup", "--data-dir", "writer", "docs", "monday")
    for folder in ("a", "b"):
        run("gpu-topkd", "restore", "--data-dir", folder, "monday")
    with (
        cluster("--read-only", own_flags=[["--data-dir=a"], ["--data-dir=b"]]) as (first, second, address),
        gpu_topk.Client(address, retries=8, timeout=60) as client,
    ):
        docs = client.collection("docs")
        with pytest.raises(gpu_topk.PermissionDenied):
            docs.delete([1])
        before = docs.search(x[:9], 20)
        max(first, second, key=lambda replica: replica.stat("bytes_sent")).kill()  # the one that answered
        for found in (before, docs.search(x[:9], 20)):
            assert np.array_equal(found, wanted) and found.version == wanted.version


def test_clients_leave_a_replica_that_hangs():
    with (
        cluster() as (first, second, address),
        contextlib.ExitStack() as outlasts_the_load,
        python_load(address, retries=8),
    ):
        wait_until_busy(first, second)
        outlasts_the_load.enter_context(first.frozen())
        wait_until_marked_down("replica1")


def test_a_draining_replica_is_taken_out_while_it_still_serves():
    with cluster("--drain-delay", "10m") as (first, second, address):
        with python_load(address, retries=8):
            wait_until_busy(first, second)
            first.process.terminate()
            wait_until_marked_down("replica1")
            wait_until_busy(second)
        assert "code: 503" in Path("replicas.cfg.log").read_text() and first.process.poll() is None
        first.kill()
        second.kill()


@pytest.mark.parametrize(("name", "trusted"), [(NAME, "ours.crt"), ("other.example.com", "theirs.crt")])
def test_the_tunnel_refuses_another_authority_or_name(name, trusted):
    make_certificate("theirs", name)
    with cluster(served="theirs.pem", trusted=trusted) as (first, second, address):
        assert "connection_lost" in refusal("--address", address, stdin="1 2")
        assert first.stat("requests") == second.stat("requests") == 0
