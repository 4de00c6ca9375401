"""The names that scripts and dashboards depend on: flags and metrics."""

import http.client
import re

from places import run
from wire import running

COMMANDS = ["gpu-topkd", "gpu-topk", "gpu-topk info", "gpu-topk stats", "gpu-topk bench"]
COMMANDS += [
    f"gpu-topk {name}" for name in ("sample", "load", "search", "export", "list", "drop", "bench search")
]


def flags(programs):
    for command in COMMANDS:
        program, *words = command.split()
        usage = run(programs / program, *words, "--help")
        for short, long in re.findall(r"^ +(?:(-\w), )?(--[-\w]+)", usage, re.MULTILINE):
            yield from (f"{command} {flag}" for flag in (short, long) if flag)


def metrics(programs):
    with running(programs / "gpu-topkd-fake", ["--metrics=tcp:127.0.0.1:0"]) as (_, log):
        connection = http.client.HTTPConnection(re.search(r"metrics on tcp:([\d.:]+)", log)[1], timeout=60)
        connection.request("GET", "/metrics")
        page = connection.getresponse().read().decode()
        connection.close()
    yield from re.findall(r"^# TYPE (.*)", page, re.MULTILINE)
    for name, labels in re.findall(r"^(\w+)\{(.*)\}", page, re.MULTILINE):
        yield from (f"{name}{{{label}}}" for label in re.findall(r'(\w+)="', labels))


def offered(programs):
    return {*flags(programs), *metrics(programs)}
