"""MAP adaptation of the UBM's means, and GMM supervectors (Villalba et al. 2008, equations 1, 2 and 5)."""

from collections.abc import Sequence

import numpy as np

from supervox.arrays import Array, Rows
from supervox.models.gmm import Gmm


def statistics_of(ubm: Gmm, features: Sequence[Array] | Array) -> Rows:
    """Return each session's zeroth-order statistics as `count`, and its centred first-order ones as `centred`."""
    counts, centred = zip(*map(ubm.statistics, features), strict=True)
    return {"count": np.array(counts), "centred": np.array(centred)}


def map_offsets(count: Array, centred: Array, relevance: float) -> Array:
    """Return the means after relevance MAP adaptation, less the UBM's, in the shape of `centred`.

    The Baum-Welch statistics are `count` (sessions, components) and `centred` (sessions, components, dimensions).
    """
    return np.asarray(centred / (count[..., None] + np.float32(relevance)))


def supervectors(ubm: Gmm, count: Array, centred: Array, relevance: float) -> Array:
    """Return (sessions, components * dimensions) in the KL kernel's space, with the UBM at the origin."""
    offsets = map_offsets(count, centred, relevance)
    offsets *= np.sqrt(ubm.weights[:, None] / ubm.variances).astype(np.float32)
    return offsets.reshape(len(count), ubm.means.size)


def unit_length(vectors: Array) -> Array:
    """Length-normalise (vectors, dimensions). scikit-learn's `normalize` takes 3 times as long."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return np.asarray(vectors / np.maximum(lengths, np.finfo(np.float32).tiny)[:, None])
