"""Features and training. Each benchmark times the code that the pipeline calls, and checks the peers' answers."""

from dataclasses import astuple

import numpy as np
import sklearn
import soundfile
from peers import Kaldi, sidekit, spams
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVC
from timing import assert_agree, fastest

from supervox.frontend.cepstra import CepstrumSettings, cepstra, with_derivatives
from supervox.frontend.normalise import warp
from supervox.models.lasso import Lasso
from supervox.models.svm import train_svms

sklearn.set_config(assume_finite=True, skip_parameter_validation=True)


def mfcc(work):
    audio, settings = work.audio, CepstrumSettings()
    ours, frames = fastest(lambda: [with_derivatives(cepstra(each / np.float32(32768), settings)[0]) for each in audio])
    with Kaldi() as kaldi:
        for number, samples in enumerate(audio):
            soundfile.write(kaldi.folder / f"{number}.wav", samples, 8000)
        (kaldi.folder / "wav.scp").write_text("".join(f"{number} {number}.wav\n" for number in range(len(audio))))
        steps = (
            "compute-mfcc-feats --sample-frequency=8000 --low-freq=300 --high-freq=3400 --num-mel-bins=24 --num-ceps=16"
            " --dither=0 --window-type=hamming --use-energy=false --cepstral-lifter=0 scp:wav.scp ark:static.ark",
            "add-deltas ark:static.ark ark:all.ark",
        )
        theirs, _ = fastest(lambda: [kaldi.run(step) for step in steps])
        assert_agree(frames[0][2:-2], kaldi.read("all.ark")[0][2:-2, 1:], 1e-3)  # Kaldi pads otherwise
        plp = (
            steps[0].replace("mfcc", "plp").replace("--dither", "--lpc-order=15 --compress-factor=0.33333333 --dither")
        )
        kaldi.run(plp)
        found = cepstra(audio[0] / np.float32(32768), CepstrumSettings(analysis="plp"))[0]
        sounding = np.isfinite(expected := kaldi.read("static.ark")[0][:, 1:]).all(1)  # Kaldi's silence is NaN
        assert_agree(found[sounding, 1:], expected[sounding], 1e-3)
    return {"supervox": ours, "kaldi": theirs, "sidekit": sidekit("mfcc", audio)[0]}


def warping(work):
    sessions = work.raw_frames
    ours, warped = fastest(lambda: [warp(frames, 301) for frames in sessions], 10)
    theirs, expected = sidekit("warping", sessions)
    assert_agree(warped, expected, 1e-3)
    return {"supervox": ours, "sidekit": theirs}


def scikit_learn_sums(ubm, sessions, orders):
    """Its posteriors in float32 and in blocks that fit the cache, then one product for the sums."""
    peer = GaussianMixture(len(ubm.weights), covariance_type="diag")
    peer.weights_, peer.means_, peer.covariances_ = (each.astype(np.float32) for each in astuple(ubm))
    peer.precisions_cholesky_ = peer.covariances_**-0.5
    powers = np.concatenate([np.ones_like(sessions[..., :1]), *(sessions**n for n in range(1, orders + 1))], -1)
    size = min(sessions.shape[1], 1000 if len(ubm.weights) <= 512 else 250)
    blocks = [
        (x.reshape(-1, size, x.shape[1]), z.reshape(-1, size, z.shape[1]))
        for x, z in zip(sessions, powers, strict=True)
    ]
    return fastest(
        lambda: np.array([sum(peer.predict_proba(x).T @ z for x, z in zip(*each, strict=True)) for each in blocks])
    )


def em(work):
    ubm, frames = work.ubm, np.concatenate(work.frames)
    ours, moments = fastest(lambda: ubm.moments(frames))
    by_scikit_learn, [sums] = scikit_learn_sums(ubm, frames[None], orders=2)
    by_sidekit, count = sidekit("em", frames, *astuple(ubm))
    assert_agree(moments.count, count, 2e-4)
    first = moments.first + moments.count[:, None] * ubm.centre
    second = moments.second + (moments.first + first) * ubm.centre
    assert_agree(np.c_[moments.count, first, second], sums, 2e-4)
    return {"supervox": ours, "scikit-learn": by_scikit_learn, "sidekit": by_sidekit}


def statistics(work):
    ubm, sessions = work.ubm, work.frames
    ours, found = fastest(lambda: [ubm.statistics(frames) for frames in sessions])
    by_scikit_learn, sums = scikit_learn_sums(ubm, sessions, orders=1)
    by_sidekit, counts = sidekit("statistics", sessions, *astuple(ubm))
    assert_agree([count for count, _ in found], counts, 2e-4)
    assert_agree([centred for _, centred in found], sums[..., 1:] - sums[..., :1] * ubm.means, 2e-4)
    return {"supervox": ours, "scikit-learn": by_scikit_learn, "sidekit": by_sidekit}


def svm(work, models=200):
    """Beyond 200, the targets repeat, and the peer's time is scaled."""
    negatives, targets = np.split(work.supervectors(2000 + min(models, 200)), [2000])
    all_targets = np.resize(targets, (models, targets.shape[1]))
    gram, count = negatives @ negatives.T, len(negatives)
    ours, svms = fastest(lambda: train_svms(all_targets, np.array_split(negatives, 8), gram))

    def fit_each(cost):
        kernel, duals = np.pad(gram.astype(float), (0, 1)), np.zeros((len(targets), count + 1), np.float32)
        for target, products, dual in zip(targets, targets @ negatives.T, duals, strict=True):
            kernel[count] = kernel[:, count] = np.append(products, target @ target)
            fitted = SVC(kernel="precomputed", C=cost).fit(kernel, np.arange(count + 1) == count)
            dual[fitted.support_] = fitted.dual_coef_[0]
        return duals[:, :count] @ negatives + duals[:, count:] * targets

    # A soft margin is the peer's quickest setting. It shortens w and leaves its direction.
    theirs, weights = fastest(lambda: fit_each(1 / gram.diagonal().mean()))
    assert_agree(*(w / np.linalg.norm(w, axis=1, keepdims=True) for w in (svms["weight"][:200], weights)), 1e-2)
    return {"supervox": ours, "scikit-learn": theirs * models / len(targets)}


def sparse(work):
    """The solver alone, on the Gram matrix of 1,000 atoms. The penalty is set to leave 36 in a code."""
    atoms, queries = work.dictionary
    problem = gram, products, _ = atoms @ atoms.T, queries @ atoms.T, np.arange(len(atoms) + 1)
    lassos = map(Lasso, np.arange(0.06, 0, -0.001))
    lasso = next(each for each in lassos if np.count_nonzero(each.solve(*problem).codes) >= 36 * len(queries))
    ours, coded = fastest(lambda: lasso.solve(*problem))
    theirs, codes = spams("lasso", queries, gram, products, lasso.penalty)
    assert_agree(coded.codes, codes, 1e-3)
    print(f"sparse: {len(codes)} codes, each of {np.count_nonzero(codes) / len(codes):.0f} atoms in {len(atoms)}")
    return {"supervox": ours, "spams": theirs}


BENCHMARKS = {each.__name__: each for each in (mfcc, warping, em, statistics, svm, sparse)}
