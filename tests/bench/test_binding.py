"""The ctypes binding says what the C header says."""

import ctypes
import os
import subprocess

import pytest

from binding import DTYPES, ROOT, Column, Job, KernelsError, Library, Number, SampleJob, Setting


def test_layouts_and_constants_match_the_header():
    claims = [f"GPUTOPK_{name.upper()} == {value}" for name, value in DTYPES.items()]
    structs = {"job": Job, "column": Column, "number": Number, "sample_job": SampleJob, "setting": Setting}
    for c_type, struct in ((f"gputopk_{name}", struct) for name, struct in structs.items()):
        claims.append(f"sizeof({c_type}) == {ctypes.sizeof(struct)}")
        for name, _ in struct._fields_:
            field = getattr(struct, name)
            claims.append(f"offsetof({c_type}, {name}) == {field.offset}")
            claims.append(f"sizeof((({c_type} *)0)->{name}) == {field.size}")
    source = "#include <gputopk/kernels.h>\n" + "".join(f'_Static_assert({c}, "{c}");\n' for c in claims)
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", f"-I{ROOT}/kernels/include", "-xc", "-"]
    compiled = subprocess.run(command, input=source, text=True, capture_output=True)
    assert compiled.returncode == 0, compiled.stderr


def test_a_failure_is_raised_with_its_cause():
    with pytest.raises(KernelsError, match="dtype"):
        Library().select_cpu(Job(rows=1, n=1, k=1))
