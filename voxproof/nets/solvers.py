"""Update rules and schedules, as functions from a run's length to solver fields."""

from typing import Any

type Fields = dict[str, Any]

# Written above the field in the committed solvers.
REASONS = {
    ("AdaDelta", "base_lr"): "The paper gives no rate. AdaDelta sets its own step, which 1 leaves as it is.",
    ("AdaDelta", "momentum"): "AdaDelta's decay rate, unpublished too. Caffe's default of 0 would keep no history.",
}


def paper_adadelta(iterations: int) -> Fields:
    """Section 5 of the noise and occlusion paper."""
    return {
        "type": "AdaDelta",
        "base_lr": 1.0,
        "lr_policy": "fixed",
        "momentum": 0.95,
        "delta": 1e-8,
        "weight_decay": 5e-3,
    }


def pointnet_adam(iterations: int) -> Fields:
    """Section 5.4.4: the rate falls by 0.7 every 200,000 objects. That is a fifth of the run, here of any run."""
    return {
        "type": "Adam",
        "base_lr": 1e-3,
        "momentum": 0.9,
        "lr_policy": "step",
        "gamma": 0.7,
        "stepsize": max(1, iterations // 5),
    }


def decaying_adam(iterations: int, rate: float = 1e-3, decay: float = 1e-4) -> Fields:
    """Adam with a rate that falls in a straight line to zero, which suits a run of any length."""
    return {"type": "Adam", "base_lr": rate, "momentum": 0.9, "lr_policy": "poly", "power": 1.0, "weight_decay": decay}
