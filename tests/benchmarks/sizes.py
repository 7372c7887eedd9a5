"""The same comparisons away from the usual sizes."""

import kernels
import scoring
from timing import ratio

from supervox.frontend.features import FrontEnd

VARIANTS = {
    "64 Gaussians": {"components": 64},
    "2,048 Gaussians": {"components": 2048},
    "19 dimensions": {"frontend": FrontEnd(cepstra=20, derivatives=0)},
    "59 dimensions": {"frontend": FrontEnd(cepstra=20)},
    "3 s sessions": {"session_frames": 250},
    "10 min sessions": {"session_frames": 50_000},
}


def sizes(work, _environment):
    found = {}
    for name, changes in VARIANTS.items():
        resized = work.resized(**changes)
        for benchmark in (kernels.em, kernels.statistics)["session_frames" in changes :]:
            found[f"{benchmark.__name__}, {name}"] = _outcome(benchmark, resized)
    for benchmark in (scoring.llr_listed, kernels.svm):
        found[f"{benchmark.__name__}, one model"] = _outcome(benchmark, work, 1)
    return found


def _outcome(benchmark, *arguments):
    """A disagreement takes the place of the ratio, and the other sizes still run."""
    try:
        return ratio(benchmark(*arguments))
    except AssertionError as error:
        return str(error)
