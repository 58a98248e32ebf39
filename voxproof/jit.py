"""Numba kernels that load Numba only when they are first called, since that takes longer than most short commands."""

import sys
import time
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any

_LOADING_SECONDS = 0.5


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self._function, self._options = function, options

    @cached_property
    def _compiled(self) -> Any:
        import numba

        jit = partial(numba.njit, self._function, nogil=True, error_model="numpy", **self._options)
        try:
            return jit(cache=True)
        except RuntimeError:  # Neither the install nor the home can be written, so each process compiles its own.
            return jit()

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)


class _NumpyFirst:
    spent = 0.0

    def __init__(self, plain: Callable[..., Any], fast: Any) -> None:
        update_wrapper(self, fast, updated=())
        self.plain, self.fast = plain, fast

    @property
    def _numba_type_(self) -> Any:
        return self.fast._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        if "numba" in sys.modules or _NumpyFirst.spent > _LOADING_SECONDS:
            return self.fast(*arguments)
        start = time.thread_time()
        result = self.plain(*arguments)
        _NumpyFirst.spent += time.thread_time() - start
        return result


def numpy_first(plain: Callable[..., Any]) -> Callable[[Any], Any]:
    """A decorator for a kernel, or a function that calls kernels, which spares a short job the loading of Numba.

    `plain` must give the very same bytes. It stands in until such functions have together taken as long as loading
    would, or until something else has loaded Numba.
    """
    return partial(_NumpyFirst, plain)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator with further options for `numba.njit`."""
    return partial(_Kernel, **options)


kernel = compiled()
"""Compiled once, and run without the interpreter's lock.

Give a kernel its large arrays to fill: NumPy asks for huge pages, which fault far less than Numba's own memory.
"""
fast_kernel = compiled(fastmath=True)
"""For finite numbers, where the order of a sum may change."""
