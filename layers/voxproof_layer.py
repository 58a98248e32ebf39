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
import threading
import weakref
from typing import Any, ClassVar, Dict, NoReturn, Tuple

import caffe
import numpy as np


def _fail(cause: str) -> NoReturn:
    # Caffe would show an exception as a C++ stack with no message.
    print("voxproof data layer: error: " + cause, file=sys.stderr, flush=True)
    os._exit(1)


class _Worker:
    """A process that makes batch `first` and every `step`th after it."""

    def __init__(self, parameters: str, first: int, step: int) -> None:
        python = os.environ.get("VOXPROOF_PYTHON")
        if not python:
            _fail("VOXPROOF_PYTHON is not set: use the `caffe` that `voxproof setup` writes, or see docs/caffe.md")
        self.thread, self.lock = threading.get_ident(), threading.Lock()
        with tempfile.TemporaryFile() as shared:
            # -E and -P keep Caffe's modules, and any in the working folder, away from the worker.
            command = [python, "-E", "-P", "-m", "voxproof.feed.worker", parameters]
            command += [str(shared.fileno()), str(first), str(step)]
            try:
                self.process: Any = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[shared.fileno()]
                )
            except OSError as error:
                _fail("cannot start {}: {}".format(python, error))
            self.ready = self._receive()
            self.ring = mmap.mmap(shared.fileno(), 0)

    def _receive(self) -> Dict[str, Any]:
        line = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            ending = "was killed by signal {}".format(-status) if status < 0 else "exited with status {}".format(status)
            _fail("the batch worker " + ending)
        message = json.loads(line.decode())
        if "error" in message:
            _fail(message["error"])
        return message

    def fill(self, top: Any) -> None:
        """Copy the next batch into a layer's tops."""
        with self.lock:
            offset = self._receive()["offset"]
            # pycaffe can index `top`, but not iterate over it.
            for blob in (top[number] for number in range(len(top))):
                blob.data[...] = np.frombuffer(self.ring, np.float32, blob.count, offset).reshape(blob.data.shape)
                offset += 4 * blob.count
            try:  # noqa: SIM105
                os.write(self.process.stdin.fileno(), b".")
            except BrokenPipeError:
                pass  # The next _receive says why the worker has gone.


class CloudData(caffe.Layer):
    # `voxproof train` makes the batches itself, and puts their source here.
    supplied: ClassVar[Any] = None
    _workers: ClassVar[Any] = weakref.WeakValueDictionary()

    def _turn(self) -> Tuple[int, int]:
        """This solver's rank, and the number of solvers, where BVLC Caffe runs each in a process of its own."""
        if hasattr(caffe, "solver_rank") and self.phase == caffe.TRAIN:
            return caffe.solver_rank(), caffe.solver_count()
        return 0, 1

    def setup(self, bottom: Any, top: Any) -> None:
        if len(bottom):
            _fail("the layer takes no bottom")
        # NVCaffe builds the first card's net, then each other card's in a thread of its own, and tells a layer no rank.
        # Those layers take turns at one worker, so that no two cards get the same batch.
        self.worker = self.supplied or self._workers.get(self.param_str)
        if not self.supplied and (self.worker is None or self.worker.thread == threading.get_ident()):
            rank, solvers = self._turn()
            self.worker = self._workers[self.param_str] = _Worker(self.param_str, rank, solvers)
        ready = self.worker.ready
        if len(top) != len(ready["tops"]):
            _fail("these settings need the tops {}, but the layer has {}".format(", ".join(ready["tops"]), len(top)))
        for number, shape in enumerate(ready["shapes"]):
            top[number].reshape(*shape)
        print("voxproof data layer: " + ready["about"], file=sys.stderr, flush=True)

    def forward(self, bottom: Any, top: Any) -> None:
        self.worker.fill(top)

    def reshape(self, bottom: Any, top: Any) -> None:
        """The shapes never change."""

    def backward(self, top: Any, propagate_down: Any, bottom: Any) -> None:
        """There is no gradient to pass on."""
