"""A Caffe data layer that does its work in NumPy, in Caffe's own process."""

import json
from typing import Any

import caffe
import numpy as np

from benchmarks.peers.plain import damaged_grid


class DamagedGrids(caffe.Layer):
    def setup(self, bottom: Any, top: Any) -> None:
        self.paths, self.size = json.loads(self.param_str)
        self.rng = np.random.default_rng(0)

    def reshape(self, bottom: Any, top: Any) -> None:
        top[0].reshape(len(self.paths), self.size, self.size, self.size)
        top[1].reshape(len(self.paths))

    def forward(self, bottom: Any, top: Any) -> None:
        for row, path in enumerate(self.paths):
            top[0].data[row] = damaged_grid(path, self.size, self.rng)
