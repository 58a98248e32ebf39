import os
import sys
from collections import namedtuple

import pytest

from voxproof.cli import main
from voxproof.demo.furniture import write_furniture
from voxproof.engines.caffe.install import MISSING, find_caffe
from voxproof.progress import log
from voxproof.scan.convert import convert
from voxproof.scan.scanner import Scan

Finished = namedtuple("Finished", "status out err")

# The hub's client hands this to epoll while it connects, and over 24 days overflows there.
if timeout := os.environ.get("HF_HUB_ETAG_TIMEOUT"):
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(timeout), 86_400))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["VOXPROOF_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def caffe():
    return find_caffe() or pytest.fail(MISSING)


@pytest.fixture(scope="session")
def meshes(tmp_path_factory):
    """Ten classes of four training meshes and one test mesh. Read only."""
    folder = tmp_path_factory.mktemp("meshes")
    write_furniture(folder, train=4, test=1)
    return folder


@pytest.fixture(scope="session")
def clouds(meshes, tmp_path_factory):
    """Sparse clouds of `meshes`. Read only."""
    folder = tmp_path_factory.mktemp("clouds")
    assert convert(meshes, folder, Scan(leaf=2.0, resolution=64)).made == 50
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process. Returns the exit status and both outputs."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["voxproof", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        return Finished(1, out, f"{err}{code}\n") if isinstance(code, str) else Finished(code or 0, out, err)

    yield run
    log.handlers, log.propagate = [], True
    log.setLevel("NOTSET")
