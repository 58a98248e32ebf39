"""The paper's claims, each as comparisons on the same test objects, with a rule that gives the verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from voxproof.papers.common import NOT_RUN
from voxproof.papers.occlusion.measured import CLEAN, Condition, Measured, Runs
from voxproof.papers.occlusion.schedules import NET_3D, OCCLUSIONS
from voxproof.papers.occlusion.tables import BEST_NET, CONTROLS, NOISES, SMALL_NET, describe
from voxproof.report.markup import Cell, Table, span
from voxproof.study.metrics import difference_interval

HOLDS, FAILS, UNDECIDED = "holds", "fails", "undecided"
# The paper calls 0.73 to 0.76 across sizes no significant difference.
SMALL = 0.03
# About half of the smaller of the two falls that the paper reports: 0.37 for the 3D net.
COLLAPSE = 0.2
type Side = tuple[str, Condition]


@dataclass(frozen=True)
class Claim:
    """That each pair's first side beats its second by more than `margin`, or with `within` differs by less."""

    words: str
    pairs: Sequence[tuple[Side, Side]]
    margin: float = 0
    within: bool = False

    @property
    def rule(self) -> str:
        return f"difference within ±{self.margin:g}" if self.within else f"difference over {self.margin:g}"


def _pairs(nets: Sequence[tuple[str, str]], conditions: Sequence[Condition] = (CLEAN,)) -> list[tuple[Side, Side]]:
    return [((first, where), (second, where)) for first, second in nets for where in conditions]


_GRIDS = [(f"adaptive-density-{size}", f"fixed-density-{size}") for size in (32, 48, 64)]
_OCCUPANCIES = [(f"adaptive-binary-{size}", f"adaptive-density-{size}") for size in (32, 64)]
_SIZES = [(f"{grid}-density-{size}", f"{grid}-density-32") for grid in ("fixed", "adaptive") for size in (48, 64)]
_OCCLUDED = [("occlusion", level) for level in OCCLUSIONS]
CLAIMS = (
    Claim("Adaptive beats fixed on clean objects", _pairs(_GRIDS)),
    Claim("Adaptive beats fixed under occlusion", _pairs(_GRIDS, _OCCLUDED)),
    Claim("Adaptive beats fixed under noise", _pairs(_GRIDS, list(product(NOISES, (0.1, 1))))),
    Claim("Binary beats density", _pairs(_OCCUPANCIES)),
    Claim("Size matters little", _pairs([*_SIZES, (BEST_NET, SMALL_NET)]), SMALL, within=True),
    Claim("The 3D net fails", _pairs([(SMALL_NET, NET_3D)]), COLLAPSE),
    Claim(
        "PointNet collapses under occlusion", [(("pointnet", CLEAN), ("pointnet", at)) for at in _OCCLUDED], COLLAPSE
    ),
    Claim("The 2.5D net beats PointNet under occlusion", _pairs([(BEST_NET, "pointnet")], _OCCLUDED)),
    *(
        Claim(
            f"Control: PointNet collapses with {words}",
            [(("pointnet", ("occlusion", level)), ("pointnet", (control, level))) for level in OCCLUSIONS],
            COLLAPSE,
        )
        for control, words in CONTROLS.items()
    ),
)


@dataclass(frozen=True)
class Finding:
    """The first side's accuracy less the second's. `seeds` is its range over all pairs of training seeds."""

    verdict: str
    reason: str = ""
    difference: float | None = None
    ci95: tuple[float, float] | None = None
    seeds: tuple[float, float] | None = None


def _judge(claim: Claim, low: float, high: float, first: Runs, second: Runs) -> tuple[str, list[Runs]]:
    """What the interval says, and the nets that this would count against."""
    if claim.within:
        if -claim.margin < low and high < claim.margin:
            return HOLDS, [first, second]
        if low >= claim.margin or high <= -claim.margin:
            return FAILS, [second if low > 0 else first]
    elif low > claim.margin:
        return HOLDS, [second]
    elif high < claim.margin:
        return FAILS, [] if first is second else [first]
    return UNDECIDED, []


def compare(claim: Claim, pair: tuple[Side, Side], measured: Measured) -> Finding:
    (first_name, first_at), (second_name, second_at) = pair
    first, second = measured.get(first_name), measured.get(second_name)
    if not (first and second) or (a := first.scores(first_at)) is None or (b := second.scores(second_at)) is None:
        return Finding(NOT_RUN)
    difference = a.mean(axis=0) - b.mean(axis=0)
    low, high = difference_interval(difference)
    verdict, against = _judge(claim, low, high, first, second)
    # A control finds fault with an input script, and not with the net.
    short = [runs.name for runs in against if runs.short and second_at[0] not in CONTROLS]
    reason = ""
    if first.shrunk or second.shrunk:
        verdict, reason = UNDECIDED, "tiny run"
    elif short:
        verdict, reason = UNDECIDED, f"short run of {short[0]}"
    by_seed = a.mean(axis=1)[:, None] - b.mean(axis=1)
    seeds = (float(by_seed.min()), float(by_seed.max())) if by_seed.size > 1 else None
    return Finding(verdict, reason, float(difference.mean()), (low, high), seeds)


def overall(verdicts: Sequence[str]) -> str:
    """A claim holds if all its comparisons do, and fails if any does."""
    return FAILS if FAILS in verdicts else verdicts[0] if len(set(verdicts)) == 1 else UNDECIDED


def verdicts(measured: Measured) -> Table:
    rows: list[tuple[Cell, ...]] = []
    kinds = (HOLDS, FAILS, UNDECIDED, NOT_RUN)
    for claim in CLAIMS:
        each = [compare(claim, pair, measured).verdict for pair in claim.pairs]
        counts = Counter(each)
        rows.append((claim.words, claim.rule, overall(each), *(counts[kind] for kind in kinds)))
    return Table(("claim", "rule", "verdict", *kinds), rows, "The last four columns count the claim's comparisons.")


def _sides(pair: tuple[Side, Side], measured: Measured) -> tuple[Cell, Cell]:
    """The nets and the conditions, each named once if both sides share it."""
    nets = (runs.name if (runs := measured.get(name)) else name for name, _ in pair)
    return " less ".join(dict.fromkeys(nets)), " less ".join(dict.fromkeys(describe(at) for _, at in pair))


def comparisons(measured: Measured) -> Table:
    rows = []
    used: dict[str, str] = {}
    for claim in CLAIMS:
        for pair in claim.pairs:
            found = compare(claim, pair, measured)
            spans = (span(each) if each else None for each in (found.ci95, found.seeds))
            verdict = f"{found.verdict}: {found.reason}" if found.reason else found.verdict
            rows.append((claim.words, *_sides(pair, measured), found.difference, *spans, verdict))
            used |= {runs.name: runs.label for name, _ in pair if (runs := measured.get(name))}
    header = ("claim", "nets", "condition", "difference", "paired 95% interval", "seeds' range", "verdict")
    return Table(header, rows, f"Snapshots are chosen on validation. Runs: {'; '.join(used.values()) or 'none'}.")
