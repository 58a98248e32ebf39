"""Corrupted test sets, written out."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from voxproof.corrupt.corruption import Corruption, apply_all
from voxproof.io import Cloud
from voxproof.io.derive import Derivation, Outcome, derive_files
from voxproof.scan.loading import load_cloud
from voxproof.settings import require


def _corrupted(corruptions: Sequence[Corruption], seed: int, path: Path, key: str) -> Iterator[tuple[str, Cloud]]:
    yield "", apply_all(corruptions, load_cloud(path), key, seed)


def corrupt_files(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    corruptions: Sequence[Corruption],
    *,
    seed: int = 0,
    force: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
) -> Outcome:
    """Apply `corruptions` in turn to a file, or to each file of a tree, and write PCD clouds.

    For a data set's root, these are the clouds of the first draw of `evaluate` with the same seed.

    Args:
        source: A mesh, a cloud or a tree of them.
        destination: The file or tree to write.
        corruptions: Ours, or your own (see `Corruption`).
        seed: Chooses the random numbers.
        force: Replace files that this command did not make, or made with other settings.
        workers: Threads. By default, one for each core.
        cluster: The address of a Dask scheduler to run on.

    Returns:
        How many files were `made`, how many were `current` already, and a line for each of the `failures`.

    Example:
        `corrupt_files("clouds", "noisy", [Corruption(kind="noise-xyz", level=1)])`
    """
    require(corruptions, "nothing to do: give --occlusion, --noise or --corruption")
    settings = f"corrupt {[each.to_json() for each in corruptions]} {seed}"
    product = Derivation("Corrupting", partial(_corrupted, tuple(corruptions), seed), settings, seeded=True)
    return derive_files(Path(source), Path(destination), product, force, workers, cluster)
