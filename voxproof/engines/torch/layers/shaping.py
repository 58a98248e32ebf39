"""Layers that make, move or drop values without arithmetic."""

from itertools import pairwise
from math import prod

import torch

from voxproof.engines.torch.layers.base import Op, Shape, Site
from voxproof.nets.schema import Message
from voxproof.nets.shapes import reshaped_axes, resized
from voxproof.settings import require


def _axis(site: Site, param: Message, old_name: str) -> int:
    require(not (param.HasField(old_name) and param.HasField("axis")), f"takes axis or {old_name}, not both")
    return site.axis(getattr(param, old_name) if param.HasField(old_name) else param.axis)


def _reshaping(top: Shape) -> Op:
    return Op(lambda bottom: bottom.reshape(top), [top])


def top_shapes(layer: Message, shapes: Message) -> list[Shape]:
    """The shapes that an Input or DummyData layer states: one for each top, or one for all."""
    require(len(shapes) in (1, len(layer.top)), "needs one shape, or one for each top")
    return [tuple(shapes[index % len(shapes)].dim) for index in range(len(layer.top))]


def dummy_data(site: Site) -> Op:
    param = site.layer.dummy_data_param
    tops = top_shapes(site.layer, param.shape)
    require(all(filler.type == "constant" for filler in param.data_filler), "only a constant data_filler is supported")
    require(len(param.data_filler) in (0, 1, len(tops)), "needs one data_filler, or one for each top")
    values = [filler.value for filler in param.data_filler] or [0.0]
    device = site.generator.device
    return Op(
        lambda: tuple(torch.full(top, values[i % len(values)], device=device) for i, top in enumerate(tops)), tops
    )


def concat(site: Site) -> Op:
    axis = _axis(site, site.layer.concat_param, "concat_dim")
    agree = len({(len(shape), resized(shape, axis, 0)) for shape in site.shapes}) == 1
    require(agree, f"cannot join {', '.join(map(str, site.shapes))} along axis {axis}")
    top = resized(site.shape, axis, sum(shape[axis] for shape in site.shapes))
    return Op(lambda *bottoms: torch.cat(bottoms, axis), [top])


def slice_(site: Site) -> Op:
    param, parts = site.layer.slice_param, len(site.layer.top)
    axis = _axis(site, param, "slice_dim")
    length = site.shape[axis]
    if param.slice_point:
        sizes = [end - start for start, end in pairwise([0, *param.slice_point, length])]
    else:
        sizes = [length // parts] * parts
    fits = len(sizes) == parts and sum(sizes) == length and min(sizes) > 0
    require(fits, f"cannot cut an axis of {length} into {parts} tops at {list(param.slice_point) or 'equal steps'}")
    return Op(lambda bottom: bottom.split(sizes, axis), [resized(site.shape, axis, size) for size in sizes])


def split(site: Site) -> Op:
    copies = len(site.layer.top)
    return Op(lambda bottom: (bottom,) * copies, [site.shape] * copies)


def silence(site: Site) -> Op:
    return Op(lambda *bottoms: (), [])


def reshape(site: Site) -> Op:
    param, dims = site.layer.reshape_param, tuple(site.layer.reshape_param.shape.dim)
    start, end = reshaped_axes(param, site.shape)
    problem = f"cannot reshape {site.shape} to {dims} from axis {start}"
    require(0 <= start <= end <= len(site.shape) and all(dims[len(site.shape) - start :]), problem)
    require(dims.count(-1) < 2 and min((param.num_axes, *dims)) >= -1, problem)
    require(prod(site.tops[0]) == prod(site.shape), problem)
    return _reshaping(site.tops[0])


def flatten(site: Site) -> Op:
    param = site.layer.flatten_param
    require(site.axis(param.axis) <= site.axis(param.end_axis), "end_axis comes before axis")
    return _reshaping(site.tops[0])


def tile(site: Site) -> Op:
    param = site.layer.tile_param
    require(param.tiles > 0, "tiles must be positive")
    axis = site.axis(param.axis)
    copies = (*site.shape[:axis], param.tiles, *site.shape[axis:])
    top = resized(site.shape, axis, param.tiles * site.shape[axis])
    return Op(lambda bottom: bottom.unsqueeze(axis).expand(copies).reshape(top), [top])
