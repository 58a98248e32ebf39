"""Pictures and a page, in Matplotlib."""

import base64
import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.peers.plain import read_pcd


def _axes(side: int) -> tuple[Figure, Any]:
    figure = Figure((side / 100, side / 100), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), projection="3d")
    axes.set_axis_off()
    return figure, axes


def scatter(points: np.ndarray, side: int) -> Figure:
    """Of at most 20,000 points, which fill the picture."""
    figure, axes = _axes(side)
    shown = points[:: 1 + len(points) // 20_000]
    axes.scatter(*shown.T, c=shown[:, 2], s=2, linewidths=0)
    return figure


def _image(figure: Figure) -> str:
    figure.savefig(content := io.BytesIO())
    return f'<img src="data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}">'


def report(runs: list[Path], out: Path) -> None:
    """Curves of robustness and learning, each run's figures, and pictures of its twelve surest mistakes."""
    robustness, learning = (Figure((9.6, 3.7), dpi=110, layout="constrained") for _ in range(2))
    panels, (accuracy, loss), parts = robustness.subplots(1, 2), learning.subplots(1, 2), []
    for run in runs:
        found = json.loads(next(run.glob("evaluations/*.json")).read_text())
        for axes, family in zip(panels, ("occlusion", "noise"), strict=True):
            rows = [row for row in found["rows"] if row["corruption"] in ("clean", family)]
            levels = [row["level"] for row in rows]
            axes.plot(levels, [row["accuracy"] for row in rows], "o-", label=run.name)
            axes.fill_between(levels, *np.transpose([row["ci95"] for row in rows]), alpha=0.15)
            axes.set(xlabel=family, ylabel="accuracy")
        checks = json.loads((run / "run.json").read_text())["checks"]
        for axes, key in ((accuracy, "train"), (accuracy, "validation"), (loss, "loss")):
            axes.plot([check["iteration"] for check in checks], [check[key] for check in checks], label=key)
        parts += [f"<p>{row['kind']} {row['level']}: {row['accuracy']:.3f}" for row in found["rows"]]
        wrong = np.flatnonzero(np.not_equal(found["labels"], found["predicted"]))
        for number in sorted(wrong, key=lambda number: -found["confidence"][number])[:12]:
            parts.append(_image(scatter(read_pcd(Path(found["data"], found["objects"][number])), 240)))
    for figure in (robustness, learning):
        figure.legend()
        parts.append(_image(figure))
    out.write_text("\n".join(parts))
