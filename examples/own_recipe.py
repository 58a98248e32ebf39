"""An encoding and a net of your own, trained in either engine.

    python examples/own_recipe.py DATA OUT

The same recipe on the command line:

    voxproof train examples/own_recipe.py:recipe --data DATA --out RUN --engine caffe
    voxproof evaluate RUN --data DATA --trust-code
"""

import sys
from pathlib import Path

import numpy as np

import voxproof


class Shadows(voxproof.Encoding, frozen=True):
    """The object's outline from the side, the front and above, as three channels of one image."""

    size: int = 16

    def encode(self, points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        grid = voxproof.voxelize(points, size=self.size)
        return (np.stack([grid.max(axis=axis) for axis in range(3)]),)


def body(net: voxproof.NetBuilder, inputs: list[str], classes: int) -> str:
    blob = net.max_pool("pool", net.normalised_conv("conv", inputs[0], filters=16, kernel=3))
    return net.fc("scores", net.normalised_fc("hidden", blob, 64), classes)


feed = voxproof.Feed(encoding=Shadows(), augment=voxproof.augmentation(mirror=True, occlusion=30))
recipe = voxproof.Recipe("shadows", feed, body, iterations=300)


def main(data: str, out: str, iterations: str = "300") -> None:
    run = voxproof.train(recipe, data, Path(out, "shadows"), iterations=int(iterations))
    print(voxproof.evaluate(run, data, draws=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
