"""Figures that have no peer: the Wiener filter's speed and gain, and evaluating 10^8 trials from files."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from job import measure
from timing import fastest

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


MEASUREMENTS = {each.__name__: each for each in (wiener, large_evaluation)}
