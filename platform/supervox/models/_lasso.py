"""The lasso's and the group lasso's inner loops, in Gram space.

They minimise x'Gx / 2 - c'x + penalty * |x|, with c the atoms' products with the signal. `pull` is
c - Gx: at the lasso's optimum it is penalty * sign(x) where x is not zero, and no larger anywhere else.
"""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import inlined, kernel

_DEPENDENT = 2e-6  # an atom's squared distance from the span of others, which float32 products cannot resolve
_MIN_NEWCOMERS = 32
_MIN_SWEEPS = 4
_MAX_ROUNDS = 1000
_GROUP_SWEEPS = 8
_PROXIMAL_STEPS = 10
_MAX_GROUP_ROUNDS = 5000


@kernel
def solve_lasso(gram: Array, products: Array, penalty: float, slack: float, code: Array, pull: Array) -> bool:
    """Improve `code` until no atom pulls more than `slack` beyond the penalty. Returns whether it got there.

    This is feature-sign search (Lee et al. 2007), on a Cholesky factor that is updated, not remade.
    Each round takes the atoms in use and those that pull hardest, in a matrix that fits in cache.
    While newcomers arrive, coordinate descent finds the signs, which spares most of the search's steps.
    An atom whose product is NaN is never used.
    """
    count, exact = len(products), False
    members = np.empty(count, np.intp)
    for turn in range(_MAX_ROUNDS):
        held = _update_pull(gram, products, code, pull, members)
        size = _admit(pull, code, np.float32(penalty + slack), members, held, max(_MIN_NEWCOMERS, held))
        if size == held and (exact or not held):
            return True
        local, weights = np.empty((size, size), np.float32), np.empty(size)
        slopes, targets = np.empty(size, np.float32), np.empty(size)
        for i in range(size):
            row = gram[members[i]]
            weights[i], slopes[i], targets[i] = code[members[i]], pull[members[i]], products[members[i]]
            for j in range(size):
                local[i, j] = row[np.uintp(members[j])]
        _descend(local, slopes, weights, penalty, _MIN_SWEEPS + size // 32, 30 * slack)
        exact = size == held or turn > 30
        if exact and not _search(local, targets, weights, penalty, slack / 2):
            return False
        for i in range(size):
            code[members[i]] = weights[i]
    return False


@inlined
def _update_pull(gram: Array, products: Array, code: Array, pull: Array, members: Array) -> int:
    """Recompute `pull`, list the atoms in use in `members`, and return their number."""
    count, held = len(products), 0
    for i in range(count):
        pull[i] = products[i]
    for i in range(count):
        if code[i] != 0:
            members[held] = i
            held += 1
            _subtract(np.float32(code[i]), gram[i], pull, 0, count)
    return held


@inlined
def _subtract(factor: float | np.float32, row: Array, result: Array, first: int, last: int) -> None:
    for j in range(np.uintp(first), np.uintp(last)):
        result[j] -= factor * row[j]


@inlined
def _admit(pull: Array, code: Array, bar: np.float32, members: Array, held: int, room: int) -> int:
    """Append about the `room` unused atoms that pull hardest, of those over the bar."""
    size, high = held, bar
    for i in range(len(pull)):
        if abs(pull[i]) > bar and code[i] == 0:
            members[size] = i
            size += 1
            high = max(high, abs(pull[i]))
    for _ in range(8):
        if size - held <= room:
            break
        middle, over = (bar + high) * np.float32(0.5), 0
        for k in range(held, size):
            over += abs(pull[members[k]]) >= middle
        if 4 * over < 3 * room:
            high = middle
            continue
        bar, listed, size = middle, size, held
        for k in range(held, listed):
            members[size] = members[k]
            size += abs(pull[members[k]]) >= bar
    return size


@inlined
def _descend(gram: Array, pull: Array, code: Array, penalty: float, sweeps: int, settled: float) -> None:
    for _ in range(sweeps):
        moved = 0.0
        for i in range(len(code)):
            free = pull[i] + gram[i, i] * code[i]
            best = (free - min(max(free, -penalty), penalty)) / gram[i, i]
            if best != code[i]:
                _subtract(np.float32(best - code[i]), gram[i], pull, 0, len(code))
                moved, code[i] = max(moved, abs(best - code[i]) * gram[i, i]), best
        if moved < settled:
            return


@kernel
def _search(gram: Array, products: Array, code: Array, penalty: float, slack: float) -> bool:
    """Go from any code to the optimum: solve for the signs guessed, correct them, and admit one atom at a time."""
    count, size = len(code), 0
    factor, active = np.empty((count, count)), np.empty(count, np.intp)
    signs, step, pull = np.sign(code), np.empty(count), np.empty(count)
    for i in range(count):
        if code[i] != 0:
            size = _activate(gram, factor, active, size, i, code, signs, step)
    for _ in range(20 * count + 20):
        for k in range(size):
            step[k] = products[active[k]] - penalty * signs[active[k]]
        _forward(factor, size, step)
        _backward(factor, size, step)
        consistent = _line_search(factor, active, size, step, code, signs, penalty)
        size = _drop_zeros(factor, active, size, code)
        if not consistent:
            continue
        for i in range(count):
            pull[i] = products[i]
        for k in range(size):
            _subtract(code[active[k]], gram[active[k]], pull, 0, count)
        best, hardest = -1, penalty + slack
        for i in range(count):
            if code[i] == 0 and abs(pull[i]) > hardest:
                best, hardest = i, abs(pull[i])
        if best < 0:
            return True
        signs[best] = np.sign(pull[best])
        size = _activate(gram, factor, active, size, best, code, signs, step)
    return False


@inlined
def _line_search(
    factor: Array, active: Array, size: int, step: Array, code: Array, signs: Array, penalty: float
) -> bool:
    """Move toward the solution in `step`, as far as the best point where a sign changes. True if none does."""
    consistent = True
    for k in range(size):
        consistent &= step[k] * signs[active[k]] > 0
        step[k] -= code[active[k]]
    length, stopper = 1.0, -1
    if not consistent:
        curvature, least = 0.0, np.inf
        for k in range(size):
            total = 0.0
            for j in range(k, size):
                total += factor[k, j] * step[j]
            curvature += total * total
        for k in range(size + 1):
            crossing = -code[active[k]] / step[k] if k < size else 1.0
            if 0 < crossing <= 1:
                cost = curvature * (1 - crossing) ** 2 / 2
                for j in range(size):
                    cost += 2 * penalty * max(0, -signs[active[j]] * (code[active[j]] + crossing * step[j]))
                if cost < least:
                    least, length, stopper = cost, crossing, k
    for k in range(size):
        code[active[k]] = 0 if k == stopper else code[active[k]] + length * step[k]
        signs[active[k]] = np.sign(code[active[k]])
    return consistent


@kernel
def _activate(
    gram: Array, factor: Array, active: Array, size: int, atom: int, code: Array, signs: Array, column: Array
) -> int:
    """Append an atom to the factor. One that the others span trades weight with them until some atom has none."""
    while True:
        for k in range(size):
            column[k] = gram[atom, active[k]]
        _forward(factor, size, column)
        square = np.float64(gram[atom, atom])
        for k in range(size):
            factor[k, size] = column[k]
            square -= column[k] ** 2
        if square > _DEPENDENT * gram[atom, atom]:
            factor[size, size], active[size] = np.sqrt(square), atom
            return size + 1

        _backward(factor, size, column)
        gain = -1.0  # in L1 norm, for each unit that the atom takes over
        for k in range(size):
            gain += signs[atom] * signs[active[k]] * column[k]
        direction = signs[atom] if gain > 0 or code[atom] == 0 else -signs[atom]
        length, stopper = (np.inf if direction == signs[atom] else abs(code[atom])), -1
        for k in range(size):
            if 0 < code[active[k]] / (direction * column[k]) < length:
                length, stopper = code[active[k]] / (direction * column[k]), k
        if length == np.inf:
            return size
        code[atom] += direction * length
        for k in range(size):
            code[active[k]] = 0 if k == stopper else code[active[k]] - direction * length * column[k]
        size = _drop_zeros(factor, active, size, code)
        if code[atom] == 0:
            return size


@kernel
def _drop_zeros(factor: Array, active: Array, size: int, code: Array) -> int:
    """Remove the columns of atoms with no weight from the factor, and rotate it back to a triangle."""
    for gone in range(size - 1, -1, -1):
        if code[active[gone]] != 0:
            continue
        size -= 1
        for i in range(size + 1):
            for j in range(max(gone, i - 1), size):
                factor[i, j] = factor[i, j + 1]
        for i in range(gone, size):
            active[i] = active[i + 1]
            length = np.hypot(factor[i, i], factor[i + 1, i])
            cosine, sine = factor[i, i] / length, factor[i + 1, i] / length
            for j in range(i, size):
                upper, lower = factor[i, j], factor[i + 1, j]
                factor[i, j], factor[i + 1, j] = cosine * upper + sine * lower, cosine * lower - sine * upper
    return size


@inlined
def _forward(factor: Array, size: int, values: Array) -> None:
    for i in range(size):
        values[i] /= factor[i, i]
        _subtract(values[i], factor[i], values, i + 1, size)


@inlined
def _backward(factor: Array, size: int, values: Array) -> None:
    for i in range(size - 1, -1, -1):
        total = values[i]
        for j in range(np.uintp(i + 1), np.uintp(size)):
            total -= factor[i, j] * values[j]
        values[i] = total / factor[i, i]


@kernel
def solve_group_lasso(
    gram: Array, products: Array, starts: Array, penalty: float, slack: float, code: Array, pull: Array
) -> bool:
    """Do as `solve_lasso` does for a group penalty, by block coordinate descent.

    The penalty multiplies sum(sqrt(n) * |x_k|), where |x_k| is the length of the n coefficients of group k.
    """
    members, trial = np.empty(len(products), np.intp), np.empty(len(products))
    for _ in range(_MAX_GROUP_ROUNDS):
        _update_pull(gram, products, code, pull, members)
        size, optimal = 0, True
        for group in range(len(starts) - 1):
            first, last = starts[group], starts[group + 1]
            bar, length, square = penalty * np.sqrt(last - first), _length(code, first, last), 0.0
            for i in range(first, last):
                square += (pull[i] - (bar * code[i] / length if length else 0)) ** 2
            violated = np.sqrt(square) > slack + (0 if length else bar)
            optimal &= not violated
            if violated or length:
                members[size] = group
                size += 1
        if optimal:
            return True
        for _ in range(_GROUP_SWEEPS):
            for k in range(size):
                _improve(gram, starts[members[k]], starts[members[k] + 1], penalty, code, pull, trial)
    return False


@inlined
def _improve(gram: Array, first: int, last: int, penalty: float, code: Array, pull: Array, trial: Array) -> None:
    """Take proximal gradient steps within one group."""
    bound, before = 0.0, np.empty(last - first)
    for i in range(first, last):
        total, before[i - first] = 0.0, code[i]
        for j in range(first, last):
            total += abs(gram[i, j])
        bound = max(bound, total)  # no eigenvalue is larger
    for _ in range(_PROXIMAL_STEPS if last - first > 1 else 1):
        for i in range(first, last):
            slope = np.float64(pull[i])
            for j in range(first, last):
                slope -= gram[i, j] * (code[j] - before[j - first])
            trial[i] = code[i] + slope / bound
        shrunk = max(0, 1 - penalty * np.sqrt(last - first) / (bound * _length(trial, first, last)))
        for i in range(first, last):
            code[i] = shrunk * trial[i]
    for i in range(first, last):
        if code[i] != before[i - first]:
            _subtract(np.float32(code[i] - before[i - first]), gram[i], pull, 0, len(pull))


@inlined
def _length(values: Array, first: int, last: int) -> float:
    square = 0.0
    for i in range(first, last):
        square += values[i] ** 2
    return float(np.sqrt(square))
