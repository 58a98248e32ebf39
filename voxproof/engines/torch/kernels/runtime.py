"""How kernels are compiled, threaded and handed their memory."""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from voxproof.engines.torch.kernels.vectors import CACHE_LINE
from voxproof.jit import compiled

_HELPER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper = numba.njit(**_HELPER)
inlined = numba.njit(forceinline=True, **_HELPER)
threaded = compiled(parallel=True)


def launch(kernel: Callable[..., None], *args: Any) -> None:
    """Call `kernel(threads, *args)` on as many threads as torch uses. A `prange` loop takes no nested tuple."""
    wanted = torch.get_num_threads()
    threads = min(wanted, numba.config.NUMBA_NUM_THREADS)
    callers = numba.get_num_threads()
    numba.set_num_threads(threads)
    if torch.get_num_threads() != wanted:  # Numba's start-up resizes the shared pool.
        torch.set_num_threads(wanted)
    try:
        kernel(threads, *args)
    finally:
        numba.set_num_threads(callers)


@inlined
def share(thread: int, threads: int, tasks: int) -> tuple[Any, Any]:
    """The first of a thread's tasks, and the one after its last."""
    return tasks * np.int64(thread) // threads, tasks * (np.int64(thread) + 1) // threads


def array(tensor: Tensor) -> np.ndarray:
    """A float32 tensor's values in row-major order; its own memory if it is contiguous."""
    if tensor.dtype != torch.float32:
        raise TypeError(f"the CPU kernels take float32, not {tensor.dtype}")
    return tensor.detach().contiguous().numpy()


def empty(*shape: int) -> np.ndarray:
    """Float32 memory that starts on a cache line. Unlike torch, NumPy asks for huge pages, which fault far less."""
    size = math.prod(shape)
    memory = np.empty(size + CACHE_LINE, np.float32)
    skip = -(memory.ctypes.data // memory.itemsize) % CACHE_LINE
    return memory[skip : skip + size].reshape(shape)
