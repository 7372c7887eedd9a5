"""The product of a large matrix with a few columns.

BLAS first copies the large one into its own layout, which is a third of the work when there are so few.
Here it is read where it lies, while the lines that come next are fetched.
"""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import kernel
from supervox.kernels.simd import LANES, aligned_empty, broadcast, load, multiply_add, padded, prefetch, store

_ROWS = 6  # whose sums stay in registers
_CACHED = 1 << 16  # values of the columns at a time
_STREAMS = 32  # lines of a transposed matrix at a time


def narrow_product(large: Array, columns: Array) -> Array:
    """large @ columns in float32. `large` is not copied if it is contiguous in either order."""
    (rows, inner), count = large.shape, columns.shape[1]
    if inner != len(columns):
        raise ValueError(f"rows of {inner} values do not fit columns of {len(columns)}")
    panels = aligned_empty((padded(count) // LANES, inner, LANES))
    panels[-1:] = 0
    for first in range(0, count, LANES):
        panels[first // LANES, :, : count - first] = columns[:, first : first + LANES]
    if large.flags.f_contiguous:
        large, walk = large.T, (1, rows, _STREAMS, 2 * LANES)
    else:
        walk = inner, 1, _CACHED // padded(count + 1) + 1, _ROWS
    values = np.ascontiguousarray(large, np.float32).reshape(-1)
    values.flags.writeable = False  # so that one compiled version serves stored and fresh vectors
    out = np.zeros((padded(rows, _ROWS), padded(count)), np.float32)
    _add_products(values, rows, *walk, panels, out)
    return out[:rows, :count]


@kernel
def _add_products(
    values: Array, rows: int, row_step: int, inner_step: int, depth: int, ahead: int, panels: Array, out: Array
) -> None:
    """`values` is the large matrix, flat. It is taken `depth` columns at a time, and fetched `ahead` by rows."""
    inner, width, last = panels.shape[1], out.shape[1], (rows - 1) * row_step
    for first in range(0, inner, depth):
        for row in range(0, rows, _ROWS):
            a = row * row_step
            b, c, d = min(a + row_step, last), min(a + 2 * row_step, last), min(a + 3 * row_step, last)
            e, f = min(a + 4 * row_step, last), min(a + 5 * row_step, last)
            for panel in range(len(panels)):
                s0 = s1 = s2 = s3 = s4 = s5 = broadcast(0)
                for k in range(first, min(first + depth, inner)):
                    at, column = k * inner_step, load(panels, (panel * inner + k) * LANES)
                    prefetch(values, a + at + (ahead + (k & 7)) * row_step)
                    s0 = multiply_add(broadcast(values[np.uintp(a + at)]), column, s0)
                    s1 = multiply_add(broadcast(values[np.uintp(b + at)]), column, s1)
                    s2 = multiply_add(broadcast(values[np.uintp(c + at)]), column, s2)
                    s3 = multiply_add(broadcast(values[np.uintp(d + at)]), column, s3)
                    s4 = multiply_add(broadcast(values[np.uintp(e + at)]), column, s4)
                    s5 = multiply_add(broadcast(values[np.uintp(f + at)]), column, s5)
                place = row * width + panel * LANES
                for total in (s0, s1, s2, s3, s4, s5):
                    store(out, place, load(out, place) + total)
                    place += width
