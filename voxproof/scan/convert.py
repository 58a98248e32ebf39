"""Mesh files to cloud files."""

import os
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from voxproof.errors import errors_about
from voxproof.geometry.motion import to_z_up
from voxproof.geometry.up import UP_AXES
from voxproof.io import Mesh, Points, holds_mesh, read_mesh
from voxproof.io.derive import REMEDY, Derivation, Outcome, derive_files
from voxproof.scan.loading import points_of
from voxproof.scan.scanner import PRESETS, Scan, scan_views
from voxproof.settings import require, require_choice

_LAST_VIEW = ".view41"


def _merged(settings: Scan, up: str, path: Path, key: str) -> Iterator[tuple[str, Points]]:
    yield "", to_z_up(points_of(path, settings), up)


def _views(settings: Scan, path: Path, key: str) -> Iterator[tuple[str, Points]]:
    mesh = read_mesh(path)
    with errors_about(path):
        views = scan_views(mesh, settings.resolution)
        require(any(map(len, views)), "no ray meets the mesh")
    # A flat object has nothing to show a camera in its own plane.
    return ((f".view{number:02}", view) for number, view in enumerate(views) if len(view))


def _mesh(path: Path, key: str) -> Iterator[tuple[str, Mesh]]:
    if holds_mesh(path):
        yield "", read_mesh(path)


_PLY = Derivation("Writing PLY", _mesh, "ply", ".ply")


def convert(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    settings: Scan = PRESETS["default"],
    *,
    ply: str | os.PathLike[str] | None = None,
    views: bool = False,
    up: str = "z",
    force: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    only: Collection[str] | None = None,
    remedy: str = REMEDY,
) -> Outcome:
    """Write a PCD cloud for a mesh, or for each mesh of a tree. Clouds among them are only rewritten as PCD.

    The files' axis `up` becomes z. With `views`, each camera's view is written instead, as `<name>.view00.pcd` and on.
    `ply` is a second tree, for the meshes as PLY. `only` limits the clouds to those keys. Outputs that are current are
    skipped. Those of other settings, and files that voxproof did not write, are replaced only with `force`.
    """
    require_choice("up", up, UP_AXES)
    require(up == "z" or not views, "--views are in each camera's own frame: leave out --up")
    make, last = (partial(_views, settings), _LAST_VIEW) if views else (partial(_merged, settings, up), "")
    turned = "" if up == "z" else f" {up}"
    product = Derivation("Scanning", make, f"scan {settings.to_json()} {views}{turned}", last=last)
    outcome = derive_files(Path(source), Path(destination), product, force, workers, cluster, only=only, remedy=remedy)
    if ply is not None:
        outcome.failures += derive_files(
            Path(source), Path(ply), _PLY, force, workers, cluster, outcome.failures
        ).failures
    return outcome


def convert_to_ply(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    force: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
) -> Outcome:
    """Write a binary PLY for a mesh, or for each mesh of a tree."""
    return derive_files(Path(source), Path(destination), _PLY, force, workers, cluster)
