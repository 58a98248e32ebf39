"""Finding outputs whose stamp is right but whose content is not, because release 0.2.0 misread their source.

A stamp names only the source's bytes and the settings, so that an ordinary cloud is the same file in every release.
Where a source is of a kind that was misread, its output is made again and compared.
"""

from pathlib import Path

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.geometry.strays import without_specks
from voxproof.io import holds_mesh, pcd, ply, read, stl
from voxproof.io.derive import Make
from voxproof.scan.scanner import Scan


def differs(make: Make, source: Path, output: Path) -> bool:
    """Whether `output` does not hold the last thing that `make` gives. It costs as much as making it."""
    made = [content for _, content in make(source, "")]
    try:
        return not made or _encoded(made[-1]) != _encoded(read(output))
    except VoxproofError:
        return True


def scan_is_outdated(make: Make, settings: Scan, up_is_given: bool, source: Path, output: Path) -> bool:
    """`differs`, but without scanning a mesh that cannot have been misread."""
    suffix = source.suffix.lower()
    if suffix in (".glb", ".gltf") and not up_is_given:
        # An output that was turned on its source's word says that z is up. 0.2.0 never took that word.
        return pcd.stated_hints(output).up is None
    doubtful = (
        suffix in (".glb", ".gltf")
        or not holds_mesh(source)
        or (suffix == ".stl" and stl.is_miscounted(source))
        or (suffix == ".ply" and ply.has_strips(source))
        or (not settings.is_paper and suffix in (".off", ".ply", ".obj", ".stl") and _has_specks(source))
    )
    return doubtful and differs(make, source, output)


def _has_specks(source: Path) -> bool:
    mesh = read(source)
    return not isinstance(mesh, Mesh) or without_specks(mesh) is not mesh


def _encoded(content: object) -> object:
    if isinstance(content, Mesh):
        return ply.encode(content)
    assert isinstance(content, Cloud)
    return b"".join(pcd.encode(content))
