"""Nets as the GPU builds of Caffe need them, and the way back.

cuDNN takes at most four axes, and NVCaffe's BatchNorm exactly four. A layer with an `engine` field is told to use
Caffe's own code. BVLC's schema has no such field for BatchNorm and Dropout, so these get a four-axis view of their
blob from one Reshape, and a second Reshape restores the axes. A Reshape copies nothing, and has no weights.

Such a net is also the one that users edit, so its Reshapes leave the widths for Caffe to work out.
"""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from voxproof.errors import VoxproofError
from voxproof.nets import graph, shapes
from voxproof.nets.schema import PHASES, Message

_ACTIVATIONS = {"ReLU": "relu_param", "Sigmoid": "sigmoid_param", "TanH": "tanh_param"}
_CONVOLUTIONS = ("Convolution", "Deconvolution")
_VIEW, _BACK = "_4d", "_back"


def portable(net: Message) -> Message:
    """A copy of a NetParameter that BVLC Caffe with cuDNN and NVCaffe can start, and that computes the same.

    Layers keep their names and weights. The added Reshapes state neither the batch size nor a width. Any that an
    earlier call added are worked out anew, so they follow a user's edits. Where a layer's shape cannot be known, as
    after a type that `shapes` has no rule for, the layer stays as it came.

        Path("net.prototxt").write_text(schema.to_text(portable(recipe("robust").net())))
    """
    result = copy.deepcopy(net)
    stated = _remove_views(result)
    taken = {name for layer in result.layer for name in (layer.name, *layer.top)}
    seen, layers = _bottom_shapes(result), list(result.layer)
    done: list[Message] = []
    for position, layer in enumerate(layers):
        if any(len(shape) > 4 for shape in seen[position]):
            _avoid_cudnn(layer)
        if layer.type == "Reshape" and _alike(seen[position], 1):
            _drop_widths(layer, seen[position][0])
        dims = _restoring_dims(layer, seen[position]) if seen[position] else stated.get(position)
        done += _with_view(done, layer, layers[position + 1 :], dims, taken) if dims else [layer]
    _replace_layers(result, done)
    return result


def plain(net: Message) -> Message:
    """A copy of a NetParameter without what `portable` adds, so that `plain(portable(net)) == plain(net)`.

    A net from our builders, or any other that chooses no engine for an activation, is already plain.
    """
    result = copy.deepcopy(net)
    _remove_views(result)
    seen = _bottom_shapes(result) if any(map(_lacks_widths, result.layer)) else {}
    for position, layer in enumerate(result.layer):
        if _lacks_widths(layer) and _alike(seen[position], 1):
            _state_widths(layer, seen[position][0])
        elif field := _ACTIVATIONS.get(layer.type):
            param = getattr(layer, field)
            if param.engine == param.CAFFE:
                param.ClearField("engine")
                if not param.ListFields():
                    layer.ClearField(field)
        elif layer.type in _CONVOLUTIONS:
            param = layer.convolution_param
            if param.engine == param.CAFFE and param.force_nd_im2col:
                param.ClearField("engine")
                param.ClearField("force_nd_im2col")
    return result


def _replace_layers(net: Message, layers: Sequence[Message]) -> None:
    copies = [copy.deepcopy(layer) for layer in layers]
    del net.layer[:]
    net.layer.extend(copies)


def _bottom_shapes(net: Message) -> dict[int, list[shapes.Shape]]:
    """By a layer's position, the shape of its first bottom in each phase where that is known."""
    numbered, seen = copy.deepcopy(net), defaultdict(list)
    for position, layer in enumerate(numbered.layer):
        layer.name = str(position)
    for phase in PHASES:
        blobs: dict[str, shapes.Shape] = {}
        # Whoever runs a faulty net names the fault, and does it better than a shape rule can.
        with suppress(VoxproofError, ArithmeticError, LookupError, ValueError):
            for layer in graph.with_inputs(numbered, phase).layer:
                if layer.bottom and layer.bottom[0] in blobs:
                    seen[int(layer.name)].append(blobs[layer.bottom[0]])
                shapes.trace(layer, blobs)
    return seen


def _alike(seen: Sequence[shapes.Shape], start: int) -> bool:
    """Whether a shape is known, and is the same in every phase from the axis `start` on."""
    return len({(len(shape), shape[start:]) for shape in seen}) == 1


def _drop_widths(layer: Message, bottom: shapes.Shape) -> None:
    """Make a Reshape that states each object's whole shape pass on the last axes, and infer a volume's channels."""
    param, dims = layer.reshape_param, list(layer.reshape_param.shape.dim)
    if len(param.ListFields()) != 1 or len(dims) < 2 or dims[0] not in (0, -1) or min(dims[1:]) < 1:
        return
    if dims[0] == 0 and math.prod(dims[1:]) != math.prod(bottom[1:]):
        return  # A mistake, which Caffe must be left to find.
    axes = len(bottom)
    while min(axes, len(dims)) > 1 and dims[-1] == bottom[axes - 1]:
        axes, dims = axes - 1, dims[:-1]
    if dims[0] == 0 and min(len(bottom), len(param.shape.dim)) >= 4 and dims[1:2] > [1]:
        dims[1] = -1
    if dims != param.shape.dim:
        # The axis is the default. Stating it tells `plain` that this form is ours.
        param.shape.dim[:], param.axis, param.num_axes = dims, 0, axes


def _lacks_widths(layer: Message) -> bool:
    param = layer.reshape_param
    return param.HasField("axis") and param.axis == 0 < param.num_axes and param.shape.dim[:1] in ([0], [-1])


def _state_widths(layer: Message, bottom: shapes.Shape) -> None:
    param = layer.reshape_param
    with suppress(ArithmeticError, LookupError):
        top = shapes.RULES["Reshape"](layer, [bottom]).tops[0]
        if math.prod(top) == math.prod(bottom):
            param.shape.dim[1:] = top[1:]
            param.ClearField("axis")
            param.ClearField("num_axes")


def _avoid_cudnn(layer: Message) -> None:
    if field := _ACTIVATIONS.get(layer.type):
        param = getattr(layer, field)
        param.engine = param.engine or param.CAFFE
    elif layer.type in _CONVOLUTIONS and not (param := layer.convolution_param).engine:
        # Caffe unfolds three axes this way in any case. Saying so tells `plain` that the choice of engine was ours.
        param.engine, param.force_nd_im2col = param.CAFFE, True


def _restoring_dims(layer: Message, seen: Sequence[shapes.Shape]) -> list[int] | None:
    """The dims of the Reshape after a layer that needs a four-axis view, where 0 keeps an axis as it is."""
    axes = len(seen[0])
    needs_view = (layer.type == "BatchNorm" and axes not in (0, 1, 4)) or (layer.type == "Dropout" and axes > 4)
    return [0] * min(axes, 3) + list(seen[0][3:]) if needs_view and _alike(seen, 3) else None


def _makes(layer: Message, blob: str) -> bool:
    return blob in layer.top and blob not in layer.bottom


def _rename(layers: Sequence[Message], old: str, new: str) -> None:
    for layer in layers:
        for names in (layer.bottom, layer.top):
            names[:] = [new if name == old else name for name in names]


def _fresh(stem: str, suffix: str, taken: set[str]) -> str:
    name = next(name for number in itertools.count() if (name := f"{stem}{number or ''}{suffix}") not in taken)
    taken.add(name)
    return name


def _with_view(
    earlier: Sequence[Message], layer: Message, later: Sequence[Message], dims: list[int], taken: set[str]
) -> list[Message]:
    """A layer between its two Reshapes. If it works in place, the `later` layers are changed to read its new blob."""
    if len(layer.bottom) != 1 or len(layer.top) != 1:
        return [layer]
    bottom, top = layer.bottom[0], layer.top[0]
    in_place = top == bottom
    if in_place and any(_makes(each, top) for each in later):
        return [layer]  # Another phase makes a blob of this name, and its readers could not follow both.
    rules = {"include": layer.include, "exclude": layer.exclude}
    view, back = _fresh(layer.name, _VIEW, taken), _fresh(layer.name, _BACK, taken)
    if in_place:
        # The renamed blob must exist in every phase that has the old one, even a phase that skips this layer.
        makers = [each for each in earlier if _makes(each, top)]
        rules = {"include": makers[0].include, "exclude": makers[0].exclude} if len(makers) == 1 else {}
        _rename(later, top, back)
    layer.bottom[0], layer.top[0] = view, view if in_place else _fresh(layer.name, "_out", taken)

    def reshape(name: str, source: str, target: str, shape: list[int]) -> Message:
        param = {"shape": {"dim": shape}}
        return type(layer)(name=name, type="Reshape", bottom=[source], top=[target], reshape_param=param, **rules)

    folded = [0, 0, 0, -1] if len(dims) > 4 else dims + [1] * (4 - len(dims))
    return [reshape(view, bottom, view, folded), layer, reshape(back, layer.top[0], back if in_place else top, dims)]


def _is_view(layers: Sequence[Message], later: Sequence[Message]) -> bool:
    """Whether these are a layer and its two Reshapes, wired as `_with_view` left them."""
    if len(layers) < 3 or any(len(each.bottom) != 1 or len(each.top) != 1 for each in layers):
        return False
    before, layer, after = layers
    hidden = {*layer.bottom, *layer.top, *(before.bottom if layer.top == layer.bottom else ())}
    return (
        (before.type, after.type) == ("Reshape", "Reshape")
        and layer.type in ("BatchNorm", "Dropout")
        and before.name.endswith(_VIEW)
        and after.name.endswith(_BACK)
        and (before.top, layer.top) == (layer.bottom, after.bottom)
        and not any(hidden.intersection(each.bottom) for each in later)
    )


def _remove_views(net: Message) -> dict[int, list[int]]:
    """Take the added Reshapes out of `net`. Returns the restoring dims, by the new position of their layer."""
    waiting, kept, stated = list(net.layer), [], {}
    while waiting:
        if not _is_view(waiting[:3], waiting[3:]):
            kept.append(waiting.pop(0))
            continue
        before, layer, after, *waiting = waiting
        top = before.bottom[0] if layer.top == layer.bottom else after.top[0]
        _rename(waiting, after.top[0], top)
        layer.bottom[0], layer.top[0] = before.bottom[0], top
        stated[len(kept)] = list(after.reshape_param.shape.dim)
        kept.append(layer)
    _replace_layers(net, kept)
    return stated
