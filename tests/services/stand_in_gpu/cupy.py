"""CuPy without a GPU: the array API standard's strict implementation, which takes nothing that is NumPy's alone."""

import os
from types import SimpleNamespace

import numpy as np
from array_api_strict import *  # noqa: F403
from array_api_strict import linalg  # noqa: F401

chosen, fetched = [], []
cuda = SimpleNamespace(
    runtime=SimpleNamespace(getDeviceCount=lambda: int(os.environ.get("STAND_IN_GPUS", 2))),
    Device=lambda number: SimpleNamespace(use=lambda: chosen.append(number)),
)


def asnumpy(array):
    fetched.append(array.shape)
    return np.from_dlpack(array)
