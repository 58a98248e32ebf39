"""Other people's figures on ModelNet10. Nothing here was measured by voxproof.

The paper is A. Garcia-Garcia, J. Garcia-Rodriguez, S. Orts-Escolano, S. Oprea, F. Gomez-Donoso and M. Cazorla, "A Study
of the Effect of Noise and Occlusion on the Accuracy of Convolutional Neural Networks applied to 3D Object Recognition".
The three-place values are the data behind its figures, from the first author's thesis (GitHub Blitzman/phd-thesis,
Data/ObjRecog) and GitHub Blitzman/cviu-si-dl-study. The authors chose their snapshots on the test split.
"""

from dataclasses import dataclass, field

TABLE_1_CLASSES = ("desk", "table", "night_stand", "bed", "toilet", "dresser", "bathtub", "sofa", "monitor", "chair")
TABLE_1 = (
    (52, 9, 1, 4, 0, 5, 1, 5, 0, 9),
    (25, 69, 0, 1, 0, 0, 0, 0, 1, 4),
    (1, 2, 60, 1, 4, 8, 0, 0, 2, 8),
    (4, 0, 0, 80, 0, 0, 3, 11, 1, 1),
    (1, 0, 3, 1, 84, 0, 1, 3, 2, 5),
    (3, 0, 14, 0, 0, 61, 0, 1, 6, 1),
    (0, 1, 0, 3, 0, 0, 34, 8, 3, 1),
    (1, 0, 1, 4, 1, 2, 0, 88, 1, 2),
    (1, 1, 1, 1, 0, 5, 1, 1, 87, 2),
    (1, 2, 1, 2, 1, 1, 0, 1, 1, 90),
)


@dataclass(frozen=True)
class Published:
    """`printed` is the clean accuracy as its source prints it, and `best` the best by iteration 5,000.

    `occlusion` and `noise` map a level to an accuracy. The paper does not tell noise on z from noise on xyz.
    """

    printed: float
    best: float | None = None
    occlusion: dict[float, float] = field(default_factory=dict)
    noise: dict[float, float] = field(default_factory=dict)

    def curve(self, kind: str) -> dict[float, float]:
        if kind in ("noise-z", "noise-xyz"):
            return self.noise
        return self.occlusion if kind in ("occlusion", "clean") else {}


def _cell(printed: float, best: float, occlusion: tuple[float, ...], noise: tuple[float, ...]) -> Published:
    occluded, noisy = zip((0, 10, 20, 30), occlusion, strict=True), zip((0.1, 1, 10), noise, strict=True)
    return Published(printed, best, dict(occluded), dict(noisy))


TABLE_3 = {
    "pointnet": Published(
        0.90, None, {0: 0.90, 10: 0.20, 20: 0.11, 30: 0.11}, {0.01: 0.88, 0.1: 0.87, 1: 0.80, 10: 0.23}
    ),
    "adaptive-binary-64": Published(
        0.85, None, {0: 0.85, 10: 0.78, 20: 0.74, 30: 0.67}, {0.01: 0.84, 0.1: 0.82, 1: 0.57, 10: 0.18}
    ),
}
AUTHORS = {
    "fixed-density-32": _cell(0.75, 0.754, (0.730, 0.472, 0.458, 0.393), (0.498, 0.350, 0.153)),
    "fixed-density-48": _cell(0.76, 0.750, (0.750, 0.547, 0.540, 0.474), (0.529, 0.333, 0.109)),
    "fixed-density-64": _cell(0.73, 0.736, (0.726, 0.512, 0.480, 0.454), (0.518, 0.335, 0.202)),
    "adaptive-density-32": _cell(0.77, 0.759, (0.770, 0.751, 0.692, 0.626), (0.742, 0.471, 0.169)),
    "adaptive-density-48": _cell(0.78, 0.765, (0.784, 0.731, 0.688, 0.617), (0.750, 0.480, 0.164)),
    "adaptive-density-64": _cell(0.79, 0.771, (0.787, 0.718, 0.687, 0.600), (0.758, 0.469, 0.162)),
    "adaptive-binary-32": _cell(0.80, 0.815, (0.816, 0.785, 0.711, 0.656), (0.805, 0.562, 0.170)),
    "adaptive-binary-64": _cell(0.85, 0.835, (0.845, 0.776, 0.739, 0.673), (0.818, 0.567, 0.169)),
    "adaptive-binary-32-3d": Published(0.43, 0.403),
    "pointnet": TABLE_3["pointnet"],
    # Not from this paper: the figure published for Maturana and Scherer's VoxNet.
    "voxnet": Published(0.92),
}
