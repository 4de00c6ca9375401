"""Tables, JSON and messages, whatever text they carry."""

import re
import subprocess
from pathlib import Path

import pytest
from programs import column, rank, refusal, run

AWKWARD = ['a "b" \\c', "\x1b[31mred\x07", "nul\0, del\x7f, csi\x9b", "\u202etxet\u2028", "é 茶 👩\u200d💻"]


def test_json_has_strings_for_what_it_cannot_spell():
    assert column("values", stdin="-inf 0.1 nan 1e300 inf") == [["NaN", "Infinity", 1e300, 0.1, "-Infinity"]]


def test_json_keeps_any_label():
    Path("labels").write_text("\r\n".join(AWKWARD), encoding="utf-8")
    assert column("labels", "--labels", "labels", stdin="5 4 3 2 1") == [AWKWARD]


def test_no_text_can_steer_a_terminal():
    Path("labels").write_text("\n".join(AWKWARD), encoding="utf-8")
    shown = run("gpu-topk", "--labels", "labels", stdin="5 4 3 2 1").stdout
    shown += run("gpu-topk", "-c", "v", stdin='v,\x1b[2J\n1,"\x1b]0;x\x07\n"\n').stdout
    shown += refusal("\x1b[2J.csv") + refusal(stdin="1\n\x1b[2J\n") + refusal("--\x1b[2J", status=2)
    assert not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e]", shown)
    assert "\\u001b[31mred" in shown and AWKWARD[-1] in shown


def test_a_table_names_its_rows_and_columns():
    text = "town,may,june\nOslo,11.5,-16\nLima,19,100\n"
    assert rank("-k", 1, stdin=text)["rows"][1] == {
        "label": "Lima",
        "indices": [1],
        "values": [100],
        "labels": ["june"],
    }
    assert run("gpu-topk", stdin=text).stdout.splitlines()[:6] == [
        "row 0: Oslo",
        "index  value  label",
        "    0   11.5  may",
        "    1    -16  june",
        "",
        "row 1: Lima",
    ]


def test_lost_output_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run(["gpu-topk"], input="1 2", stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("command", [[], ["info"], ["stats"]])
def test_help_and_version(command):
    shown = run("gpu-topk", *command, "--help").stdout
    assert shown.startswith(" ".join(["Usage: gpu-topk", *command])) and "--address ADDRESS" in shown
    assert max(map(len, shown.splitlines())) <= 100
    assert re.fullmatch(r"gpu-topk \d+\.\d+\.\d+\n", run("gpu-topk", *command, "--version").stdout)
