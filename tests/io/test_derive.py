import shutil

import numpy as np
import pytest
from support import tree_bytes

from voxproof.corrupt import Corruption
from voxproof.corrupt.files import corrupt_files
from voxproof.errors import VoxproofError
from voxproof.io import write_cloud
from voxproof.io.atomic import require_replaceable
from voxproof.io.origins import RECORD
from voxproof.scan.convert import convert
from voxproof.scan.resize import resize


@pytest.fixture(params=["convert", "corrupt", "resize"])
def derive(request, tmp_path):
    command = {
        "convert": convert,
        "corrupt": lambda *paths, **options: corrupt_files(*paths, [Corruption(kind="yaw", level=30)], **options),
        "resize": lambda *paths, **options: resize(*paths, units="mm", **options),
    }[request.param]
    return lambda source, out="out", **options: command(tmp_path / source, tmp_path / out, **options)


def put(folder, **seeds):
    for name, seed in seeds.items():
        write_cloud(folder / f"{name}.pcd", np.random.default_rng(seed).normal(size=(20, 3)))


def test_another_tree_replaces_and_removes_nothing(derive, tmp_path):
    put(tmp_path / "A", a=1, b=2, same=3)
    put(tmp_path / "B", a=4, c=2, same=3)
    derive("A")
    before = tree_bytes(tmp_path / "out")
    outcome = derive("B")
    assert (outcome.made, outcome.current, len(outcome.failures)) == (1, 1, 1)
    put(tmp_path / "B", same=5)
    assert len(derive("B").failures) == 2
    assert tree_bytes(tmp_path / "out").items() > before.items()
    assert derive("B", force=True).made == 2
    assert len(derive("A").failures) == 2


@pytest.mark.parametrize("change", ["none", "move source", "copy source", "move out", "copy out", "move both"])
def test_edits_and_moves_are_followed(derive, tmp_path, change):
    source, out = tmp_path / "work/A", tmp_path / "work/out"
    put(source, a=1, b=2, c=3, d=4, e=5)
    derive(source, out)
    action = shutil.move if change.startswith("move") else shutil.copytree
    if change.endswith("source"):
        source = action(source, tmp_path / "A2")
    elif change.endswith("out"):
        out = action(out, tmp_path / "out2")
    elif change.endswith("both"):
        source, out = (action(tmp_path / "work", tmp_path / "moved") / "A", tmp_path / "moved/out")
    put(source, a=6, **({} if change.endswith("source") else {"c": 7, "d": 8, "e": 9}))
    (source / "b.pcd").rename(source / "f.pcd")
    assert not derive(source, out).failures
    derive(source, "fresh")
    assert tree_bytes(out) == tree_bytes(tmp_path / "fresh")


def test_one_file_is_redone_after_an_edit_but_not_from_another(derive, tmp_path):
    put(tmp_path, a=1, b=2)
    derive("a.pcd", "o.pcd")
    assert "--force" in derive("b.pcd", "o.pcd").failures[0]
    put(tmp_path, a=3)
    assert derive("a.pcd", "o.pcd").made == 1


def test_outputs_in_no_record_are_adopted_only_if_they_are_current(tmp_path):
    put(tmp_path / "A", a=1, b=2, c=3)
    convert(tmp_path / "A", tmp_path / "out")
    record = tmp_path / "out" / RECORD
    record.write_bytes(record.read_bytes()[:-9])
    put(tmp_path / "A", a=4)
    assert convert(tmp_path / "A", tmp_path / "out", remedy="do this").failures[0].endswith("a.pcd; do this")
    put(tmp_path / "A", b=5)
    outcome = convert(tmp_path / "A", tmp_path / "out")
    assert (outcome.made, outcome.current, len(outcome.failures)) == (1, 1, 1)
    record.write_text('{"format": 2}')
    with pytest.raises(VoxproofError, match="later voxproof"):
        convert(tmp_path / "A", tmp_path / "out")


def test_working_on_some_files_leaves_their_twins(tmp_path):
    put(tmp_path / "A", a=1, twin=1)
    convert(tmp_path / "A", tmp_path / "out")
    convert(tmp_path / "A", tmp_path / "out", only={"a"})
    assert set(tree_bytes(tmp_path / "out")) == {"a.pcd", "twin.pcd"}


def test_only_a_marked_file_may_be_replaced(tmp_path):
    path = tmp_path / "page"
    require_replaceable(path, "mark 1")
    for content in ("mark 1" + " " * 200_000, " " * 200_000 + "mark 1"):
        path.write_text(content)
        require_replaceable(path, "mark 1")
        with pytest.raises(VoxproofError, match="made from something else"):
            require_replaceable(path, "mark 2")
