"""The ModelNet40-C benchmark (Sun et al. 2022): its sweep, its `.npy` files and its error rate."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.corrupt import KINDS, Corruption
from voxproof.corrupt.kinds import MODELNET40_C_PREFIX as PREFIX
from voxproof.corrupt.modelnet40_c import CORRUPTIONS, LEVELS
from voxproof.io import packed
from voxproof.study.modelnet_c import listing, mean_errors, on_modelnet40
from voxproof.study.results import Evaluation

_KINDS = [kind for kind in KINDS if kind.startswith(PREFIX)]
SWEEP = tuple(Corruption(kind=kind, level=level) for kind in _KINDS for level in LEVELS)
PUBLISHED = {"PointNet": 0.283, "DGCNN": 0.259, "PointNet++": 0.236, "CurveNet": 0.227, "PCT + PointCutMix-R": 0.163}


def error_rates(evaluation: Evaluation) -> dict[str, Any]:
    """The mean `error_rate`, how many `corruptions` it is over, and each one's own in `by_corruption`.

    It is empty unless all 15 were measured, or the 13 that need no mesh. On ModelNet40 it also has `published`.
    """
    errors = {kind.removeprefix(PREFIX): error for kind, error in mean_errors(evaluation, SWEEP).items()}
    if not errors.keys() >= CORRUPTIONS.keys():
        return {}
    errors = errors if len(errors) == len(_KINDS) else {kind: errors[kind] for kind in CORRUPTIONS}
    found = {"error_rate": float(np.mean(list(errors.values()))), "corruptions": len(errors), "by_corruption": errors}
    return found | ({"published": PUBLISHED} if on_modelnet40(evaluation) else {})


def describe(found: Mapping[str, Any]) -> str:
    whole = found["corruptions"] == len(_KINDS)
    over = "all 15 corruptions" if whole else "13 of the 15 corruptions (occlusion and lidar need meshes)"
    lines = [f"ModelNet40-C error rate over {over}: {found['error_rate']:.3f}", listing(found["by_corruption"])]
    if "published" in found:
        lines.append(f"Published{'' if whole else ', over all 15 and so not comparable'}: {listing(PUBLISHED)}")
    return "\n".join(lines)


def file_name(corruption: Corruption | None) -> str:
    if corruption is None:
        return packed.MODELNET40_C_CLEAN
    return f"data_{corruption.name.removeprefix(PREFIX)}_{corruption.level:g}.npy"


def write_file(path: Path, clouds: np.ndarray, labels: np.ndarray) -> None:
    np.save(path, clouds)
    np.save(path.with_name(packed.MODELNET40_C_LABELS), labels)
