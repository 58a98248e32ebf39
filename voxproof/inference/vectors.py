"""Test vectors, with which a program in any language can check that it runs an export rightly."""

import json
from pathlib import Path

import numpy as np

from voxproof.encode import Encoding
from voxproof.engines.onnx import OnnxPredictor, PointsSession
from voxproof.geometry.cloud import Cloud
from voxproof.runs.models import POINTS_MODEL
from voxproof.seeding import generator
from voxproof.settings import require

FORMAT = 1
TOLERANCE = 1e-3
_POINTS = 500


def _shapes(scale: float) -> dict[str, np.ndarray]:
    """Made-up surfaces with no symmetry, since none of the user's data may leave with the model."""
    u, v = generator("test vectors").random((2, _POINTS))
    step = np.c_[0.5 * u, 0.6 * np.minimum(2 * v, 1) + 0.1 * u * v, 0.45 + np.maximum(v - 0.5, 0) * (1 - 0.3 * u)]
    vault = np.c_[1.4 * u, 0.4 * np.cos(2.5 * v) * (1 + 0.3 * u), 0.3 + 0.5 * np.sin(2.5 * v) + 0.1 * u]
    return {"step": (step * scale).round(6), "vault": (vault * scale).round(6)}


def write_test_vectors(folder: Path, encoding: Encoding) -> None:
    """Write `test/`. The answers come from our own encoding and `model.onnx`, and `points.onnx` is held to them."""
    net = OnnxPredictor((folder / "model.onnx").read_bytes(), folder)
    whole, cases = PointsSession((folder / POINTS_MODEL).read_bytes(), folder), []
    (folder / "test").mkdir()
    for name, points in _shapes(getattr(encoding, "size", 1) if whole.hints else 1).items():
        np.savetxt(folder / "test" / f"{name}.xyz", points, "%.6f")
        hints = {"metres": 1.0, "floor": 0.0} if whole.hints and name == "step" else {}
        cloud = Cloud(
            points.astype(np.float32), units="m" if hints or encoding.metric_units else None, floor=hints.get("floor")
        )
        (scores,) = net.predict([array[None] for array in encoding.encode_cloud(cloud, generator("classify"))])
        # With fewer points than the encoding draws, no random choice is left to differ.
        if (encoding.most_points or _POINTS) >= _POINTS:
            require(np.allclose(whole.scores(cloud), scores, atol=TOLERANCE), "points.onnx does not match the model")
        else:
            scores = whole.scores(cloud)
        answer = dict(zip(("prob", "unknown"), np.split(scores.astype(float).round(6), [net.classes]), strict=True))
        cases.append(
            {"points": f"{name}.xyz", **hints, **{key: each.tolist() for key, each in answer.items() if len(each)}}
        )
    text = json.dumps({"format": FORMAT, "tolerance": TOLERANCE, "cases": cases}, indent=1)
    (folder / "test" / "expected.json").write_text(text + "\n")
