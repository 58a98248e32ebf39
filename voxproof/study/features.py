"""Numbers that describe each object without regard to its label, for a quick classifier to learn from."""

from collections.abc import Sequence
from itertools import batched

import numpy as np

from voxproof.encode import Patches
from voxproof.engines.onnx import OnnxPredictor
from voxproof.feed.checks import Facts
from voxproof.inference.model import BATCH_SIZE, stacking
from voxproof.io import Item
from voxproof.parallel import run_jobs
from voxproof.progress import track
from voxproof.runs.models import StoredModel
from voxproof.scan.loading import load_cloud
from voxproof.seeding import generator
from voxproof.study.copies import Outline, block_counts, outline

_PATCHES, _DETECTORS, _CHANNELS_OF_A_DETECTOR, _SAMPLED_OBJECTS = 256, 1024, 3, 128
_LEAST_SHARE_WITH_A_HINT = 0.25
# Each block's share of the squared distance between objects: the detectors' means and maxima, the box, the grid.
# They were chosen on NYU's training and validation objects, and on a ninth of ModelNet40's training split.
_PLAIN_SHARES = (0.45, 0.3, 0.15, 0.1)
# The net's last hidden layer, and its scores. Together they come to a third of the whole.
_NET_SHARES = (0.27, 0.27)


class _Detectors:
    """Fixed random tests of a surface patch, each on a few of its channels. Pooled, they are a bag of local shapes."""

    def __init__(self, sample: np.ndarray) -> None:
        """`sample`, (channels, patches), gives each channel's range. A channel of an unknown hint has none."""
        rng, spread = generator("detectors"), sample.std(axis=1)
        weights = rng.normal(size=(_DETECTORS, len(sample)))
        ranks = (rng.random(weights.shape) + (spread < 1e-4)).argsort(axis=1).argsort(axis=1)
        weights *= ranks < _CHANNELS_OF_A_DETECTOR
        weights /= np.linalg.norm(weights, axis=1, keepdims=True) * np.maximum(spread, 1e-2)
        self._weights = weights.T.astype(np.float32)
        self._thresholds = (weights @ sample.mean(axis=1) + rng.random(_DETECTORS)).astype(np.float32)

    def pooled(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        answers = np.maximum(patches.T @ self._weights - self._thresholds, 0)
        return np.sqrt(answers.mean(axis=0)), answers.max(axis=0)


def _encoding(facts: Sequence[Facts]) -> Patches:
    """A hint that few objects have would only set those apart from their classes."""
    sizes, least = [each.metres for each in facts if each.metres], _LEAST_SHARE_WITH_A_HINT * len(facts)
    floors = sum(each.has_floor for each in facts)
    return Patches(patches=_PATCHES).with_hints(len(sizes) >= least, floors >= least, float(np.median(sizes or [1])))


def _last_layers(model: StoredModel) -> OnnxPredictor:
    """The net with its last layer's input and output in place of its probabilities."""
    import onnx

    net = onnx.load_from_string(model.onnx())
    last = [node for node in net.graph.node if node.op_type == "Gemm"][-1]
    del net.graph.output[:]
    for name in (last.input[0], last.output[0]):
        net.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", None]))
    return OnnxPredictor(net.SerializeToString(), model.folder)


def _balanced(block: np.ndarray, share: float) -> np.ndarray:
    """Columns of about equal weight, and rows whose mean squared distance from each other is `share`."""
    block = block - block.mean(axis=0, dtype=float).astype(np.float32)
    spread = block.std(axis=0)
    block /= spread + 0.1 * spread.mean() + 1e-6
    return block * np.float32(np.sqrt(share / (2 * block.var(axis=0).sum() + 1e-6)))


def describe(
    items: Sequence[Item], facts: Sequence[Facts], model: StoredModel | None
) -> tuple[np.ndarray, list[Outline]]:
    """Each object's features, float32 (N, about 2,400), and its outline. No label is looked at.

    Args:
        items: Objects that can be read.
        facts: Their `survey`.
        model: A net whose last layers add to the features that need no training.
    """
    encoding = _encoding(facts)
    sampled = np.unique(np.linspace(0, len(items) - 1, _SAMPLED_OBJECTS).astype(int))
    detectors = _Detectors(np.hstack([encoding.encode_cloud(load_cloud(items[each]))[0][:, 0] for each in sampled]))
    net = _last_layers(model) if model else None

    def read(item: Item) -> tuple[Outline, list[np.ndarray], tuple[np.ndarray, ...]]:
        cloud = load_cloud(item)
        (patches, box), shape = encoding.encode_cloud(cloud), outline(cloud)
        inputs = model.encoding.encode_cloud(cloud, generator("classify")) if model else ()
        return shape, [*detectors.pooled(patches[:, 0]), box, np.sqrt(block_counts(shape.cells))], inputs

    outlines, batches = list[Outline](), []
    objects = track(run_jobs(read, items, ahead=BATCH_SIZE), "Describing", len(items), "objects")
    for batch in batched(objects, BATCH_SIZE, strict=False):
        shapes, plain, inputs = zip(*batch, strict=True)
        outlines += shapes
        rows = np.hsplit(stacking(net)(inputs), [net.classes]) if net else []
        learned = [each.reshape(len(batch), -1) for each in rows]  # A committee has a row for each member.
        batches.append([*map(np.stack, zip(*plain, strict=True)), *learned])
    blocks, shares = map(np.concatenate, zip(*batches, strict=True)), _PLAIN_SHARES + _NET_SHARES * bool(net)
    return np.hstack([_balanced(x, share / sum(shares)) for x, share in zip(blocks, shares, strict=True)]), outlines
