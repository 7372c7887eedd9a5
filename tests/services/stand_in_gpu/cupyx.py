"""CuPy's compiler without a GPU. All threads run in step, as NumPy arrays of shape (blocks, threads)."""

from types import SimpleNamespace

import numpy as np


class _Kernel:
    def __init__(self, function):
        self._function = function

    def __getitem__(self, sizes):
        def launch(*arguments):
            jit.blockIdx.x, jit.threadIdx.x = np.indices(sizes)
            self._function(*(each if np.isscalar(each) else np.from_dlpack(each) for each in arguments))

        return launch


jit = SimpleNamespace(
    rawkernel=lambda: _Kernel,
    blockIdx=SimpleNamespace(),
    threadIdx=SimpleNamespace(),
    shfl_xor_sync=lambda _lanes, values, flipped: values[:, np.arange(values.shape[1]) ^ flipped],
)
