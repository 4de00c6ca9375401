import pytest

from deployed import BUILD, run, running


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installed tree, moved from where it was installed."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "before")
    return (folder / "before").rename(folder / "after")


@pytest.fixture(scope="session")
def libraries(prefix):
    return next(prefix.rglob("libgputopk.so")).parent


@pytest.fixture(scope="session")
def address(prefix, tmp_path_factory):
    """That of the installed daemon."""
    address = f"unix:{tmp_path_factory.mktemp('run')}/socket"
    with running(prefix / "bin/gpu-topkd", "--backend=cpu", "--listen", address):
        yield address
