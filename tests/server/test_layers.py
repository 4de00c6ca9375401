"""Includes run one way among the folders of server/, and the engine knows no operation."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# From the top down. "" stands for the files of server/ itself.
LAYERS = ["", "monitor", "net", "rpc", "ops", "store", "engine", "device", "memory", "base"]
SOURCES = sorted(path.relative_to(ROOT) for path in (ROOT / "server").rglob("*.[ch]"))


def layer(path):
    return LAYERS.index(path.parts[1] if len(path.parts) > 2 else "")


def includes(path):
    return [Path(name) for name in re.findall(r'^#include "(.*)"', (ROOT / path).read_text(), re.MULTILINE)]


def test_every_layer_has_sources():
    assert {layer(path) for path in SOURCES} == set(range(len(LAYERS)))


@pytest.mark.parametrize("path", SOURCES, ids=str)
def test_includes_point_down(path):
    for included in includes(path):
        assert included.parts[0] in ("server", "proto", "kernels") and ".." not in included.parts
        assert included.parts[0] != "server" or layer(included) >= layer(path), included


def test_the_engine_names_no_job():
    for path in (ROOT / "server/engine").glob("*.[ch]"):
        assert not re.search(r"gputopk_job|kernels/topk|proto/topk", path.read_text()), path
