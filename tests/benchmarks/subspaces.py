"""NAP, i-vectors, and the back ends that score by inner products."""

from dataclasses import astuple, replace
from itertools import count as counting

import numpy as np
from peers import Kaldi, bob, sidekit
from sklearn.utils.extmath import randomized_svd
from timing import assert_agree, fastest

from supervox.arrays import ragged, take
from supervox.backends.linear_gmm import slopes
from supervox.backends.plda import log_ratios, model_terms
from supervox.models.linear import products
from supervox.models.nap import PairRule, PairWeights, search_whole
from supervox.models.plda import Plda
from supervox.models.scatter import Scatter
from supervox.models.supervectors import map_offsets, unit_length
from supervox.spaces.space import EmbeddingSpace


def nap(work):
    """The peers are handed the paper's B, and scikit-learn takes the fewest iterations that reach 99.5%."""
    vectors, speakers = work.supervectors(2000), work.speakers(2000)
    pairs = PairWeights.of([PairRule(same=("speaker",))], {"speaker": speakers}, len(speakers))
    ours, (directions, _) = fastest(lambda: search_whole(vectors, pairs, 64, 0).solution())
    groups = (vectors[speakers == each] for each in np.unique(speakers))
    deviations = np.concatenate([np.float32(len(group) ** 0.5) * (group - group.mean(0)) for group in groups])
    exact = np.linalg.eigvalsh(deviations @ deviations.T)[-64:].sum()

    def enough(found):
        return np.sum((deviations @ found.T) ** 2, dtype=float) >= 0.995 * exact

    def by_scikit_learn(iterations):
        return randomized_svd(deviations, 64, n_iter=iterations, random_state=0)[2]

    assert enough(directions)
    iterations = next(each for each in counting(2) if enough(by_scikit_learn(each)))
    theirs, _ = fastest(lambda: by_scikit_learn(iterations))
    return {"supervox": ours, "scikit-learn": theirs, "sidekit": sidekit("nap", deviations, 64)[0]}


def linear(work, model_count=2000, test_count=1000):
    """From the tests' statistics."""
    ubm, tests = work.ubm, work.statistics(test_count)
    models = {"vector": work.supervectors(model_count)}
    ours, scores = fastest(lambda: products(models["vector"], slopes(ubm, tests)))
    means, first = ubm.means + map_offsets(**work.statistics(model_count), relevance=16), _uncentred(ubm, tests)
    theirs, expected = bob("linear", means, tests["count"].astype(float), first, *astuple(ubm))
    assert_agree(scores, expected, 1e-4)
    return {"supervox": ours, "bob": theirs}


def ivector(work):
    """1,000 sessions from their statistics. A session costs each peer the same, so they are timed on fewer.

    Our time includes the products of the loadings, and Kaldi's does not.
    """
    ubm, loadings, statistics = work.ubm, work.extractor.loadings, work.statistics(1000)
    steps = [take(statistics, slice(first, first + 250)) for first in range(0, 1000, 250)]

    def extract():
        factors = replace(work.extractor)
        return np.concatenate([factors.means(**each) for each in steps])

    (ours, found), some = fastest(extract), take(statistics, slice(101))
    first, count = _uncentred(ubm, some), some["count"]
    with Kaldi() as kaldi:
        kaldi.write_extractor("extractor", ubm, loadings)
        times = []
        for size in (1, 101):
            kaldi.write_features("frames.ark", (first / np.maximum(count, 1e-10)[..., None])[:size])
            kaldi.write_posteriors("weights.ark", count[:size])
            line = "ivector-extract --compute-objf-change=false extractor ark:frames.ark ark:weights.ark ark:found.ark"
            times.append(fastest(lambda line=line: kaldi.run(line))[0])
        assert_agree(found[:101], np.array(kaldi.read("found.ark"))[:, 1:], 1e-4)
    flat = first[:20].reshape(20, -1).astype(np.float32)
    by_sidekit, expected = sidekit("ivector", count[:20], flat, loadings.reshape(-1, 200), *astuple(ubm))
    assert_agree(found[:20], expected, 1e-3)
    return {"supervox": ours, "kaldi": 10 * (times[1] - times[0]), "sidekit": 50 * by_sidekit}


def plda(work, models=2000):
    """Against 2,000 tests in 200 dimensions. Kaldi is timed on 50 models, and also checks the training."""
    vectors, speakers = unit_length(work.extractor.means(**work.statistics(2700))), work.speakers(2700)
    model, tests = Plda.fit(Scatter.of(vectors, speakers), 10, 1e-6), vectors[700:]
    enrolled = np.resize(vectors, (models, 200))
    sessions = {"embeddings": ragged(enrolled[:, None]), "speaker": np.resize(speakers, models)}

    def score(sessions):
        fresh = replace(model)
        enrolled = model_terms(fresh, *EmbeddingSpace(200).means(sessions["embeddings"]))
        return log_ratios(fresh, enrolled, fresh.coordinates(tests))

    ours, scores = fastest(lambda: score(sessions))
    by_sidekit, expected = sidekit("plda", enrolled, tests, *astuple(model))
    assert_agree(scores[:50], expected, 1e-4)
    with Kaldi() as kaldi:
        triples = vectors[:150].reshape(50, 3, -1)
        for name, rows in {"models.ark": triples.mean(1), "tests.ark": tests, "all.ark": vectors}.items():
            kaldi.write_features(name, rows)
        kaldi.write_plda("plda", model)
        (kaldi.folder / "counts").write_text("".join(f"{at:04} 3\n" for at in range(50)))
        (kaldi.folder / "trials").write_text("".join(f"{m:04} {t:04}\n" for m, t in np.ndindex(50, 2000)))
        line = "ivector-plda-scoring --normalize-length=false --num-utts=ark:counts plda ark:models.ark ark:tests.ark"
        by_kaldi, printed = fastest(lambda: kaldi.run(f"{line} trials -"), 1)
        found = score({"embeddings": ragged(triples), "speaker": speakers[:50]})
        assert_agree(found.ravel(), np.array(printed.split()[2::3], float), 1e-4)
        _check_training(kaldi, model, vectors, speakers)
    return {"supervox": ours, "kaldi": by_kaldi * models / 50, "sidekit": by_sidekit}


def _check_training(kaldi, model, vectors, speakers):
    """The two start EM from different places, so they are compared after many passes."""
    members = (" ".join(f"{at:04}" for at in np.flatnonzero(speakers == each)) for each in np.unique(speakers))
    (kaldi.folder / "speakers").write_text("".join(f"{at} {each}\n" for at, each in enumerate(members)))
    kaldi.write_features("few.ark", few := 10 * vectors[:, :30])
    kaldi.run("ivector-compute-plda --num-em-iters=100 ark:speakers ark:few.ark trained")
    kaldi.write_features("domain.ark", domain := 1.5 * vectors[:500] + 0.01)
    kaldi.run("ivector-adapt-plda plda ark:domain.ark adapted")
    ours = Plda.fit(Scatter.of(few, speakers), 100, 0), model.adapted(Scatter.of(domain, speakers[:500]), 0.3)
    for found, name in zip(ours, ("trained", "adapted"), strict=True):
        for mine, theirs in zip(astuple(found), kaldi.read_plda(name), strict=True):
            assert_agree(mine, theirs, 1e-3)


def _uncentred(ubm, statistics):
    return statistics["centred"] + statistics["count"][..., None] * ubm.means


BENCHMARKS = {each.__name__: each for each in (nap, linear, ivector, plda)}
