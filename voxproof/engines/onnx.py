"""ONNX Runtime, which runs exported models with neither Caffe nor PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from voxproof.errors import VoxproofError
from voxproof.parallel import cores


class OnnxPredictor:
    def __init__(self, model: bytes, path: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # Left alone, it counts the host's cores even in a container, and its idle threads spin.
        options.intra_op_num_threads = cores()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise VoxproofError(f"{path}: {' '.join(str(error).split())}") from None
        self.input_shapes = {each.name: tuple(each.shape[1:]) for each in self._session.get_inputs()}
        self.classes = self._session.get_outputs()[0].shape[1]

    def predict(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return np.hstack(self._session.run(None, dict(zip(self.input_shapes, inputs, strict=True))))
