"""The C examples, their snippets in the manual, the shared library's face, and `gpu-topk bench`."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

BIN = Path(os.environ.get("GPUTOPK_BIN", "build/bin"))
EXAMPLES = Path("client/examples/c")
MANUAL = Path("docs/c-client.md")


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    """A daemon's Unix and TCP addresses."""
    socket = tmp_path_factory.mktemp("daemon") / "socket"
    command = [BIN / "gpu-topkd", "--listen", f"unix:{socket}", "--listen", "tcp:127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            log = ""
            while not log.endswith("ready\n"):
                line = daemon.stderr.readline()
                assert line, log
                log += line
            yield f"unix:{socket}", re.search(r"tcp:127.0.0.1:\d+", log)[0]
        finally:
            daemon.terminate()
            daemon.communicate()


def run(address, program, *arguments):
    env = {**os.environ, "GPU_TOPK_ADDRESS": address}
    return subprocess.run([BIN / program, *arguments], env=env, capture_output=True, text=True, timeout=120)


def need_gpu(address):
    if "gpu" not in json.loads(run(address, "gpu-topk", "info", "--json").stdout)["backends"]:
        assert os.environ.get("GPUTOPK_REQUIRE_GPU") != "1", "there is no GPU"
        pytest.skip("no GPU")


OUTPUTS = {
    "basic": ["1 0.9", "3 0.9", "4 0.7"],
    "options": ["query 0: item 702", "query 0: item 700", "query 1: item 703"],
    "pipeline": [f"request {tag}: index {1000 + tag}" for tag in range(4)],
    "sample": ["token 1, log-probability 0.000", "token 2, log-probability -0.693"],
    "search": ["id 20 at 1", "id 30 at 4", "id 30 at 4", "id 40 at 18"],
    "device": ["1 3 4"],
    "kernels_cpu": ["1 3 4"],
    "kernels_gpu": ["1 3 4"],
}


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.c")))
def test_example(addresses, name):
    if "cuda_runtime" in (EXAMPLES / f"{name}.c").read_text():
        need_gpu(addresses[0])
    done = run(addresses[0], f"example-{name}")
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert (sorted(lines) if name == "pipeline" else lines) == OUTPUTS[name]


def test_a_failure_is_printed_by_the_caller_alone(tmp_path):
    done = run(f"unix:{tmp_path}/none", "example-basic")
    assert (done.returncode, done.stdout) == (1, "")
    assert (
        done.stderr
        == f"cannot_connect: cannot reach gpu-topkd at unix:{tmp_path}/none (No such file or directory)\n"
    )


def test_the_manuals_snippets_come_from_the_examples():
    sources = [" ".join(path.read_text().split()) for path in EXAMPLES.glob("*.c")]
    snippets = re.findall(r"```c\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert snippets
    for snippet in snippets:
        assert any(" ".join(snippet.split()) in source for source in sources), snippet


def symbols(which):
    listing = subprocess.check_output(["nm", "-D", which, BIN.parent / "lib/libgputopk.so.0"], text=True)
    return {line.split()[-1].split("@")[0] for line in listing.splitlines()}


def test_the_library_exports_its_header_and_cannot_print_or_exit():
    header = "".join(path.read_text() for path in Path("client/include/gputopk").iterdir())
    declared = set(re.findall(r"^GPUTOPK_API [^(]*?(gputopk_\w+)\(", header, re.MULTILINE))
    assert symbols("--defined-only") == declared | {"GPUTOPK_0"}
    banned = r"std(out|err)|(__)?v?[fd]?printf(_chk)?|f?puts|perror|_?exit|write|uv_.*|cu[A-Zd].*"
    assert not [name for name in symbols("--undefined-only") if re.fullmatch(banned, name)]


def bench(address, *flags):
    return run(address, "gpu-topk", "bench", "--duration", "50ms", *flags)


@pytest.mark.parametrize(
    ("flags", "transport"),
    [
        ("--shape 3x1000 --dtype bf16 --clients 3 --depth 20", "shared"),
        ("--shape 5 -k 9 --transport inline", "inline"),
        ("--shape 2x1100000 -k 0 --depth 2", "shared"),
        ("--shape 2x1000 --clients 2 --depth 3 --transport cuda", "cuda"),
    ],
)
def test_bench_reports_what_the_daemon_served(addresses, flags, transport):
    if transport == "cuda":
        need_gpu(addresses[0])

    def served():
        return json.loads(run(addresses[0], "gpu-topk", "stats", "--json").stdout)["requests"]

    before = served()
    done = bench(addresses[0], "--json", *flags.split())
    assert (done.returncode, done.stderr) == (0, "")
    report = json.loads(done.stdout)
    assert report["transport"] == transport
    assert report["clients"] * report["depth"] <= report["requests"] < served() - before
    assert 0 < report["p50_us"] <= report["p99_us"] <= report["max_us"]
    assert report["requests_per_second"] == pytest.approx(report["requests"] / report["seconds"], rel=0.01)


def test_bench_over_tcp_is_inline_and_will_not_pretend_otherwise(addresses):
    assert "transport inline" in bench(addresses[1], "--shape", "100").stdout
    done = bench(addresses[1], "--shape", "100", "--transport", "shared")
    assert done.returncode == 1 and "Unix socket" in done.stderr


@pytest.mark.parametrize(
    "flag",
    ["--shape=0", "--shape=2x", "--shape=99999999999x99999999999", "--k=-1", "--clients=0", "--transport=x"],
)
def test_bench_names_a_bad_flag(addresses, flag):
    done = bench(addresses[0], flag)
    assert done.returncode == 2 and f"{flag.split('=')[0]}: must" in done.stderr


def test_bench_refuses_more_data_than_memory_before_it_connects(tmp_path):
    done = bench(f"unix:{tmp_path}/none", "--shape", "1000x1000000000", "--clients", "1000")
    assert done.returncode == 1 and "need 4000000.0 GB" in done.stderr


def test_bench_shows_progress_on_a_terminal_and_reports_when_interrupted(addresses):
    screen, terminal = pty.openpty()
    command = [BIN / "gpu-topk", "bench", "--address", addresses[0], "--shape", "100", "--duration", "2m"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, text=True) as process:
        os.close(terminal)
        shown = b""
        while b"of 120.0 s" not in shown:
            shown += os.read(screen, 100)
        process.send_signal(signal.SIGINT)
        report = process.communicate(timeout=60)[0]
    os.close(screen)
    assert process.returncode == 0 and "all verified" in report
