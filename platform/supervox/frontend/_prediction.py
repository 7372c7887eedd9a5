"""From autocorrelations to the cepstra of the all-pole model that fits them."""

import numpy as np

from supervox.arrays import Array
from supervox.kernels.jit import kernel

_BLOCK = 64  # frames side by side, which is the loop that vectorises
_MIN_ERROR = 1e-5  # of what the order before left


@kernel
def all_pole_cepstra(correlations: Array, cepstra: Array) -> None:
    """Both are (frames, order + 1). C0 is the log energy of the prediction error."""
    order = correlations.shape[1] - 1
    lags, taps, found = np.ones((order + 1, _BLOCK)), np.empty((order + 1, _BLOCK)), np.empty((order + 1, _BLOCK))
    error, step = np.empty(_BLOCK), np.empty(_BLOCK)
    for first in range(0, len(correlations), _BLOCK):
        size = min(_BLOCK, len(correlations) - first)
        for t in range(size):
            error[t] = correlations[first + t, 0]
            for n in range(order + 1):
                lags[n, t] = correlations[first + t, n]
        for n in range(1, order + 1):  # Levinson and Durbin's recursion
            for t in range(size):
                step[t] = lags[n, t]
            for k in range(1, n):
                for t in range(size):
                    step[t] -= taps[k, t] * lags[n - k, t]
                    found[k, t] = taps[n - k, t]
            for t in range(size):
                taps[n, t] = step[t] = min(max(step[t] / error[t], -1.0), 1.0)
                error[t] *= max(1 - step[t] * step[t], _MIN_ERROR)
            for k in range(1, n):
                for t in range(size):
                    taps[k, t] -= step[t] * found[k, t]
        for n in range(1, order + 1):
            for t in range(size):
                found[n, t] = taps[n, t]
            for k in range(1, n):
                for t in range(size):
                    found[n, t] += k / n * found[k, t] * taps[n - k, t]
        for t in range(size):
            cepstra[first + t, 0] = np.log(error[t])
            for n in range(1, order + 1):
                cepstra[first + t, n] = found[n, t]
