"""ONNX Runtime, which runs exported models with neither Caffe nor PyTorch."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.geometry.cloud import Cloud
from voxproof.geometry.units import METRES
from voxproof.parallel import cores


def _session(model: bytes, origin: Path, threads: int, optimise: bool = True) -> Any:
    # Its call alone comes too late: by then it has stored a device identifier, and may have reported to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Left alone, it counts the host's cores even in a container, its idle threads spin, and it warns of defaults.
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no base class.
        raise VoxproofError(f"{origin}: {' '.join(str(error).split())}") from None


class OnnxPredictor:
    """Runs a `model.onnx`. `origin` is what an error names."""

    def __init__(self, model: bytes, origin: Path) -> None:
        self._session = _session(model, origin, cores())
        self.input_shapes = {each.name: tuple(each.shape[1:]) for each in self._session.get_inputs()}
        self.classes = self._session.get_outputs()[0].shape[1]

    def predict(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return np.hstack(self._session.run(None, dict(zip(self.input_shapes, inputs, strict=True))))


class PointsSession:
    """Runs a `points.onnx`, on one thread for each caller."""

    def __init__(self, model: bytes, origin: Path) -> None:
        # Optimising this graph takes as long as 30 runs of it, and gains a twentieth.
        self._session = _session(model, origin, 1, optimise=False)
        self.classes = self._session.get_outputs()[0].shape[1]
        self.hints = [each.name for each in self._session.get_overridable_initializers()]

    def scores(self, cloud: Cloud) -> np.ndarray:
        """For an upright cloud, the classes' probabilities and then any of "unknown"."""
        points, floor = cloud.points, math.nan if cloud.floor is None else cloud.floor
        if points.dtype != np.float32:  # It lies so far out that float32 would lose its detail.
            near = points[0] - np.ptp(points, axis=0)
            points, floor = (points - near).astype(np.float32), floor - near[2]
        known = {"metres": METRES.get(cloud.units or "", 0), "floor": floor}
        inputs = {"points": points} | {name: np.array(known[name], np.float32) for name in self.hints}
        return np.hstack(self._session.run(None, inputs))[0]
