"""Float32 vectors for Numba, held in SIMD registers.

LLVM's auto-vectoriser never keeps a row of sums in registers across a loop, and every kernel here depends on that.
A `Width` is a compile-time length: a function that takes one is compiled once for each. Vectors have `+ - * /`;
a scalar operand is repeated. Offsets count elements of a contiguous array and
are not checked.

Numba's cache does not notice edits to a module that a kernel calls into: clear `__pycache__` after changing one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.core.registry import cpu_target
from numba.extending import NativeValue, intrinsic, lower_builtin, models, register_model, type_callable, unbox

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 16 if "+avx512f" in _FEATURES else 8
REGISTERS = 32 if "+avx512f" in _FEATURES else 16
CACHE_LINE = 16

_FLOAT = ir.FloatType()
_INT = ir.IntType(32)


class _WidthType(types.Type):
    def __init__(self, floats: int) -> None:
        super().__init__(f"Width{floats}")
        self.floats = floats


class Width:
    """A number of floats that is part of its Numba type, so it is a constant even when passed as an argument."""

    def __init__(self, floats: int) -> None:
        self.floats = floats
        self._numba_type_ = _WidthType(floats)


class Vector(types.Type):
    def __init__(self, floats: int) -> None:
        super().__init__(f"Vector{floats}")
        self.floats = floats
        self.parts = [ir.VectorType(_FLOAT, min(LANES, floats - at)) for at in range(0, floats, LANES)]


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.LiteralStructType(vector.parts))


register_model(_WidthType)(models.OpaqueModel)
unbox(_WidthType)(lambda width, value, boxing: NativeValue(boxing.context.get_dummy_value()))
lower_constant(_WidthType)(lambda context, builder, width, value: context.get_dummy_value())

REGISTER = Width(LANES)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _split(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> list[Any]:
    """The registers of a vector, or of a scalar repeated to `vector`'s length."""
    if isinstance(kind, Vector):
        return cgutils.unpack_tuple(builder, value, len(vector.parts))
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), scalar, _INT(0))
    return [_shuffle(builder, single, single, [0] * part.count) for part in vector.parts]


def _address(context: Any, builder: Any, signature: Any, args: Any, skip: int, pointee: Any) -> Any:
    """A pointer `skip` elements past the array and offset that are a call's first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(builder.gep(data, [offset]), [_INT(skip)]), pointee.as_pointer())


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@intrinsic
def load(typing: Any, array: Any, offset: Any, width: Any) -> Any:
    vector = Vector(width.floats)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = [_address(context, builder, signature, args, i * LANES, p) for i, p in enumerate(vector.parts)]
        return cgutils.make_anonymous_struct(builder, [builder.load(address, align=4) for address in addresses])

    return vector(array, offset, width), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write to a float32 array, or whole numbers to a uint8 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for i, part in enumerate(_split(context, builder, args[2], vector, vector)):
            if array.dtype == types.uint8:
                whole = builder.fptosi(part, ir.VectorType(_INT, part.type.count))
                part = builder.trunc(whole, ir.VectorType(ir.IntType(8), part.type.count))
            builder.store(part, _address(context, builder, signature, args, i * LANES, part.type), align=1)

    return types.void(array, offset, vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching a line into the second-level cache. Harmless past the array's end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, 0, ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    return types.void(array, offset), emit


@intrinsic
def full(typing: Any, scalar: Any, width: Any) -> Any:
    vector = Vector(width.floats)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, _split(context, builder, args[0], scalar, vector))

    return vector(scalar, width), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of one register's lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (part,) = _split(context, builder, args[0], vector, vector)
        while half := part.type.count // 2:
            low, high = (_shuffle(builder, part, part, list(range(at, at + half))) for at in (0, half))
            part = builder.fadd(low, high)
        return builder.extract_element(part, _INT(0))

    return types.float32(vector), emit


def _lanewise(kinds: tuple[Any, ...], emit_part: Callable[..., Any]) -> Any:
    """The signature and code of an intrinsic that applies `emit_part` register by register."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [_split(context, builder, value, kind, vector) for value, kind in zip(args, kinds, strict=True)]
        parts = [emit_part(builder, *registers) for registers in zip(*operands, strict=True)]
        return cgutils.make_anonymous_struct(builder, parts)

    return vector(*kinds), emit


def _math(builder: Any, name: str, part: Any) -> Any:
    return _call(builder, f"llvm.{name}.v{part.type.count}f32", part.type, part)


def _select_below(builder: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), yes, no)


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    return _lanewise((vector,), lambda builder, part: _math(builder, "sqrt", part))


@intrinsic
def magnitude(typing: Any, vector: Any) -> Any:
    return _lanewise((vector,), lambda builder, part: _math(builder, "fabs", part))


@intrinsic
def if_below(typing: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    """`yes if left < right else no`, lane by lane."""
    return _lanewise((left, right, yes, no), _select_below)


@intrinsic
def maximum(typing: Any, first: Any, second: Any) -> Any:
    """The larger in each lane. A NaN in `first` is kept, so that a diverged net shows it."""
    return _lanewise((first, second), lambda builder, a, b: _select_below(builder, a, b, b, a))


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def emit_part(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    @type_callable(function)
    def result_type(typing: Any) -> Any:
        return lambda left, right: next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lanewise(signature.args, emit_part)[1](context, builder, signature, args)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
