"""A value of 16 float32 lanes, for numba kernels.

numba leaves maxima, masks and sums held in registers unvectorised. With this type a kernel says
what it means, and LLVM lowers it to the processor's own registers (AVX-512, AVX2, NEON).
`+`, `-` and `*` work lane by lane. Loads and stores are unchecked, so callers pad to `LANES`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from supervox.arrays import Array
from supervox.kernels.jit import inlined

LANES = 16
STRIP = 3 * LANES
"""A kernel holds this many columns in registers at once, which is enough for a 47-dimensional frame."""

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes, _counters = _LanesType("float32x16"), _LanesType("int32x16")


@register_model(_LanesType)  # type: ignore[untyped-decorator]
def _model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, _FLOATS if kind == _lanes else _INTEGERS)


def padded(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


def aligned_empty(shape: tuple[int, ...]) -> Array:
    """Allocate a float32 array that starts on a cache line, so that no load of lanes straddles two."""
    spare = np.empty(math.prod(shape) + LANES, np.float32)
    first = -spare.ctypes.data // 4 % LANES
    return spare[first : first + math.prod(shape)].reshape(shape)


def _operation(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function that kernels can call."""

    def define(emit: Callable[..., Any]) -> Any:
        typed = result(*arguments), lambda _context, builder, _types, values: emit(builder, *values)
        # numba reads the number of arguments from the typing function's signature.
        typing = (lambda _: typed, lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        return intrinsic(typing[len(arguments)])

    return define


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _FLOATS.as_pointer())


def _is_float32_buffer(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic  # type: ignore[untyped-decorator]
def load(_typing: Any, array: Any, offset: Any) -> Any:
    """Load the lanes at a flat offset of a C-ordered float32 array."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4, typ=_FLOATS)

    return (_lanes(array, types.intp), emit) if _is_float32_buffer(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return (types.void(array, types.intp, _lanes), emit) if _is_float32_buffer(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    """Ask for a cache line that will soon be read. It need not lie within the array."""

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        to_read, second_level, as_data = map(ir.IntType(32), (0, 2, 1))
        address = _address(context, builder, array, *values)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, to_read, second_level, as_data)

    return (types.void(array, types.intp), emit) if _is_float32_buffer(array) else None


@_operation(_lanes, types.float32)
def broadcast(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


@_operation(_lanes, _lanes, _lanes, _lanes)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", _FLOATS, a, b, c)


@_operation(_lanes, _lanes, _lanes)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_operation(_lanes, _lanes, _lanes)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_operation(types.float32, _lanes)
def largest_lane(builder: Any, lanes: Any) -> Any:
    largest = _call(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", ir.FloatType(), lanes)
    largest.fastmath.add("nnan")
    return largest


@_operation(types.float32, _lanes)
def sum_of_lanes(builder: Any, lanes: Any) -> Any:
    zero = ir.FloatType()(0)
    total = _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", zero.type, zero, lanes)
    total.fastmath.add("reassoc")
    return total


@_operation(types.uint64, _lanes, _lanes)
def bits_where_greater(builder: Any, a: Any, b: Any) -> Any:
    """Bit i is set where lane i of `a` exceeds that of `b`."""
    bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_operation(types.intp, types.uint64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit, or 64 if there is none."""
    return builder.cttz(bits, cgutils.false_bit)


@_operation(types.intp, types.uint64)
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@_operation(_lanes, _lanes, _lanes)
def _add_to_exponent(builder: Any, value: Any, rounded: Any) -> Any:
    """Return value * 2 ** n, where the low bits of `rounded` hold the whole number n."""
    value, rounded = (builder.bitcast(lanes, _INTEGERS) for lanes in (value, rounded))
    return builder.bitcast(builder.add(value, builder.shl(rounded, _INTEGERS([23] * LANES))), _FLOATS)


@_operation(_counters, _counters, _lanes)
def add_exponent(builder: Any, counters: Any, positive: Any) -> Any:
    """Return counters + floor(log2(positive))."""
    biased = builder.lshr(builder.bitcast(positive, _INTEGERS), _INTEGERS([23] * LANES))
    return builder.add(counters, builder.sub(biased, _INTEGERS([127] * LANES)))


@_operation(_lanes, _lanes)
def mantissa(builder: Any, positive: Any) -> Any:
    """Return what is left, from 1 to 2, without the exponent."""
    fraction = builder.and_(builder.bitcast(positive, _INTEGERS), _INTEGERS([2**23 - 1] * LANES))
    return builder.bitcast(builder.or_(fraction, _INTEGERS([127 << 23] * LANES)), _FLOATS)


@_operation(_counters)
def zero_counters(_builder: Any) -> Any:
    return _INTEGERS(None)


@_operation(_counters, _counters, _lanes, _lanes)
def add_sign(builder: Any, counters: Any, a: Any, b: Any) -> Any:
    """Return counters + sign(a - b)."""
    above, below = (builder.sext(builder.fcmp_ordered(sign, a, b), _INTEGERS) for sign in "><")
    return builder.add(builder.sub(counters, above), below)


@_operation(_lanes, _counters)
def to_floats(builder: Any, counters: Any) -> Any:
    return builder.sitofp(counters, _FLOATS)


def _define_operator(symbol: Any, instruction: str) -> None:
    apply = _operation(_lanes, _lanes, _lanes)(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")


@inlined
def exp2(x: Any) -> Any:
    """Return 2 ** x in each lane, for x from -125 to 126, to a relative error of 3e-7."""
    rounded = x + broadcast(1.5 * 2**23)  # too large to keep a fraction
    rest = x - (rounded - broadcast(1.5 * 2**23))
    # Chebyshev fit on [-0.5, 0.5]
    value = multiply_add(broadcast(1.33908634e-3), rest, broadcast(9.67603192e-3))
    value = multiply_add(value, rest, broadcast(5.55035711e-2))
    value = multiply_add(value, rest, broadcast(2.40221075e-1))
    value = multiply_add(value, rest, broadcast(6.93147188e-1))
    value = multiply_add(value, rest, broadcast(1.00000008))
    return _add_to_exponent(value, rounded)
