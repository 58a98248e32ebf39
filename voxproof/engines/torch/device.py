"""Where and in what precision a net runs."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from voxproof.errors import VoxproofError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep_freed_memory() -> None:
    """glibc would hand each step's blobs back, and faulting them in again takes a sixth of a small net's step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 512 << 20)


def open_device(name: str) -> torch.device:
    """Check a name such as "cpu", "cuda" or "cuda:1", and set PyTorch up for that device."""
    kind, _, index = name.partition(":")
    if name == "cpu":
        _keep_freed_memory()
        with flushed_denormals():
            torch.ones(1 << 20)  # starts PyTorch's threads, which keep the floating-point mode they are born in
    elif kind != "cuda" or not (name == "cuda" or index.isdecimal()):
        raise VoxproofError(f"unknown device {name!r}: use cpu, cuda or cuda:N")
    elif int(index or 0) >= torch.cuda.device_count():
        raise VoxproofError(f"device {name!r} is not available: PyTorch sees {torch.cuda.device_count()} CUDA cards")
    else:
        if index:
            torch.cuda.set_device(int(index))  # pinned memory and NCCL use the current card
        torch.backends.cudnn.benchmark = True
        # Without mixed precision, float32 means float32.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return torch.device(name)


def half_precision(device: torch.device) -> torch.dtype:
    """bfloat16, except on cards older than Ampere, which have only float16."""
    return (
        torch.float16 if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8 else torch.bfloat16
    )


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Decaying histories and vanishing gradients reach denormal numbers, on which a CPU is many times slower."""
    already = np.float32(1e-30) * np.float32(1e-10) == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(bool(already))


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """As float32. On a CPU the result may share the array's memory."""
    tensor = torch.from_numpy(np.require(array, np.float32, ["C", "W"]))
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def download(tensor: Tensor) -> np.ndarray:
    """As float32. On a CPU the result may share the tensor's memory."""
    return tensor.detach().float().contiguous().cpu().numpy()
