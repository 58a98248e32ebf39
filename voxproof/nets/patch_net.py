"""The nets of `parts` and `scan`: PointNet's shared layers and pooling, on surface patches in place of points."""

from voxproof.nets.builder import NetBuilder
from voxproof.nets.fusion import over_rows

_MEMBER_WIDTH, _MEMBER_UNITS = 64, 192


def _pooled(net: NetBuilder, name: str, blob: str) -> str:
    """The mean and the maximum over the patches, side by side."""
    pools = [net.global_pool(f"{name}_{method.lower()}", blob, method) for method in ("AVE", "MAX")]
    return net.reshape(name, net.concat(f"{name}_both", pools), -1)


def patch_features(net: NetBuilder, prefix: str, blob: str, width: int) -> str:
    """Each patch is described alone, and then again in the light of the whole object."""
    for number in (1, 2):
        blob = net.normalised_conv(f"{prefix}local{number}", blob, width, 1)
    context = net.fc(f"{prefix}context", _pooled(net, f"{prefix}first_look", blob), 2 * width, bias=False)
    blob = net.conv(f"{prefix}local3", blob, 2 * width, 1, bias=False)
    blob = net.add("Bias", f"{prefix}in_context", blob, context, bias_param={"axis": 0})
    return _pooled(net, f"{prefix}second_look", net.relu(net.batch_norm(blob)))


def _of_grid(net: NetBuilder, blob: str) -> str:
    """2D convolutions. 3D ones did no better, at four times the cost."""
    for number, filters in enumerate((48, 96, 128), 1):
        blob = net.normalised_conv(f"grid_conv{number}", blob, filters, 3, 2, pad=1)
    return net.reshape("grid_look", blob, -1)


def with_summary(net: NetBuilder, prefix: str, features: str, summary: str, units: int) -> str:
    blob = net.concat(f"{prefix}features", [features, net.normalised_fc(f"{prefix}summary_fc", summary, 64)])
    return net.dropout(net.normalised_fc(f"{prefix}fc1", net.dropout(blob, 0.1), units), 0.1)


def patch_net(net: NetBuilder, inputs: list[str], classes: int, width: int = 64) -> str:
    patches, summary = inputs
    return net.fc("fc2", with_summary(net, "", patch_features(net, "", patches, width), summary, 3 * width), classes)


def averaged(net: NetBuilder, members: list[str], classes: int) -> str:
    """Scores from several nets' features of one width, which share only this last layer.

    In training each is scored by itself, so that they make different mistakes. In testing their scores are averaged.
    """
    # No layer here states the members' width, so that a user can change it. Caffe drops the gradient of a Reshape that
    # a Flatten follows, so the Concat comes between them.
    blob = net.concat("members", [net.reshape(f"{each}_row", each, 1, -1) for each in members])
    each = net.fc("fc2", net.add("Flatten", "member_rows", blob, flatten_param={"axis": 0, "end_axis": 1}), classes)
    net.regroup("scores", each, classes, phase="TRAIN")
    return over_rows(net, "scores", each, len(members), "AVE", "TEST")


def committee(net: NetBuilder, inputs: list[str], classes: int) -> str:
    """Two patch nets and a net on a grid."""
    patches, summary, grid = inputs
    looks = {prefix: patch_features(net, prefix, patches, _MEMBER_WIDTH) for prefix in ("first_", "second_")}
    looks["grid_"] = _of_grid(net, grid)
    members = [with_summary(net, prefix, blob, summary, _MEMBER_UNITS) for prefix, blob in looks.items()]
    return averaged(net, members, classes)
