"""Finds chains of layers that a fast path can run as one step. The paths themselves are in `fast_paths`."""

from collections import Counter
from collections.abc import Collection, Sequence

from voxproof.engines.torch.fast_paths import FAST_PATHS
from voxproof.engines.torch.program import Node, Step, Value


def fuse(nodes: Sequence[Node], kept: Collection[Value]) -> list[Step]:
    """A chain runs through first bottoms, and only over blobs that have one reader and are not in `kept`."""
    readers = Counter([*kept, *(bottom for node in nodes for bottom in node.bottoms)])
    plain = {index for index, node in enumerate(nodes) if len(node.tops) == 1 and all(node.layer.propagate_down)}
    follower = {nodes[i].bottoms[0]: i for i in plain if nodes[i].bottoms and readers[nodes[i].bottoms[0]] == 1}
    steps: dict[int, Step] = {}
    done: set[int] = set()
    for start, node in enumerate(nodes):
        if start in done:
            continue
        chain = [start] if start in plain else []
        while chain and (top := nodes[chain[-1]].tops[0]) in follower and follower[top] not in done:
            chain.append(follower[top])
        links = [nodes[index] for index in chain]
        length, run = next((found for path in FAST_PATHS if (found := path(links))), (1, node.run))
        chain = chain[:length] or [start]
        done.update(chain)
        side_bottoms = (bottom for index in chain[1:] for bottom in nodes[index].bottoms[1:])
        # In the last layer's place, where every side bottom exists.
        steps[chain[-1]] = Step(run, (*node.bottoms, *side_bottoms), nodes[chain[-1]].tops)
    return [steps[index] for index in sorted(steps)]
