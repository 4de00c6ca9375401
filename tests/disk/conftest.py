"""Each test runs in an empty folder, where its daemons keep their collections in `data`."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/python")]
sys.path.insert(0, str(ROOT / "client/python"))


@pytest.fixture(autouse=True)
def empty_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("GPU_TOPK_TOKEN", raising=False)
    monkeypatch.chdir(tmp_path)
