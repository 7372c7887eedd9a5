"""EM training of a GMM, such as the universal background model (UBM): the M-step, and growth by splitting."""

from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array
from supervox.models.gmm import Gmm, GmmStats

MIN_FRAMES_PER_GAUSSIAN = 50
SAMPLE_FRAMES_PER_GAUSSIAN = 300

_EMPTY_COUNT = 5.0
_GROWTH_PASSES = 4
_MIN_SAMPLE = 20_000
_SPLIT_DEVIATIONS = 0.2


@dataclass(frozen=True)
class PassReport:
    """What one EM pass saw and mended. The likelihood is that of the mixture going in."""

    components: int
    frames: int
    log_likelihood: float  # per frame, in nats
    floored: int
    revived: int


def maximise(gmm: Gmm, moments: GmmStats, variance_floor: float, rng: np.random.Generator) -> tuple[Gmm, PassReport]:
    """Take the M-step. The variance floor is a fraction of each dimension's overall variance.

    A component that holds almost no frames is dropped, and a heavy one is split in its place.
    """
    frames = moments.count.sum()
    overall = moments.second.sum(0) / frames - (moments.first.sum(0) / frames) ** 2
    floor = _floor(overall, variance_floor)
    alive = moments.count >= min(_EMPTY_COUNT, moments.count.max())
    count = moments.count[alive]
    offsets = moments.first[alive] / count[:, None]
    variances = moments.second[alive] / count[:, None] - offsets**2
    survivors = Gmm(count / count.sum(), gmm.centre + offsets, np.maximum(variances, floor))
    report = PassReport(
        components=len(alive),
        frames=round(frames),
        log_likelihood=float(moments.log_likelihood / frames),
        floored=int((variances < floor).sum()),
        revived=int((~alive).sum()),
    )
    return split(survivors, len(alive), rng), report


def split(gmm: Gmm, components: int, rng: np.random.Generator) -> Gmm:
    """Halve the heaviest components until the mixture has the size asked."""
    while (missing := components - len(gmm.weights)) > 0:
        heavy = np.argsort(-gmm.weights, kind="stable")[:missing]
        weights, means, variances = gmm.weights.copy(), gmm.means.copy(), gmm.variances
        shift = _SPLIT_DEVIATIONS * np.sqrt(variances[heavy]) * rng.choice([-1, 1], means[heavy].shape)
        weights[heavy] /= 2
        means[heavy] -= shift
        gmm = Gmm(
            np.concatenate([weights, weights[heavy]]),
            np.concatenate([means, means[heavy] + 2 * shift]),
            np.concatenate([variances, variances[heavy]]),
        )
    return gmm


def grow(
    sample: Array, components: int, variance_floor: float, rng: np.random.Generator
) -> tuple[Gmm, list[PassReport]]:
    """Double a single Gaussian up to `components`, training each size on as many frames as it needs."""
    overall = sample.var(0, dtype=np.float64)
    variances = np.maximum(overall, _floor(overall, variance_floor))
    gmm = Gmm(np.ones(1), sample.mean(0, dtype=np.float64)[None], variances[None])
    order = rng.permutation(len(sample))
    reports = []
    while (size := len(gmm.weights)) < components:
        gmm = split(gmm, min(2 * size, components), rng)
        frames = np.asarray(sample[order[: sample_size(len(gmm.weights))]], np.float32)
        gmm, passes = refine(gmm, frames, _GROWTH_PASSES, variance_floor, rng)
        reports += passes
    return gmm, reports


def refine(
    gmm: Gmm, frames: Array, passes: int, variance_floor: float, rng: np.random.Generator
) -> tuple[Gmm, list[PassReport]]:
    reports = []
    for _ in range(passes):
        gmm, report = maximise(gmm, gmm.moments(frames), variance_floor, rng)
        reports.append(report)
    return gmm, reports


def sample_size(components: int) -> int:
    return max(_MIN_SAMPLE, SAMPLE_FRAMES_PER_GAUSSIAN * components)


def _floor(overall: Array, fraction: float) -> Array:
    return np.maximum(fraction * overall, 1e-10)
