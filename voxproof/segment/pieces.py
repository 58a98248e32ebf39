"""Cutting a surface into pieces at depth steps and concave creases."""

import math

import numpy as np

from voxproof.jit import fast_kernel, kernel
from voxproof.segment.surface import Floats, Graph, Numbers

# Neighbours that are more sample spacings apart than this lie across a depth step.
_STEP = 2.8
# How much two normals must lean towards each other across a crease: about the angle between them, in radians.
# A sample that leans more than `_DOUBTFUL` may be on a crease. A border that averages more than `_CREASE` is one.
_DOUBTFUL, _CREASE = 0.28, 0.42
# Fewer samples than this, ringed by creases, are a wrinkle of whatever is next to them.
_CORE = 25
_GROWTH_ROUNDS = 12


def cut(graph: Graph, up: Floats, at_creases: bool) -> Numbers:
    """A number for each sample: its piece's, from 1 up.

    Two convex objects that touch always meet in a concave crease, while an object's own edges are mostly convex. So
    the samples that may be on a crease are set aside, the rest fall into connected cores, and the cores grow back.
    One gap in a crease would join two objects, so too many samples are set aside, and cuts that noise made are mended.
    """
    everything = np.ones(len(graph.points), bool)
    links = _links(graph.points, graph.normals, graph.spacing, graph.near, up, _STEP)
    if not at_creases:
        return _components(links, everything, 1)
    concavity = _concavity(graph.points, graph.normals, graph.spacing, graph.far, _STEP)
    numbers = _components(links, concavity < _DOUBTFUL, _CORE)
    _grow(links, numbers, _GROWTH_ROUNDS)
    numbers = _mended(links, concavity, numbers)[numbers]
    # What no core reached is an object that is all creases, as a small or intricate one is.
    rest = _components(links, numbers == 0, 1)
    return np.where(rest > 0, rest + numbers.max(), numbers)


def _mended(links: Numbers, concavity: Floats, numbers: Numbers) -> Numbers:
    """The piece that each belongs to once the borders that are no creases are removed."""
    owners = np.arange(numbers.max() + 1, dtype=np.int32)
    here, there = _across_borders(links, numbers)
    borders, which = np.unique(numbers[here].astype(np.int64) * len(owners) + numbers[there], return_inverse=True)
    sums = np.bincount(which, np.maximum(concavity[here], concavity[there]).clip(max=1))
    # A short border is weak evidence, so each also counts two links of sharp crease.
    for border in borders[sums + 2 < _CREASE * (np.bincount(which) + 2)].tolist():
        a, b = owners[list(divmod(border, len(owners)))]
        owners[owners == b] = a
    return owners


@kernel
def _across_borders(links: Numbers, numbers: Numbers) -> Numbers:
    """The two ends (2, L) of the links that lead from a piece to one with a lower number."""
    ends, count = np.empty((2, links.size), np.int32), 0
    for i in range(len(links)):
        for k in range(links.shape[1]):
            if links[i, k] >= 0 and 0 < numbers[links[i, k]] < numbers[i]:
                ends[0, count], ends[1, count] = i, links[i, k]
                count += 1
    return ends[:, :count]


def contacts(graph: Graph, numbers: Numbers) -> np.ndarray:
    """For each two pieces, how many pairs of their samples touch."""
    touching = np.zeros((numbers.max() + 1, numbers.max() + 1), np.int32)
    _count_contacts(graph.points, graph.spacing, graph.far, numbers, touching)
    return touching + touching.T


@fast_kernel
def _links(points: Floats, normals: Floats, spacing: Floats, near: Numbers, up: Floats, step: float) -> Numbers:
    """`near`, without the neighbours across a depth step. A slope that both samples lie on is no step."""
    links = np.full(near.shape, -1, np.int32)
    for i in range(len(points)):
        for k in range(near.shape[1]):
            j = near[i, k]
            if j < 0:
                continue
            x, y, z = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            unit = min(spacing[i], spacing[j])
            apart = (x * x + y * y + z * z) / (step * unit) ** 2
            if apart < 1:
                links[i, k] = j
            elif apart < 14 and abs(x * up[0] + y * up[1] + z * up[2]) < 0.25 * unit:
                # A seat or a shelf is seen at so low an angle that it has no normals. Level rays cannot tell.
                if points[i, 0] * up[0] + points[i, 1] * up[1] + points[i, 2] * up[2] < -0.1 * abs(points[i, 2]):
                    links[i, k] = j
            elif apart < 4:
                off_mine = abs(x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2])
                off_theirs = abs(x * normals[j, 0] + y * normals[j, 1] + z * normals[j, 2])
                if min(off_mine, off_theirs) > 0 and max(off_mine, off_theirs) < 0.6 * unit:
                    links[i, k] = j
    return links


@fast_kernel
def _concavity(points: Floats, normals: Floats, spacing: Floats, far: Numbers, step: float) -> Floats:
    """The most that any neighbour's normal leans towards each sample's own. A sample without a normal gets 1."""
    result = np.zeros(len(points), np.float32)
    for i in range(len(points)):
        if normals[i, 0] == 0 and normals[i, 1] == 0 and normals[i, 2] == 0:
            result[i] = 1
            continue
        for k in range(far.shape[1]):
            j = far[i, k]
            if j < 0 or (normals[j, 0] == 0 and normals[j, 1] == 0 and normals[j, 2] == 0):
                continue
            x, y, z = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            apart = math.sqrt(x * x + y * y + z * z)
            if 0 < apart < 3 * step * spacing[i]:
                mine = x * normals[i, 0] + y * normals[i, 1] + z * normals[i, 2]
                theirs = x * normals[j, 0] + y * normals[j, 1] + z * normals[j, 2]
                result[i] = max(result[i], (mine - theirs) / apart)
    return result


@kernel
def _root(parents: Numbers, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _components(links: Numbers, allowed: np.ndarray, least: int) -> Numbers:
    """Number the connected sets of at least `least` allowed samples. The others get 0."""
    parents = np.arange(len(links), dtype=np.int32)
    for i in range(len(links)):
        for k in range(links.shape[1] if allowed[i] else 0):
            j = links[i, k]
            if j >= 0 and allowed[j] and parents[i] != parents[j]:
                a, b = _root(parents, i), _root(parents, j)
                parents[max(a, b)] = min(a, b)
    sizes, numbers, count = np.zeros(len(links), np.int32), np.zeros(len(links), np.int32), 0
    for i in range(len(links)):
        parents[i] = parents[parents[i]]  # A parent has the lower index, so it points at its root already.
        sizes[parents[i]] += allowed[i]
    for i in range(len(links)):
        if parents[i] == i and sizes[i] >= least:
            count += 1
            numbers[i] = count
        else:
            numbers[i] = numbers[parents[i]]
    return numbers


@kernel
def _grow(links: Numbers, numbers: Numbers, rounds: int) -> None:
    waiting = np.flatnonzero(numbers == 0)
    for _ in range(rounds):
        taken = np.zeros(len(waiting), np.int32)
        for place, i in enumerate(waiting):
            for k in range(links.shape[1]):
                if links[i, k] >= 0 and numbers[links[i, k]]:
                    taken[place] = numbers[links[i, k]]
                    break
        numbers[waiting] = taken
        waiting = waiting[taken == 0]


@fast_kernel
def _count_contacts(points: Floats, spacing: Floats, far: Numbers, numbers: Numbers, touching: np.ndarray) -> None:
    for i in range(len(points)):
        for k in range(far.shape[1]):
            j = far[i, k]
            if j >= 0 and numbers[i] != numbers[j]:
                x, y, z = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
                touching[numbers[i], numbers[j]] += x * x + y * y + z * z < (6 * spacing[i]) ** 2
