"""Clouds to tensors. A new encoding subclasses `BaseEncoding` and joins the union below."""

from voxproof.encode.base import Tensor
from voxproof.encode.fitted import Fitted
from voxproof.encode.grid import Grid, voxelize
from voxproof.encode.point_set import PointSet

Encoding = Grid | Fitted | PointSet

__all__ = ["Encoding", "Fitted", "Grid", "PointSet", "Tensor", "voxelize"]
