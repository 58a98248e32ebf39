"""Clouds to tensors. A new encoding subclasses `BaseEncoding` and joins the union below."""

from voxproof.encode.base import Tensor
from voxproof.encode.fitted import Fitted
from voxproof.encode.grid import Grid, voxelize
from voxproof.encode.point_set import PointSet
from voxproof.encode.smooth import Smooth

Encoding = Grid | Fitted | Smooth | PointSet

__all__ = ["Encoding", "Fitted", "Grid", "PointSet", "Smooth", "Tensor", "voxelize"]
