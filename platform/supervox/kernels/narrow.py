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
    whole, out = rows - rows % _ROWS, np.zeros((rows, padded(count)), np.float32)
    out[whole:, :count] = large[whole:] @ columns
    if large.flags.f_contiguous:
        large, row_step, inner_step = large.T, 1, rows
        upcoming = np.arange(_STREAMS) * rows + 2 * LANES
    else:
        row_step, inner_step, depth = inner, 1, np.arange(_CACHED // padded(count + 1) + 1)
        upcoming = depth + (_ROWS + depth % _ROWS) * inner
    values = np.ascontiguousarray(large, np.float32).reshape(-1)
    values.flags.writeable = False  # so that one compiled version serves stored and fresh vectors
    _add_products(values, row_step, inner_step, upcoming, panels, out[:whole])
    return out[:, :count]


@kernel
def _add_products(values: Array, row_step: int, inner_step: int, upcoming: Array, panels: Array, out: Array) -> None:
    """`values` is the large matrix, flat. A tile of it has a column for each offset in `upcoming`, which is fetched."""
    inner, (rows, width) = panels.shape[1], out.shape
    for first in range(0, inner, len(upcoming)):
        for row in range(0, rows, _ROWS):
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
