"""Mesh and cloud files, and the index of a data set."""

from voxproof.geometry.cloud import Cloud, Mesh, Points
from voxproof.geometry.points import as_points
from voxproof.io.dataset import Dataset, Item, index, index_unlabelled
from voxproof.io.files import SUFFIXES, holds_mesh, read, read_cloud, read_mesh, write_cloud, write_mesh
from voxproof.io.tree import file_keys, find_files

__all__ = [
    "SUFFIXES",
    "Cloud",
    "Dataset",
    "Item",
    "Mesh",
    "Points",
    "as_points",
    "file_keys",
    "find_files",
    "holds_mesh",
    "index",
    "index_unlabelled",
    "read",
    "read_cloud",
    "read_mesh",
    "write_cloud",
    "write_mesh",
]
