"""ResNet-18 (He et al. 2016) from stock Caffe layers, on views of normals and depth, and its ImageNet weights."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from voxproof.errors import errors_about
from voxproof.nets.builder import NetBuilder
from voxproof.nets.fusion import azimuth_rows, softmax_sum
from voxproof.nets.pretrained import read_safetensors
from voxproof.nets.weights import Weights
from voxproof.settings import require

CHECKPOINT = "timm/resnet18.a1_in1k"
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
# From the normal's right, up and facing parts and the depth, to red, green and blue between 0 and 1.
_COLOURS, _BACKGROUND = np.array([[0.5, 0, 0, 0], [0, 0.5, 0, 0], [0, 0, 0, 1]]), np.array([0.5, 0.5, 0])
_STAGES = range(1, 5)


def _block(net: NetBuilder, name: str, bottom: str, filters: int, stride: int) -> str:
    blob = net.normalised_conv(f"{name}_conv1", bottom, filters, 3, stride, pad=1)
    blob = net.batch_norm(net.conv(f"{name}_conv2", blob, filters, 3, pad=1, bias=False))
    if stride > 1:
        bottom = net.batch_norm(net.conv(f"{name}_shortcut", bottom, filters, 1, stride, bias=False))
    return net.relu(net.add("Eltwise", name, blob, bottom))


def resnet18(net: NetBuilder, images: str, width: int = 64) -> str:
    """The pooled features (N, 8 `width`, 1, 1) of normalised images (N, 3, side, side).

    Caffe rounds a pooling's output size up and PyTorch rounds it down. They agree where the first convolution leaves an
    odd side, so at sides of 4k + 1 and 4k + 2. At any other, this net has one more row and column than the original.
    """
    blob = net.normalised_conv("conv1", images, width, 7, 2, pad=3)
    blob = net.add("Pooling", "pool1", blob, pooling_param={"pool": "MAX", "kernel_size": 3, "stride": 2, "pad": 1})
    for stage in _STAGES:
        blob = _block(net, f"layer{stage}_0", blob, width << stage - 1, min(stage, 2))
        blob = _block(net, f"layer{stage}_1", blob, width << stage - 1, 1)
    return net.global_pool("features", blob, "AVE")


def view_resnet(net: NetBuilder, inputs: list[str], classes: int, width: int = 64) -> str:
    """Each view is scored by itself, and testing averages the views' probabilities."""
    require(inputs == ["normal", "depth"], f'this net takes Views(modalities="nd"), not {", ".join(inputs)}')
    # It is fixed, which spares the first convolution its costly gradient.
    colours = {"num_output": 3, "kernel_size": [1], "weight_filler": {"type": "xavier"}}
    views, fixed = net.concat("views", azimuth_rows(net, inputs)), [{"lr_mult": 0, "decay_mult": 0}] * 2
    features = resnet18(net, net.add("Convolution", "colours", views, convolution_param=colours, param=fixed), width)
    return softmax_sum(net, net.fc("fc", features, classes), net.shapes[inputs[0]][1])


def _convolutions() -> Iterator[tuple[str, str, str]]:
    """Our name for each, and the names that timm and torchvision give to it and to its batch norm."""
    yield "conv1", "conv1", "bn1"
    for stage in _STAGES:
        for block in range(2):
            ours, theirs = f"layer{stage}_{block}", f"layer{stage}.{block}"
            yield from ((f"{ours}_conv{n}", f"{theirs}.conv{n}", f"{theirs}.bn{n}") for n in (1, 2))
            if stage > 1 and not block:
                yield f"{ours}_shortcut", f"{theirs}.downsample.0", f"{theirs}.downsample.1"


def imagenet_weights(source: Path | None = None) -> Weights:
    """The weights of all of `view_resnet`'s layers but the last. BatchNorm's eps is 1e-5 in Caffe and PyTorch alike.

    Args:
        source: A `.safetensors` file of a ResNet-18, or its folder. By default, `CHECKPOINT` is downloaded.

    Example:
        `write_weights(Path("imagenet.caffemodel"), imagenet_weights())`, for `caffe train -weights`
    """
    tensors = read_safetensors(source or CHECKPOINT)

    def take(layer: str, *parts: str) -> list[np.ndarray]:
        for part in parts:
            require(f"{layer}.{part}" in tensors, f"not a ResNet-18: it has no {layer}.{part}")
        return [tensors[f"{layer}.{part}"] for part in parts]

    weights = {"colours": [(_COLOURS / _DEVIATION[:, None])[..., None, None], (_BACKGROUND - _MEAN) / _DEVIATION]}
    with errors_about(source or CHECKPOINT):
        require("layer1.2.conv1.weight" not in tensors, "not a ResNet-18, but a deeper one")
        for name, convolution, norm in _convolutions():
            weights[name], weights[f"{name}_scale"] = take(convolution, "weight"), take(norm, "weight", "bias")
            weights[f"{name}_bn"] = [*take(norm, "running_mean", "running_var"), np.ones(1)]
    return {name: [blob.astype(np.float32) for blob in blobs] for name, blobs in weights.items()}
