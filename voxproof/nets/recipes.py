"""The table of recipes: a net, what it is fed, and how it is trained."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from voxproof import usercode
from voxproof.corrupt import augmentation, parse_corruptions
from voxproof.encode import Combined, Grid, Patches, PointSet, Smooth, Views, Volume
from voxproof.encode.modal import MODALITIES
from voxproof.errors import VoxproofError, user_code
from voxproof.feed.settings import Feed
from voxproof.nets import fusion, resnet, sensing, solvers, volumetric
from voxproof.nets.branches import three_branch_net, two_branch_net
from voxproof.nets.builder import NetBuilder
from voxproof.nets.patch_net import committee, patch_net
from voxproof.nets.pointnet import pointnet
from voxproof.nets.schema import Message, SolverParameter
from voxproof.nets.weights import Weights
from voxproof.scan.capture import SimulatedCamera
from voxproof.settings import require


@dataclass(frozen=True)
class Recipe:
    """A net, what it is fed, and how it is trained. `train` takes one in place of a name.

    Args:
        name: What runs and reports call it.
        feed: The encoding, the augmentation and the batch size.
        body: A function `(net, inputs, classes)` that adds the layers to a `NetBuilder`, and returns the scores' blob.
        iterations: The length of a run.
        schedule: A function from that length to the fields of a Caffe solver.
        check_every: The most iterations between two validations.
        validation: Fields of `feed` that differ for validation, such as its `corruptions`.
        summary: One line for `voxproof recipes`.
        pretrained: Gives the first weights of some layers, by name. It gets the path of `--pretrained`, or None.

    Example:
        `Recipe("mine", Feed(encoding=Grid(size=16)), body)`, or `recipe("voxnet").fed(augment=[...])`
    """

    name: str
    feed: Feed
    body: Callable[[NetBuilder, list[str], int], str]
    iterations: int = 5_000
    schedule: Callable[[int], solvers.Fields] = solvers.decaying_adam
    check_every: int = 100
    validation: Mapping[str, Any] = field(default_factory=dict)
    summary: str = ""
    pretrained: Callable[[Path | None], Weights] | None = None

    def fed(self, **changes: Any) -> Recipe:
        """The same recipe, with other values for some fields of its `Feed`."""
        return dataclasses.replace(self, feed=self.feed.replace(**changes))

    def net(self, num_classes: int = 10) -> Message:
        """The NetParameter, with a data layer for each phase."""
        feed = self.feed.replace(num_classes=num_classes)
        builder = NetBuilder(self.name)
        inputs = builder.data(feed, **self.validation)
        with user_code(f"building the net {self.name}"):
            builder.losses(self.body(builder, inputs, feed.outputs), feed)
        return builder.net

    def solver(self, iterations: int | None = None) -> Message:
        iterations = self.iterations if iterations is None else iterations
        return SolverParameter(max_iter=iterations, test_interval=self.check_every, **self.schedule(iterations))

    def shrunk(self) -> Recipe:
        """The same layers on a very small input and batch: for trying a script out, not for results."""
        return self.fed(batch_size=4, encoding=self.feed.encoding.shrunk())


PATTERNS = (
    "<grid>-<occupancy>-<size>[-3d][-augmented]",
    f"views|volume-<modalities>[-{'|'.join(fusion.FUSIONS)}][-{'|'.join(fusion.POOLINGS)}]",
)
_MILD_AUGMENTATION = augmentation(mirror=True, stretch=0.15, occlusion=40, noise=3)
_PAPER_NAME = re.compile(r"([a-z]+)-([a-z]+)-([1-9]\d*)(-3d)?(-augmented)?")


def _paper_recipe(name: str) -> Recipe | None:
    if not (match := _PAPER_NAME.fullmatch(name)):
        return None
    grid, occupancy, size, three_d, augmented = match.groups()
    feed = Feed(
        encoding=Grid(grid=grid, occupancy=occupancy, size=int(size)),
        augment=_MILD_AUGMENTATION if augmented else (),
    )
    summary = f"The paper's {'3D' if three_d else '2.5D'} net on {size}³ {grid} {occupancy} grids"
    summary += ", with augmentation" if augmented else ""
    body, iterations = (volumetric.paper_net_3d, 25_000) if three_d else (volumetric.paper_net, 5_000)
    return Recipe(name, feed, body, iterations, solvers.paper_adadelta, summary=summary)


def _pointnet(name: str, points: int) -> Recipe:
    summary = f"PointNet with both T-Nets on {points:,} points in the unit sphere"
    feed = Feed(encoding=PointSet(points=points))
    return Recipe(name, feed, pointnet, 31_250, solvers.pointnet_adam, 250, summary=summary)


_COMPACT_SCHEDULE = partial(solvers.decaying_adam, rate=3e-3, decay=5e-5)
_FUSION_NAME = re.compile(
    rf"(views|volume)-([a-z]+)(?:-({'|'.join(fusion.FUSIONS)}))?(?:-({'|'.join(fusion.POOLINGS)}))?"
)
_FUSION_SCHEDULE = partial(solvers.decaying_adam, rate=2e-3, decay=5e-5)


def _fusion_feed(encoding: Views | Volume, pooling: str) -> Feed:
    """Nets that sum their softmaxes learn from each azimuth alone, so a few of each object will do."""
    # Half the step between azimuths, so that a net meets every heading.
    augment = augmentation(mirror=True, stretch=0.1, yaw=180 / encoding.azimuths)
    feed = Feed(encoding=encoding, augment=augment, balance=0.7, label_smoothing=0.1)
    if pooling != "sum":
        return feed.replace(batch_size=16)
    return feed.replace(encoding=encoding.replace(drawn=4 if isinstance(encoding, Views) else 1))


def _fusion_recipe(pattern: str, name: str = "") -> Recipe | None:
    if not (match := _FUSION_NAME.fullmatch(pattern)):
        return None
    kind, letters, place, pooling = match[1], match[2], match[3] or "input", match[4] or "sum"
    require(place != "bilinear" or len(letters) == 2, f"{pattern}: bilinear pooling takes two modalities")
    encoding = (Views if kind == "views" else Volume)(modalities=letters)
    layers = (fusion.view_convolutions, 256) if kind == "views" else (fusion.volume_convolutions, 128)
    summary = f"{'Views' if kind == 'views' else 'Volumes'} of {' and '.join(MODALITIES[each] for each in letters)}"
    summary += f", {place} fusion" * (len(letters) > 1) + f", {pooling} over 12 azimuths"
    feed, body = _fusion_feed(encoding, pooling), fusion.FusionNet(*layers, place, pooling)
    return Recipe(name or pattern, feed, body, 5_000, _FUSION_SCHEDULE, 500, summary=summary)


_DAMAGE = partial(augmentation, mirror=True, stretch=0.15, occlusion=50, noise=45, thin_to=256)
_ROBUST = Feed(encoding=Smooth(points=8192), augment=_DAMAGE(), mix=0.4, balance=0.7, label_smoothing=0.1)
# Clean objects cannot tell its snapshots apart.
_DAMAGED = {"corruptions": parse_corruptions([20], ["15%"], "xyz")}
_SURFACE = Patches(patches=256, drawn=96, units="ignored", floor=False)
_UNDAMAGED = _ROBUST.replace(
    encoding=Combined(parts=(Smooth(straighten=True), Smooth(), _SURFACE)),
    augment=augmentation(mirror=True, stretch=0.5, warp=10),
    mix=0.5,
    balance=0.3,
)


def parts_recipe(camera: SimulatedCamera | None = None) -> Recipe:
    """The recipe `parts`, which learns from one CAD file a class, for your own sensor.

    Args:
        camera: The sensor's resolution, range and noise. By default, the first Kinect's.

    Example:
        `train(parts_recipe(SimulatedCamera(near=0.3, far=0.6)), "cad", "runs/parts", units="mm")`
    """
    summary = "A patch net for known parts in any pose, from one CAD file a class"
    feed, validation = sensing.parts_feed(camera), sensing.parts_validation(camera)
    return Recipe("parts", feed, patch_net, 6_000, sensing.SCHEDULE, 2_500, validation, summary)


# Views of 62 pixels cost what those of 64 do, and Caffe pools them as PyTorch does (see `resnet18`).
_RESNET_VIEWS = _fusion_feed(Views(size=62, modalities="nd", azimuths=6), "sum")
_RESNET_VIEWS = _RESNET_VIEWS.replace(encoding=_RESNET_VIEWS.encoding.replace(drawn=2))
_BOTH = _ROBUST.replace(encoding=Combined(), augment=_MILD_AUGMENTATION)
PAPER_CELLS = (
    *(f"{grid}-density-{size}" for grid in ("fixed", "adaptive") for size in (32, 48, 64)),
    "adaptive-binary-32",
    "adaptive-binary-64",
)
FUTURE_WORK = ("adaptive-area-32", "oriented-binary-32", "adaptive-binary-32-augmented")
_FUSION_ROWS = {"mvcnn": "views-i-max", "fusion-views": "views-nh", "fusion-volume": "volume-nh"}
RECIPES = {
    row.name: row
    for row in (
        *filter(None, map(_paper_recipe, (*PAPER_CELLS, "adaptive-binary-32-3d", *FUTURE_WORK))),
        Recipe(
            "voxnet", Feed(encoding=Grid(grid="fixed")), volumetric.voxnet, summary="VoxNet on 32³ fixed binary grids"
        ),
        _pointnet("pointnet", 2048),
        _pointnet("pointnet-512", 512),
        Recipe(
            "voxnet-12", _fusion_feed(Volume(modalities="o"), "sum"), fusion.voting_voxnet, 5_000, _FUSION_SCHEDULE,
            500, summary="VoxNet, with its scores summed over 12 azimuths",
        ),
        *filter(None, (_fusion_recipe(pattern, name) for name, pattern in _FUSION_ROWS.items())),
        Recipe(
            "robust", _ROBUST, volumetric.compact_net, 12_500, _COMPACT_SCHEDULE, 2_500, _DAMAGED,
            "A compact 3D net for aligned objects under noise and occlusion",
        ),
        Recipe(
            "scan", sensing.SCAN, committee, 12_000, sensing.SCHEDULE, 2_500,
            sensing.SCAN_VALIDATION, "Three small nets for a depth sensor's objects, from CAD, real scans or both",
        ),
        parts_recipe(),
        Recipe(
            "modelnet-c", _UNDAMAGED, three_branch_net, 15_000, _COMPACT_SCHEDULE, 2_500,
            summary="Nets on a grid, a plan and patches, which see none of ModelNet-C's corruptions",
        ),
        Recipe(
            "views-resnet18", _RESNET_VIEWS, resnet.view_resnet, 1_500, partial(_FUSION_SCHEDULE, decay=0), 250,
            summary="ImageNet's ResNet-18, fine-tuned on 6 views of normals and depth",
            pretrained=resnet.imagenet_weights,
        ),
        Recipe(
            "volume-views", _BOTH, two_branch_net, 7_500, _FUSION_SCHEDULE, 2_500,
            summary="A compact 3D net and a net on 6 views, trained as two branches of one",
        ),
    )
}  # fmt: skip


def recipe(name: str) -> Recipe:
    """One of our recipes by name, as `voxproof recipes` lists them, or your own as `file.py:name`.

    Example:
        `train(recipe("voxnet").fed(batch_size=16), "clouds", "runs/small")`
    """
    if usercode.is_reference(name):
        require(isinstance(own := usercode.load(name), Recipe), f"{name} is not a voxproof.Recipe")
        return own
    if found := RECIPES.get(name) or _paper_recipe(name) or _fusion_recipe(name):
        return found
    raise VoxproofError(f"{name!r} is neither a recipe nor a solver file; `voxproof recipes` lists the recipes")
