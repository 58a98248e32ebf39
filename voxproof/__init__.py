"""Train 3D object classifiers from CAD models, and measure them under sensor noise and occlusion.

The names below load on first use, which keeps `import voxproof` and `voxproof --help` quick.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "VoxproofError": "errors",
    "read": "io",
    "write_cloud": "io",
    "Scan": "scan.scanner",
    "scan_mesh": "scan.scanner",
    "convert": "scan.convert",
    "resize": "scan.resize",
    "Corruption": "corrupt",
    "parse_corruptions": "corrupt",
    "corrupt_files": "corrupt.files",
    "Grid": "encode",
    "voxelize": "encode",
    "voxelize_files": "training.tensor_files",
    "train": "training.loop",
    "evaluate": "study.evaluation",
    "load_model": "inference.model",
    "classify": "inference.model",
    "detect": "inference.detect",
    "Detector": "inference.detect",
    "export": "inference.export",
    "benchmark": "study.benchmark",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'voxproof' has no attribute {name!r}")
    return getattr(import_module(f"voxproof.{_HOMES[name]}"), name)
