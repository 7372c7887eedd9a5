"""Figures that have no peer: the Wiener filter, 10^9 normalised trials, and evaluating 10^8 from files."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from in_memory import InMemory
from job import measure
from timing import fastest

from supervox.arrays import concatenate
from supervox.frontend.wiener import reduce_noise


def wiener(work, _environment):
    audio, rng = work.audio / np.float32(32768), np.random.default_rng(0)
    gains = {}
    for snr in (0, 5, 10, 20):
        noisy = (audio + rng.normal(size=audio.shape) * audio.std(1, keepdims=True) / 10 ** (snr / 20)).astype(
            np.float32
        )
        seconds, filtered = fastest(lambda noisy=noisy: np.array(list(map(reduce_noise, noisy))))
        speech = audio * (np.vecdot(filtered, audio) / np.vecdot(audio, audio))[:, None]
        gains[snr] = float(np.mean(10 * np.log10(speech.var(1) / (filtered - speech).var(1))) - snr)
    return {"times_real_time": audio.size / 8000 / seconds, "snr_gain_db": gains}


def normalised(_work, _environment):
    """32,768 squared trials of 256 dimensions under `embeddings-plda`, from raw embeddings, in the pipeline's tiles."""
    rng, count = np.random.default_rng(0), 1 << 15
    speakers, (models, tests) = np.arange(4000) // 8, rng.standard_normal((2, count, 256), np.float32)
    background = (rng.normal(size=(500, 256))[speakers] + rng.normal(size=(4000, 256))).astype(np.float32)
    branch = InMemory("embeddings-plda", {"projection.whiten": False}, background, speakers, part_rows=1000)

    def score():
        stripes = [concatenate(map(branch.models, np.split(each, 8))) for each in np.split(models, 16)]
        blocks = list(map(branch.tests, np.split(tests, 32)))
        return sum(branch.scorer.compare(stripe, block).size for stripe in stripes for block in blocks)

    ours, trials = fastest(score, 1)
    tile = np.empty((2048, 4096), np.float32)
    bare, _ = fastest(
        lambda: [np.matmul(a, b.T, out=tile) for a in np.split(models, 16) for b in np.split(tests, 8)], 1
    )
    return {"trials": trials, "seconds": ours, "bare_product_seconds": bare, "ratio": ours / bare}


def large_evaluation(_work, environment):
    """10,000 models by 10,000 tests as CSV, the scores in another order than the key."""
    rng, numbers = np.random.default_rng(0), pl.int_range(10_000, eager=True)
    with tempfile.TemporaryDirectory() as scratch:
        scores, key = Path(scratch, "scores.csv"), Path(scratch, "key.csv")
        with scores.open("wb") as score_file, key.open("wb") as key_file:
            for first in range(0, 10_000, 100):
                few, every = numbers[first : first + 100], numbers
                same = pl.col("model") % 1000 == pl.col("session") % 1000
                labelled = few.to_frame("model").join(every.to_frame("session"), how="cross")
                labelled.with_columns(
                    label=pl.when(same).then(pl.lit("target")).otherwise(pl.lit("nontarget"))
                ).write_csv(key_file, include_header=not first)
                scored = every.to_frame("model").join(few.to_frame("session"), how="cross")
                scored.with_columns(score=9 * same + pl.Series(rng.normal(-4.5, 3, len(scored)))).write_csv(
                    score_file, include_header=not first, float_precision=5
                )
        seconds, memory = measure(["-m", "supervox", "evaluate", scores, key], environment)
    return {"seconds": seconds, "peak_gb": memory}


MEASUREMENTS = {each.__name__: each for each in (wiener, normalised, large_evaluation)}
