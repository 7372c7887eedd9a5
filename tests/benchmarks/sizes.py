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
            found[f"{benchmark.__name__}, {name}"] = ratio(benchmark(resized))
    for benchmark in (scoring.llr_listed, kernels.svm):
        found[f"{benchmark.__name__}, one model"] = ratio(benchmark(work, models=1))
    return found
