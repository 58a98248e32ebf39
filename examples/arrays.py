"""Clouds that are in memory and in no file: train on them, evaluate, and classify.

python examples/arrays.py OUT
"""

import sys
from pathlib import Path

import numpy as np

import voxproof


def solids(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(count, 1000, 3) points on the surfaces of balls and boxes, and the name of each."""
    labels = rng.choice(["ball", "box"], count)
    points = rng.normal(size=(count, 1000, 3))
    norms = [np.linalg.norm(points, order, axis=2, keepdims=True) for order in (2, np.inf)]
    surfaces = points / np.where(labels[:, None, None] == "ball", *norms)
    return surfaces * rng.uniform(0.5, 1, (count, 1, 3)), labels


def main(out: str, iterations: str = "100") -> None:
    rng = np.random.default_rng(0)
    run = voxproof.train("voxnet", solids(64, rng), Path(out, "solids"), iterations=int(iterations))
    clouds, labels = solids(32, rng)
    with voxproof.load_model(run) as model:
        result = voxproof.evaluate(model, (clouds, labels), voxproof.parse_corruptions(occlusion=[30], noise=["5%"]))
        print(result)
        print(f"The first is a {labels[0]}: {model.classify(clouds[0])}")


if __name__ == "__main__":
    main(*sys.argv[1:])
