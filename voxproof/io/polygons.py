"""From vertices and polygons to a valid triangle mesh, or to the cloud that a mesh file really holds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxproof import limits
from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud, Mesh
from voxproof.geometry.points import make_cloud
from voxproof.geometry.precision import check_magnitude

# Some programs add a token face to a cloud, so that a mesh viewer opens it.
_TOKEN_TRIANGLES, _FEWEST_IN_CLOUD = 2, 100


def mesh_by_counts(vertices: int, faces: int) -> bool | None:
    """Whether a header's counts are those of a mesh, or None where only the faces themselves can say."""
    return False if faces == 0 else True if faces > _TOKEN_TRIANGLES or vertices < _FEWEST_IN_CLOUD else None


def make_geometry(vertices: NDArray[Any], sizes: NDArray[np.int64], corners: NDArray[Any]) -> Mesh | Cloud:
    """A mesh, or the vertices as a cloud if there is no face, or only a token one among a hundred vertices or more.

    Args:
        vertices: (V, 3).
        sizes: How many corners each polygon has. Those of fewer than three have no surface, and are left out.
        corners: The polygons' vertex numbers, end to end.
    """
    triangles = int(np.maximum(sizes - 2, 0).sum())
    if triangles == 0:
        return make_cloud(vertices)
    limits.check_limit(len(vertices), limits.MAX_POINTS, "vertices")
    limits.check_limit(triangles, limits.MAX_FACES, "faces")
    limits.check_limit(int(sizes.max()), limits.MAX_POLYGON_CORNERS, "corners in one face")
    finite, indices = _finite(np.ascontiguousarray(vertices, np.float64), _indices(corners, len(vertices)))
    check_magnitude(finite)
    faces = indices.reshape(-1, 3) if (sizes == 3).all() else _triangulate(finite, sizes, indices, triangles)
    # A face whose corners are all one vertex is another way to write a point.
    only_points = len(set(faces[0])) == 1 and (faces == faces[:, :1]).all()
    return Mesh(finite, faces) if mesh_by_counts(len(finite), triangles) and not only_points else make_cloud(vertices)


def strip_triangles(strips: NDArray[Any]) -> NDArray[Any]:
    """(F, 3) triangles, all wound like the first, of strips that are parted by -1."""
    at = np.arange(len(strips))
    is_odd = (at - np.maximum.accumulate(np.where(strips == -1, at + 1, 0)))[:-2] % 2 == 1
    a, b, c = strips[:-2], strips[1:-1], strips[2:]
    # A repeated vertex also joins two strips.
    real = (a != -1) & (b != -1) & (c != -1) & (a != b) & (b != c) & (a != c)
    return np.stack([np.where(is_odd, b, a), np.where(is_odd, a, b), c], axis=1)[real]


def _indices(corners: NDArray[Any], vertex_count: int) -> NDArray[np.int32]:
    with np.errstate(invalid="ignore"):
        indices = corners.astype(np.int32)
    valid = (indices == corners) & (indices >= 0) & (indices < vertex_count)
    if not valid.all():
        raise VoxproofError(
            f"a face uses vertex {corners[valid.argmin()]:.12g}, but there are {vertex_count:,}, numbered from 0"
        )
    return indices


def _finite(vertices: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Meshes made from depth images keep an unused NaN vertex for each empty pixel."""
    if np.isfinite(vertices).all():
        return vertices, indices
    finite = np.isfinite(vertices).all(axis=1)
    if not finite[indices].all():
        raise VoxproofError(f"a face uses vertex {indices[finite[indices].argmin()]}, which holds NaN or infinity")
    return vertices[finite], (np.cumsum(finite, dtype=np.int32) - 1)[indices]


def _triangulate(vertices: np.ndarray, sizes: np.ndarray, indices: np.ndarray, triangles: int) -> np.ndarray:
    starts = np.cumsum(sizes) - sizes
    if sizes.min() >= 3 and sizes.max() == 4:
        quads = indices[starts[sizes == 4, None] + np.arange(4)]
        if _split_cleanly(vertices[quads]):
            fans = indices.take(starts[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]]), mode="clip")
            return fans[np.arange(2) < sizes[:, None] - 2]
    from voxproof.io.ear_clipping import triangulate

    return triangulate(vertices, sizes, indices, triangles)


def _split_cleanly(quads: np.ndarray) -> bool:
    """Whether the diagonal from the first corner lies inside each quad, as it does in most files."""
    _, b, c, d = (quads - quads[:, :1]).transpose(1, 0, 2)
    halves = np.stack([np.cross(b, c), np.cross(c, d)])
    seen_along = np.abs(halves.sum(axis=0)).argmax(axis=1)
    first, second = halves[:, np.arange(len(quads)), seen_along]
    return bool((first * second > 1e-6 * (first + second) ** 2).all())
