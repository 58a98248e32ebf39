"""Clouds to tensors."""

from voxproof.encode.base import Encoding, Tensor
from voxproof.encode.combined import Combined
from voxproof.encode.fitted import Fitted
from voxproof.encode.grid import Grid, voxelize
from voxproof.encode.own import OwnEncoding, as_encoding
from voxproof.encode.patches import Patches
from voxproof.encode.point_set import PointSet
from voxproof.encode.smooth import Smooth
from voxproof.encode.views import Views
from voxproof.encode.volume import Volume

type StoredEncoding = Grid | Fitted | Smooth | PointSet | Views | Volume | Combined | Patches | OwnEncoding
"""Those that JSON can name, by its key `type`."""

__all__ = [
    "Combined",
    "Encoding",
    "Fitted",
    "Grid",
    "OwnEncoding",
    "Patches",
    "PointSet",
    "Smooth",
    "StoredEncoding",
    "Tensor",
    "Views",
    "Volume",
    "as_encoding",
    "voxelize",
]
