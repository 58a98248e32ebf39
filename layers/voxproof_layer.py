"""Caffe's data layer for point clouds. docs/caffe.md lists the keys of `param_str`.

    layer {
      name: "data"  type: "Python"  top: "data"  top: "label"
      python_param {
        module: "voxproof_layer"  layer: "CloudData"
        param_str: '{"source": "data/clouds", "num_classes": 10, "encoding": {"type": "grid", "size": 32}}'
      }
    }

Caffe embeds an old Python, so this file keeps to 3.6 and numpy. A worker process under voxproof's own Python reads,
corrupts and encodes the clouds ahead of time.
"""

import json
import mmap
import os
import subprocess
import sys
import tempfile
import time
from typing import Any, Dict, NoReturn

import caffe
import numpy as np


def _fail(cause: str) -> NoReturn:
    # Caffe would show an exception as a C++ stack with no message.
    print("voxproof data layer: error: " + cause, file=sys.stderr, flush=True)
    os._exit(1)


class CloudData(caffe.Layer):
    # A layer cannot see the solver, so whoever resumes a run sets the number of the first batch here.
    first_batch = 0
    seconds_waited = 0.0

    def setup(self, bottom: Any, top: Any) -> None:
        python = os.environ.get("VOXPROOF_PYTHON")
        if not python:
            _fail("VOXPROOF_PYTHON is not set: use the `caffe` that `voxproof setup` writes, or see docs/caffe.md")
        if len(bottom):
            _fail("the layer takes no bottom")
        with tempfile.TemporaryFile() as shared:
            # -E and -P keep Caffe's modules, and any in the working folder, away from the worker.
            command = [python, "-E", "-P", "-m", "voxproof.feed.worker", self.param_str]
            command += [str(shared.fileno()), str(self.first_batch)]
            try:
                self.worker: Any = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[shared.fileno()]
                )
            except OSError as error:
                _fail("cannot start {}: {}".format(python, error))
            ready = self._receive()
            self.ring = mmap.mmap(shared.fileno(), 0)
        if len(top) != len(ready["tops"]):
            _fail("these settings need the tops {}, but the layer has {}".format(", ".join(ready["tops"]), len(top)))
        # pycaffe can index `top`, but not iterate over it.
        for number, shape in enumerate(ready["shapes"]):
            top[number].reshape(*shape)
        print("voxproof data layer: " + ready["about"], file=sys.stderr, flush=True)

    def _receive(self) -> Dict[str, Any]:
        line = self.worker.stdout.readline()
        if not line:
            status = self.worker.wait()
            ending = "was killed by signal {}".format(-status) if status < 0 else "exited with status {}".format(status)
            _fail("the batch worker " + ending)
        message = json.loads(line.decode())
        if "error" in message:
            _fail(message["error"])
        return message

    def forward(self, bottom: Any, top: Any) -> None:
        start = time.perf_counter()
        offset = self._receive()["offset"]
        for blob in (top[number] for number in range(len(top))):
            blob.data[...] = np.frombuffer(self.ring, np.float32, blob.count, offset).reshape(blob.data.shape)
            offset += 4 * blob.count
        try:  # noqa: SIM105
            os.write(self.worker.stdin.fileno(), b".")
        except BrokenPipeError:
            pass  # The next _receive says why the worker has gone.
        CloudData.seconds_waited += time.perf_counter() - start

    def reshape(self, bottom: Any, top: Any) -> None:
        """The shapes never change."""

    def backward(self, top: Any, propagate_down: Any, bottom: Any) -> None:
        """There is no gradient to pass on."""
