"""PointNet (Qi et al. 2017) with both T-Nets. Blobs are (N, channels, 1, points), so a shared MLP is a convolution."""

from voxproof.nets.builder import NetBuilder

# The authors weigh half the squares, summed over their batch of 32, by 0.001.
_ORTHOGONALITY_WEIGHT = 0.001 / 2 * 32


def _shared_mlp(net: NetBuilder, name: str, blob: str, widths: tuple[int, ...]) -> str:
    for number, width in enumerate(widths, 1):
        blob = net.relu(net.batch_norm(net.conv(f"{name}_conv{number}", blob, width, 1, bias=False)))
    return blob


def _dense(net: NetBuilder, name: str, blob: str, width: int) -> str:
    return net.relu(net.batch_norm(net.fc(name, blob, width, bias=False)))


def _transform(net: NetBuilder, name: str, points: str) -> str:
    """Multiply the points by a matrix predicted from them, which starts as the identity."""
    _, side, _, count = net.shapes[points]
    blob = net.global_pool(f"{name}_pool", _shared_mlp(net, name, points, (64, 128, 1024)), "MAX")
    blob = _dense(net, f"{name}_fc2", _dense(net, f"{name}_fc1", blob, 512), 256)
    blob = net.fc(f"{name}_fc3", blob, side * side, filler="constant")
    blob = net.add("Bias", f"{name}_flat", blob, net.identity(f"{name}_identity", side))
    matrix = net.reshape(f"{name}_matrix", blob, side, side)
    return net.matmul(name, matrix, net.reshape(f"{name}_operand", points, 1, side, count))


def _keep_orthogonal(net: NetBuilder, name: str) -> None:
    """Add the loss |A Aᵀ - I|² on a T-Net's matrix."""
    matrix = f"{name}_matrix"
    side = net.shapes[matrix][1]

    def reshape(suffix: str, bottom: str, *dims: int) -> str:
        return net.add("Reshape", f"{name}_{suffix}", bottom, phase="TRAIN", reshape_param={"shape": {"dim": dims}})

    # Unfolding a one-channel image by whole rows transposes it.
    rows = {"kernel_h": 1, "kernel_w": side}
    image = reshape("image", matrix, 0, 1, side, side)
    blob = net.add("Im2col", f"{name}_columns", image, phase="TRAIN", convolution_param=rows)
    blob = net.matmul(f"{name}_gram", matrix, reshape("transposed", blob, 0, 1, side, side), phase="TRAIN")
    blob = net.add(
        "Power", f"{name}_negated", reshape("gram_flat", blob, 0, -1), phase="TRAIN", power_param={"scale": -1}
    )
    blob = net.add("Bias", f"{name}_error", blob, f"{name}_identity", phase="TRAIN")
    net.mean_loss(f"{name}_loss", blob, "SUMSQ", _ORTHOGONALITY_WEIGHT)


def pointnet(net: NetBuilder, inputs: list[str], classes: int) -> str:
    blob = _shared_mlp(net, "local", _transform(net, "tnet1", inputs[0]), (64, 64))
    blob = _transform(net, "tnet2", blob)
    _keep_orthogonal(net, "tnet2")
    blob = net.global_pool("global_pool", _shared_mlp(net, "global", blob, (64, 128, 1024)), "MAX")
    blob = net.dropout(_dense(net, "fc1", blob, 512), 0.3)
    blob = net.dropout(_dense(net, "fc2", blob, 256), 0.3)
    return net.fc("fc3", blob, classes)
