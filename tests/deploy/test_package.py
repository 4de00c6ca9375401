"""The Debian package, unpacked into a folder: installing it would change the machine."""

import pytest

from deployed import BUILD, assert_serves, need, run, running


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    need("dpkg-deb", "dpkg-shlibdeps", "file")
    folder = tmp_path_factory.mktemp("package")
    run(
        "cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, "-DCPACK_DEBIAN_COMPRESSION_TYPE=gzip"
    )
    (package,) = folder.glob("gpu-topkd_*.deb")
    run("dpkg-deb", "--raw-extract", package, folder / "root")
    return folder / "root"


def test_its_programs_serve(unpacked, tmp_path):
    address = f"unix:{tmp_path}/socket"
    with running(unpacked / "usr/bin/gpu-topkd", "--backend=cpu", "--listen", address):
        assert_serves(unpacked / "usr", address)


def test_it_holds_the_installed_tree_and_the_settings(unpacked, prefix):
    def names(folder):
        return sorted(path.name for path in folder.rglob("*") if path.is_file())

    assert names(unpacked / "usr") == names(prefix)
    assert (unpacked / "DEBIAN/conffiles").read_text() == "/etc/default/gpu-topkd\n"
    assert "GPU_TOPKD_OPTIONS=" in (unpacked / "etc/default/gpu-topkd").read_text()


def test_it_depends_on_its_libraries_and_not_on_a_driver(unpacked):
    (depends,) = (
        line for line in (unpacked / "DEBIAN/control").read_text().splitlines() if "Depends:" in line
    )
    assert all(library in depends for library in ("libuv1", "libsqlite3-0", "libxxhash0"))
    assert "cuda" not in depends
    assert "nvidia" not in depends
