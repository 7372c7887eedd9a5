"""The Baum-Welch statistics' inner loops: one matrix product per block of frames, then sums over few components."""

from typing import Any

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import inlined, kernel
from supervox.kernels.products import PANEL, ROWS, multiply
from supervox.kernels.simd import (
    LANES,
    STRIP,
    bits_where_greater,
    broadcast,
    count_bits,
    exp2,
    largest_lane,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    store,
    sum_of_lanes,
)

GROUP = PANEL
"""Components are padded to a multiple of this, which is also one 64-bit mask."""

_BLOCK = 16 * ROWS
_FLUSH = 64 * _BLOCK  # frames summed in float32 before they move to float64
_FREE = np.uint32(1 << 31)
_SLACK = np.float32(1e-6)
LOG2_NEGLIGIBLE = np.float32(-18)  # under a frame's largest posterior


@inlined
def _score_block(frames: Array, centre: Array, coefficients: Array, expanded: Array, scores: Array) -> None:
    for t in range(len(frames)):
        expanded[t, 0] = 1
        for d in range(len(centre)):
            x = frames[t, d] - centre[d]
            expanded[t, np.uintp(1 + d)] = x
            expanded[t, np.uintp(1 + len(centre) + d)] = x * x
    multiply(expanded, len(frames), coefficients, scores)


@inlined
def _lane_maxima(scores: Array, start: int, width: int) -> Any:
    a, b = load(scores, start), load(scores, start + LANES)
    for at in range(start, start + width, GROUP):
        a = maximum(a, maximum(load(scores, at), load(scores, at + LANES)))
        b = maximum(b, maximum(load(scores, at + 2 * LANES), load(scores, at + 3 * LANES)))
    return maximum(a, b)


@inlined
def _select(scores: Array, start: int, width: int, floor: np.float32, chosen: Array) -> int:
    """List the columns whose score exceeds the floor, and return how many there are."""
    limit, count = broadcast(floor), 0
    for group in range(0, width, GROUP):
        bits = np.uint64(0)
        for lane in range(0, GROUP, LANES):
            bits |= bits_where_greater(load(scores, start + group + lane), limit) << np.uint64(lane)
        end = count + count_bits(bits)
        while True:
            # Writing eight entries, needed or not, is cheaper than a branch on each.
            for slot in range(8):
                chosen[np.uintp(count + slot)] = group + lowest_bit(bits)
                bits &= bits - np.uint64(1)
            count += 8
            if count >= end:
                break
        count = end
    return count


@kernel
def accumulate(frames: Array, centre: Array, coefficients: Array, sums: Array) -> float:
    """Add posterior-weighted expanded frames to `sums`; return the log-likelihood in bits.

    A frame x, less `centre`, expands to [1, x, x * x].
    coefficients: panels that map an expanded frame to log2 joint densities.
    sums: (components, a multiple of `STRIP`), float64, for so many of the first columns.
    """
    components, width = sums.shape
    stride = max(width, coefficients.shape[1])
    expanded = np.zeros((_BLOCK, stride), np.float32)
    scores = np.empty((_BLOCK, components), np.float32)
    partial = np.zeros(sums.shape, np.float32)
    chosen = np.empty(components + LANES, np.uint32)
    weights = np.empty(components + LANES, np.float32)
    likelihood = 0.0
    for first in range(0, len(frames), _BLOCK):
        size = min(_BLOCK, len(frames) - first)
        _score_block(frames[first : first + size], centre, coefficients, expanded, scores)
        for t in range(size):
            top = largest_lane(_lane_maxima(scores, t * components, components))
            count = _select(scores, t * components, components, top + LOG2_NEGLIGIBLE, chosen)
            for i in range(count):
                weights[i] = scores[t, chosen[i]] - top
            store(weights, count, broadcast(-100))
            totals = broadcast(0)
            for i in range(0, count, LANES):
                density = exp2(load(weights, i))
                store(weights, i, density)
                totals = totals + density
            total = sum_of_lanes(totals)
            likelihood += np.float64(top) + np.log2(total)
            scale = broadcast(np.float32(1) / total)
            for strip in range(0, width, STRIP):
                at = t * stride + strip
                a = load(expanded, at) * scale
                b = load(expanded, at + LANES) * scale
                c = load(expanded, at + 2 * LANES) * scale
                for i in range(count):
                    weight, at = broadcast(weights[i]), chosen[i] * width + strip
                    store(partial, at, multiply_add(weight, a, load(partial, at)))
                    store(partial, at + LANES, multiply_add(weight, b, load(partial, at + LANES)))
                    store(partial, at + 2 * LANES, multiply_add(weight, c, load(partial, at + 2 * LANES)))
        if (first + size) % _FLUSH == 0 or first + size == len(frames):
            for k in range(components):
                for j in range(width):
                    sums[k, j] += partial[k, j]
                    partial[k, j] = 0
    return likelihood


@kernel
def choose_top(frames: Array, centre: Array, coefficients: Array, best: Array, below_top: Array) -> None:
    """Fill each frame's row with its likeliest components, and their log2 densities less the highest."""
    components, wanted = len(coefficients) * GROUP, best.shape[1]
    expanded = np.zeros((_BLOCK, coefficients.shape[1]), np.float32)
    scores = np.empty((_BLOCK, components), np.float32)
    chosen = np.empty(components + LANES, np.uint32)
    values = np.empty(components + LANES, np.float32)
    by_rank = np.empty(components + 1, np.uint32)
    for first in range(0, len(frames), _BLOCK):
        size = min(_BLOCK, len(frames) - first)
        _score_block(frames[first : first + size], centre, coefficients, expanded, scores)
        for t in range(size):
            maxima = _lane_maxima(scores, t * components, components)
            top = largest_lane(maxima)
            # Each lane's maximum is a component of its own, so the `wanted` best reach that many lanes' maxima.
            store(values, 0, maxima)
            floor = np.float32(-1e29)
            for lane in range(LANES):
                reached = LANES - count_bits(bits_where_greater(broadcast(values[lane]), maxima))
                floor = max(floor, values[lane] if reached >= wanted else floor)
            count = _select(scores, t * components, components, floor - abs(floor) * _SLACK - _SLACK, chosen)
            for i in range(count):
                values[i], by_rank[i] = scores[t, chosen[i]], _FREE
            store(values, count, broadcast(-np.inf))
            for i in range(count):
                value = broadcast(values[i])
                rank = count_bits(bits_where_greater(load(values, 0), value))
                for at in range(LANES, count, LANES):
                    rank += count_bits(bits_where_greater(load(values, at), value))
                while by_rank[np.uintp(rank)] != _FREE:  # a tie
                    rank += 1
                by_rank[np.uintp(rank)] = chosen[i]
            for n in range(min(count, wanted)):
                best[first + t, n], below_top[first + t, n] = by_rank[n], scores[t, by_rank[n]] - top
