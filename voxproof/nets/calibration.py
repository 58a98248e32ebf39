"""The last layers of a finished model, which turn its scores into probabilities that can be believed."""

import copy
from typing import Any

from voxproof.nets.graph import PROBABILITIES, UNKNOWN
from voxproof.nets.schema import Message
from voxproof.settings import Settings

FLOOR = 1e-4
"""Added before each logarithm, where float32 would otherwise give the engines different answers."""


class Novelty(Settings, frozen=True):
    """The log odds that an object is none of the classes: `bias` + `other` ln(o) + `doubt` ln(1 - Σ p²).

    o is the net's own probability for "none of these", if it has one, and p are the classes' probabilities.
    """

    other: float
    doubt: float
    bias: float


def calibrated(deploy: Message, classes: int, extra: bool, temperature: float, novelty: Novelty | None) -> Message:
    """A `graph.deploy` net whose `prob` is over the classes alone, and which has the output `unknown` if it can.

    Args:
        extra: Whether the net has one more score than there are classes.
        temperature: The divisor of the classes' scores.
    """
    net = copy.deepcopy(deploy)
    scores = net.layer.pop().bottom[0]

    def add(kind: str, name: str, *bottoms: str, **fields: Any) -> str:
        return net.layer.add(name=name, type=kind, bottom=bottoms, top=[name], **fields).name

    def split(blob: str, name: str) -> tuple[str, str]:
        tops = f"{name}_known", f"{name}_other"
        net.layer.add(name=name, type="Slice", bottom=[blob], top=tops, slice_param={"slice_point": [classes]})
        return tops

    known, spare = split(scores, "prob_split") if extra else (scores, "")
    if temperature != 1:
        known = add("Power", "prob_scores", known, power_param={"scale": 1 / temperature})
    if not (novelty or extra):
        add("Softmax", PROBABILITIES, known)
        return net
    # Caffe takes any blob that no layer reads for an output, so `prob` is a copy and the spare blobs are silenced.
    shares = add("Softmax", "prob_shares", known)
    add("Power", PROBABILITIES, shares)
    novelty = novelty or Novelty(other=2, doubt=0, bias=1.386)  # One half where the net's own probability is.
    sure = add("Reduction", "prob_sure", shares, reduction_param={"operation": "SUMSQ", "axis": 1})
    sure = add("Reshape", "prob_sure_column", sure, reshape_param={"shape": {"dim": [-1, 1]}})
    odds = add("Log", "prob_doubt", sure, log_param={"scale": -1, "shift": 1 + FLOOR})
    odds = add("Power", "prob_odds", odds, power_param={"scale": novelty.doubt, "shift": novelty.bias})
    if extra:
        unused, other = split(add("Softmax", "prob_all", scores), "prob_all_split")
        net.layer.add(name="prob_unused", type="Silence", bottom=[spare, unused])
        other = add("Log", "prob_other", other, log_param={"shift": FLOOR})
        odds = add("Eltwise", "prob_both", odds, other, eltwise_param={"coeff": [1, novelty.other]})
    add("Sigmoid", UNKNOWN, odds)
    return net
