"""NumPy code as an ONNX graph. A `Value` stands in for an array, and adds a node for whatever is done with it.

So an encoding is written once, and its export cannot drift from it. Only what the encodings use is here.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from voxproof.nets.onnx_graph import Writer

_TYPES = {np.float32: 1, np.int64: 7, np.bool_: 9, np.float64: 11}
_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul", "negative": "Neg"},
    **{"maximum": "Max", "minimum": "Min", "absolute": "Abs", "sign": "Sign", "floor": "Floor", "sqrt": "Sqrt"},
    **{"log": "Log", "cos": "Cos", "sin": "Sin", "arctan": "Atan", "less": "Less", "greater": "Greater"},
    **{"equal": "Equal", "isnan": "IsNaN", "invert": "Not", "bitwise_and": "And", "bitwise_or": "Or"},
}


def _example(operand: Any) -> Any:
    return operand.example if isinstance(operand, Value) else operand


class Value(NDArrayOperatorsMixin):
    """A value of the graph, with an `example` that has its shape and type. Only a cloud's length may differ from it."""

    def __init__(self, out: Writer, name: str, example: Any) -> None:
        self.out, self.name, self.example = out, name, np.asarray(example)

    def node(self, operator: str, *operands: Any, example: Any, like: Any = np.int64, **attributes: Any) -> Value:
        """Operands that are no values become constants of the type `like`."""
        names = [each.name if isinstance(each, Value) else self.out.constant(each, like) for each in operands]
        return Value(self.out, self.out.node(operator, *names, **attributes), example)

    def __array_ufunc__(self, function: Any, method: str, *operands: Any, **_: Any) -> Any:
        if function is np.arctan2:
            y, x = operands
            half_turn = np.where(y < 0, np.float32(-math.pi), np.float32(math.pi))
            return np.arctan(y / np.where(x == 0, np.float32(1e-30), x)) + np.where(x < 0, half_turn, np.float32(0))
        example = function(*map(_example, operands))
        return self.node(_OPERATORS[function.__name__], *operands, example=example, like=self.example.dtype).typed()

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _FUNCTIONS[function](self, *arguments, **options)

    def typed(self) -> Value:
        """NumPy would widen some results, and the graph does not."""
        return Value(self.out, self.name, self.example.astype(np.float32)) if self.example.dtype == float else self

    @property
    def shape(self) -> tuple[int, ...]:
        return self.example.shape

    @property
    def T(self) -> Value:
        return self.node("Transpose", self, example=self.example.T)

    def astype(self, kind: Any) -> Value:
        example = self.example.astype(kind)
        return self.node("Cast", self, example=example, to=_TYPES[example.dtype.type])

    def reshape(self, *shape: int) -> Value:
        example = self.example.reshape(shape)
        return self.node("Reshape", self, example.shape, example=example)

    def _reduced(self, operator: str, method: str, axis: int | None, keepdims: bool) -> Value:
        example = getattr(self.example, method)(axis=axis, keepdims=keepdims)
        axes = list(range(self.example.ndim)) if axis is None else [axis]
        if operator == "ReduceSum":  # In our opset it alone takes its axes as an input.
            return self.node(operator, self, axes, example=example, keepdims=int(keepdims))
        return self.node(operator, self, example=example, axes=axes, keepdims=int(keepdims))

    def sum(self, axis: int | None = None, keepdims: bool = False) -> Value:
        return self._reduced("ReduceSum", "sum", axis, keepdims)

    def mean(self, axis: int | None = None, keepdims: bool = False) -> Value:
        return self._reduced("ReduceMean", "mean", axis, keepdims)

    def max(self, axis: int | None = None, keepdims: bool = False) -> Value:
        return self._reduced("ReduceMax", "max", axis, keepdims)

    def min(self, axis: int | None = None, keepdims: bool = False) -> Value:
        return self._reduced("ReduceMin", "min", axis, keepdims)

    def __getitem__(self, index: Any) -> Value:
        result, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            example = result.example[(*[slice(None)] * axis, _example(part))]
            if part is None:
                result = self.node("Unsqueeze", result, [axis], example=example)
            elif not isinstance(part, slice):
                result = self.node("Gather", result, part, example=example, axis=axis)
            elif part != slice(None):
                span = [part.start or 0], [2**62 if part.stop is None else part.stop], [axis], [part.step or 1]
                result = self.node("Slice", result, *span, example=example)
            axis += not isinstance(part, int)
        return result

    def rows(self) -> Value:
        """The length of a cloud, as a float64."""
        shape = self.node("Shape", self, example=self.example.shape)
        return shape[0].astype(np.float64)

    def where_rows(self, wanted: Value) -> Value:
        return self.node("Compress", self, wanted, example=self.example[wanted.example], axis=0)

    def at_places(self, places: np.ndarray) -> Value:
        """The rows at `places` from 0 to 1 along a cloud."""
        rows = self.node("Mul", self.rows(), places, example=places * len(self.example), like=np.float64)
        return self[rows.astype(np.int64)]

    def at_most(self, places: np.ndarray) -> Value:
        """`at_places` for a cloud with more rows than there are places, and else all of its rows."""
        count, steps = self.rows(), np.arange(len(places), dtype=np.float64)
        spread = self.node("Mul", count, places, example=places * len(self.example), like=np.float64)
        larger = self.node("Greater", count, len(places), example=True, like=np.float64)
        rows = self.node("Where", larger, spread, steps, example=spread.example, like=np.float64)
        valid = self.node("Less", steps, count, example=np.ones(len(places), bool), like=np.float64)
        return self[rows.astype(np.int64).where_rows(valid)]

    def flattened(self) -> Value:
        return self.node("Reshape", self, [-1], example=self.example.ravel())


def _ordered(value: Value, axis: int, largest: bool = False) -> tuple[Value, Value]:
    """All the values along an axis in order, and their places."""
    from onnx import helper

    out, length = value.out, value.node("Shape", value, example=value.shape)[axis : axis + 1 or None]
    names = f"sorted {len(out.nodes)}", f"places {len(out.nodes)}"
    out.nodes.append(helper.make_node("TopK", [value.name, length.name], names, axis=axis, largest=int(largest)))
    return Value(out, names[0], np.sort(value.example, axis)), Value(out, names[1], np.argsort(value.example, axis))


def _concatenate(any_value: Value, parts: Sequence[Any], axis: int = 0) -> Value:
    example = np.concatenate(list(map(_example, parts)), axis)
    return any_value.node("Concat", *parts, example=example, like=np.float32, axis=axis).typed()


def _where(any_value: Value, *operands: Any) -> Value:
    return any_value.node("Where", *operands, example=np.where(*map(_example, operands)), like=np.float32).typed()


def _bincount(any_value: Value, places: Value, weights: Value, minlength: int) -> Value:
    zeros = any_value.node("Expand", any_value.node("Identity", 0, example=0, like=np.float32), [minlength], example=0)
    example = np.bincount(places.example, weights.example, minlength)
    return any_value.node("ScatterElements", zeros, places, weights, example=example, reduction="add").typed()


_FUNCTIONS: dict[Any, Callable[..., Value]] = {
    np.concatenate: _concatenate,
    np.where: _where,
    np.bincount: _bincount,
    np.sort: lambda _, value, axis=-1: _ordered(value, axis)[0],
    np.argsort: lambda _, value, axis=-1: _ordered(value, axis)[1],
}
