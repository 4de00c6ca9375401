"""Reads a collection's file by docs/storage.md alone, and runs the commands that copy one."""

import contextlib
import ctypes
import sqlite3
import struct
import subprocess
from pathlib import Path

from daemons import PROGRAM

VERSION_1 = Path(__file__).with_name("version1.collection")

_xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
_xxh3.argtypes, _xxh3.restype = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int64], ctypes.c_int64


def xxh3(data, seed=0):
    return _xxh3(data, len(data), seed)


def sql(path, statement):
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=rw", uri=True)) as file, file:
        return file.execute(statement).fetchall()


def read(path):
    """Checks every checksum. Gives the settings, version and count, and {id: (attributes, vector)}."""
    assert sql(path, "SELECT * FROM pragma_application_id, pragma_user_version") == [(0x67746F70, 1)]
    ((*head, checksum),) = sql(path, "SELECT * FROM collection")
    assert checksum == xxh3(" ".join(map(str, head)).encode())
    rows = sql(path, "SELECT id, checksum, attributes, vector FROM rows WHERE place NOT IN removed")
    for id, checksum, attributes, vector in rows:
        assert checksum == xxh3(vector, xxh3(struct.pack("<q", id) + attributes))
    assert head[6] == len(rows) and (head[7] - sum(row[1] for row in rows)) % 2**64 == 0
    return head[:7], {id: (attributes, vector) for id, _, attributes, vector in rows}


def command(line, status=0, program=(PROGRAM,)):
    """What `gpu-topkd LINE` prints: its output if it is to succeed, or else its errors."""
    ended = subprocess.run([*program, *line.split()], capture_output=True, text=True, timeout=120)
    assert ended.returncode == status, ended.stderr
    return ended.stderr if status else ended.stdout
