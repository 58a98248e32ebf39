"""Meshes, clouds, training, a sweep and a plot."""

import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from voxproof.demo.furniture import write_furniture
from voxproof.engines import get_engine
from voxproof.engines.caffe.install import find_caffe
from voxproof.feed.checks import dataset_fingerprint
from voxproof.io import index
from voxproof.io.link import link_clouds
from voxproof.progress import log
from voxproof.report.figures import plot_robustness
from voxproof.scan.convert import convert
from voxproof.seeding import digest
from voxproof.settings import require
from voxproof.study.evaluation import evaluate
from voxproof.study.results import Evaluation
from voxproof.training.train import train

RECIPE = "adaptive-binary-32"
_DRAWS = 2


@dataclass(frozen=True)
class Demo:
    evaluation: Evaluation
    run: Path
    plot: Path


def _default_engine() -> str:
    """Caffe, which the demo is there to show, unless torch has a GPU or there is no Caffe."""
    if find_spec("torch") and (find_caffe() is None or (shutil.which("nvidia-smi") and get_engine().device == "cuda")):
        return "torch"
    return "caffe"


def run_demo(meshes: Path | None, engine: str | None, iterations: int) -> Demo:
    """Works in `data/` and `runs/` under the current folder. Without `meshes`, on synthetic furniture."""
    engine = get_engine(engine or _default_engine()).name
    if meshes is None:
        name, meshes = "synthetic", Path("data/synthetic/meshes")
        log.info("Generating synthetic furniture in %s", meshes)
        write_furniture(meshes, train=30, test=10)
    else:
        name = f"{meshes.resolve().name}-{digest(str(meshes.resolve()))[:6]}"
    clouds = Path("data", name, "clouds")
    log.info("Scanning the meshes into %s", clouds)
    outcome = convert(meshes, clouds)
    require(outcome.made + outcome.current, f"no file in {meshes} could be converted")
    link = Path("data/clouds")
    if link.is_symlink() or not link.exists():
        link_clouds(clouds, link)
    # The demo has no --out, so other data or another length gets a folder of its own.
    run = Path("runs", f"demo-{name}-{engine}-{digest(dataset_fingerprint(index(clouds)), iterations)[:6]}")
    train(RECIPE, clouds, run, engine=engine, iterations=iterations)
    evaluation = evaluate(run, clouds, draws=_DRAWS, engine=engine)
    plot_robustness([evaluation], run / "robustness.png")
    return Demo(evaluation, run, run / "robustness.png")
