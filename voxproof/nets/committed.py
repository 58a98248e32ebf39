"""The files in `prototxt/`. `python -m voxproof.nets.committed` writes them, and a test keeps them current."""

import math
from pathlib import Path

from voxproof.feed.settings import Sources
from voxproof.io import index
from voxproof.io.atomic import write_text
from voxproof.nets import graph, schema, shapes, solvers
from voxproof.nets.portable import portable
from voxproof.nets.recipes import RECIPES, Recipe
from voxproof.paths import shipped
from voxproof.settings import require

DEFAULT_RECIPE = "adaptive-binary-32"
_SNAPSHOT_BUDGET = 1.5e9
_PROTOBUF_LIMIT = 2**31
_VALIDATION_OBJECTS = 400
_HEADER = "# {summary}.\n# Written by voxproof.nets.committed: edit a copy.\n"


def _solver_text(recipe: Recipe, net_path: str, snapshots: str = "snapshots/") -> str:
    solver = recipe.solver()
    # A snapshot is the weights and two histories.
    weight_bytes = 4 * shapes.count_weights(graph.with_inputs(recipe.net(), "TRAIN"))
    count = min(5, max(1, int(_SNAPSHOT_BUDGET / (3 * weight_bytes))))
    solver.net, solver.snapshot_prefix = net_path, f"{snapshots}{recipe.name}"
    solver.snapshot = solver.max_iter // count
    solver.test_iter.append(math.ceil(_VALIDATION_OBJECTS / recipe.feed.batch_size))
    solver.display = solver.average_loss = 20
    solver.test_initialization = False
    if 2 * weight_bytes > _PROTOBUF_LIMIT:
        solver.snapshot_format = solver.HDF5
    reasons = {field: why for (kind, field), why in solvers.REASONS.items() if kind == solver.type} | {
        "test_iter": "About ModelNet10's validation split. `voxproof evaluate` counts each object exactly once.",
        "snapshot": f"Each takes {3 * weight_bytes / 1e6:,.0f} MB, and Caffe removes none.",
        "snapshot_format": "The solver's state is past protobuf's 2 GB.",
        "net": "With no solver_mode, Caffe takes the CPU, or the card that -gpu names.",
    }
    lines = []
    for line in schema.to_text(solver).splitlines():
        why = reasons.get(line.partition(":")[0])
        lines += [f"# {why}", line] if why else [line]
    return "\n".join(lines) + "\n"


def write_for_editing(recipe: Recipe, folder: Path, data: Path | None = None) -> Path:
    """Write a recipe's `net.prototxt`, and a `solver.prototxt` that names it, whose path is returned."""
    paths = folder / "net.prototxt", folder / "solver.prototxt"
    for path in paths:
        require(not path.exists(), f"{path} exists: choose another --out")
    chosen = recipe.fed(sources=Sources((str(data),))) if data else recipe
    net = chosen.net(len(index(data).classes) if data else chosen.feed.num_classes)
    header = f"# {' '.join((recipe.summary or recipe.name).split())}.\n"
    for code in chosen.feed.own_code:
        code.keep_in(folder)
    write_text(paths[0], header + schema.to_text(portable(net)))
    # `voxproof train` looks beside the solver, wherever the pair is copied. `caffe train` must run in this folder.
    write_text(paths[1], header + _solver_text(recipe, paths[0].name, snapshots=""))
    return paths[1]


def committed_files() -> dict[str, str]:
    """The text of each file, by its path within `prototxt/`."""
    files = {}
    for recipe in RECIPES.values():
        folder = "" if recipe.name == DEFAULT_RECIPE else f"{recipe.name}/"
        header = _HEADER.format(summary=recipe.summary)
        files[f"{folder}net.prototxt"] = header + schema.to_text(portable(recipe.net()))
        files[f"{folder}solver.prototxt"] = header + _solver_text(recipe, f"prototxt/{folder}net.prototxt")
    return files


if __name__ == "__main__":
    for name, text in committed_files().items():
        write_text(Path(shipped("prototxt"), name), text)
