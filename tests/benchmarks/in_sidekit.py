"""Runs in SIDEKIT's environment: pickled arguments in, pickled (seconds, answer) out."""

import copy
import importlib.util
import pickle
import sys
import types

import numpy as np
from timing import fastest

# SIDEKIT's own __init__ needs torch, and its modules use names that NumPy has dropped.
np.int, np.in1d, np.lib.pad = int, np.isin, np.pad  # noqa: NPY001, NPY201
stand_in = types.ModuleType("sidekit")
vars(stand_in).update(
    __path__=importlib.util.find_spec("sidekit").submodule_search_locations,
    PARAM_TYPE=np.float32,
    STAT_TYPE=np.float64,
    PARALLEL_MODULE="multiprocessing",
)
sys.modules["sidekit"] = stand_in


def mfcc(audio):
    from sidekit.frontend import features

    def extract(samples):
        static = features.mfcc(samples.astype(np.float32), fs=8000, lowfreq=300, maxfreq=3400, nlogfilt=24, nceps=16)[0]
        first = features.compute_delta(static)
        return np.hstack([static, first, features.compute_delta(first)])

    return fastest(lambda: [extract(samples).shape for samples in audio])


def warping(sessions):
    from sidekit.frontend.normfeat import stg

    def warp():
        warped = sessions.copy()
        for frames in warped:
            stg(frames)
        return warped

    return fastest(warp)


def _mixture(weights, means, variances):
    from sidekit.mixture import Mixture

    mixture = Mixture()
    mixture.w, mixture.mu, mixture.invcov = weights, means, 1 / variances
    mixture._compute_all()
    for name in ("mu", "invcov", "A"):  # float32 doubles its speed
        setattr(mixture, name, getattr(mixture, name).astype(np.float32))
    return mixture


def em(frames, *parameters):
    mixture = _mixture(*parameters)

    def expect():
        sums = copy.deepcopy(mixture)
        sums._reset()
        for block in np.split(frames, len(frames) // 250):
            mixture._expectation(sums, block)
        return sums.w

    return fastest(expect)


def statistics(sessions, *parameters):
    from sidekit.bosaris import IdMap
    from sidekit.features_server import FeaturesServer
    from sidekit.statserver import StatServer

    class InMemory(FeaturesServer):
        def load(self, show, channel=0):
            return sessions[int(show)], np.ones(sessions.shape[1], bool)

    mixture, names = _mixture(*parameters), IdMap()
    names.leftids = names.rightids = np.arange(len(sessions)).astype(str).astype(object)
    names.start = names.stop = np.full(len(sessions), None)

    def accumulate():
        server = StatServer(names, ubm=mixture)
        server.accumulate_stat(ubm=mixture, feature_server=InMemory(), seg_indices=range(len(sessions)))
        return server.stat0

    return fastest(accumulate)


def _server(rows, counts=None):
    from sidekit.statserver import StatServer

    server = StatServer()
    server.modelset = server.segset = np.arange(len(rows)).astype(str).astype(object)
    server.start = server.stop = np.full(len(rows), None)
    server.stat0, server.stat1 = np.ones((len(rows), 1)) if counts is None else counts, rows
    return server


def nap(deviations, rank):
    server = _server(deviations)
    return fastest(lambda: server.get_nap_matrix_stat1(rank).shape, 1)


def ivector(count, first, loadings, *parameters):
    from sidekit.factor_analyser import e_on_batch

    mixture = _mixture(*parameters)
    return fastest(lambda: e_on_batch(count, first.copy(), mixture, loadings)[0])


def plda(models, tests, mean, between, within):
    sys.modules["torch"] = types.SimpleNamespace(Tensor=type(None))  # imported, but not used here
    from sidekit.bosaris import Ndx
    from sidekit.iv_scoring import fast_PLDA_scoring

    values, axes = np.linalg.eigh(between)
    arguments = _server(models), _server(tests), Ndx(), mean, axes * np.sqrt(values), within
    return fastest(lambda: fast_PLDA_scoring(*arguments, check_missing=False).scoremat[:50])


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    pickle.dump(globals()[sys.argv[1]](*pickle.load(sys.stdin.buffer)), answers)
