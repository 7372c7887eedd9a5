"""The likelihood ratio's inner loops. Each lane is a model."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import kernel
from supervox.kernels.simd import (
    LANES,
    add_exponent,
    broadcast,
    exp2,
    load,
    mantissa,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    store,
    to_floats,
    zero_counters,
)

_TOGETHER = 6  # frames whose sums stay in registers
_STRETCH = 16 * _TOGETHER  # frames whose exponents wait in the cache
_AHEAD = 8  # later frames, fetched in turn while those are multiplied
_BITS = np.float32(1 / np.log(2))


@kernel
def pack_models(
    models: Array, rows: Array, unscale: Array, inverse_deviations: Array, means: Array, tables: Array
) -> None:
    """Fill `tables` (groups, components, dimensions + 1, lanes) with each model's log2 ratio as a linear map."""
    components, dimensions = means.shape
    for group in range(len(tables)):
        for c in range(components):
            table = tables[group, c]
            for lane in range(LANES):
                model = models[rows[min(group * LANES + lane, len(rows) - 1)], c]
                for d in range(dimensions):
                    table[d, lane] = model[d]
            constant = broadcast(0)
            for d in range(dimensions):
                shift = load(table, d * LANES) * broadcast(unscale[c])  # in standard deviations
                slope = shift * broadcast(inverse_deviations[c, d])
                constant = constant - shift * shift * broadcast(0.5) - slope * broadcast(means[c, d])
                store(table, d * LANES, slope * broadcast(_BITS))
            store(table, dimensions * LANES, constant * broadcast(_BITS))


@kernel
def group_by_component(components: Array, log_posteriors: Array, count: int) -> tuple[Array, Array, Array]:
    """Return where each component's run starts, and the runs' frames and log2 posteriors.

    Runs are padded to a multiple of `_TOGETHER`, and the last by `_AHEAD` more, with the frame past the last.
    """
    ends = np.zeros(count + 1, np.uint32)
    for t in range(len(components)):
        for c in components[t]:
            ends[c + 1] += 1
    starts = np.zeros(count + 1, np.uint32)
    for c in range(count):
        starts[c + 1] = starts[c] + (ends[c + 1] + _TOGETHER - 1) // _TOGETHER * _TOGETHER
        ends[c] = starts[c]
    frames = np.full(starts[count] + _AHEAD, len(components), np.uint32)
    bits = np.zeros(starts[count], np.float32)
    for t in range(len(components)):
        for n in range(components.shape[1]):
            c = components[t, n]
            frames[ends[c]], bits[ends[c]] = t, log_posteriors[t, n] * _BITS
            ends[c] += 1
    return starts, frames, bits


@kernel
def add_ratios(table: Array, x: Array, starts: Array, frames: Array, bits: Array, ratios: Array) -> None:
    """Fill `ratios` (frames + 1, lanes) with each frame's likelihood ratios; the last row takes the padding."""
    for t in range(len(ratios)):
        store(ratios, t * LANES, broadcast(0))
    dimensions, last = x.shape[1], np.uint32(len(x) - 1)
    exponents = np.empty((_STRETCH, LANES), np.float32)
    for c in range(len(table)):
        first = c * (dimensions + 1) * LANES
        constant = load(table, first + dimensions * LANES)
        for start in range(np.intp(starts[c]), np.intp(starts[c + 1]), _STRETCH):
            count = min(_STRETCH, int(starts[c + 1]) - start)
            for at in range(0, count, _TOGETHER):
                run = frames[start + at :]
                t0, t1, t2 = min(run[0], last), min(run[1], last), min(run[2], last)
                t3, t4, t5 = min(run[3], last), min(run[4], last), min(run[5], last)
                s0 = s1 = s2 = s3 = s4 = s5 = constant
                for d in range(dimensions):
                    prefetch(x, run[np.uintp(_TOGETHER + d % _AHEAD)] * dimensions + d)
                    slope = load(table, first + d * LANES)
                    s0 = multiply_add(broadcast(x[t0, d]), slope, s0)
                    s1 = multiply_add(broadcast(x[t1, d]), slope, s1)
                    s2 = multiply_add(broadcast(x[t2, d]), slope, s2)
                    s3 = multiply_add(broadcast(x[t3, d]), slope, s3)
                    s4 = multiply_add(broadcast(x[t4, d]), slope, s4)
                    s5 = multiply_add(broadcast(x[t5, d]), slope, s5)
                row = at
                for total in (s0, s1, s2, s3, s4, s5):
                    exponent = total + broadcast(bits[np.uintp(start + row)])
                    store(exponents, row * LANES, minimum(maximum(exponent, broadcast(-115)), broadcast(115)))
                    row += 1
            # In a loop of its own, the exponential has registers for its constants.
            for at in range(0, count, 2):
                a, b = exp2(load(exponents, at * LANES)), exp2(load(exponents, (at + 1) * LANES))
                place = frames[np.uintp(start + at)] * LANES
                store(ratios, place, load(ratios, place) + a)
                place = frames[np.uintp(start + at + 1)] * LANES
                store(ratios, place, load(ratios, place) + b)


@kernel
def add_logs(ratios: Array, sums: Array) -> None:
    """Add each lane's sum of natural logs. It is the log of one product, whose exponent is counted apart."""
    product, exponents = broadcast(1), zero_counters()
    for t in range(len(ratios)):
        product = product * load(ratios, t * LANES)
        exponents, product = add_exponent(exponents, product), mantissa(product)
    parts = np.empty(2 * LANES, np.float32)
    store(parts, 0, product)
    store(parts, LANES, to_floats(exponents))
    for lane in range(LANES):
        sums[lane] += np.log(np.float64(parts[lane])) + parts[LANES + lane] * np.log(2)
