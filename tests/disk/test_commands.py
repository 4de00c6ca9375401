"""`gpu-topkd backup` and `restore` with no daemon running, on the file that stands for format 1."""

import os
import shutil
import struct
import tempfile
from pathlib import Path

import pytest
from daemons import PROGRAM
from files import VERSION_1, command, read, sql

ROWS = {
    0: (struct.pack("<2q", -(2**63), -1), struct.pack("<2e", 3, 4)),
    3: (struct.pack("<2q", 30, 1), struct.pack("<2e", 1, 2)),
    2**63 - 1: (struct.pack("<2q", 2**63 - 1, 1), struct.pack("<2e", -0.5, 2**-24)),
}
SETTINGS = [2, "l2", "float16", "time,group", 2, 3]


@pytest.fixture(autouse=True)
def old(empty_folder):
    shutil.copy(VERSION_1, "old")


def test_format_1_is_restored_and_backed_up_unchanged():
    assert read("old") == (["docs", *SETTINGS], ROWS)
    assert "restored docs: version 2, with 3 vectors" in command("restore --data-dir a/data old")
    assert "backed up docs: version 2, with 3 vectors" in command("backup --data-dir a/data docs new")
    assert sorted(os.listdir()) == ["a", "new", "old"]
    assert Path("old").read_bytes() == VERSION_1.read_bytes()
    assert read("new") == (["docs", *SETTINGS], ROWS)
    assert [path for path in [Path("new"), *Path("a").rglob("*")] if path.stat().st_mode & 0o077] == []


def test_a_restore_may_give_another_name():
    command("restore --data-dir data old -- -other")
    assert read("data/-other.collection") == (["-other", *SETTINGS], ROWS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 2", "format version 2, from a newer release"),
        ("UPDATE rows SET vector = x'00000000' WHERE id = 3", "the row with id 3 does not match"),
        ("PRAGMA application_id = 0", "does not begin as a collection does"),
    ],
)
def test_a_bad_file_is_copied_neither_way(change, cause):
    sql("old", change)
    errors = command("restore --data-dir data old", 1)
    assert cause in errors and "old: " in errors
    assert list(Path().glob("data/*.collection")) == list(Path().glob("data/.*")) == []
    os.renames("old", "data/docs.collection")
    assert cause in command("backup --data-dir data docs new", 1)
    assert os.listdir() == ["data"]


def test_nothing_is_replaced_or_removed():
    command("restore --data-dir data old")
    assert "never replaced" in command("restore --data-dir data old", 1)
    for name in ("taken", "new-wal", ".gpu-topkd-token"):
        Path(name).write_text("mine")
    assert "taken: it exists already" in command("backup --data-dir data docs taken", 1)
    assert "new-wal: SQLite would" in command("backup --data-dir data docs new", 1)
    command("backup --data-dir data docs free")
    assert [Path(name).read_text() for name in ("taken", "new-wal", ".gpu-topkd-token")] == ["mine"] * 3


def test_a_copy_that_does_not_fit_leaves_nothing():
    command("restore --data-dir data old")
    limited = ("prlimit", "--fsize=36000", PROGRAM)
    assert "new: cannot write to the disk" in command("backup --data-dir data docs new", 1, limited)
    assert sorted(os.listdir()) == ["data", "old"]


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("backup docs new", 2, "--data-dir is required"),
        ("backup --data-dir . docs", 2, "NAME and FILE are required"),
        ("backup --data-dir . ../docs new", 2, "NAME must be"),
        ("backup --data-dir . docs new more", 2, "more: unexpected argument"),
        ("backup --data-dir . docs new", 1, "docs.collection: cannot read the file: No such file"),
        ("backup --data-dir absent docs new", 1, "absent: cannot open the folder"),
        ("restore --data-dir data", 2, "FILE is required"),
        ("restore --data-dir data old a/b", 2, "NAME must be"),
        ("restore --data-dir data absent", 1, "absent: cannot read the file: No such file"),
        ("backup --data-dir . docs -", 2, "does not stand for a pipe"),
        ("restore --data-dir data \x1b[2J", 1, r"restore: \x1b[2J: cannot read"),
        pytest.param("restore --data-dir data " + "deep/" * 99, 1, "No such file", id="a long path"),
        ("restore --data-dir data .", 1, "Is a directory"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(line, status, cause):
    assert cause in command(line, status)
    assert os.listdir() == ["old"]


@pytest.mark.skipif(os.geteuid() != 0, reason="changing users takes root")
def test_root_leaves_the_folder_to_its_owner():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, 61001, 61002)
        command(f"restore --data-dir {folder} old")
        command(f"backup --data-dir {folder} docs new")
        assert {(path.stat().st_uid, path.stat().st_gid) for path in Path(folder).iterdir()} == {
            (61001, 61002)
        }
