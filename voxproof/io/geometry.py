"""The two things a file can hold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Points = NDArray[np.floating]
"""(N, 3), C-contiguous, finite, N >= 1. float32, or float64 where float32 would lose detail."""


@dataclass(frozen=True)
class Cloud:
    """Points, and how many rows of the file were dropped for not being finite."""

    points: Points
    dropped: int = 0


@dataclass(frozen=True)
class Mesh:
    """float64 vertices (V, 3) and int32 triangles (F, 3), F >= 1. Some vertices may be unused."""

    vertices: NDArray[np.float64]
    faces: NDArray[np.int32]
