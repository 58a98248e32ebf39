"""Fused kernels for the patterns that dominate a step. All but the pointwise pair take float32 CPU tensors only.

Weights have Caffe's shapes, and inputs may have any strides. The Numba kernels use as many threads as torch does,
and their results do not depend on that number.

A kernel's module, and Numba with it, loads when the kernel is first asked for. A net on a GPU needs neither.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from voxproof.engines.torch.kernels.adadelta import adadelta_outer_update, adadelta_update
    from voxproof.engines.torch.kernels.inner_product import linear
    from voxproof.engines.torch.kernels.pointwise import pointwise_bn_max, pointwise_max
    from voxproof.engines.torch.kernels.pooled_conv import conv_relu_pool, conv_relu_pool_fits
    from voxproof.engines.torch.kernels.sparse_conv import conv_relu, conv_relu_fits

__all__ = [
    "adadelta_outer_update",
    "adadelta_update",
    "conv_relu",
    "conv_relu_fits",
    "conv_relu_pool",
    "conv_relu_pool_fits",
    "linear",
    "pointwise_bn_max",
    "pointwise_max",
]
_MODULES = {
    "adadelta": ("adadelta_outer_update", "adadelta_update"),
    "inner_product": ("linear",),
    "pointwise": ("pointwise_bn_max", "pointwise_max"),
    "pooled_conv": ("conv_relu_pool", "conv_relu_pool_fits"),
    "sparse_conv": ("conv_relu", "conv_relu_fits"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
