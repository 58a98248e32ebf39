import os
import shutil
from contextlib import closing
from itertools import islice

import numpy as np
import pytest

from voxproof.corrupt import augmentation, parse_corruptions
from voxproof.encode import Grid, PointSet, voxelize
from voxproof.errors import VoxproofError
from voxproof.feed import param_str
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Feed, Sources
from voxproof.feed.tensors import clean_tensors
from voxproof.io import Item, index, read_cloud, write_cloud
from voxproof.paths import cache_folder

SMALL = Grid(size=8, occupancy="density")


def source(folder, **settings):
    return BatchSource(Feed(**{"sources": Sources((str(folder),)), "encoding": SMALL, "batch_size": 4, **settings}))


def same(first, second):
    return all(map(np.array_equal, first, second, strict=False))


def test_each_epoch_serves_every_object_once_with_its_label(clouds):
    items = index(clouds).train
    expected = sorted(
        (voxelize(read_cloud(i.path).points, size=8, occupancy="density").tobytes(), i.label) for i in items
    )
    batches = [source(clouds, batch_size=len(items)).batch(number) for number in range(2)]
    for grids, labels in batches:
        assert sorted(zip((grid.tobytes() for grid in grids), labels, strict=True)) == expected
    assert not same(*batches)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"corruptions": parse_corruptions([20], ["1%"])},
        {"encoding": PointSet(points=16)},
        {"augment": augmentation(stretch=0.2, noise=2)},
    ],
)
def test_a_batch_depends_only_on_settings_seed_and_number(clouds, settings):
    with closing(source(clouds, **settings).stream(6)) as stream:
        streamed = list(islice(stream, 4))
    assert same(streamed[3], source(clouds, **settings).batch(9))
    assert not same(streamed[3], source(clouds, seed=1, **settings).batch(9))
    halves = [source(clouds, **settings).batch(9, rank, 2) for rank in range(2)]
    assert same(streamed[3], [np.concatenate(pair) for pair in zip(*halves, strict=True)])
    assert same(streamed[3], source(clouds).batch(9)) == (not settings)


def test_balance_evens_out_the_classes(clouds, tmp_path):
    cloud = next(clouds.rglob("*.pcd"))
    for name, count in (("few", 5), ("many", 41)):
        for split, files in (("train", count), ("val", 1), ("test", 1)):
            (tmp_path / name / split).mkdir(parents=True)
            for number in range(files):
                shutil.copy(cloud, tmp_path / name / split / f"{number}.pcd")
    for balance, share in ((0, 41 / 46), (1, 0.5)):
        assert source(tmp_path, num_classes=2, batch_size=46, balance=balance).batch(0)[1].mean() == pytest.approx(
            share
        )


def test_smoothed_targets(clouds):
    _, labels, targets = source(clouds, label_smoothing=0.1).batch(0)
    assert np.allclose(targets, 0.9 * np.eye(10)[labels.astype(int)] + 0.01)


def test_a_changed_file_or_a_damaged_entry_gives_no_stale_tensor(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXPROOF_CACHE", str(tmp_path / "cache"))
    item = Item(tmp_path / "a.pcd", "a.pcd", 0)
    for seed in range(2):
        points = np.random.default_rng(seed).random((50, 3), np.float32)
        write_cloud(item.path, points)
        os.utime(item.path, (1, 1))
        assert same(clean_tensors(item, SMALL), SMALL.encode(points))
        assert same(clean_tensors(item, Grid(size=8)), Grid(size=8).encode(points))
    entries = [path for path in cache_folder().rglob("*") if path.is_file()]
    assert len(entries) == 4
    for path in entries:
        path.write_bytes(path.read_bytes()[:16])
    assert same(clean_tensors(item, SMALL), SMALL.encode(points))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"batchsize": 4}', "unknown field `batchsize`"),
        ('{"encoding": {"type": "grid", "sise": 4}}', "unknown field `sise`"),
        ('{"batch_size": "4"}', "batch_size"),
        ('{"split": "val"}', "split must be one of"),
        ("{'batch_size': 4}", "JSON is malformed"),
    ],
)
def test_parameters_are_checked(text, cause):
    with pytest.raises(VoxproofError, match=cause):
        param_str.parse(text)


def test_a_feed_that_the_first_release_stored_is_written_back_as_it_was():
    """A run's fingerprint covers this text."""
    stored = (
        '{"source": "data/clouds", "split": "train", "num_classes": 10, "batch_size": 32, "encoding": {"type": '
        '"fitted", "size": 32, "points": 8192}, "augment": {"mirror": true, "stretch": 0.15, "occlusion": 40.0, '
        '"noise": 30.0, "thin_to": 256}, "balance": 0.7, "label_smoothing": 0.1}'
    )
    assert param_str.write(param_str.parse(stored)) == stored
