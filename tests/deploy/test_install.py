"""What `cmake --install` leaves is usable from outside the source tree."""

import re
import shlex
import shutil

import pytest

from deployed import ROOT, assert_serves, need, run

EXAMPLES = ROOT / "client/examples/c"
OUTPUTS = {"basic": "1 0.9\n3 0.9\n4 0.7\n", "kernels_cpu": "1 3 4\n"}
LIBRARIES = [("gputopk", "client"), ("gputopk-kernels", "kernels")]
HEADERS = {"client": ["client", "collections", "sample"], "kernels": ["kernels"]}


def test_the_programs_serve(prefix, address):
    assert_serves(prefix, address)


@pytest.mark.parametrize(("library", "header"), LIBRARIES)
def test_a_library_exports_exactly_its_headers(prefix, libraries, library, header):
    text = "".join((prefix / f"include/gputopk/{name}.h").read_text() for name in HEADERS[header])
    declared = set(re.findall(r"GPUTOPK_API[^(;]*\b(gputopk_\w+)\(", text))
    symbols = run("nm", "--dynamic", "--defined-only", libraries / f"lib{library}.so")
    exported = {name.split("@")[0] for _, kind, name in map(str.split, symbols.splitlines()) if kind != "A"}
    assert declared
    assert exported == declared


@pytest.mark.parametrize("library", dict(LIBRARIES))
def test_a_library_has_a_versioned_soname_and_needs_no_driver(libraries, library):
    dynamic = run("readelf", "--dynamic", libraries / f"lib{library}.so", LC_ALL="C")
    assert f"soname: [lib{library}.so.0]" in dynamic
    assert not re.search(r"NEEDED.*(libcuda|libuv)", dynamic)


@pytest.mark.parametrize("compiler", ["cc -xc -std=c11", "c++ -xc++ -std=c++11", "c++ -xc++ -std=c++20"])
def test_each_header_stands_alone(prefix, compiler):
    headers = sorted(path.name for path in (prefix / "include/gputopk").iterdir())
    assert headers == ["client.h", "collections.h", "kernels.h", "sample.h", "types.h"]
    flags = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", f"-I{prefix}/include"]
    for header in headers:
        run(*compiler.split(), *flags, "-", stdin=f"#include <gputopk/{header}>\n")


@pytest.mark.parametrize(("library", "header"), LIBRARIES)
def test_cxx_links_to_a_library(prefix, libraries, tmp_path, library, header):
    function = "gputopk_last_error" if header == "client" else "gputopk_kernels_error"
    source = f"#include <gputopk/{header}.h>\nint main() {{ return !{function}(); }}\n"
    flags = [f"-I{prefix}/include", f"-L{libraries}", f"-l{library}"]
    run("c++", "-xc++", "-", *flags, "-o", tmp_path / "program", stdin=source)


@pytest.mark.parametrize(("library", "example"), [("gputopk", "basic"), ("gputopk-kernels", "kernels_cpu")])
def test_an_example_builds_through_pkg_config(libraries, address, tmp_path, library, example):
    flags = run("pkg-config", "--cflags", "--libs", library, PKG_CONFIG_PATH=libraries / "pkgconfig")
    run("cc", EXAMPLES / f"{example}.c", *shlex.split(flags), "-o", tmp_path / example)
    assert run(tmp_path / example, LD_LIBRARY_PATH=libraries, GPU_TOPK_ADDRESS=address) == OUTPUTS[example]


def test_the_examples_build_through_find_package(prefix, address, tmp_path):
    source = shutil.copytree(ROOT / "tests/deploy/consumer", tmp_path / "source")
    for example in OUTPUTS:
        shutil.copy(EXAMPLES / f"{example}.c", source)
    run("cmake", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", CMAKE_GENERATOR="Ninja")
    run("cmake", "--build", tmp_path)
    for example in OUTPUTS:
        assert run(tmp_path / example, GPU_TOPK_ADDRESS=address) == OUTPUTS[example]


@pytest.mark.parametrize(
    "command", ["gpu-topkd", "gpu-topk", "gpu-topk info", "gpu-topk stats", "gpu-topk bench"]
)
def test_a_man_page_has_every_option(prefix, command):
    need("help2man", "man")
    page = run("man", "--nh", "--manpath", prefix / "share/man", command.replace(" ", "-"), MANWIDTH="999")
    program, *words = command.split()
    usage = run(prefix / "bin" / program, *words, "--help")
    assert usage.startswith(f"Usage: {command} ")
    assert set(re.findall(r"--[-a-z]+", usage)) <= set(re.findall(r"--[-a-z]+", page))
