"""Batches from other processes."""

import itertools
import os
import shutil
from contextlib import closing

import numpy as np
import psutil
import pytest

from voxproof import Corruption, Feed, Grid, VoxproofError
from voxproof.feed import batches
from voxproof.feed.batches import BatchSource
from voxproof.feed.makers import in_processes
from voxproof.feed.settings import Sources

DAMAGE = (Corruption("yaw", 90), Corruption("occlusion", 40, 0.5, "uniform"))


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(batches, "cores", lambda: 4)


def source_of(data, **fields):
    return BatchSource(Feed(sources=Sources((str(data),)), encoding=Grid(size=6), **{"augment": DAMAGE} | fields))


def makers():
    return [each for each in psutil.Process().children() if "voxproof.feed.makers" in each.cmdline()]


@pytest.mark.parametrize(("reuse", "count"), [(1, 6), (2, 300)])
def test_they_are_the_batches_of_one_process(clouds, reuse, count):
    """The longer stream goes through three windows of examples, and its batches straddle their ends."""
    source = source_of(clouds, batch_size=84, reuse=reuse, label_smoothing=0.1, augment=DAMAGE[:1])
    with closing(source.stream(3)) as stream:
        made = list(itertools.islice(stream, count))
        assert len(makers()) == 2
    assert not makers()
    for number in {0, 1, 2, 5, 45, 46, 94, 95, 192, 193, 289, 290, 299} & set(range(count)):
        assert all(map(np.array_equal, made[number], source.batch(3 + number), strict=True))


def test_code_that_cannot_be_pickled_stays_in_this_process(clouds):
    seen = set()
    note = lambda points, level, rng: seen.add(os.getpid()) or points  # noqa: E731
    with closing(source_of(clouds, augment=Corruption(note, 1), batch_size=2).stream()) as stream:
        assert len(list(itertools.islice(stream, 3))) == 3 and not makers()
    assert seen == {os.getpid()}


def test_a_bad_file_is_named(clouds, tmp_path):
    source = source_of(data := shutil.copytree(clouds, tmp_path / "data"), batch_size=2)
    with closing(source.stream()) as stream:
        next(stream)
        for path in data.rglob("*.pcd"):
            path.write_bytes(b"nothing")
        with pytest.raises(VoxproofError, match=r"\.pcd"):
            next(stream)


def test_a_process_that_dies_is_reported():
    with in_processes(abs, 1) as call:
        assert call(-2) == 2
        makers()[0].kill()
        with pytest.raises(VoxproofError, match="killed by signal 9"):
            call(-3)
