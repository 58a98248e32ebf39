"""Nets with a branch for each part of a `Combined` encoding."""

from voxproof.nets.builder import NetBuilder
from voxproof.nets.fusion import azimuth_rows, over_rows, view_convolutions
from voxproof.nets.patch_net import averaged, patch_features, with_summary
from voxproof.nets.volumetric import compact_features


def two_branch_net(net: NetBuilder, inputs: list[str], classes: int) -> str:
    """The compact net's features of a smooth grid, joined with each view feature's maximum over the views."""
    volume = net.normalised_fc("volume_fc", compact_features(net, inputs[:2]), 192)
    views = view_convolutions(net, "view_", net.concat("views", azimuth_rows(net, inputs[2:])))
    views = over_rows(net, "view_max", net.normalised_fc("view_fc", views, 192), net.shapes[inputs[2]][1], "MAX")
    blob = net.normalised_fc("fc1", net.dropout(net.concat("branches", [volume, views]), 0.2), 192)
    return net.fc("fc2", net.dropout(blob, 0.2), classes)


def _plan_features(net: NetBuilder, grid: str) -> str:
    """2D convolutions on a smooth grid seen from above, with a channel for each height."""
    blob = net.reshape("plan", grid, *net.shapes[grid][2:])
    for number, (filters, stride) in enumerate(((64, 2), (96, 1), (128, 2), (192, 2)), 1):
        blob = net.normalised_conv(f"plan_conv{number}", blob, filters, 3, stride, pad=1)
    return net.reshape("plan_look", blob, -1)


def three_branch_net(net: NetBuilder, inputs: list[str], classes: int) -> str:
    """The mean scores of the compact net on one smooth grid, a 2D net on another, and a patch net."""
    grid, box, patches, summary = inputs[2:]
    volume = net.dropout(net.normalised_fc("volume_fc", compact_features(net, inputs[:2]), 192), 0.2)
    plan = with_summary(net, "plan_", _plan_features(net, grid), box, 192)
    surface = with_summary(net, "patch_", patch_features(net, "patch_", patches, 96), summary, 192)
    return averaged(net, [volume, plan, surface], classes)
