"""Mesh files to cloud files."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from voxproof.errors import errors_about
from voxproof.geometry.cloud import Hints
from voxproof.geometry.up import Up, axis_name, turn_to_z
from voxproof.io import Cloud, Mesh, holds_mesh, read, read_cloud, read_mesh
from voxproof.io.derive import REMEDY, Derivation, Outcome, derive_files
from voxproof.scan.loading import file_cloud
from voxproof.scan.outdated import differs, scan_is_outdated
from voxproof.scan.scanner import PRESETS, Scan, scan_views, scanned_part, view_poses
from voxproof.settings import require

_LAST_VIEW = ".view41"


def _merged(settings: Scan, hints: Hints, path: Path, key: str) -> Iterator[tuple[str, Cloud]]:
    cloud = file_cloud(path, settings)
    upright = cloud.given(hints).upright()
    # `scan_is_outdated` looks for this word, and so need not scan again.
    yield "", replace(upright, up="z") if cloud.up is not None and hints.up is None else upright


def _viewed_mesh(settings: Scan, hints: Hints, path: Path) -> tuple[Mesh, list[tuple[float, ...]]]:
    """A file's mesh, and the VIEWPOINT that takes each of its views to the upright model."""
    from scipy.spatial.transform import Rotation

    mesh = read_mesh(path).given(hints)
    with errors_about(path):
        mesh, turn = scanned_part(mesh, settings, path), turn_to_z(mesh.up or "z")
        return mesh, [
            (*(turn @ shift), *Rotation.from_matrix(turn @ rotation).as_quat(canonical=True, scalar_first=True))
            for rotation, shift in view_poses(mesh)
        ]


def _views(settings: Scan, hints: Hints, path: Path, key: str) -> Iterator[tuple[str, Cloud]]:
    mesh, viewpoints = _viewed_mesh(settings, hints, path)
    with errors_about(path):
        views = scan_views(mesh, settings.resolution)
        require(any(map(len, views)), "no ray meets the mesh")
    for number, (view, viewpoint) in enumerate(zip(views, viewpoints, strict=True)):
        if len(view):  # A flat object has nothing to show a camera in its own plane.
            yield f".view{number:02}", Cloud(view, viewpoint=viewpoint, units=mesh.units)


def _views_are_outdated(settings: Scan, hints: Hints, source: Path, last_view: Path) -> bool:
    stored = read_cloud(last_view).viewpoint
    return stored is None or not np.allclose(stored, _viewed_mesh(settings, hints, source)[1][-1])


def _mesh(hints: Hints, path: Path, key: str) -> Iterator[tuple[str, Mesh]]:
    if holds_mesh(path) and isinstance(mesh := read(path), Mesh):
        yield "", mesh.given(hints).upright()


def _as_ply(hints: Hints) -> Derivation:
    make = partial(_mesh, hints)
    return Derivation("Writing PLY", make, "ply", ".ply", is_outdated=partial(differs, make))


def _as_pcd(settings: Scan, hints: Hints, views: bool) -> Derivation:
    up = "z" if hints.up is None else axis_name(hints.up) or hints.up
    stamp = f"scan {settings.to_json()} {views}{'' if up == 'z' else f' {up}'}"
    if views:
        is_outdated = partial(_views_are_outdated, settings, hints)
        return Derivation("Scanning", partial(_views, settings, hints), stamp, last=_LAST_VIEW, is_outdated=is_outdated)
    make = partial(_merged, settings, hints)
    is_outdated = partial(scan_is_outdated, make, settings, hints.up is not None)
    return Derivation("Scanning", make, stamp, is_outdated=is_outdated)


def convert(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    settings: Scan = PRESETS["default"],
    *,
    ply: str | os.PathLike[str] | None = None,
    views: bool = False,
    up: Up | None = None,
    force: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    only: Collection[str] | None = None,
    remedy: str = REMEDY,
) -> Outcome:
    """Write a PCD cloud for a mesh, or for each mesh of a tree. Clouds among them are only rewritten as PCD.

    The clouds have z up, and keep any units that their sources state. Outputs that are current are skipped.

    Args:
        source: A file or a folder.
        destination: A folder, which mirrors the source; or the one .pcd of a file.
        settings: How meshes are scanned.
        ply: A second tree, for the upright meshes as PLY.
        views: Write each camera's view instead, as `<name>.view00.pcd` and on, with its pose as its VIEWPOINT.
        up: The axis or direction that is up in the sources. By default it is what each file says, or else z.
        force: Also replace outputs of other settings or sources, and files that voxproof did not write.
        workers: Threads. By default, one for each core.
        cluster: The address of a Dask scheduler, whose workers then do the jobs.
        only: The keys of the files to make clouds of. By default, all.
        remedy: What to advise where a file is in the way.

    Example:
        `convert("meshes", "clouds", up="y").failures`
    """
    hints = Hints(up=up)
    product = _as_pcd(settings, hints, views)
    outcome = derive_files(Path(source), Path(destination), product, force, workers, cluster, only=only, remedy=remedy)
    if ply is not None:
        outcome.failures += derive_files(
            Path(source), Path(ply), _as_ply(hints), force, workers, cluster, outcome.failures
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
    """Write an upright, binary PLY for a mesh, or for each mesh of a tree."""
    return derive_files(Path(source), Path(destination), _as_ply(Hints()), force, workers, cluster)
