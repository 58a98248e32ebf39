"""Grids written out for other programs: `.npy`, and the HDF5 and LMDB that Caffe's stock layers read."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from voxproof.encode import Grid, Tensor
from voxproof.errors import VoxproofError
from voxproof.feed.checks import survey
from voxproof.feed.tensors import clean_tensors
from voxproof.io import SUFFIXES, Dataset, Item, find_files, index
from voxproof.io.atomic import atomic
from voxproof.io.dataset import empty_split
from voxproof.io.derive import Outcome
from voxproof.io.hdf5 import create_hdf5
from voxproof.parallel import run_jobs
from voxproof.progress import log, track
from voxproof.scan.loading import load_points
from voxproof.seeding import digest
from voxproof.settings import Settings, require

FORMAT = 1
# HDF5Data loads a whole file into memory.
HDF5_BYTES = 1 << 30
_LMDB_TRANSACTION = 64
_PAPER_GRID = Grid()

type Rows = Iterator[tuple[Tensor, int]]
type Reserve = Callable[[Path], Path]
"""From an output's path, the path to write it under. All outputs take their places together at the end."""


class GridIndex(Settings, frozen=True):
    """`<output>.json`: row i is `objects[i]`, of class `classes[labels[i]]`."""

    format: int
    encoding: Grid
    classes: tuple[str, ...]
    objects: tuple[str, ...]
    labels: tuple[int, ...]


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def _write_npy(path: Path, reserve: Reserve, rows: Rows, count: int, grid: Grid) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (count, *grid.shapes["data"])}
    with reserve(path).open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for tensor, _ in rows:
            file.write(tensor.data)


def _write_hdf5(path: Path, reserve: Reserve, rows: Rows, count: int, grid: Grid) -> None:
    per_file = max(1, HDF5_BYTES // (4 * grid.size**3))
    sizes = [min(per_file, count - start) for start in range(0, count, per_file)]
    parts = [path, *(path.with_stem(f"{path.stem}-{number}") for number in range(1, len(sizes)))]
    reserve(_beside(path, ".txt")).write_text("".join(f"{part}\n" for part in parts))
    for part, size in zip(parts, sizes, strict=True):
        with create_hdf5(reserve(part)) as file:
            data, labels = file.create_dataset("data", (size, *grid.shapes["data"]), "f4"), np.empty(size, np.float32)
            for row, (tensor, label) in enumerate(islice(rows, size)):
                data[row], labels[row] = tensor, label
            file["label"] = labels


def _write_lmdb(path: Path, reserve: Reserve, rows: Rows, count: int, grid: Grid) -> None:
    import lmdb

    from voxproof.nets.schema import Datum

    def record(tensor: Tensor, label: int) -> bytes:
        datum = Datum(channels=grid.size, height=grid.size, width=grid.size, label=label)
        if grid.occupancy == "binary":
            datum.data = tensor.astype(np.uint8).tobytes()
        else:
            datum.float_data.extend(tensor.ravel().tolist())
        return datum.SerializeToString()

    room = count * (6 * grid.size**3 + 16384) + (16 << 20)
    records = ((b"%08d" % row, record(*pair)) for row, pair in enumerate(rows))
    try:
        with lmdb.open(str(reserve(path)), map_size=room, sync=False) as database:
            while batch := list(islice(records, _LMDB_TRANSACTION)):
                with database.begin(write=True) as transaction:
                    transaction.cursor().putmulti(batch, append=True)
    except lmdb.Error as error:
        raise VoxproofError(f"{path}: {error}") from None


_WRITERS = {".npy": _write_npy, ".h5": _write_hdf5, ".lmdb": _write_lmdb}


def _objects(source: Path) -> Dataset:
    """A data set; or a file, or a folder with no class folders, as one class."""
    if source.is_file() and source.suffix.lower() not in SUFFIXES:
        return index(source)
    files = find_files(source)
    require(files, f"{source}: no file here ends in {', '.join(SUFFIXES)}")
    if any(source not in (file, file.parent) for file in files):
        return index(source)
    folder = files[0].parent
    return Dataset(folder, (folder.resolve().name,), tuple(Item(file, file.name, 0) for file in files), (), ())


def _groups(dataset: Dataset, destination: Path, split: str | None) -> dict[Path, Sequence[Item]]:
    """The objects of each output. A set's own test folders never share an output with its training objects unasked."""
    if split or not dataset.own_test:
        return {destination: dataset.split(split or "all")}
    return {
        destination: dataset.train + dataset.validation,
        destination.with_stem(f"{destination.stem}-test"): dataset.test,
    }


def voxelize_files(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    grid: Grid = _PAPER_GRID,
    *,
    split: str | None = None,
    force: bool = False,
) -> Outcome:
    """Write the grids of a file or a data set for other programs. docs/tensors.md describes the outputs.

    Args:
        source: A mesh, a cloud or a data set.
        destination: A path that ends in `.npy`, `.h5` or `.lmdb`.
        grid: By default, the paper's 32³ adaptive binary grid.
        split: Write only "train", "validation" or "test", or "all" in one output.
        force: Replace an output that exists.

    Example:
        `voxelize_files("clouds", "grids.h5", Grid(size=64))`
    """
    source, destination = Path(source), Path(destination)
    require(destination.suffix in _WRITERS, f"{destination}: the output must end in {', '.join(_WRITERS)}")
    require(source.exists(), f"{source}: no such file or folder")
    dataset = _objects(source)
    inputs = {item.path.resolve() for item in dataset.split("all")}
    outcome = Outcome()
    with ExitStack() as stack:

        def reserve(path: Path) -> Path:
            require(path.resolve() not in inputs, f"{path}: the output would replace an input")
            require(force or not path.exists(), f"{path}: exists; choose another destination, or pass --force")
            partial_path = stack.enter_context(atomic(path))
            if path.is_dir():
                require((path / "data.mdb").exists(), f"{path} is a folder, and not an LMDB to replace")
                stack.push(lambda failure, *_: None if failure else shutil.rmtree(path))
            return partial_path

        if source.resolve() in inputs and destination.suffix == ".npy":
            np.save(reserve(destination), grid.encode(load_points(source))[0])
            return Outcome(made=1)
        for path, items in _groups(dataset, destination, split).items():
            require(items, empty_split(source, split or "train"))
            faults = {item: facts.fault for item, facts in zip(items, survey(items), strict=True) if facts.fault}
            for fault in faults.values():
                log.error(fault)
            outcome.failures += faults.values()
            # Caffe's Data layer reads in the stored order, so classes must not come in runs.
            usable = sorted((item for item in items if item not in faults), key=lambda item: digest(item.key))
            require(usable, f"{source}: there is no object to write to {path}")
            _write(path, reserve, usable, dataset.classes, grid)
            outcome.made += len(usable)
    return outcome


def _write(path: Path, reserve: Reserve, items: Sequence[Item], classes: tuple[str, ...], grid: Grid) -> None:
    names, labels = tuple(item.name for item in items), tuple(item.label for item in items)
    manifest = GridIndex(format=FORMAT, encoding=grid, classes=classes, objects=names, labels=labels)
    reserve(_beside(path, ".json")).write_text(manifest.to_json(), encoding="utf-8")
    tensors = track(run_jobs(partial(clean_tensors, encoding=grid), items), "Writing", len(items), "grids")
    rows = ((tensor, label) for (tensor,), label in zip(tensors, labels, strict=True))
    _WRITERS[path.suffix](path, reserve, rows, len(items), grid)
    log.info("%s: %d grids", path, len(items))
