"""The same comparisons away from the usual sizes."""

from kernels import em, mfcc, statistics, svm, warping
from scoring import llr_dense, llr_listed
from subspaces import linear, plda
from timing import ratio

from supervox.frontend.features import FrontEnd

OF_MIXTURES, OF_SESSIONS = (em, statistics), (mfcc, warping, statistics, llr_listed)
VARIANTS = {
    "64 Gaussians": ({"components": 64}, OF_MIXTURES),
    "2,048 Gaussians": ({"components": 2048}, OF_MIXTURES),
    "19 dimensions": ({"frontend": FrontEnd(cepstra=20, derivatives=0)}, (warping, *OF_MIXTURES)),
    "59 dimensions": ({"frontend": FrontEnd(cepstra=20)}, (warping, *OF_MIXTURES)),
    "3 s sessions": ({"session_frames": 299}, OF_SESSIONS),  # SIDEKIT warps an even number with the last one twice
    "10 min sessions": ({"session_frames": 50_000}, OF_SESSIONS),
}
MODELS = {
    "one model": {svm: [1], llr_listed: [1], linear: [1], plda: [1]},
    "10,000 models": {svm: [10_000], llr_dense: [10_000, 1], linear: [10_000, 200], plda: [10_000]},
}


def sizes(work, _environment):
    found = {}
    for name, benchmarks in MODELS.items():
        found[name] = {each.__name__: _outcome(each, work, *counts) for each, counts in benchmarks.items()}
        print(name, found[name], flush=True)
    for name, (changes, benchmarks) in VARIANTS.items():
        resized = work.resized(**changes)
        found[name] = {each.__name__: _outcome(each, resized) for each in benchmarks}
        print(name, found[name], flush=True)
    return found


def _outcome(benchmark, *arguments):
    """A disagreement takes the place of the ratio, and the other sizes still run."""
    try:
        return ratio(benchmark(*arguments))
    except AssertionError as error:
        return str(error)
