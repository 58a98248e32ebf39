"""A net with a branch for a volume and a branch for views."""

from voxproof.nets.builder import NetBuilder
from voxproof.nets.fusion import azimuth_rows, over_rows, view_convolutions
from voxproof.nets.volumetric import compact_features


def two_branch_net(net: NetBuilder, inputs: list[str], classes: int) -> str:
    """The compact net's features of a `VolumeViews` grid, joined with each view feature's maximum over the views."""
    volume = net.normalised_fc("volume_fc", compact_features(net, inputs[:2]), 192)
    views = view_convolutions(net, "view_", net.concat("views", azimuth_rows(net, inputs[2:])))
    views = over_rows(net, "view_max", net.normalised_fc("view_fc", views, 192), net.shapes[inputs[2]][1], "MAX")
    blob = net.normalised_fc("fc1", net.dropout(net.concat("branches", [volume, views]), 0.2), 192)
    return net.fc("fc2", net.dropout(blob, 0.2), classes)
