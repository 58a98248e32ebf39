import hashlib
from collections import Counter

import pytest

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Hints
from voxproof.io import file_keys, find_files, index, index_unlabelled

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
    dataset = index(tree(tmp_path, [*names, "README.txt", "metadata.csv"]), stratified=True)
    assert dataset.classes == ("bed", "desk", "sofa")
    assert counts(dataset) == [{"bed": 36, "desk": 18}, {"bed": 4, "desk": 2}, {"bed": 3, "sofa": 2}]
    assert sorted(item.name for item in dataset.split("all")) == sorted(names)
    assert all(item.path == tmp_path / item.name for item in dataset.split("all"))


def test_a_validation_folder_is_used(tmp_path):
    dataset = index(tree(tmp_path, ["a/train/1.off", "a/train/2.off", "a/val/3.off", "a/test/4.off"]))
    assert keys(dataset) == [["a/train/1", "a/train/2"], ["a/val/3"], ["a/test/4"]]


def test_a_stratified_hold_out_ranks_each_class_by_the_hash_of_its_keys(tmp_path):
    dataset = index(tree(tmp_path, numbered("a/{}.off", 50) + numbered("b/{}.off", 25)), stratified=True)
    assert counts(dataset) == [{"a": 36, "b": 18}, {"a": 4, "b": 2}, {"a": 10, "b": 5}]
    ranked = sorted(numbered("b/{}", 25), key=lambda key: hashlib.sha256(key.encode()).digest())
    assert {item.key for item in dataset.test if item.label == 1} == set(ranked[-5:])


@pytest.mark.parametrize(("each", "expected"), [(1, [2, 0, 0]), (2, [2, 1, 1]), (3, [2, 2, 2])])
def test_tiny_stratified_sets_fill_every_split_that_they_can(tmp_path, each, expected):
    dataset = index(tree(tmp_path, numbered("a/{}.off", each) + numbered("b/{}.off", each)), stratified=True)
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
    [
        "a.pcd tv stand\nb.pcd\tbed\n",
        'path,label\n"a.pcd","tv stand"\n,\nb.pcd,bed,\n',
        "a.pcd; tv stand\nb.pcd ; bed",
        "path label\na.pcd tv stand\nb.pcd bed",
        "name,sort\na.pcd,tv stand\nb.pcd,bed",
    ],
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
        ("file,label,split,group\na.pcd,x,train,g\nb.pcd,x,test,g", "the group 'g' must lie in one split"),
        ("file,label,split\na.pcd,x,later", "line 2: the split must be"),
        ("file,label,units\na.pcd,x,yards", "line 2: units must be"),
        ('file,label,floor\na.pcd,x,"1,202"', "line 2: the floor must be"),
        ("file,label,up\na.pcd,x,0,0,1", "line 2: has more cells than the header"),
        ("file,sort,split\na.pcd,x,test", "no column is headed label"),
        ("file,label,Label\na.pcd,x,y", "two columns are headed"),
    ],
)
def test_a_faulty_list_is_refused(tmp_path, text, cause):
    (tree(tmp_path, ["a.pcd", "b.pcd"]) / "list.txt").write_text(text)
    with pytest.raises(VoxproofError, match=f"list.txt: .*{cause}"):
        index(tmp_path / "list.txt")


def placed(dataset):
    return {item.key: split for split in SPLITS for item in dataset.split(split)}


def test_objects_keep_their_splits_as_objects_and_classes_come_and_go(tmp_path):
    before = placed(index(tree(tmp_path, numbered("a/{}.off", 150) + numbered("b/{}.off", 150))))
    tree(tmp_path, numbered("a/new{}.off", 700) + numbered("c/{}.off", 1000) + numbered("b/{}.ply", 9))
    (tmp_path / "a/7.off").unlink()
    dataset = index(tmp_path)
    after = {key.removesuffix(".off").removesuffix(".ply"): split for key, split in placed(dataset).items()}
    assert before.items() - after.items() == {("a/7", before["a/7"])}
    assert [len(dataset.split(split)) / 2008 for split in SPLITS] == pytest.approx([0.72, 0.08, 0.2], abs=0.025)
    assert not dataset.own_test
    assert not dataset.own_validation


def test_every_tiny_class_is_trained_on(tmp_path):
    dataset = index(tree(tmp_path, numbered("{}/a.off", 60) + numbered("{}/b.off", 30)))
    assert {item.label for item in dataset.train} == set(range(60))
    assert dataset.test


def test_a_group_stays_in_one_split_and_a_new_class_does_not_move_it(tmp_path):
    rows = [f"{number}.pcd,{'ab'[number % 2]},Room {number // 4}\n" for number in range(120)]
    (tree(tmp_path, numbered("{}.pcd", 121)) / "list.csv").write_text("file,label,group\n" + "".join(rows))
    dataset = index(tmp_path / "list.csv")
    for each in (dataset, index(tmp_path / "list.csv", stratified=True)):
        assert len({(item.group, split) for split in SPLITS for item in each.split(split)}) == 30
    (tmp_path / "list.csv").write_text(f"file,label,group\n120.pcd,c,{dataset.test[0].group.upper()}\n" + "".join(rows))
    assert placed(index(tmp_path / "list.csv")) == placed(dataset) | {"120": "test"}


def test_a_group_gives_its_split_to_members_without_one(tmp_path):
    text = "file,label,split,group\na.pcd,x,Val,g\nb.pcd,x,,g\nc.pcd,x,,\n"
    (tree(tmp_path, ["a.pcd", "b.pcd", "c.pcd"]) / "list.csv").write_text(text)
    dataset = index(tmp_path / "list.csv")
    assert (keys(dataset), dataset.own_validation, dataset.own_test) == ([["c"], ["a", "b"], []], True, False)


@pytest.mark.parametrize(
    "text",
    [
        "file,label,split,group,units,up,floor\na 1.pcd,tv stand,train,1,m,-y,-1.5\nb.pcd,bed,test,,,,\n",
        "\ufeffsep=;\r\nMy scans;;\r\n\r\nFloor;Class;File name;Notes;SET;Group;Unit;Up axis\r\n"
        '-1,5;tv stand;a 1.pcd;"a;\nb";Training;1;Metres;0 -1 0\r\n;;;\r\n;bed;b.pcd;;TEST\r\n',
        ',name,path,label,split,group,units,up,floor\n0,x,a 1.pcd,tv stand,train,1.0,m,"0,-1,0",-1.5\n'
        "1,y,b.pcd,bed,test,,,,",
        '"file" "label" "split" "group" "units" "up" "floor"\n"1" "a 1.pcd" "tv stand" "train" 1 "m" "-y" -1.5\n'
        '"2" "b.pcd" "bed" "test" NA NA NA NA\n',
        "# file\tlabel\tsplit\tgroup\tunits\tup\tfloor\na 1.pcd\ttv stand\ttrain\t1\tm\t-Y\t-1.5\n"
        "# c.pcd\nb.pcd\tbed\ttest",
    ],
    ids=["clean", "excel", "pandas", "r", "typed"],
)
def test_a_list_with_a_header_says_what_is_known(tmp_path, text):
    (tree(tmp_path, ["a 1.pcd", "b.pcd"]) / "list.csv").write_text(text)
    dataset = index(tmp_path / "list.csv")
    assert keys(dataset) == [["a 1"], [], ["b"]]
    assert [(item.class_name, item.group, item.hints) for item in dataset.split("all")] == [
        ("tv stand", "1", Hints(units="m", up="-y", floor=-1.5)),
        ("bed", None, Hints()),
    ]


def test_letter_case_does_not_tell_classes_apart(tmp_path):
    tree(tmp_path, ["Chair/1.off", "chair/2.off", "Table/3.off"])
    assert index(tmp_path).classes == ("Table", "chair")
    found = {item.key: (item.label, item.class_name) for item in index(tmp_path, ["CHAIR", "table"]).split("all")}
    assert found == {"Chair/1": (0, "CHAIR"), "chair/2": (0, "CHAIR"), "Table/3": (1, "table")}


def test_classes_that_a_model_lacks_can_be_kept(tmp_path):
    tree(tmp_path, numbered("a/{}.off", 20) + numbered("b/{}.off", 20) + numbered("c/{}.off", 20))
    for stratified in (False, True):
        dataset = index(tmp_path, ["b"], others="keep", stratified=stratified)
        assert {(item.class_name, item.label) for item in dataset.split("all")} == {("a", -1), ("b", 0), ("c", -1)}
        assert keys(dataset) == keys(index(tmp_path, stratified=stratified))


def test_unlabelled_objects_need_no_classes(tmp_path):
    flat = index_unlabelled(tree(tmp_path / "flat", numbered("{}.pcd", 40)))
    assert (flat.classes, {(item.label, item.class_name) for item in flat.split("all")}) == ((), {(-1, "")})
    assert all(keys(flat))
    (tmp_path / "flat/list.csv").write_text("\n".join(["file", *numbered("{}.pcd", 40)]))
    assert keys(index_unlabelled(tmp_path / "flat/list.csv")) == keys(flat)
    kinds = index_unlabelled(tree(tmp_path / "kinds", ["lamp/test/1.pcd", "train/2.pcd"]))
    assert [(item.label, item.class_name) for item in kinds.train + kinds.test] == [(-1, ""), (-1, "lamp")]


def test_unknown_files_are_named_and_a_class_of_them_is_refused(tmp_path, caplog):
    quiet = ["README.md", "notes.json", "a/LICENSE", "a/1.json", "b/skin.png", "b/m.mtl"]
    tree(tmp_path, ["a/1.off", "b/1.obj", "a/2.fbx", "a/3.fbx", "b/4.blend", *quiet])
    assert index(tmp_path).keys == index(tmp_path).keys == {"a/1", "b/1"}
    assert caplog.messages == [
        f"{tmp_path}: skipped 3 files of no kind that can be read: a/2.fbx and 1 more; b/4.blend"
    ]
    with pytest.raises(VoxproofError, match=r"the class 'c' has only 1 file .*c/5\.fbx"):
        index(tree(tmp_path, ["c/5.fbx"]))


def test_tables_that_are_no_clouds_are_no_objects(tmp_path):
    tree(tmp_path, ["a/1.off", "b/1.off"])
    (tmp_path / "a/cloud.csv").write_text("x,y,z\n1,2,3\n4.5,-5e-3,6\n")
    (tmp_path / "a/labels.csv").write_text("file,label,w,h,d\n1.off,a,1,2,3\n")
    (tmp_path / "sizes.csv").write_text("class,w,h,d\na,1,2,3\n")
    assert index(tmp_path).keys == {"a/1", "b/1", "a/cloud"}


def test_the_stratified_hold_out_is_that_of_release_0_2_0(tmp_path):
    tree(tmp_path, numbered("a/{}.off", 13) + numbered("b/{}.off", 6) + numbered("c/{}.off", 2))
    assert keys(index(tmp_path, stratified=True))[1:] == [["a/4", "b/4"], ["a/0", "a/11", "a/12", "b/0", "c/1"]]


def test_text_clouds_are_objects_but_notes_lists_and_buffers_are_not(tmp_path, caplog):
    tree(tmp_path, ["bed/scene.gltf", "bed/buffer.bin", "bed/2.pcd", "chair/000001.bin"])
    (tmp_path / "chair/chair_0001.txt").write_text("0.1,0.2,0.3,0,0,1\n" * 1000)
    (tmp_path / "chair/README.txt").write_text("1 2 3\n")
    (tmp_path / "bed/2.txt").write_text("1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n")
    (tmp_path / "train.txt").write_text("chair/chair_0001.txt 0\n")
    assert index(tmp_path).keys == {"bed/scene", "bed/2", "chair/000001", "chair/chair_0001"}
    assert len(find_files(tmp_path)) == 4
    assert not caplog.messages


def test_one_cloud_is_not_taken_for_a_damaged_list(tmp_path):
    (tmp_path / "chair.PCD").write_bytes(b"\xff")
    with pytest.raises(VoxproofError, match="is one object, not a data set"):
        index(tmp_path / "chair.PCD")
