import pytest

from voxproof.papers.occlusion.claims import CLAIMS, compare, overall
from voxproof.papers.occlusion.measured import Measured


def last_comparison(words, *results):
    (claim,) = (claim for claim in CLAIMS if words in claim.words)
    return compare(claim, claim.pairs[-1], Measured.gather(results))


@pytest.mark.parametrize(
    ("binary", "density", "iterations", "verdict"),
    [
        # Unpaired intervals, each about ±0.025, could not tell these apart.
        (810, 800, (5000, 5000), "holds"),
        (800, 810, (5000, 5000), "fails"),
        (801, 800, (5000, 5000), "undecided"),
        (900, 800, (1500, 1500), "holds"),
        (900, 800, (100, 5000), "holds"),
        (900, 800, (5000, 1499), "undecided"),
        (800, 900, (100, 5000), "undecided"),
        (800, 900, (5000, 100), "fails"),
    ],
)
def test_a_win_needs_the_whole_interval_and_a_loser_that_trained(result, binary, density, iterations, verdict):
    found = last_comparison(
        "Binary",
        result("adaptive-binary-64", binary, iterations=iterations[0]),
        result("adaptive-density-64", density, iterations=iterations[1]),
    )
    assert (found.verdict, found.difference) == (verdict, pytest.approx((binary - density) / 1000))


@pytest.mark.parametrize(
    ("large", "verdict"), [(805, "holds"), (795, "holds"), (830, "undecided"), (860, "fails"), (740, "fails")]
)
def test_equivalence_needs_the_interval_inside_the_margin(result, large, verdict):
    results = result("adaptive-binary-64", large), result("adaptive-binary-32", 800)
    assert last_comparison("Size", *results).verdict == verdict


@pytest.mark.parametrize(
    ("right", "iterations", "verdict"), [(400, 25_000, "holds"), (400, 150, "undecided"), (800, 150, "fails")]
)
def test_a_short_3d_run_can_only_speak_for_the_net(result, right, iterations, verdict):
    results = result("adaptive-binary-32", 880), result("adaptive-binary-32-3d", right, iterations=iterations)
    assert last_comparison("3D", *results).verdict == verdict


def test_a_short_pointnet_can_clear_the_net_and_fault_the_script(result):
    steady = result("pointnet-512", 900, iterations=1500, occluded=850, zeros=100)
    assert last_comparison("PointNet collapses under", steady).verdict == "fails"
    assert last_comparison("zeros", steady).verdict == "holds"
    assert last_comparison("stale", steady).verdict == "not run"
    fallen = result("pointnet-512", 900, iterations=1500, occluded=100)
    assert last_comparison("PointNet collapses under", fallen).reason == "short run of pointnet-512"


def test_a_shrunk_run_decides_nothing(result):
    results = result("adaptive-binary-64", 900, batch_size=4), result("adaptive-density-64", 100, batch_size=4)
    assert last_comparison("Binary", *results).verdict == "undecided"


def test_seeds_are_averaged_and_their_range_is_shown(result):
    seeds = [result("adaptive-binary-64", right, seed=seed) for seed, right in enumerate((790, 850))]
    found = last_comparison("Binary", *seeds, result("adaptive-density-64", 800))
    assert (found.difference, *found.seeds) == pytest.approx((0.02, -0.01, 0.05))


def test_a_claim_holds_only_if_every_comparison_does():
    cases = (["holds", "holds"], ["holds", "not run"], ["holds", "undecided"], ["holds", "fails"], ["not run"])
    assert list(map(overall, cases)) == ["holds", "undecided", "undecided", "fails", "not run"]
