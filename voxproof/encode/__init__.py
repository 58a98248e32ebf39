"""Clouds to tensors. A new encoding subclasses `BaseEncoding` and joins the union below."""

from voxproof.encode.base import Tensor
from voxproof.encode.fitted import Fitted
from voxproof.encode.grid import Grid, voxelize
from voxproof.encode.point_set import PointSet
from voxproof.encode.smooth import Smooth
from voxproof.encode.views import Views
from voxproof.encode.volume import Volume

Encoding = Grid | Fitted | Smooth | PointSet | Views | Volume

__all__ = ["Encoding", "Fitted", "Grid", "PointSet", "Smooth", "Tensor", "Views", "Volume", "voxelize"]
