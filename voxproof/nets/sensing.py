"""What the recipes for real sensors are fed."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from voxproof.corrupt import Corruption
from voxproof.encode import Patches
from voxproof.feed.settings import Feed
from voxproof.nets import solvers
from voxproof.scan.capture import SimulatedCamera

SCHEDULE = partial(solvers.decaying_adam, rate=3e-3, decay=3e-5)

_MIRROR, _ANY_HEADING = Corruption("mirror", 50), Corruption("yaw", 180)
_ROUGHEN = (Corruption("thin", 400, 0.25), Corruption("mixed-noise", 1.2, 0.5, "mild"))
# So that one net works with whichever hints it is given.
_FORGET = (Corruption("no-hints", 30), Corruption("no-floor", 30))
_WHOLE = (_ANY_HEADING, Corruption("tilt", 20), Corruption("occlusion", 40, 0.5, "uniform"))
_CLOSE_VIEW = Corruption("view", 10, 0.5, otherwise=(Corruption("mixed-view", 45, 0.7, otherwise=_WHOLE),))
_AS_SENSED = Corruption("room-view", 100, 0.45, otherwise=(_CLOSE_VIEW,))
_FRAGMENT = (Corruption("tilt", 3), Corruption("warp", 6, 0.4), Corruption("cut", 45, 0.4, "uniform"))
_BENT = (Corruption("tilt", 3), Corruption("warp", 6, 0.2), Corruption("cut", 45, 0.1, "uniform"))
_STRANGE = Corruption(
    "topple", 60, 0.4, otherwise=(Corruption("primitive", 4, 0.5, otherwise=(Corruption("warp", 80),)),)
)


def _with(steps: Sequence[Corruption], swaps: Mapping[Corruption, Corruption]) -> tuple[Corruption, ...]:
    return tuple(swaps.get(step, step) for step in steps)


SCAN = Feed(
    encoding=Patches(drawn=64, cells=24),
    batch_size=64,
    detail=72,
    reuse=4,
    augment=(_MIRROR, Corruption("stretch", 0.1), _AS_SENSED, *_BENT, *_ROUGHEN, *_FORGET),
    scan_augment=(
        *(_MIRROR, _ANY_HEADING, Corruption("stretch", 0.15), *_FRAGMENT),
        *(Corruption("occlusion", 30, 0.3, "uniform"), *_ROUGHEN, *_FORGET),
    ),
    label_smoothing=0.1,
    unknown=True,
    outliers=(_STRANGE,),
)
_MOSTLY_CLOSE = Corruption("room-view", 100, 0.15, otherwise=(_CLOSE_VIEW, Corruption("no-hints", 60)))
_RARER_FLOOR = {_FORGET[1]: Corruption("no-floor", 45)}
WITH_MANY_SCANS: dict[str, Any] = {
    "augment": _with(SCAN.augment, _RARER_FLOOR | {_AS_SENSED: _MOSTLY_CLOSE}),
    "scan_augment": _with(SCAN.scan_augment, _RARER_FLOOR | {Corruption("stretch", 0.15): Corruption("stretch", 0.1)}),
}
"""Changes for a run whose real scans can teach it rooms and sizes, so that CAD models mainly teach close views."""
SCAN_VALIDATION = {"corruptions": (Corruption("room-view", 100), *_FORGET)}


_ANOTHER_PART = Corruption("primitive", 4, 0.4, otherwise=(Corruption("warp", 70), Corruption("stretch", 0.6, 0.5)))


def parts_feed(camera: SimulatedCamera | None = None) -> Feed:
    """A few parts stay whole, so that a CAD file is known too. Nothing is mirrored or resized."""
    view = Corruption("part-view", 60, 0.97, "uniform", camera=camera)
    # A cloud may come in the camera's own frame, with no word of where up is.
    augment = (view, Corruption("tilt", 5), Corruption("tumble", 35), Corruption("stretch", 0.015), *_ROUGHEN)
    encoding = Patches(drawn=64, units="required", floor=False)
    return Feed(
        encoding=encoding,
        detail=72,
        reuse=3,
        augment=augment,
        label_smoothing=0.05,
        unknown=True,
        outliers=(_ANOTHER_PART,),
    )


def parts_validation(camera: SimulatedCamera | None = None) -> dict[str, Any]:
    """New views of the very parts, since there are no others."""
    return {"split": "train", "corruptions": (Corruption("part-view", 20, camera=camera),)}
