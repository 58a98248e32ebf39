"""Fused kernels for the patterns that dominate a step. All but the pointwise pair take float32 CPU tensors only.

Weights have Caffe's shapes, and inputs may have any strides. The Numba kernels use as many threads as torch does,
and their results do not depend on that number.

A kernel's module, and Numba with it, loads when the kernel is first asked for. A net on a GPU needs neither.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
