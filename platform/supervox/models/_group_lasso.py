"""Group-sparse coding in Gram space, by block coordinate descent.

It minimises x'Gx / 2 - c'x + penalty * sum(sqrt(n) * |x_k|), where |x_k| is the length of the n
coefficients of group k. The arguments are those of `solve_lasso`, and the groups' `starts`.
"""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import inlined, kernel
from supervox.models._feature_sign import subtract, update_pull

_SWEEPS = 8
_STEPS = 10
_MAX_ROUNDS = 5000


@kernel
def solve_group_lasso(
    gram: Array, products: Array, starts: Array, penalty: float, slack: float, code: Array, pull: Array
) -> bool:
    members, trial = np.empty(len(products), np.intp), np.empty(len(products))
    for _ in range(_MAX_ROUNDS):
        update_pull(gram, products, code, pull, members)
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
        for _ in range(_SWEEPS):
            for k in range(size):
                _improve(gram, starts[members[k]], starts[members[k] + 1], penalty, code, pull, trial)
    return False


@inlined
def _improve(gram: Array, first: int, last: int, penalty: float, code: Array, pull: Array, trial: Array) -> None:
    """Proximal gradient steps within one group."""
    bound, before = 0.0, np.empty(last - first)
    for i in range(first, last):
        total, before[i - first] = 0.0, code[i]
        for j in range(first, last):
            total += abs(gram[i, j])
        bound = max(bound, total)  # no eigenvalue is larger
    for _ in range(_STEPS if last - first > 1 else 1):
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
            subtract(np.float32(code[i] - before[i - first]), gram[i], pull, 0, len(pull))


@inlined
def _length(values: Array, first: int, last: int) -> float:
    square = 0.0
    for i in range(first, last):
        square += values[i] ** 2
    return float(np.sqrt(square))
