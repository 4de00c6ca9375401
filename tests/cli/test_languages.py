"""The Go, Java and Ruby examples, on Debian's packages."""

import os
import subprocess

import pytest
from programs import EXAMPLES, run

JAR = "/usr/share/java/msgpack-core.jar"
EXPECTED = """\
row 0: index 1, value 2.50
row 0: index 3, value 2.50
row 1: index 0, value 9.00
row 1: index 2, value 8.25
"""


@pytest.fixture(scope="module", params=["go", "java", "ruby"])
def example(request, tmp_path_factory):
    """The command that runs the example, compiled once."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "go":
        settings = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
        if "HOME" not in os.environ:
            settings["GOCACHE"] = str(folder)
        subprocess.run(
            ["go", "build", EXAMPLES / "go/topk.go"], cwd=folder, env=os.environ | settings, check=True
        )
        return [folder / "topk"]
    if request.param == "java":
        run("javac", "-cp", JAR, "-d", folder, EXAMPLES / "java/TopK.java")
        return ["java", "-Duser.language=en", "-cp", f"{JAR}:{folder}", "TopK"]
    return ["ruby", EXAMPLES / "ruby/topk.rb"]


def test_over_a_unix_socket(example):
    assert run(*example).stdout == EXPECTED


def test_over_tcp_with_a_token(example, guarded_daemon, token_file, monkeypatch):
    monkeypatch.setenv("GPU_TOPK_ADDRESS", guarded_daemon.tcp)
    assert "unauthenticated: " in run(*example, status=1).stderr
    monkeypatch.setenv("GPU_TOPK_TOKEN", token_file.read_text().strip())
    assert run(*example).stdout == EXPECTED
