"""Damage done to clouds, seeded per object."""

from voxproof.corrupt.noise import add_noise, add_relative_noise
from voxproof.corrupt.occlusion import occlude
from voxproof.corrupt.table import KINDS, Corruption, apply_all, parse_corruptions, parse_kind

__all__ = [
    "KINDS",
    "Corruption",
    "add_noise",
    "add_relative_noise",
    "apply_all",
    "occlude",
    "parse_corruptions",
    "parse_kind",
]
