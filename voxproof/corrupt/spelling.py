"""Short ways to write corruptions, as the command line and `param_str` do."""

from collections.abc import Iterable, Sequence
from typing import Any

from voxproof import usercode
from voxproof.corrupt.corruption import Corruption
from voxproof.corrupt.kinds import KINDS
from voxproof.errors import VoxproofError
from voxproof.settings import require, require_choice

_KEY_OF_KIND = {
    "mirror": "mirror",
    "stretch": "stretch",
    "yaw": "yaw",
    "tilt": "tilt",
    "occlusion": "occlusion",
    "mixed-noise": "noise",
    "thin": "thin_to",
    "mixed-view": "view_tilt",
    "warp": "warp",
}
# What `all` stands for. The kinds that are not here exist for training, withhold a hint, or need real sizes.
_TEST_LEVELS: dict[str, tuple[float, ...]] = {
    "occlusion": (10, 20, 30),
    **dict.fromkeys(("noise-z", "noise-xyz"), (0.01, 0.1, 1)),
    **dict.fromkeys(("relative-noise-z", "relative-noise-xyz"), (1, 2, 5)),
    "cut": (10, 30, 50),
    "thin": (64, 256, 1024),
    "yaw": (15, 45, 180),
    "tilt": (5, 15, 30),
    **dict.fromkeys(("mirror", "tumble"), (100,)),
    "stretch": (0.1, 0.25, 0.5),
    "warp": (10, 20, 40),
    **dict.fromkeys(("view", "cluttered-view"), (0, 15, 30)),
    "room-view": (0, 100, 200),
    "reconstruction": (2, 6, 12),
    **{
        name: (kind.least, kind.least + 2, kind.least + 4)
        for name, kind in KINDS.items()
        if kind.sample or kind.on_meshes
    },
}


def _number(name: str, text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise VoxproofError(f"{name} level {text!r} is not a number") from None


def parse_corruptions(
    occlusion: Iterable[str | float] = (), noise: Iterable[str | float] = (), noise_axis: str = "z"
) -> list[Corruption]:
    """The first paper's corruptions at several levels, in its order: occlusion, then noise.

    Args:
        occlusion: Percentages of the points.
        noise: Deviations. A number is in the cloud's own units, and "2%" is a share of its longest side.
        noise_axis: "z" or "xyz".

    Example:
        `evaluate("robust", "clouds", parse_corruptions(occlusion=[10, 30], noise=["2%"]))`
    """
    require_choice("the noise axis", noise_axis, ("z", "xyz"))
    corruptions = [Corruption(kind="occlusion", level=_number("occlusion", str(level).strip())) for level in occlusion]
    for text in (str(level).strip() for level in noise):
        kind = f"{'relative-' if text.endswith('%') else ''}noise-{noise_axis}"
        corruptions.append(Corruption(kind=kind, level=_number("noise", text)))
    return corruptions


def parse_kind(text: str) -> list[Corruption]:
    """`kind=level,level`, where the kind is one of ours or the user's `file.py:name`, which is then imported.

    "all" is every kind that makes a test, at a mild, a middle and a strong level.

    Example:
        `evaluate("robust", "clouds", parse_kind("all"), draws=1)`
    """
    if text.strip() == "all":
        return [Corruption(kind=kind, level=level) for kind, levels in _TEST_LEVELS.items() for level in levels]
    name, equals, levels = (part.strip() for part in text.rpartition("="))
    require(equals, f"{text!r} has no level: write it as {text}=LEVEL")
    kind: Any = name
    if ":" in name:
        require(callable(kind := usercode.load(name)), f"{name} is not a function")
    else:
        require_choice("a corruption", name, KINDS)
    return [Corruption(kind=kind, level=_number(name, level.strip())) for level in levels.split(",")]


def augmentation(
    *,
    mirror: bool = False,
    stretch: float = 0,
    yaw: float = 0,
    tilt: float = 0,
    occlusion: float = 0,
    noise: float = 0,
    thin_to: int = 0,
    views: float = 0,
    view_tilt: float = 0,
    warp: float = 0,
) -> tuple[Corruption, ...]:
    """The usual random changes to training objects, as a tuple of corruptions that you can add to.

    Args:
        mirror: Mirror half the objects in x.
        stretch: 0.15 scales each axis by 1/1.15 to 1.15.
        yaw: The greatest turn about z, in degrees.
        tilt: The greatest turn about x and about y.
        occlusion: Half the objects lose up to this percentage of their points.
        noise: Half get Gaussian noise of up to this percentage of their size, most of them far less.
        thin_to: A quarter are thinned, to as few points as this.
        views: The share that become one sensor view, in place of yaw, tilt, warp and occlusion.
        view_tilt: The greatest tilt of such a view.
        warp: Half are bent, by turns of up to this many degrees.

    Example:
        `TorchDataset("clouds", augment=augmentation(mirror=True, yaw=180, occlusion=40))`
    """
    require(0 <= views <= 1, f"augment's views is a share from 0 to 1, not {views:g}")

    def step(kind: str, level: float, chance: float = 1, spread: Any = "exact") -> list[Corruption]:
        return [Corruption(kind, level, chance, spread)] if level else []

    whole = step("yaw", yaw) + step("tilt", tilt) + step("warp", warp, 0.5)
    whole += step("occlusion", occlusion, 0.5, "uniform")
    return (
        *step("mirror", 50 * mirror),
        *step("stretch", stretch),
        *([Corruption("mixed-view", view_tilt, views, otherwise=tuple(whole))] if views else whole),
        *step("thin", thin_to, 0.25),
        *step("mixed-noise", noise, 0.5, "mild"),
    )


def augmentation_keys(corruptions: Sequence[Corruption]) -> dict[str, Any] | None:
    """The arguments for which `augmentation` gives just these, if there are any."""
    steps = {each.name: each for corruption in corruptions for each in corruption.walk()}
    keys: dict[str, Any] = {key: steps[kind].level for kind, key in _KEY_OF_KIND.items() if kind in steps}
    keys |= {"mirror": True} if "mirror" in keys else {}
    keys |= {"views": steps["mixed-view"].chance} if "view_tilt" in keys else {}
    return keys if augmentation(**keys) == tuple(corruptions) else None
