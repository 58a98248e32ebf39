"""Views of a net: one phase, with plain inputs, or ready to deploy."""

import copy

from voxproof.errors import VoxproofError
from voxproof.feed import param_str
from voxproof.feed.settings import Feed
from voxproof.nets.schema import PHASES, Message

LAYER_MODULE = "voxproof_layer"
LAYER_CLASS = "CloudData"
PROBABILITIES = "prob"
UNKNOWN = "unknown"


def _matches(rule: Message, phase: str, state: Message) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == PHASES[phase])
        and (not rule.HasField("min_level") or state.level >= rule.min_level)
        and (not rule.HasField("max_level") or state.level <= rule.max_level)
        and set(rule.stage) <= set(state.stage)
        and not set(rule.not_stage) & set(state.stage)
    )


def in_phase(layer: Message, phase: str, net: Message) -> bool:
    """Whether Caffe keeps a layer of `net` in `phase` ("TRAIN" or "TEST")."""
    included = not layer.include or any(_matches(rule, phase, net.state) for rule in layer.include)
    return included and not any(_matches(rule, phase, net.state) for rule in layer.exclude)


def for_phase(net: Message, phase: str) -> Message:
    """A copy with only the layers of one phase."""
    result = copy.deepcopy(net)
    del result.layer[:]
    result.layer.extend(layer for layer in net.layer if in_phase(layer, phase, net))
    for layer in result.layer:
        del layer.include[:], layer.exclude[:]
    return result


def data_layers(net: Message) -> list[Message]:
    """Our data layers. Any other Python layer is refused, since loading it would run its code."""
    layers = [layer for layer in net.layer if layer.type == "Python"]
    for layer in layers:
        module, name = layer.python_param.module, layer.python_param.layer
        if (module, name) != (LAYER_MODULE, LAYER_CLASS):
            raise VoxproofError(
                f"layer {layer.name!r} runs the code {module}.{name}; only {LAYER_MODULE}.{LAYER_CLASS} is loaded"
            )
    return layers


def feed_of(layer: Message) -> Feed:
    return param_str.parse(layer.python_param.param_str, f"param_str of layer {layer.name!r}")


def data_layer(net: Message, phase: str) -> Message:
    """The one data layer of a phase."""
    layers = data_layers(for_phase(net, phase))
    if len(layers) != 1:
        raise VoxproofError(f"the net needs one {LAYER_MODULE}.{LAYER_CLASS} layer in phase {phase}, not {len(layers)}")
    return layers[0]


def with_inputs(net: Message, phase: str) -> Message:
    """One phase of the net, with an Input layer of the same tops and shapes in place of the data layer."""
    result = for_phase(net, phase)
    for layer in data_layers(result):
        shapes = feed_of(layer).shapes
        if len(shapes) != len(layer.top):
            raise VoxproofError(f"layer {layer.name!r} has {len(layer.top)} tops, but its settings give {len(shapes)}")
        layer.type = "Input"
        layer.ClearField("python_param")
        for shape in shapes:
            layer.input_param.shape.add(dim=shape)
    return result


def _score_blob(net: Message) -> str:
    for kind in ("Accuracy", "SoftmaxWithLoss"):
        for layer in reversed(net.layer):
            if layer.type == kind and layer.bottom:
                return layer.bottom[0]
    raise VoxproofError("the net has no Accuracy or SoftmaxWithLoss layer in phase TEST to take the class scores from")


def deploy(net: Message) -> Message:
    """The layers that lead from the encoded object to the class scores, then a softmax named `prob`."""
    source = data_layer(net, "TEST")
    result = with_inputs(net, "TEST")
    scores = _score_blob(result)
    needed = {scores}
    for position, layer in reversed(list(enumerate(result.layer))):
        if needed & set(layer.top):
            needed |= set(layer.bottom)
            del layer.loss_weight[:]
        else:
            del result.layer[position]
    inputs = len(feed_of(source).encoding.shapes)
    for layer in result.layer:
        if layer.name == source.name:
            del layer.top[inputs:], layer.input_param.shape[inputs:]
        # Weights are loaded over whatever a filler draws, and drawing 300 million of them takes seconds.
        for name in ("convolution_param", "inner_product_param"):
            if layer.HasField(name):
                getattr(layer, name).ClearField("weight_filler")
    for layer in result.layer:
        if PROBABILITIES in (layer.name, *layer.top):
            raise VoxproofError(f"layer {layer.name!r}: the name {PROBABILITIES!r} is kept for the net's output")
    result.layer.add(name=PROBABILITIES, type="Softmax", bottom=[scores], top=[PROBABILITIES])
    return result


def input_names(net: Message) -> list[str]:
    return [top for layer in net.layer if layer.type == "Input" for top in layer.top]


def output_names(deploy: Message) -> list[str]:
    return [PROBABILITIES, UNKNOWN] if deploy.layer[-1].name == UNKNOWN else [PROBABILITIES]


def with_one_output(deploy: Message) -> tuple[Message, str]:
    """The net with its outputs side by side in one blob, and that blob's name."""
    if len(outputs := output_names(deploy)) == 1:
        return deploy, PROBABILITIES
    joined = copy.deepcopy(deploy)
    joined.layer.add(name="prob_joined", type="Concat", bottom=outputs, top=["prob_joined"])
    return joined, "prob_joined"
