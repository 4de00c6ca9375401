"""Addresses, tokens, failures, timeouts, retries, threads and forks."""

import asyncio
import concurrent.futures
import contextlib
import multiprocessing
import pickle
import signal
import socket
import threading

import msgpack
import numpy as np
import oracle
import pytest
from daemons import Daemon, wait_for

import gpu_topk


@contextlib.contextmanager
def scripted(answers, heard=None):
    """A stand-in that answers each request with the next of `answers`, a byte at a time.

    A string is a failure, bytes go as they are, and None closes the connection. Yields its address.
    The requests are added to `heard`.
    """

    def serve():
        while answers:
            with listener.accept()[0] as peer, contextlib.suppress(ConnectionError):
                while answers and (request := peer.recv(4096)):
                    if heard is not None:
                        heard.append(msgpack.unpackb(request))
                    if (answer := answers.pop(0)) is None:
                        break
                    if not isinstance(answer, bytes):
                        outcome = [answer, None] if isinstance(answer, str) else [None, answer]
                        answer = msgpack.packb([1, msgpack.unpackb(request)[1], *outcome])
                    for byte in answer:
                        peer.sendall(bytes([byte]))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        server = threading.Thread(target=serve, daemon=True)
        server.start()
        yield f"tcp:127.0.0.1:{listener.getsockname()[1]}"
        server.join()


def test_the_daemon_describes_itself(client):
    assert client.ping() is None
    assert client.info()["version"] == gpu_topk.__version__
    assert client.stats()["connections"] >= 1


def test_the_address_comes_from_the_environment(daemon, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(daemon.folder))
    assert repr(gpu_topk.Client()) == f"<Client for {daemon.unix} or unix:/run/gpu-topkd/gpu-topkd.sock>"
    gpu_topk.Client().ping()
    monkeypatch.setenv("GPU_TOPK_ADDRESS", daemon.tcp.replace("127.0.0.1", "localhost"))
    assert gpu_topk.Client().topk(gpu_topk.shared_empty(3), 1).transport == "inline"


@pytest.mark.parametrize(
    "address", ["/a/path", "unix:", "tcp:host", "tcp::80", "tcp:h:0", "tcp:h:65536", "tcp:::1:80"]
)
def test_a_malformed_address_is_an_error(address):
    with pytest.raises(gpu_topk.InvalidArgument, match="unix:PATH"):
        gpu_topk.Client(address)


def test_a_socket_path_is_never_cut_short():
    gpu_topk.Client("unix:/" + "a" * 106), gpu_topk.Client("tcp:[::1]:80")
    with pytest.raises(gpu_topk.InvalidArgument, match="too long: 108 bytes"):
        gpu_topk.Client("unix:/" + "a" * 105 + "é")


def test_with_no_daemon_the_error_says_how_to_start_one(daemon):
    with pytest.raises(gpu_topk.CannotConnect, match=r"absent \(No such file.*start a daemon"):
        gpu_topk.Client(f"unix:{daemon.folder}/absent", retries=1).ping()
    with socket.socket() as deaf, pytest.raises(ConnectionError, match="refused"):
        deaf.bind(("127.0.0.1", 0))
        gpu_topk.Client(f"tcp:127.0.0.1:{deaf.getsockname()[1]}").ping()


def test_tokens(tmp_path, monkeypatch):
    token = "a-token-that-is-long-enough-0123"
    (tmp_path / "tokens").write_text(token + "\n")
    (tmp_path / "tokens").chmod(0o600)
    with Daemon("--token-file", str(tmp_path / "tokens")) as locked:
        for wrong in (None, "wrong"):
            with pytest.raises(gpu_topk.Unauthenticated):
                gpu_topk.Client(locked.tcp, token=wrong).topk([1], 1)
        monkeypatch.setenv("GPU_TOPK_TOKEN", token)
        client = gpu_topk.Client(locked.tcp)
        oracle.check(client, oracle.ties(5000), 3)
        assert token not in repr(client)
        client.close()


def test_a_token_does_no_harm_where_none_is_needed(daemon):
    for address in (daemon.unix, daemon.tcp):
        with gpu_topk.Client(address, token="meant for another daemon") as client:
            assert client.topk([1], 1) == ([1], [0])


def test_each_code_has_its_exception():
    kinds = {kind.code: kind for kind in gpu_topk.Error.__subclasses__()} | {"a_later_code": gpu_topk.Error}
    assert len(kinds) == 20
    with scripted([f"{code}: the cause" for code in kinds]) as address:
        for code, kind in kinds.items():
            with pytest.raises(gpu_topk.Error, match="the cause") as caught:
                gpu_topk.Client(address).ping()
            error = pickle.loads(pickle.dumps(caught.value))
            assert (type(error), error.code) == (kind, code)


def test_an_unknown_code_is_an_ordinary_error_whichever_request_meets_it():
    async def ask(address):
        await gpu_topk.AsyncClient(address, retries=2).topk([1], 1)

    calls = [
        lambda address: gpu_topk.Client(address, token="a").ping(),
        lambda address: asyncio.run(ask(address)),
    ]
    for call in calls:
        with (
            scripted(["a_later_code: a: b"]) as address,
            pytest.raises(gpu_topk.Error, match="a: b") as caught,
        ):
            call(address)
        assert (type(caught.value), caught.value.code, caught.value.retryable) == (
            gpu_topk.Error,
            "a_later_code",
            False,
        )


@pytest.mark.parametrize("host", ["a..b", "a" * 64, "\udc80"])
def test_a_name_that_no_host_can_have(host):
    with pytest.raises(gpu_topk.CannotConnect):
        gpu_topk.Client(f"tcp:{host}:1").ping()
    with pytest.raises(gpu_topk.CannotConnect):
        asyncio.run(gpu_topk.AsyncClient(f"tcp:{host}:1").ping())


def test_a_path_that_cannot_be_encoded():
    with pytest.raises(gpu_topk.InvalidArgument, match="address: "):
        gpu_topk.Client("unix:/\ud800")


def test_a_backend_that_the_daemon_lacks_is_unsupported(client):
    with pytest.raises(gpu_topk.Unsupported):
        client.topk([1], 1, backend="gpu")


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.1 400\r\n",
        b"\xc1",
        msgpack.packb([1, 77, None, "pong"]),
        {"counts": b"", "backend": "cpu"},
        [1],
    ],
)
def test_an_answer_that_is_no_reply_is_a_protocol_error(answer):
    with scripted([answer]) as address, pytest.raises(gpu_topk.ProtocolError):
        gpu_topk.Client(address).topk(np.ones(3), 1)


def test_only_what_is_worth_a_retry_is_retried():
    with scripted(["overloaded: a", None, "unavailable: b", {"ok": 1}]) as address:
        assert gpu_topk.Client(address, retries=3).stats() == {"ok": 1}
    with (
        scripted(["overloaded: a", "overloaded: b"]) as address,
        pytest.raises(gpu_topk.Overloaded, match="b"),
    ):
        gpu_topk.Client(address, retries=1).stats()
    with scripted(["too_large: a"]) as address, pytest.raises(gpu_topk.TooLarge):
        gpu_topk.Client(address, retries=3, timeout=30).stats()


def test_a_restarted_daemon_gets_the_shared_arrays_again(own_daemon):
    client, x = gpu_topk.Client(own_daemon.unix), gpu_topk.shared_copy(oracle.ties(50))
    oracle.check(client, x, 3)
    own_daemon.kill()
    with pytest.raises(gpu_topk.CannotConnect):
        client.ping()
    own_daemon.start()
    assert oracle.check(client, x, 3).transport == "shared"


class Interrupt(BaseException):
    """As KeyboardInterrupt."""


@contextlib.contextmanager
def interrupted_soon():
    def interrupt(*_):
        raise Interrupt

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(Interrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            yield
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize("how", ["timeout", "interrupt"])
def test_an_abandoned_call_writes_to_nothing_that_is_used_again(own_daemon, how):
    client, x = gpu_topk.Client(own_daemon.unix), oracle.ties((2, 20000))
    out = gpu_topk.shared_empty((2, 10000), "f4"), gpu_topk.shared_empty((2, 10000), "i8")
    client.topk(x, 10000)
    with own_daemon.frozen(), pytest.raises(gpu_topk.TimedOut) if how == "timeout" else interrupted_soon():
        client.topk(-x, 10000, out=out, timeout=0.05 if how == "timeout" else None)
    oracle.check(client, x, 10000)
    wait_for(lambda: own_daemon.stat("regions") == 1)
    assert not out[0].any() and not out[1].any()


def test_a_timeout_covers_sending(own_daemon):
    with own_daemon.frozen(), pytest.raises(TimeoutError, match=r"within 0\.05 s"):
        gpu_topk.Client(own_daemon.unix, inline=True, timeout=0.05).topk(np.zeros(2**22), 1)


def ask_many(client, seed):
    """Requests that would be told apart if they shared a socket or memory."""
    for i in range(30):
        x = np.roll(np.arange(30000), seed * 100 + i)
        assert client.topk(x, 9000).indices[0] == (seed * 100 + i - 1) % x.size


def test_threads_share_a_client(client):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(ask_many, [client] * 8, range(8)))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_share_a_client(client, method):
    ask_many(client, 0)
    context = multiprocessing.get_context(method)
    children = [context.Process(target=ask_many, args=(client, seed)) for seed in (1, 2)]
    for child in children:
        child.start()
    ask_many(client, 3)
    for child in children:
        child.join()
        assert child.exitcode == 0


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_hold_its_parents_connection_open(own_daemon):
    client, context = gpu_topk.Client(own_daemon.unix), multiprocessing.get_context("fork")
    client.topk(np.zeros(20000), 1)
    finished = context.Event()
    child = context.Process(target=finished.wait, daemon=True)
    child.start()
    client.close()
    wait_for(lambda: own_daemon.stat("regions") == 0)
    finished.set()
    child.join()


def test_a_tcp_connection_probes_a_silent_host_within_a_minute(daemon):
    with gpu_topk.Client(daemon.tcp) as client:
        client.ping()
        sock = gpu_topk._pool._idle[client._endpoint][-1].channel._socket
        idle, interval, probes = (
            sock.getsockopt(socket.IPPROTO_TCP, option)
            for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
        )
        assert sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert idle + interval * probes <= 60
