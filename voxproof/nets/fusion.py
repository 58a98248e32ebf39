"""The modal fusion paper's nets, and its ways to fuse modalities and azimuths, all from stock Caffe layers.

An object's azimuths travel through a net as consecutive rows of the batch, until they are pooled.
"""

from collections.abc import Callable
from dataclasses import dataclass

from voxproof.nets.builder import NetBuilder
from voxproof.nets.volumetric import voxnet_scores

FUSIONS = ("input", "conv3", "fc1", "bilinear")
POOLINGS = ("sum", "max", "vlad")
BILINEAR_TERMS = 2048
CLUSTERS = 8
_TINY = 1e-6


def _unit_length(net: NetBuilder, name: str, bottom: str) -> str:
    """(N, groups, D), with each group scaled to a length of 1."""
    _, groups, length = net.shapes[bottom]
    blob = net.reshape(f"{name}_rows", net.power(f"{name}_squares", bottom, power=2), groups, 1, length)
    blob = net.reshape(f"{name}_means", net.global_pool(f"{name}_pool", blob, "AVE"), groups)
    blob = net.power(f"{name}_factors", blob, power=-0.5, scale=length, shift=_TINY)
    return net.add("Scale", name, bottom, blob, scale_param={"axis": 0})


def bilinear(net: NetBuilder, left: str, right: str, terms: int = BILINEAR_TERMS) -> str:
    """Compact bilinear pooling by Random Maclaurin (Gao et al. 2016), then a signed square root and unit length.

    The fixed projections are Gaussian, since Caffe has no filler for ±1. Any with unit variance give the same kernel.
    """
    sketches = [net.random_projection(f"{blob}_sketch", blob, terms) for blob in (left, right)]
    product = net.add("Eltwise", "product", *sketches, eltwise_param={"operation": "PROD"})
    factors = net.power("root_factors", net.power("product_squares", product, power=2), power=-0.25, shift=0.01)
    roots = net.add("Eltwise", "roots", product, factors, eltwise_param={"operation": "PROD"})
    return net.reshape("bilinear", _unit_length(net, "unit_roots", net.reshape("root_rows", roots, 1, terms)), terms)


def over_rows(net: NetBuilder, name: str, bottom: str, rows: int, method: str, phase: str = "") -> str:
    """(N · rows, D) to (N, D), by "MAX" or "AVE"."""
    width = net.shapes[bottom][1]
    blob = net.regroup(f"{name}_rows", bottom, 1, rows, width, phase=phase)
    window = {"pool": method, "kernel_h": rows, "kernel_w": 1}
    blob = net.add("Pooling", f"{name}_pool", blob, phase=phase, pooling_param=window)
    return net.regroup(name, blob, width, phase=phase)


def net_vlad(net: NetBuilder, bottom: str, azimuths: int, clusters: int = CLUSTERS) -> str:
    """Arandjelović et al. (2016): for each cluster, the softly assigned residuals' sum, at unit length."""
    width = net.shapes[bottom][1]
    shares = net.add("Softmax", "shares", net.fc("assignment", bottom, clusters))
    blob = net.add("Tile", "copies", net.reshape("rows", bottom, 1, width), tile_param={"axis": 1, "tiles": clusters})
    centres = {"axis": 1, "num_axes": 2, "filler": {"type": "uniform", "min": -0.8, "max": 0}}
    blob = net.add("Bias", "residuals", blob, bias_param=centres)
    blob = net.reshape("assigned_rows", net.add("Scale", "assigned", blob, shares, scale_param={"axis": 0}), -1)
    blob = net.reshape("clusters", over_rows(net, "sums", blob, azimuths, "AVE"), clusters, width)
    return net.power("vlad", net.reshape("vlad_row", _unit_length(net, "unit_sums", blob), -1), scale=clusters**-0.5)


def softmax_sum(net: NetBuilder, bottom: str, azimuths: int) -> str:
    """In training each azimuth is scored by itself. In testing the scores are the log of their mean probabilities."""
    net.regroup("scores", bottom, net.shapes[bottom][1], phase="TRAIN")
    blob = over_rows(net, "votes", net.add("Softmax", "each_prob", bottom, phase="TEST"), azimuths, "AVE", "TEST")
    return net.add("Log", "scores", blob, phase="TEST", log_param={"shift": 1e-30})


def azimuth_rows(net: NetBuilder, inputs: list[str]) -> list[str]:
    """Each input (N, azimuths, ...) as (N · azimuths, ...)."""
    return [net.regroup(f"{blob}_rows", blob, *net.shapes[blob][2:]) for blob in inputs]


def view_convolutions(net: NetBuilder, stream: str, blob: str) -> str:
    for number, (filters, kernel) in enumerate(((32, 5), (64, 3), (128, 3)), 1):
        blob = net.normalised_conv(f"{stream}conv{number}", blob, filters, kernel, 2, pad=kernel // 2)
    return net.max_pool(f"{stream}pool", blob)


def volume_convolutions(net: NetBuilder, stream: str, blob: str) -> str:
    blob = net.normalised_conv(f"{stream}conv2", net.normalised_conv(f"{stream}conv1", blob, 32, 5, 2), 32, 3)
    return net.max_pool(f"{stream}pool", blob)


@dataclass(frozen=True)
class FusionNet:
    """Figure 1 of the paper. `fusion` is where the modalities meet; "conv3" is after the last convolution."""

    convolutions: Callable[[NetBuilder, str, str], str]
    units: int
    fusion: str
    pooling: str

    def _features(self, net: NetBuilder, inputs: list[str]) -> str:
        def joined(streams: dict[str, str], here: str) -> dict[str, str]:
            if self.fusion != here or len(streams) == 1:
                return streams
            return {"": net.concat("fused", list(streams.values()))}

        names = [f"{blob}_" if len(inputs) > 1 else "" for blob in inputs]
        streams = joined(dict(zip(names, azimuth_rows(net, inputs), strict=True)), "input")
        streams = joined({name: self.convolutions(net, name, blob) for name, blob in streams.items()}, "conv3")
        streams = joined({name: net.normalised_fc(f"{name}fc1", b, self.units) for name, b in streams.items()}, "fc1")
        first, *others = streams.values()
        return bilinear(net, first, others[0]) if others else first

    def __call__(self, net: NetBuilder, inputs: list[str], classes: int) -> str:
        azimuths, blob = net.shapes[inputs[0]][1], self._features(net, inputs)
        if self.pooling == "max":
            blob = over_rows(net, "pooled", blob, azimuths, "MAX")
        elif self.pooling == "vlad":
            blob = net_vlad(net, blob, azimuths)
        blob = net.add("Dropout", "features", blob, dropout_param={"dropout_ratio": 0.2})
        scores = net.fc("fc3", net.dropout(net.normalised_fc("fc2", blob, self.units), 0.2), classes)
        return softmax_sum(net, scores, azimuths) if self.pooling == "sum" else scores


def voting_voxnet(net: NetBuilder, inputs: list[str], classes: int) -> str:
    """VoxNet as its authors ran it, with the scores of all azimuths summed."""
    return softmax_sum(net, voxnet_scores(net, azimuth_rows(net, inputs)[0], classes), net.shapes[inputs[0]][1])
