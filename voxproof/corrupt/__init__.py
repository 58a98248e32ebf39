"""Damage done to clouds, for testing and for augmentation alike."""

from voxproof.corrupt.corruption import Corruption, apply_all, apply_each, apply_randomly
from voxproof.corrupt.kinds import KINDS
from voxproof.corrupt.noise import add_noise, add_relative_noise
from voxproof.corrupt.occlusion import occlude
from voxproof.corrupt.spelling import augmentation, parse_corruptions, parse_kind

__all__ = [
    "KINDS",
    "Corruption",
    "add_noise",
    "add_relative_noise",
    "apply_all",
    "apply_each",
    "apply_randomly",
    "augmentation",
    "occlude",
    "parse_corruptions",
    "parse_kind",
]
