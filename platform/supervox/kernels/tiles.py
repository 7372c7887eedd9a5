"""A matrix product for a right-hand side that is packed once and used many times.

BLAS packs both sides and clears the result on every call, which costs a quarter of the time when the
inner dimension is under a hundred. Here a tile of the result stays in registers from start to end.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from supervox.arrays import Array
from supervox.kernels.jit import inlined
from supervox.kernels.simd import aligned_empty

ROWS = 6
PANEL = 64
"""Columns that are packed together."""


def pack_panels(matrix: Array) -> Array:
    """From (inner, columns) to (columns / PANEL, inner, PANEL)."""
    panels = aligned_empty((matrix.shape[1] // PANEL, len(matrix), PANEL))
    panels[:] = matrix.reshape(len(matrix), -1, PANEL).transpose(1, 0, 2)
    return panels


@inlined
def multiply(left: Array, rows: int, panels: Array, out: Array) -> None:
    """out = left @ the packed matrix, for so many rows and up to the next multiple of `ROWS`.

    All are C-ordered float32. `left` may have further columns, which are ignored.
    """
    for panel in range(len(panels)):
        for row in range(0, rows, ROWS):
            _tile(left, row, panels, panel, out)


@intrinsic  # type: ignore[untyped-decorator]
def _tile(_typing: Any, left: Any, row: Any, panels: Any, panel: Any, out: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        a, b, c = (context.make_array(signature.args[at])(context, builder, values[at]) for at in (0, 2, 4))
        row, panel, number = values[1], values[3], values[1].type
        a_width, inner, c_width = (builder.extract_value(each.shape, 1) for each in (a, b, c))
        # Sums take 24 of AVX-512's 32 registers, 12 of AVX2's 16, or 24 of NEON's 32.
        width = PANEL if "+avx512f" in context.codegen().magic_tuple()[2] else PANEL // 4
        vector = ir.VectorType(ir.FloatType(), width)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
        )

        def at(start: Any, index: Any, stride: Any) -> Any:
            return builder.gep(start, [builder.mul(index, stride)])

        lines = [builder.add(row, number(each)) for each in range(ROWS)]
        sources, targets = ([at(x.data, line, step) for line in lines] for x, step in ((a, a_width), (c, c_width)))
        sums = [cgutils.alloca_once(builder, vector) for _ in lines]
        with cgutils.for_range_slice(builder, number(0), number(PANEL), number(width)) as (column, _):
            first = builder.gep(at(b.data, builder.mul(panel, inner), number(PANEL)), [column])
            for total in sums:
                builder.store(vector(None), total)
            with cgutils.for_range(builder, inner) as loop:
                place = builder.bitcast(at(first, loop.index, number(PANEL)), vector.as_pointer())
                right = builder.load(place, align=4, typ=vector)
                for source, total in zip(sources, sums, strict=True):
                    one = builder.insert_element(
                        vector(ir.Undefined), builder.load(builder.gep(source, [loop.index])), number(0)
                    )
                    spread = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), width)(None))
                    builder.store(builder.call(fused, [spread, right, builder.load(total)]), total)
            for target, total in zip(targets, sums, strict=True):
                place = builder.gep(at(target, panel, number(PANEL)), [column])
                builder.store(builder.load(total), builder.bitcast(place, vector.as_pointer()), align=4)

    return types.void(left, types.intp, panels, types.intp, out), emit
