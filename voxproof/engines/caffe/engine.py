"""The Caffe engine."""

import base64
import copy
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from voxproof import cache
from voxproof.engines import memory
from voxproof.engines.base import SNAPSHOT_PREFIX, Engine, Predictor, Trainer, snapshot_stem
from voxproof.engines.caffe.install import require_caffe
from voxproof.engines.caffe.process import Driver, start_driver
from voxproof.errors import VoxproofError
from voxproof.feed.batches import Batch
from voxproof.nets import graph, schema
from voxproof.nets.portable import portable
from voxproof.nets.schema import Message
from voxproof.nets.weights import Weights, read_weights, write_weights
from voxproof.settings import require

_TRAINING_LOOP_FIELDS = ("net", "net_param", "test_iter", "test_interval", "display", "snapshot", "device_id")


def _written(message: Message, folder: str, name: str) -> str:
    path = Path(folder, f"{name}.prototxt")
    path.write_text(schema.to_text(message))
    return str(path)


class _CaffePredictor:
    def __init__(self, driver: Driver, deploy: Message, scratch: str, weights: str = "") -> None:
        self._driver, self._inputs = driver, graph.input_names(deploy)
        joined, self._output = graph.with_one_output(deploy)
        path = _written(portable(joined), scratch, "deploy")
        self.weighted_layers = driver.call("open_net", path=path, weights=weights)

    def predict(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        scores = self._driver.call("forward", *inputs, names=self._inputs, output=self._output)
        return np.array(scores, np.float32)


class _CaffeTrainer(_CaffePredictor):
    def __init__(self, driver: Driver, net: Message, solver: Message, scratch: str, folder: Path, start: int) -> None:
        solver.net = _written(portable(net), scratch, "net")
        shapes = graph.feed_of(graph.data_layer(net, "TRAIN")).shapes
        driver.call("open_solver", path=_written(solver, scratch, "solver"), shapes=shapes)
        if start:
            driver.call("restore", path=f"{snapshot_stem(start)}.solverstate.h5")
        super().__init__(driver, graph.deploy(net), scratch)
        self._folder, self._iteration = folder, start

    def step(self, batches: Sequence[Batch]) -> float:
        self._iteration += 1
        return self._driver.call("step", *(array for batch in batches for array in batch))

    def save(self) -> None:
        import h5py

        self._driver.call("snapshot")
        # Caffe does not look at whether closing a file worked, which is where a full disk often shows.
        for path in self._folder.glob(f"{snapshot_stem(self._iteration)}.*"):
            if not h5py.is_hdf5(path):
                raise VoxproofError(f"{path}: Caffe could not write the snapshot; is the disk full?")
            h5py.File(path).close()

    hold = save


class CaffeEngine(Engine):
    name = "caffe"

    def __init__(self) -> None:
        self._caffe = require_caffe()
        self.device = "cuda" if self._caffe.sees_gpu() else "cpu"

    @contextmanager
    def _driver(self, folder: Path | None = None) -> Iterator[tuple[Driver, str]]:
        with (
            TemporaryDirectory(prefix="voxproof-") as scratch,
            start_driver(self._caffe, folder or Path(scratch)) as driver,
        ):
            if self.device == "cuda":
                driver.call("use_gpu")
            yield driver, scratch

    def describe(self) -> dict[str, str]:
        """Start Caffe, and ask for its version and schema."""
        with self._driver() as (driver, _):
            return driver.call("describe")

    @cached_property
    def _description(self) -> dict[str, str]:
        stamp = cache.file_stamp(self._caffe.binary)
        return json.loads(
            cache.remembered("caffe", str(self._caffe), stamp, lambda: json.dumps(self.describe()).encode())
        )

    @cached_property
    def messages(self) -> dict[str, Any]:
        """This Caffe's own schema, so that a net may use any layer that it has."""
        return schema.message_classes(base64.b64decode(self._description["schema"]))

    @property
    def version(self) -> str:
        return self._description["version"]

    def check(self, net: Message, solver: Message) -> None:
        needed = memory.caffe_bytes(graph.with_inputs(net, "TRAIN"), solver)
        if self.device == "cpu":
            memory.require_memory(needed, memory.host_memory())

    @contextmanager
    def trainer(
        self, net: Message, solver: Message, folder: Path, start: int, initial: Weights | None = None
    ) -> Iterator[Trainer]:
        solver = copy.deepcopy(solver)
        for name in _TRAINING_LOOP_FIELDS:
            solver.ClearField(name)
        # A relative prefix lets the run folder move, and protobuf cannot hold the 3D net's solver state.
        solver.snapshot_prefix, solver.snapshot_format = SNAPSHOT_PREFIX, solver.HDF5
        solver.solver_mode = solver.GPU if self.device == "cuda" else solver.CPU
        with self._driver(folder) as (driver, scratch):
            trainer = _CaffeTrainer(driver, net, solver, scratch, folder, start)
            if initial and not start:
                write_weights(path := Path(scratch, "initial.caffemodel.h5"), initial, net)
                driver.call("start_from", path=str(path))
            yield trainer

    @contextmanager
    def predictor(self, deploy: Message, weights: Path) -> Iterator[Predictor]:
        # Caffe would follow a link out of an HDF5 file, and run a layer that the file lacks on zeros.
        stored, path = read_weights(weights), weights.absolute()
        with self._driver() as (driver, scratch):
            if any(layer.type == "BatchNorm" for layer in deploy.layer):
                # NVCaffe would take the sums in a snapshot of BVLC Caffe or PyTorch for averages.
                write_weights(path := Path(scratch, weights.name), stored, deploy)
            predictor = _CaffePredictor(driver, deploy, scratch, str(path))
            missing = [name for name in predictor.weighted_layers if name not in stored]
            require(not missing, f"{weights} has no weights for layer {', '.join(missing)}")
            yield predictor
