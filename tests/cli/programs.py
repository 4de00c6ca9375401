"""Runs gpu-topk and the examples as a user would."""

import json
import subprocess

import numpy as np
from daemons import ROOT

EXAMPLES = ROOT / "client/examples"
DATA = EXAMPLES / "data"


def run(*command, stdin="", status=0):
    """Returns the finished process, which must have exited with `status`."""
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, encoding="utf-8", timeout=300
    )
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr  # they exit with 1 too
    return done


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def rank(*arguments, stdin=""):
    return strict_json(run("gpu-topk", "--json", *arguments, stdin=stdin).stdout)


def column(name, *arguments, stdin=""):
    """One of the result's lists, for each row."""
    return [row[name] for row in rank(*arguments, stdin=stdin)["rows"]]


def refusal(*arguments, stdin="", status=1):
    done = run("gpu-topk", *arguments, stdin=stdin, status=status)
    assert done.stdout == ""
    return done.stderr


def best(x, k):
    """The indices of each row's k largest, by a stable sort."""
    return np.argsort(-np.asarray(x, np.float64), axis=-1, kind="stable")[..., :k].tolist()
