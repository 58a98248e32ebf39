import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from voxproof import cache
from voxproof.errors import VoxproofError


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXPROOF_CACHE", str(tmp_path))
    return tmp_path


def is_made(subject, state=0):
    calls = []
    assert cache.remembered("test", subject, state, lambda: calls.append(1) or bytes(8000)) == bytes(8000)
    return bool(calls)


def test_a_new_state_replaces_the_entry(folder):
    assert [is_made("a", state) for state in (0, 0, 1, 1)] == [True, False, True, False]
    assert cache.usage().entries == 1


def test_the_least_recently_used_go_first_and_the_limit_holds(folder, monkeypatch):
    monkeypatch.setenv("VOXPROOF_CACHE_GB", "0.0002")
    for number in range(60):
        assert is_made(number)
        assert is_made("favourite") == (number == 0)
        assert cache.usage().size <= 200_000
        for path in folder.glob("v2/test/*/*"):
            os.utime(path, (0, path.stat().st_mtime - 100))
    assert [is_made(number) for number in (59, 45, 0)] == [False, False, True]
    monkeypatch.setenv("VOXPROOF_CACHE_GB", "0")
    assert is_made("new") and is_made("new")
    monkeypatch.setenv("VOXPROOF_CACHE_GB", "lots")
    with pytest.raises(VoxproofError, match="VOXPROOF_CACHE_GB must be"):
        is_made(0)


def test_old_entries_are_deleted_and_other_peoples_files_never(folder, cli):
    hashed = f"ab/{'c' * 30}"
    theirs = ["notes.txt", "v1/clouds/ab/chair.pcd", f"v1/md5/{hashed}", f"v2/md5/{hashed}", f"store/{hashed}"]
    for name in (*theirs, f"v1/tensors/{hashed}", f"v1/clouds/{hashed}.pcd"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    (folder / "v1/models").symlink_to(folder / "store")
    is_made("a")
    assert not (folder / "v1/tensors").exists()
    before = json.loads(cli("cache", "--json").out)
    after = json.loads(cli("cache", "--clear", "--json").out)
    assert (before["entries"] - after["entries"], after["limit"]) == (1, 5_000_000_000)
    assert {str(path.relative_to(folder)) for path in folder.rglob("[!.]*") if path.is_file()} == set(theirs)


def test_kernels_and_the_cache_do_without_a_folder_to_write_in(tmp_path):
    # Files stand where the folders would be, since permissions do not stop root.
    (blocked := tmp_path / "__pycache__").touch()
    (tmp_path / "mine.py").write_text(
        "from voxproof import cache, jit\n"
        "@jit.kernel\ndef double(x):\n    return 2 * x\n"
        "print(cache.remembered('test', 0, 0, lambda: bytes(double(1))), cache.usage().entries)"
    )
    environment = {"HOME": str(blocked), "PATH": os.environ["PATH"]}
    done = subprocess.run([sys.executable, tmp_path / "mine.py"], env=environment, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("b'\\x00\\x00' 0\n", "")


def test_every_module_with_kernels_loads_where_numba_cannot_keep_them():
    package = Path(cache.__file__).parent
    modules = [
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for path in package.rglob("*.py")
        if "cache=" in path.read_text(encoding="utf-8")
    ]
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    subprocess.run([sys.executable, "-c", f"import {', '.join(modules)}"], env=environment, check=True)
