"""MAP-adapted means as points of the KL kernel's space (Villalba et al. 2008, equations 1, 2 and 5)."""

import numpy as np

from supervox.arrays import Array
from supervox.models.gmm import Gmm


def map_offsets(count: Array, centred: Array, relevance: float) -> Array:
    """Adapted means less the UBM's, from (sessions, components) and (sessions, components, dimensions)."""
    return np.asarray(centred / (count[..., None] + np.float32(relevance)))


def supervectors(ubm: Gmm, count: Array, centred: Array, relevance: float) -> Array:
    """Rows of components * dimensions values, with the UBM at the origin."""
    offsets = map_offsets(count, centred, relevance)
    offsets *= np.sqrt(ubm.weights[:, None] / ubm.variances).astype(np.float32)
    return offsets.reshape(len(count), ubm.means.size)


def unit_length(vectors: Array) -> Array:
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, np.finfo(np.float32).tiny)[:, None])
