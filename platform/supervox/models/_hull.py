"""The SVM's inner loops: the nearest point of a convex hull, and sparse sums of rows."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import inlined, kernel
from supervox.kernels.simd import (
    LANES,
    STRIP,
    bits_where_greater,
    broadcast,
    largest_lane,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    prefetch,
    store,
)

_TOLERANCE = np.float32(3e-7)  # on the gradient, over the vectors' squared length
_NEWCOMERS = 128
_MAX_ROUNDS = 1000
_MAX_STEPS = 200_000
_NEVER = np.float32(1e30)


@inlined
def _first_at_least(values: Array, penalties: Array, sign: np.float32, level: np.float32) -> int:
    at = 0
    while True:
        signed = broadcast(sign) * load(values, at) - load(penalties, at)
        reached = bits_where_greater(broadcast(level), signed) ^ np.uint64(0xFFFF)
        if reached:
            return at + int(lowest_bit(reached))
        at += LANES


@inlined
def _descend(gram: Array, gradient: Array, mixture: Array, size: int, tolerance: np.float32) -> bool:
    """Run SMO: move weight from the worst member of the mixture to the best point, until all tie."""
    width = len(gradient)
    absent, weightless = np.empty(width, np.float32), np.empty(width, np.float32)
    for i in range(width):
        absent[i] = 0 if i < size else _NEVER
        weightless[i] = 0 if mixture[i] > 0 else _NEVER
    best = worst = 0
    step = np.float32(0)
    for _ in range(_MAX_STEPS):
        lows = highs = broadcast(-_NEVER)
        for at in range(0, width, LANES):
            change = load(gram, best * width + at) - load(gram, worst * width + at)
            slopes = multiply_add(broadcast(step), change, load(gradient, at))
            store(gradient, at, slopes)
            lows = maximum(lows, broadcast(0) - slopes - load(absent, at))
            highs = maximum(highs, slopes - load(weightless, at))
        low, high = largest_lane(lows), largest_lane(highs)
        if not high + low > tolerance:
            return True
        best = _first_at_least(gradient, absent, np.float32(-1), low)
        worst = _first_at_least(gradient, weightless, np.float32(1), high)
        curvature = gram[best, best] + gram[worst, worst] - np.float32(2) * gram[best, worst]
        moved = min((high + low) / max(curvature, tolerance), mixture[worst])
        step = np.float32(moved)
        mixture[best] += moved
        mixture[worst] -= moved
        weightless[best] = 0
        weightless[worst] = 0 if mixture[worst] > 0 else _NEVER
    return False


@kernel
def nearest_in_hull(gram: Array, products: Array, order: Array, scale: np.float32, mixture: Array) -> bool:
    """Fill `mixture` with the weights on the simplex that minimise w'Gw / 2 - products'w.

    Few weights are positive, so each round solves for them and the first points in `order`
    that would improve on them, in a matrix that fits in cache. Returns whether it converged.
    """
    count, tolerance = len(products), _TOLERANCE * scale
    members, gradient = np.empty(count, np.uint32), np.empty(count, np.float32)
    mixture[order[0]] = 1
    converged = False
    for turn in range(_MAX_ROUNDS):
        for j in range(count):
            gradient[j] = -products[j]
        size, level = 0, 0.0
        for i in range(count):
            weight = mixture[i]
            if weight > 0:
                members[size] = i
                size += 1
                for j in range(count):
                    gradient[j] += weight * gram[i, j]
        for i in range(size):
            level += mixture[members[i]] * gradient[members[i]]
        held = size
        # The bar lies beyond the tolerance, or rounding would admit the same points for ever.
        for i in order:
            if mixture[i] == 0 and (turn == 0 or gradient[i] < level - 3 * tolerance) and size < held + _NEWCOMERS:
                members[size] = i
                size += 1
        if size == held and converged:
            return True

        width = -(-size // LANES) * LANES
        local, slopes, weights = np.zeros((size, width), np.float32), np.zeros(width, np.float32), np.zeros(width)
        for i in range(size):
            slopes[i], weights[i] = gradient[members[i]] - level, mixture[members[i]]
            for j in range(i + 1):
                local[i, j] = local[j, i] = gram[members[i], members[j]]
        # While newcomers still arrive in numbers, a rough answer is enough to choose the next.
        final = size - held < 16 or turn > 3
        converged = (
            _descend(local, slopes, weights, size, tolerance if final else np.float32(1000) * tolerance) and final
        )
        for i in range(size):
            mixture[members[i]] = weights[i]
    return False


@kernel
def subtract_weighted_rows(weights: Array, rows: Array, result: Array) -> None:
    """Subtract `weights @ rows` from `result`, at a cost that follows the number of non-zero weights."""
    starts, used = np.zeros(len(weights) + 1, np.intp), np.zeros(len(rows), np.intp)
    offsets, factors = np.empty(weights.size, np.uint32), np.empty(weights.size, np.float32)
    for i in range(len(weights)):
        end = starts[i]
        for j in range(len(rows)):
            if weights[i, j] != 0:
                offsets[end], factors[end], used[j] = j * STRIP, -weights[i, j], 1
                end += 1
        starts[i + 1] = end
    in_use = used.nonzero()[0]
    width = rows.shape[1]
    whole = width - width % STRIP
    packed = np.empty(len(rows) * STRIP, np.float32)  # one strip of each row in use, to stay in cache
    for strip in range(0, whole, STRIP):
        for row in in_use:
            for lane in range(0, STRIP, LANES):
                store(packed, row * STRIP + lane, load(rows, row * width + strip + lane))
        for i in range(len(weights)):
            at = i * width + strip
            for lane in range(STRIP, 2 * STRIP, LANES):  # the next strip, of this row and of a share of the others
                prefetch(result, at + lane)
                for k in range(i, len(in_use), len(weights)):
                    prefetch(rows, in_use[k] * width + strip + lane)
            a, b, c = load(result, at), load(result, at + LANES), load(result, at + 2 * LANES)
            for k in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
                factor = broadcast(factors[k])
                a = multiply_add(factor, load(packed, offsets[k]), a)
                b = multiply_add(factor, load(packed, offsets[k] + LANES), b)
                c = multiply_add(factor, load(packed, offsets[k] + 2 * LANES), c)
            store(result, at, a)
            store(result, at + LANES, b)
            store(result, at + 2 * LANES, c)
    for i in range(len(weights)):
        for k in range(starts[i], starts[i + 1]):
            for column in range(whole, width):
                result[i, column] += factors[k] * rows[offsets[k] // STRIP, column]
