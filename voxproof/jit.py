"""Numba kernels that load Numba only when they are first called, since that takes longer than most short commands."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any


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


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator with further options for `numba.njit`."""
    return partial(_Kernel, **options)


kernel = compiled()
"""Compiled once, and run without the interpreter's lock.

Give a kernel its large arrays to fill: NumPy asks for huge pages, which fault far less than Numba's own memory.
"""
fast_kernel = compiled(fastmath=True)
"""For finite numbers, where the order of a sum may change."""
