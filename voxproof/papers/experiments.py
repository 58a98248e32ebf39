"""Every experiment, by name."""

import os
from pathlib import Path

from voxproof.engines import get_engine
from voxproof.papers import beyond
from voxproof.papers.common import SCHEDULE_NAMES, Request
from voxproof.papers.fusion import experiments as fusion
from voxproof.papers.occlusion import experiments as occlusion
from voxproof.papers.real import experiments as real
from voxproof.progress import log
from voxproof.settings import require, require_choice

_RUNNERS = {name: group for group in (occlusion, fusion, beyond, real) for name in group.EXPERIMENTS}
EXPERIMENTS = {name: group.EXPERIMENTS[name] for name, group in _RUNNERS.items()}


def run_experiment(
    name: str,
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    schedule: str = "paper",
    iterations: int | None = None,
    engine: str | None = None,
    precision: str = "auto",
    cluster: str | None = None,
    units: str | None = None,
    scans: str | os.PathLike[str] | None = None,
    cad: str | os.PathLike[str] | None = None,
    other: str | os.PathLike[str] | None = None,
    extra: str | os.PathLike[str] | None = None,
) -> list[Path]:
    """Run a row of `EXPERIMENTS` on a data set of meshes or clouds. Returns the tables and figures written into `out`.

    Experiments with one `out` share its clouds, runs and results, and carry on from where they stopped. `iterations`
    replaces the schedule's number for every net. The modal fusion paper's also take the data's `units`, and a folder
    of labelled `scans` in metres. For "real-scans", the data is labelled scans in `units`, `cad` is models of the same
    classes, and `other` is scans of none of them. `extra` is further scans, of any classes, that only "everything"
    and "half the kinds" train on.
    """
    require_choice("the experiment", name, EXPERIMENTS)
    require_choice("the schedule", schedule, SCHEDULE_NAMES)
    require(iterations is None or iterations >= 1, f"iterations must be at least 1, not {iterations}")
    extras = {"units": (units, fusion, real), "scans": (scans, fusion), "cad": (cad, real), "other": (other, real)}
    extras["extra"] = (extra, real)
    for option, (value, *takers) in extras.items():
        require(not value or _RUNNERS[name] in takers, f"{name} does not take --{option}")
    get_engine(engine, precision)  # A wrong name should not wait for the conversion.
    folders = (Path(each) if each else None for each in (scans, cad, other, extra))
    request = Request(Path(data), Path(out), schedule, iterations, engine, precision, cluster, units, *folders)
    written = _RUNNERS[name].run(EXPERIMENTS[name], request)
    log.info("Wrote %s in %s", ", ".join(path.name for path in written), out)
    return written
