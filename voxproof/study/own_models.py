"""A user's function or PyTorch module as a `Model`, so that it goes through the one evaluator."""

import sys
from collections.abc import Callable, Sequence
from copy import replace
from typing import Any

import numpy as np

from voxproof.encode import Encoding, as_encoding
from voxproof.errors import VoxproofError, user_code
from voxproof.geometry.cloud import Points
from voxproof.inference.model import Encoded, Model
from voxproof.settings import require


class _RawCloud(Encoding, frozen=True, tag="raw"):
    """The points themselves, after the matrix `frame`."""

    frame: tuple[tuple[float, ...], ...] | None = None

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """They differ from cloud to cloud."""
        return {}

    @property
    def cacheable(self) -> bool:
        return False

    def encode(self, points: Points, rng: np.random.Generator) -> Encoded:
        # Always a copy, because many models normalise their input in place.
        return (points.copy() if self.frame is None else points @ np.array(self.frame, points.dtype).T,)


def _as_scores(answer: Any, classes: Sequence[str]) -> np.ndarray:
    """One object's answer as probabilities: from a class name, a label, probabilities or logits."""
    try:
        value = np.asarray(answer.tolist() if hasattr(answer, "tolist") else answer).squeeze()
    except TypeError, ValueError, RuntimeError:  # Such as a pair of scores and features.
        value = np.empty(0)
    if value.shape == (len(classes),) and value.dtype.kind in "fiu":
        if value.min() >= 0 and np.isclose(value.sum(), 1, atol=1e-2):
            return value
        weights = np.exp(value - value.max())
        return weights / weights.sum()
    names = {name: label for label, name in enumerate(classes)} | {label: label for label in range(len(classes))}
    if value.ndim or value.dtype.kind not in "fiuU" or value.item() not in names:
        raise VoxproofError(
            f"the model answered {' '.join(repr(answer).split())[:80]}; expected one of {', '.join(classes)}, "
            f"its number from 0, or {len(classes)} scores"
        )
    return np.eye(len(classes))[names[value.item()]]


def _is_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _calling(module: Any) -> Callable[..., Any]:
    """Runs the module on its own device, without dropout or gradients, and leaves its mode as it was."""
    torch = sys.modules["torch"]
    like = next(module.parameters(), torch.zeros(0))

    def call(*arrays: np.ndarray) -> Any:
        modes = [(each, each.training) for each in module.modules()]
        try:
            with torch.no_grad():
                scores = module.eval()(*(torch.from_numpy(array).to(like) for array in arrays))
        finally:
            for each, training in modes:
                each.training = training
        return scores[0] if isinstance(scores, tuple) else scores  # Point nets often add their features.

    return call


def own_model(
    predict: Any, classes: Sequence[str], encoding: Any = None, batched: bool = False, frame: np.ndarray | None = None
) -> Model:
    """See `evaluate` for what `predict` is given, and what it may answer."""
    require(callable(predict), f"{predict!r:.60} is not a model, a function or a torch.nn.Module")
    name, module = getattr(predict, "__name__", type(predict).__name__), _is_module(predict)
    call = _calling(predict) if module else predict
    require(frame is None or encoding is None, "an encoding gets its clouds with z up, so it cannot have another frame")
    raw = _RawCloud(None if frame is None else tuple(map(tuple, frame.tolist())))

    def answers(objects: Sequence[Encoded]) -> Any:
        if module or (batched and encoding is not None):
            return call(*(np.stack(arrays) for arrays in zip(*objects, strict=True)))
        return call([points for (points,) in objects]) if batched else [call(*arrays) for arrays in objects]

    def scorer(objects: Sequence[Encoded]) -> np.ndarray:
        with user_code(f"running {name} on"):
            given = answers(objects)
        count = len(given) if hasattr(given, "__len__") else 1
        require(count == len(objects), f"the model gave {count} answers for {len(objects)} clouds")
        return np.array([_as_scores(answer, classes) for answer in given])

    model = Model(name, tuple(classes), raw if encoding is None else as_encoding(encoding), "", scorer)
    return replace(model, one_by_one=encoding is None if module else not batched)
