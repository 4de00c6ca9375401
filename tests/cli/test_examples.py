"""The samples, the examples that use them, and the manual's page."""

import re
import sys
from pathlib import Path

import numpy as np
from daemons import ROOT
from programs import DATA, EXAMPLES, best, column, run, strict_json

LOGITS = np.load(DATA / "logits.npy")
TOKENS = (DATA / "tokens.txt").read_text(encoding="utf-8").splitlines()


def test_the_sample_predicts_tokens():
    labels = column("labels", DATA / "logits.npy", "-k", 50, "--labels", DATA / "tokens.txt")
    assert labels == [[TOKENS[i] for i in row] for row in best(LOGITS, 50)]
    assert [row[0] for row in labels] == [" Francisco", " Thursday", " tea"]


def test_in_bfloat16_the_tie_break_changes_the_set():
    def winners(*flags):
        return set(column("labels", DATA / "logits.npy", "-k", 5, "--labels", DATA / "tokens.txt", *flags)[0])

    sure = {" Francisco", " Diego", " Jose", " Antonio"}
    assert winners() == winners("--tie-break", "prefer_larger_index") == sure | {" Rafael"}
    assert winners("--dtype", "bfloat16") == sure | {" Juan"}
    assert winners("--dtype", "bfloat16", "--tie-break", "prefer_larger_index") == sure | {" Rafael"}


def test_constrained_token():
    rows = strict_json(run(EXAMPLES / "constrained_token.sh", "--json").stdout)["rows"]
    allowed = [bool(re.fullmatch(" [a-z]{6,}", token)) for token in TOKENS]
    assert [row["indices"] for row in rows] == best(np.where(allowed, LOGITS, -np.inf), 3)
    assert rows[2]["labels"][0] == " coffee"


def test_nearest_neighbours():
    rows = strict_json(run(EXAMPLES / "nearest_neighbours.sh", "--json").stdout)["rows"]
    ids = np.loadtxt(DATA / "sentence_ids.txt", int)
    assert [row["ids"] for row in rows] == [ids[i].tolist() for i in ([0, 2, 1], [8, 10], [17, 19, 22])]
    assert "stays fresh" in rows[0]["labels"][0]


def test_merge_shards():
    ids, verdict = run(sys.executable, EXAMPLES / "merge_shards.py").stdout.splitlines()
    rounded = LOGITS.round()
    expected = [[i if rounded[r, i] >= -60 else -1 for i in row] for r, row in enumerate(best(rounded, 20))]
    assert strict_json(ids) == expected and verdict.endswith("True")


def test_the_manual():
    """Runs each `$ command` of the page, which must print the lines below it, if there are any."""
    Path("client").symlink_to(ROOT / "client")
    page = (ROOT / "docs/command-line.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```console\n(.*?)```", page, re.S)
    steps = [
        step
        for block in blocks
        for step in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M)
    ]
    assert len(steps) == page.count("\n$ ") > 5
    for command, expected in steps:
        printed = run("sh", "-c", command).stdout
        assert not expected or printed == expected, command


def test_the_manual_has_every_flag():
    page = (ROOT / "docs/command-line.md").read_text(encoding="utf-8")
    commands = ["", "stats", "sample", "load", "search", "export", "list", "drop"]
    shown = "".join(run("gpu-topk", *command.split(), "--help").stdout for command in commands)
    flags = re.compile(r"--[a-z][a-z-]+")
    assert set(flags.findall(shown)) - {"--version"} | {"--batch"} == set(flags.findall(page))
