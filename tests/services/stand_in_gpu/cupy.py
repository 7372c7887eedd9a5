"""CuPy without a GPU: the array API standard's strict implementation, which takes nothing that is NumPy's alone."""

import os
from types import SimpleNamespace

import array_api_strict
import numpy as np
from array_api_strict import *  # noqa: F403
from array_api_strict import linalg  # noqa: F401
from numpy import exp, fmax, log2  # noqa: F401  for kernels, which see NumPy's arrays

chosen = []
cuda = SimpleNamespace(
    runtime=SimpleNamespace(getDeviceCount=lambda: int(os.environ.get("STAND_IN_GPUS", 2))),
    Device=lambda number: SimpleNamespace(use=lambda: chosen.append(number)),
    get_cublas_handle=lambda: 0,
    cublas=SimpleNamespace(setMathMode=lambda _handle, _mode: None),
)
asnumpy = np.from_dlpack


def asarray(array):
    is_half = isinstance(array, np.ndarray) and array.dtype == np.float16  # which the standard lacks
    return array_api_strict.asarray(array.astype(np.float32) if is_half else array)
