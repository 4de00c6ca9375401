"""The systemd units, as far as they can be tried without being installed."""

import re
import shlex
import shutil
import socket

import pytest

from deployed import ROOT, assert_serves, need, run, running


@pytest.fixture
def units(prefix, tmp_path):
    """Copies that name the daemon by its path, since systemd looks only in /usr/local and /usr."""
    need("systemd-analyze")
    folder = shutil.copytree(prefix / "lib/systemd/system", tmp_path / "units")
    service = folder / "gpu-topkd.service"
    service.write_text(
        service.read_text().replace("ExecStart=gpu-topkd ", f"ExecStart={prefix}/bin/gpu-topkd ")
    )
    return service, folder / "gpu-topkd.socket", folder / "gpu-topkd-devices.service"


def assert_no_fault(units):
    # It exits 0 after ignoring a misspelt setting, so its words count too.
    report = run("sh", "-c", 'systemd-analyze verify --man=no "$@" 2>&1', "sh", *units)
    assert "gpu-topkd" not in report


def setting(unit, name):
    return " ".join(re.findall(rf"^{name}=(.*)", unit.read_text(), re.MULTILINE)).split()


def test_systemd_finds_no_fault(units):
    assert_no_fault(units)


def test_device_nodes_are_made_first_and_outside_the_sandbox(units):
    service, _, devices = units
    assert devices.name in setting(service, "Wants")
    assert devices.name in setting(service, "After")
    assert setting(devices, "Type") == ["oneshot"]
    assert setting(devices, "DevicePolicy") == setting(devices, "User") == []


def test_mps_is_hidden_until_the_manual_s_settings_are_added(units):
    service = units[0]
    assert setting(service, "PrivateTmp") == ["yes"]
    assert setting(service, "BindPaths") == []

    (choice,) = re.findall(r"```ini\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)
    service.write_text(service.read_text() + choice)
    assert setting(service, "BindPaths") == ["/tmp/nvidia-mps"]
    assert_no_fault(units)


def test_collections_lie_in_a_private_state_directory(units):
    service = units[0]
    (state,) = setting(service, "StateDirectory")
    assert setting(service, "ExecStart")[1:3] == ["--data-dir", f"%S/{state}"]
    assert setting(service, "StateDirectoryMode") == ["0700"]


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
