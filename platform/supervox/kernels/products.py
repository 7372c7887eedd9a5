"""Matrix products that beat BLAS at two shapes: a right-hand side that is used many times, and a narrow one."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from supervox.arrays import Array
from supervox.kernels.jit import inlined, kernel
from supervox.kernels.simd import LANES, aligned_empty, broadcast, load, multiply_add, padded, prefetch, store

ROWS = 6  # whose sums stay in registers
PANEL = 64
"""This many columns are packed together."""

_CACHED = 1 << 16  # values of the columns at a time
_STREAMS = 32  # lines of a transposed matrix at a time


def pack_panels(matrix: Array) -> Array:
    """Rearrange (inner, columns) as (columns / PANEL, inner, PANEL)."""
    panels = aligned_empty((matrix.shape[1] // PANEL, len(matrix), PANEL))
    panels[:] = matrix.reshape(len(matrix), -1, PANEL).transpose(1, 0, 2)
    return panels


@inlined
def multiply(left: Array, rows: int, panels: Array, out: Array) -> None:
    """Set `out` to `left` times the packed matrix, for so many rows and up to the next multiple of `ROWS`.

    BLAS packs both sides and clears the result on every call, which costs a quarter of the time when the inner
    dimension is under a hundred. Here a tile of the result stays in registers from start to end.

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
        a_width, inner, c_width = (builder.extract_value(array.shape, 1) for array in (a, b, c))
        # Sums take 24 of AVX-512's 32 registers, 12 of AVX2's 16, or 24 of NEON's 32.
        width = PANEL if "+avx512f" in context.codegen().magic_tuple()[2] else PANEL // 4
        vector = ir.VectorType(ir.FloatType(), width)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{width}f32"
        )

        def at(start: Any, index: Any, stride: Any) -> Any:
            return builder.gep(start, [builder.mul(index, stride)])

        lines = [builder.add(row, number(offset)) for offset in range(ROWS)]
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


def narrow_product(large: Array, columns: Array) -> Array:
    """Compute `large @ columns` in float32, for a large matrix and a few columns.

    BLAS first copies the large one into its own layout, and takes twice as long at (1000, 24064) by 16 columns. Here
    it is read where it lies, if it is contiguous in either order, while the lines that come next are fetched.
    """
    (rows, inner), count = large.shape, columns.shape[1]
    if inner != len(columns):
        raise ValueError(f"rows of {inner} values do not fit columns of {len(columns)}")
    panels = aligned_empty((padded(count) // LANES, inner, LANES))
    panels[-1:] = 0
    for first in range(0, count, LANES):
        panels[first // LANES, :, : count - first] = columns[:, first : first + LANES]
    whole, out = rows - rows % ROWS, np.zeros((rows, padded(count)), np.float32)
    out[whole:, :count] = large[whole:] @ columns
    if large.flags.f_contiguous:
        large, row_step, inner_step = large.T, 1, rows
        upcoming = np.arange(_STREAMS) * rows + 2 * LANES
    else:
        row_step, inner_step, depth = inner, 1, np.arange(_CACHED // padded(count + 1) + 1)
        upcoming = depth + (ROWS + depth % ROWS) * inner
    values = np.ascontiguousarray(large, np.float32).reshape(-1)
    values.flags.writeable = False  # so that one compiled version serves stored and fresh vectors
    _add_products(values, row_step, inner_step, upcoming, panels, out[:whole])
    return out[:, :count]


@kernel
def _add_products(values: Array, row_step: int, inner_step: int, upcoming: Array, panels: Array, out: Array) -> None:
    """`values` is the large matrix, flat. A tile of it has a column for each offset in `upcoming`, which is fetched."""
    inner, (rows, width) = panels.shape[1], out.shape
    for first in range(0, inner, len(upcoming)):
        for row in range(0, rows, ROWS):
            start = row * row_step + first * inner_step
            for panel in range(len(panels)):
                s0 = s1 = s2 = s3 = s4 = s5 = broadcast(0)
                for k in range(min(len(upcoming), inner - first)):
                    at, column = start + k * inner_step, load(panels, (panel * inner + first + k) * LANES)
                    prefetch(values, start + upcoming[k])
                    s0 = multiply_add(broadcast(values[np.uintp(at)]), column, s0)
                    s1 = multiply_add(broadcast(values[np.uintp(at + row_step)]), column, s1)
                    s2 = multiply_add(broadcast(values[np.uintp(at + 2 * row_step)]), column, s2)
                    s3 = multiply_add(broadcast(values[np.uintp(at + 3 * row_step)]), column, s3)
                    s4 = multiply_add(broadcast(values[np.uintp(at + 4 * row_step)]), column, s4)
                    s5 = multiply_add(broadcast(values[np.uintp(at + 5 * row_step)]), column, s5)
                place = row * width + panel * LANES
                for total in (s0, s1, s2, s3, s4, s5):
                    store(out, place, load(out, place) + total)
                    place += width
