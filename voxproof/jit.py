"""Numba, with less start-up."""

import sys
from functools import partial

import numba

# On its first call Numba imports all of scipy.linalg, to learn whether its own `np.correlate` could use BLAS. That is
# a sixth of a short command's time, so the question is asked here, and answered with no.
_BLAS = "scipy.linalg.cython_blas"
if _BLAS not in sys.modules:
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        import numba.np.arraymath
    finally:
        del sys.modules[_BLAS]

compiled = partial(numba.njit, cache=True, nogil=True, error_model="numpy")
kernel = compiled()
"""Compiled once, and run without the interpreter's lock.

Give a kernel its large arrays to fill: NumPy asks for huge pages, which fault far less than Numba's own memory.
"""
fast_kernel = compiled(fastmath=True)
"""For finite numbers, where the order of a sum may change."""
