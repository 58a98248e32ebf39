"""Drives pycaffe for voxproof's Caffe engine, under Caffe's own Python (3.6 or later).

Each request is a JSON line, {"call": method, "arguments": {...}, "shapes": [...]}, followed by the bytes of a float32
array for each shape. Each answer is a JSON line. The driver leaves when its input closes.
"""

import base64
import json
import os
import signal
import sys
from typing import Any, Dict, List

import caffe
import numpy as np
from caffe.proto import caffe_pb2
from voxproof_layer import CloudData


class _Supplied:
    """Stands in for the layer's worker, with the batches that come with each request."""

    def __init__(self, shapes: List[List[int]]) -> None:
        self.ready = {"tops": ["top"] * len(shapes), "shapes": shapes, "about": "batches from voxproof train"}
        self.arrays: List[np.ndarray] = []

    def fill(self, top: Any) -> None:
        for number in range(len(top)):
            top[number].data[...] = self.arrays.pop(0)


class Driver:
    def describe(self) -> Dict[str, str]:
        schema = base64.b64encode(caffe_pb2.DESCRIPTOR.serialized_pb).decode()
        return {"version": caffe.__version__, "schema": schema}

    def use_gpu(self) -> None:
        caffe.set_device(0)
        caffe.set_mode_gpu()

    def open_solver(self, path: str, shapes: List[List[int]]) -> None:
        """With no `shapes`, the net finds its own batches."""
        self.batches = _Supplied(shapes)
        CloudData.supplied = self.batches if shapes else None
        self.solver = caffe.get_solver(path)

    def start_from(self, path: str) -> None:
        self.solver.net.copy_from(path)

    def open_net(self, path: str, weights: str = "") -> List[str]:
        """Without `weights`, the net shares the solver's. Returns the layers that have any."""
        self.net = caffe.Net(path, caffe.TEST)
        if not weights:
            self.net.share_with(self.solver.net)
        else:
            self.net.copy_from(weights)
        return list(self.net.params)

    def step(self, *arrays: np.ndarray) -> float:
        self.batches.arrays = list(arrays)
        self.solver.step(1)
        net = self.solver.net
        return sum(
            weight * float(net.blobs[name].data.sum()) for name, weight in net.blob_loss_weights.items() if weight
        )

    def snapshot(self) -> None:
        self.solver.snapshot()

    def restore(self, path: str) -> None:
        self.solver.restore(path)

    def forward(self, *arrays: np.ndarray, names: List[str], output: str) -> List[List[float]]:
        for name, array in zip(names, arrays):
            self.net.blobs[name].reshape(*array.shape)
            self.net.blobs[name].data[...] = array
        self.net.forward()
        return self.net.blobs[output].data.reshape(len(arrays[0]), -1).tolist()


def main() -> None:
    # The training loop answers these, and needs this process to save a snapshot.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "w")
    # Anything else that Caffe prints goes to the log.
    os.dup2(2, 1)
    driver = Driver()
    for line in iter(requests.readline, b""):
        request: Any = json.loads(line.decode())
        arrays = [
            np.frombuffer(requests.read(4 * int(np.prod(shape))), np.float32).reshape(shape)
            for shape in request["shapes"]
        ]
        print(json.dumps(getattr(driver, request["call"])(*arrays, **request["arguments"])), file=answers, flush=True)


if __name__ == "__main__":
    main()
