import hashlib
from collections import Counter

import pytest

from voxproof.errors import VoxproofError
from voxproof.io import file_keys, find_files, index

SPLITS = ("train", "validation", "test")


def tree(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def numbered(pattern, count):
    return [pattern.format(number) for number in range(count)]


def keys(dataset):
    return [[item.key for item in dataset.split(split)] for split in SPLITS]


def counts(dataset):
    return [Counter(dataset.classes[item.label] for item in dataset.split(split)) for split in SPLITS]


def test_find_files_skips_litter_and_follows_links_without_looping(tmp_path):
    litter = ["__MACOSX/a/x.off", "a/._x.off", "a/.DS_Store", ".git/x.off", "README.md", "a/.partial-12.pcd"]
    root = tree(tmp_path / "root", ["a b/É.OFF", "a/x.off", *litter])
    (root / "linked").symlink_to(tree(tmp_path / "elsewhere", ["y.pcd"]))
    (root / "a/loop").symlink_to(root)
    assert find_files(root) == [root / "a/x.off", root / "a b/É.OFF", root / "linked/y.pcd"]
    assert find_files(root / "a/x.off") == [root / "a/x.off"]
    with pytest.raises(VoxproofError, match="missing: No such file"):
        find_files(root / "missing")


@pytest.mark.parametrize("pattern", ["{0}/{1}/{{}}.off", "{1}/{0}/{{}}.pcd", "{0}/{1}/maker/{{}}/model.obj"])
def test_given_splits_are_kept_and_a_tenth_of_train_validates(tmp_path, pattern):
    sizes = {("bed", "Train"): 40, ("bed", "TEST"): 3, ("desk", "train"): 20, ("sofa", "test"): 2}
    names = [name for place, count in sizes.items() for name in numbered(pattern.format(*place), count)]
    dataset = index(tree(tmp_path, [*names, "README.txt", "metadata.csv"]))
    assert dataset.classes == ("bed", "desk", "sofa")
    assert counts(dataset) == [{"bed": 36, "desk": 18}, {"bed": 4, "desk": 2}, {"bed": 3, "sofa": 2}]
    assert sorted(item.name for item in dataset.split("all")) == sorted(names)
    assert all(item.path == tmp_path / item.name for item in dataset.split("all"))


def test_a_validation_folder_is_used(tmp_path):
    dataset = index(tree(tmp_path, ["a/train/1.off", "a/train/2.off", "a/val/3.off", "a/test/4.off"]))
    assert keys(dataset) == [["a/train/1", "a/train/2"], ["a/val/3"], ["a/test/4"]]


def test_an_unsplit_tree_is_split_by_the_hash_of_its_keys(tmp_path):
    dataset = index(tree(tmp_path, numbered("a/{}.off", 50) + numbered("b/{}.off", 25)))
    assert counts(dataset) == [{"a": 36, "b": 18}, {"a": 4, "b": 2}, {"a": 10, "b": 5}]
    ranked = sorted(numbered("b/{}", 25), key=lambda key: hashlib.sha256(key.encode()).digest())
    assert {item.key for item in dataset.test if item.label == 1} == set(ranked[-5:])


@pytest.mark.parametrize(("each", "expected"), [(1, [2, 0, 0]), (2, [2, 1, 1]), (3, [2, 2, 2])])
def test_tiny_sets_fill_every_split_that_they_can(tmp_path, each, expected):
    dataset = index(tree(tmp_path, numbered("a/{}.off", each) + numbered("b/{}.off", each)))
    assert list(map(len, keys(dataset))) == expected
    assert {item.label for item in dataset.train} == {0, 1}


def test_meshes_their_clouds_and_their_views_split_alike(tmp_path):
    names = [*numbered("a/{}.off", 20), *numbered("a/{}.ply", 10), *numbered("cafe\u0301/v1.{}.off", 10)]
    meshes = index(tree(tmp_path / "meshes", names))
    stems = [item.key for item in meshes.split("all")]
    assert {"a/0.off", "a/0.ply", "a/10", "caf\u00e9/v1.0"} <= set(stems)
    assert keys(index(tree(tmp_path / "clouds", [f"{stem}.pcd" for stem in stems]))) == keys(meshes)
    views = index(tree(tmp_path / "views", [f"{stem}.view0{view}.pcd" for stem in stems for view in range(3)]))
    for view_keys, mesh_keys in zip(keys(views), keys(meshes), strict=True):
        assert Counter(key[:-7] for key in view_keys) == dict.fromkeys(mesh_keys, 3)


def test_keys_never_collide():
    assert file_keys(["a.off", "a.ply", "a.off.pcd", "b.OFF"]) == ["a.off", "a.ply", "a.off.pcd", "b"]


def test_a_models_classes_set_the_labels(tmp_path):
    tree(tmp_path, ["bed/test/1.off"])
    dataset = index(tmp_path, ["sofa", "bed"])
    assert (dataset.classes, dataset.test[0].label, dataset.train) == (("sofa", "bed"), 1, ())
    with pytest.raises(VoxproofError, match="unknown class 'bed'; the model knows sofa"):
        index(tmp_path, ["sofa"])
    with pytest.raises(VoxproofError, match="the split must be"):
        dataset.split("root")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["README.md"], "no files ending in"),
        (["1.off", "2.off"], "'1.off' is in no class folder"),
        (["train/1.off", "test/2.off"], "in no class folder"),
        (["a/train/1.off", "b/2.off"], "'a/train/1.off' and 'b/2.off' follow different layouts"),
        (["a/train/1.off", "test/b/2.off"], "different layouts"),
        (["set/a/train/1.off", "set/b/train/1.off"], "every file is inside 'set'"),
        (["set/a/1.off", "set/b/1.off"], "every file is inside 'set'"),
        (["one/a/train/1.off", "two/a/train/1.off"], "cannot tell which folder"),
    ],
)
def test_an_ambiguous_tree_is_refused(tmp_path, names, cause):
    with pytest.raises(VoxproofError, match=cause):
        index(tree(tmp_path, names))


def test_a_list_takes_classes_and_splits_from_its_paths(tmp_path):
    tree(tmp_path, ["clouds/tv stand/train/my 1.pcd", "clouds/bed/test/2.pcd", "clouds/bed/test/3.pcd"])
    lines = "\ufeff# mine\r\n./clouds/tv stand/train/my 1.pcd\r\n\r\nclouds\\bed\\test\\2.pcd\r\n"
    (tmp_path / "list.txt").write_text(f"{lines}{tmp_path}/clouds/bed/test/3.pcd")
    dataset = index(tmp_path / "list.txt")
    assert counts(dataset) == [{"tv stand": 1}, {}, {"bed": 2}]
    assert dataset.train[0].name == "clouds/tv stand/train/my 1.pcd"
    assert all(item.path.is_file() for item in dataset.split("all"))


def test_a_list_finds_accents_in_either_unicode_form(tmp_path):
    (tree(tmp_path, ["\u00e91.pcd", "e\u03012.pcd"]) / "list.txt").write_text("e\u03011.pcd a\n\u00e92.pcd b")
    items = index(tmp_path / "list.txt").train
    assert [(item.key, item.path.is_file()) for item in items] == [("\u00e91", True), ("\u00e92", True)]


def test_numbered_labels_keep_their_numbers(tmp_path):
    tree(tmp_path, numbered("scan {}.pcd", 12))
    (tmp_path / "list.txt").write_text("\n".join(numbered("scan {0}.pcd {0}", 12)))
    assert all(item.key == f"scan {item.label}" for item in index(tmp_path / "list.txt").split("all"))


@pytest.mark.parametrize(
    "text",
    ["a.pcd tv stand\nb.pcd\tbed\n", 'path,label\n"a.pcd","tv stand"\n,\nb.pcd,bed,\n', "a.pcd; tv stand\nb.pcd ; bed"],
)
def test_labels_may_be_typed_or_saved_from_a_spreadsheet(tmp_path, text):
    (tree(tmp_path, ["a.pcd", "b.pcd"]) / "list.txt").write_text(text)
    dataset = index(tmp_path / "list.txt")
    assert {item.key: dataset.classes[item.label] for item in dataset.train} == {"a": "tv stand", "b": "bed"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no files"),
        ("a.pcd 0\nb 1", "line 2: expected a mesh or cloud's path"),
        ("b 1\na.pcd 0", "line 1: expected a mesh or cloud's path"),
        ("a.pcd 0\nc.pcd 1", "line 2: there is no file 'c.pcd'"),
        ("a.pcd 0\n./a.pcd 1", "line 2: './a.pcd' is listed twice"),
        ("a.pcd 0\nb.pcd", "'b.pcd' has no label"),
        ("a.pcd,bed,train\nb.pcd,bed,test", "line 1: expected"),
        ("a.pcd", "in no class folder"),
    ],
)
def test_a_faulty_list_is_refused(tmp_path, text, cause):
    (tree(tmp_path, ["a.pcd", "b.pcd"]) / "list.txt").write_text(text)
    with pytest.raises(VoxproofError, match=f"list.txt: .*{cause}"):
        index(tmp_path / "list.txt")
