import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from tqdm import tqdm

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.io import index
from voxproof.io.fetch import SOURCES, Source, fetch

MESH = b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"
NAMES = [f"class{number}/{split}/a.off" for number in range(10) for split in ("train", "test")]
MEMBERS = [f"ModelNet10/{name}" for name in NAMES]


def zipped(names, content=MESH, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        for name in names:
            archive.writestr(name, content)
    return stream.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """A loopback server, which also stands in for the official address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.body, server.withheld, server.requests = 200, zipped(MEMBERS), 0, 0
        server.url = f"http://127.0.0.1:{server.server_port}/ModelNet10.zip"
        official = Source(server.url, 10, len(server.body), hashlib.sha256(server.body).hexdigest())
        monkeypatch.setitem(SOURCES, "modelnet10", official)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_folder_becomes_the_data_set_once(server, tmp_path, capsys):
    folder = fetch("modelnet10", tmp_path / "new/data")
    assert len(index(folder).classes) == 10
    assert (folder / NAMES[0]).read_bytes() == MESH
    output = capsys.readouterr()
    assert not output.out and not output.err
    assert fetch("modelnet10", folder) == folder
    assert server.requests == 1


def test_litter_stays_in_the_archive(server, tmp_path):
    server.body = zipped([*MEMBERS, "__MACOSX/ModelNet10/a/train/a.off", "ModelNet10/.DS_Store", "ModelNet10/README"])
    fetch("modelnet10", tmp_path, url=server.url)
    files = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {*NAMES, ".fetched-modelnet10"}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 404}, "cannot download .*404"),
        ({"withheld": 100}, "cannot download"),
        ({"body": b"<html>"}, "not a sound zip"),
        ({"body": zipped(MEMBERS).replace(b"3 0 1 2", b"3 0 2 1")}, "Bad CRC"),
        ({"body": zipped(MEMBERS[:-1])}, "does not hold 10 classes"),
        ({"body": zipped([*MEMBERS, "ModelNet10/a.off"])}, "does not fit"),
        ({"body": zipped([*MEMBERS, "../train/a.off"])}, "leads out of the folder"),
        ({"body": bytes(100_001)}, "bytes of download is over the limit"),
        ({"body": zipped(MEMBERS, bytes(10_000), zipfile.ZIP_DEFLATED)}, "bytes unpacked is over the limit"),
    ],
)
def test_a_bad_download_leaves_nothing(server, tmp_path, monkeypatch, fault, cause):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 100_000)
    vars(server).update(fault)
    with pytest.raises(VoxproofError, match=cause):
        fetch("modelnet10", tmp_path / "data", url=server.url)
    assert not any(tmp_path.iterdir())


def test_the_official_archive_must_have_its_known_size(server, tmp_path):
    server.body += b"\0"
    with pytest.raises(VoxproofError, match="not the expected"):
        fetch("modelnet10", tmp_path / "data")


def test_a_sound_archive_of_the_right_size_must_have_the_known_sum(server, tmp_path):
    server.body = zipped(MEMBERS, MESH.replace(b"3 0 1 2", b"3 0 2 1"))
    with pytest.raises(VoxproofError, match=f"SHA-256 sum {hashlib.sha256(server.body).hexdigest()}, not"):
        fetch("modelnet10", tmp_path / "data")
    assert not any(tmp_path.iterdir())


def test_every_official_source_is_https_with_a_sum():
    for source in SOURCES.values():
        assert source.url.startswith("https://") and len(bytes.fromhex(source.sha256)) == 32


@pytest.mark.parametrize("quiet", [True, False])
def test_quiet_silences_the_progress_bar(server, tmp_path, cli, monkeypatch, quiet):
    # Without its delay, the bar shows even for so short a download.
    monkeypatch.setattr("tqdm.tqdm", lambda *items, **options: tqdm(*items, **options | {"delay": 0}))
    monkeypatch.setattr("voxproof.io.fetch._MEGABYTE", 100)
    status, _, errors = cli(*["--quiet"] * quiet, "fetch", "modelnet10", tmp_path / "data")
    assert (status, "MB" in errors) == (0, not quiet)


def test_existing_data_and_unknown_names_are_refused_before_any_download(server, tmp_path):
    (tmp_path / "mine.off").write_bytes(MESH)
    with pytest.raises(VoxproofError, match="is in use"):
        fetch("modelnet10", tmp_path)
    with pytest.raises(VoxproofError, match="choose modelnet10 or modelnet40"):
        fetch("shapenet", tmp_path / "data")
    assert (server.requests, [path.name for path in tmp_path.iterdir()]) == (0, ["mine.off"])
