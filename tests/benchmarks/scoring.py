"""Scoring and metrics."""

from dataclasses import astuple

import numpy as np
from llreval.cllr import cllr
from llreval.pav_rocch import PAV, ROCCH
from llreval.utils import tarnon_2_scoreslabels
from peers import Kaldi
from timing import assert_agree, fastest

from supervox.arrays import Pairs, ragged
from supervox.backends.gmm_ubm import score_trials
from supervox.scoring.metrics import SRE08, Roc, cllr_terms


def likelihood_ratios(work, sessions, per_test, pairs):
    """With the choice of components. Kaldi reads all tests for a model, its best case."""
    ubm, vectors = work.ubm, work.supervectors(max(per_test, 200))
    features = ragged(sessions.astype(np.float16))

    def score():
        components, posteriors = zip(*(ubm.top_components(frames, 10) for frames in features), strict=True)
        tests = {"features": features, "top_component": components, "log_posterior": posteriors}
        return score_trials(ubm, vectors, tests, pairs)

    ours, scores = fastest(score)
    with Kaldi() as kaldi:
        kaldi.write_features("frames.ark", sessions)
        kaldi.write_gmm("ubm", *astuple(ubm))
        for number, vector in enumerate(vectors[: (timed := min(per_test, 15))]):
            means = ubm.means + vector.reshape(ubm.means.shape) * np.sqrt(ubm.variances / ubm.weights[:, None])
            kaldi.write_gmm(str(number), ubm.weights, means, ubm.variances)

        def likelihoods(model):
            printed = kaldi.run(
                f"gmm-global-get-frame-likes --average=true --gselect=ark:top.ark {model} ark:frames.ark ark,t:-"
            )
            return np.array(printed.split()[1::2], float)

        once, _ = fastest(lambda: (kaldi.run("gmm-gselect --n=10 ubm ark:frames.ark ark:top.ark"), likelihoods("ubm")))
        some, _ = fastest(lambda: [likelihoods(number) for number in range(timed)])
        kaldi.sort_selection("top.ark")
        expected = [likelihoods(number) for number in range(timed)] - likelihoods("ubm")
    found = scores[:15] if pairs is None else scores.reshape(timed, -1)
    np.testing.assert_allclose(found, expected, atol=2e-3)  # Kaldi sums likelihoods of -60 in float32
    return {"supervox": ours, "kaldi": once + some * per_test / timed}  # each model costs Kaldi the same


def llr_dense(work, models=200, tests=None):
    return likelihood_ratios(work, _tests(work)[:tests], models, None)


def llr_listed(work, models=15):
    tests = _tests(work)
    return likelihood_ratios(work, tests, models, Pairs(*np.indices((models, len(tests))).reshape(2, -1)))


def _tests(work):
    """200,000 frames in all."""
    return np.concatenate([work.frames, work.frames[:, ::-1]])


def metrics(_work):
    rng = np.random.default_rng(0)
    targets, nontargets = rng.normal(4.5, 3, 100_000), rng.normal(-4.5, 3, 9_900_000)

    def by_supervox():
        chunks = np.array_split(nontargets, 3)
        hull = Roc.of(targets, chunks).hull()
        bits = cllr_terms(targets).mean() + sum(cllr_terms(-chunk).sum() for chunk in chunks) / len(nontargets)
        return hull.equal_error_rate(), hull.costs(SRE08).min(), bits / 2

    def by_llreval():
        hull = ROCCH(PAV(*tarnon_2_scoreslabels(targets, nontargets)))
        return hull.EER(), float(hull.Bayes_error_rate(-np.log(9.9))) * 10.9, cllr(targets, nontargets)

    (ours, found), (theirs, expected) = fastest(by_supervox), fastest(by_llreval)
    assert_agree(found, expected, 1e-6)
    return {"supervox": ours, "llreval": theirs}


BENCHMARKS = {each.__name__: each for each in (llr_dense, llr_listed, metrics)}
