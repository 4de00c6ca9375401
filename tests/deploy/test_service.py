"""The systemd units, as far as they can be tried without being installed."""

import re
import shlex
import shutil
import socket

import pytest

from deployed import assert_serves, need, run, running


@pytest.fixture
def units(prefix, tmp_path):
    """Copies that name the daemon by its path, since systemd looks only in /usr/local and /usr."""
    need("systemd-analyze")
    folder = shutil.copytree(prefix / "lib/systemd/system", tmp_path / "units")
    service = folder / "gpu-topkd.service"
    service.write_text(
        service.read_text().replace("ExecStart=gpu-topkd ", f"ExecStart={prefix}/bin/gpu-topkd ")
    )
    return service, folder / "gpu-topkd.socket"


def test_systemd_finds_no_fault(units):
    # It exits 0 after ignoring a misspelt setting, so its words count too.
    report = run("sh", "-c", 'systemd-analyze verify --man=no "$@" 2>&1', "sh", *units)
    assert "gpu-topkd" not in report


def test_the_service_is_hardened(units):
    report = run("systemd-analyze", "security", "--offline=true", units[0])
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 2.5


def test_the_shipped_settings_serve_an_activated_socket_and_notify(prefix, tmp_path):
    need("systemd-socket-activate")
    settings = (prefix / "share/doc/gpu-topkd/examples/gpu-topkd.env").read_text()
    options = shlex.split(re.search(r'^GPU_TOPKD_OPTIONS="(.*)"$', settings, re.MULTILINE)[1])
    activate = [
        "systemd-socket-activate",
        "-l",
        tmp_path / "socket",
        "-E",
        f"NOTIFY_SOCKET={tmp_path}/notify",
    ]

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifications:
        notifications.bind(f"{tmp_path}/notify")
        notifications.settimeout(60)
        with running(*activate, prefix / "bin/gpu-topkd", *options, until="Listening on"):
            assert_serves(prefix, f"unix:{tmp_path}/socket")
            assert b"READY=1" in notifications.recv(4096)
