"""A corruption of your own, in evaluation and in training.

    python examples/own_corruption.py DATA OUT

The same function on the command line:

    voxproof evaluate robust --data DATA --corruption examples/own_corruption.py:shear=0.2,0.8
"""

import sys
from pathlib import Path

import numpy as np

import voxproof


def shear(points: np.ndarray, level: float, rng: np.random.Generator) -> np.ndarray:
    """Lean the object toward a random side, by `level` times its height."""
    heading = rng.uniform(0, 2 * np.pi)
    return points + level * np.outer(points[:, 2], (np.cos(heading), np.sin(heading), 0))


def main(data: str, out: str, iterations: str = "300") -> None:
    sweep = [voxproof.Corruption(kind=shear, level=level) for level in (0.2, 0.8)]
    augment = voxproof.Corruption(kind=shear, level=0.8, chance=0.5, spread="uniform")
    runs = [
        voxproof.train("voxnet", data, Path(out, name), iterations=int(iterations), augment=added, name=name)
        for name, added in (("plain", []), ("sheared", [augment]))
    ]
    for run in runs:
        print(voxproof.evaluate(run, data, sweep, draws=2))
    voxproof.write_report(runs, Path(out, "report.html"))


if __name__ == "__main__":
    main(*sys.argv[1:])
