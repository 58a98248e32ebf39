"""Nets on voxel grids. Each takes the builder, the input blobs and the class count, and returns the scores."""

from voxproof.nets.builder import NetBuilder


def _volume(net: NetBuilder, grid: str) -> str:
    return net.reshape("volume", grid, 1, *net.shapes[grid][1:])


def paper_net(net: NetBuilder, inputs: list[str], classes: int) -> str:
    """Figure 9 of the noise and occlusion paper. On a plain grid z is the channel axis, which makes it 2.5D."""
    blob = net.relu(net.conv("conv1", inputs[0], 48, 3))
    blob = net.relu(net.conv("conv2", blob, 128, 5))
    blob = net.max_pool("pool", blob)
    blob = net.dropout(net.relu(net.fc("ip1", blob, 1024)), 0.5)
    return net.fc("ip2", blob, classes)


def paper_net_3d(net: NetBuilder, inputs: list[str], classes: int) -> str:
    """Section 5.4.3: the same layers, sliding along z too."""
    return paper_net(net, [_volume(net, inputs[0])], classes)


def voxnet(net: NetBuilder, inputs: list[str], classes: int) -> str:
    return voxnet_scores(net, _volume(net, inputs[0]), classes)


def voxnet_scores(net: NetBuilder, volume: str, classes: int) -> str:
    """Maturana and Scherer (2015), which takes occupancy as -1 and 1."""
    blob = net.power("signed", volume, scale=2, shift=-1)
    blob = net.dropout(net.relu(net.conv("conv1", blob, 32, 5, stride=2), leak=0.1), 0.2)
    blob = net.relu(net.conv("conv2", blob, 32, 3), leak=0.1)
    blob = net.dropout(net.max_pool("pool", blob), 0.3)
    blob = net.dropout(net.relu(net.fc("fc1", blob, 128)), 0.4)
    return net.fc("fc2", blob, classes)


def compact_features(net: NetBuilder, inputs: list[str]) -> str:
    """Strided 3D convolutions with batch norm on a smooth grid. The box's shape, which that hides, joins late."""
    blob, box = inputs
    for number, (filters, kernel, stride) in enumerate(
        ((32, 4, 2), (64, 3, 2), (64, 3, 1), (128, 3, 2), (128, 3, 2)), 1
    ):
        blob = net.normalised_conv(f"conv{number}", blob, filters, kernel, stride, pad=1)
    shape = net.normalised_fc("box_fc", box, 64)
    return net.concat("features", [net.dropout(net.reshape("flat", blob, -1), 0.2), shape])


def compact_net(net: NetBuilder, inputs: list[str], classes: int) -> str:
    blob = net.normalised_fc("fc1", compact_features(net, inputs), 192)
    return net.fc("fc2", net.dropout(blob, 0.2), classes)
