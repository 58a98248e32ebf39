"""The net of `scan` and `parts`: PointNet's shared layers and pooling, on surface patches in place of points."""

from voxproof.nets.builder import NetBuilder


def _pooled(net: NetBuilder, name: str, blob: str) -> str:
    """The mean and the maximum over the patches, side by side."""
    pools = [net.global_pool(f"{name}_{method.lower()}", blob, method) for method in ("AVE", "MAX")]
    return net.reshape(name, net.concat(f"{name}_both", pools), -1)


def patch_net(net: NetBuilder, inputs: list[str], classes: int, width: int = 64) -> str:
    """Each patch is described alone, and then again in the light of the whole object."""
    patches, summary = inputs
    blob = net.normalised_conv("local2", net.normalised_conv("local1", patches, width, 1), width, 1)
    context = net.fc("context", _pooled(net, "first_look", blob), 2 * width, bias=False)
    blob = net.conv("local3", blob, 2 * width, 1, bias=False)
    blob = net.relu(net.batch_norm(net.add("Bias", "in_context", blob, context, bias_param={"axis": 0})))
    blob = net.concat("features", [_pooled(net, "second_look", blob), net.normalised_fc("summary_fc", summary, 64)])
    blob = net.normalised_fc("fc1", net.dropout(blob, 0.1), 3 * width)
    return net.fc("fc2", net.dropout(blob, 0.1), classes)
