"""Load a catalog of a million sessions with 10^7 trials, and check its ids. The target is 10 s and 2 GB."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import polars as pl

from supervox.corpus.catalog import read_catalog
from supervox.corpus.lists.protocol import Lists


def write(folder, sessions, trials):
    """Ten sessions a speaker. Half are background; of the others, each one's first session enrols."""
    n, models = pl.col("n"), sessions // 20

    def rows(count):
        return pl.LazyFrame().select(n=pl.int_range(count))

    def speaker(number):
        return pl.format("speaker{}", number)

    def session(number):
        return pl.format("{}-take{}", speaker(number // 10), number % 10)

    def either(condition, first, second):
        return pl.when(condition).then(pl.lit(first)).otherwise(pl.lit(second))

    rows(sessions).select(
        session=session(n),
        path=pl.format("audio/{}/{}.flac", speaker(n // 10), session(n)),
        speaker=speaker(n // 10),
        gender=either(n // 10 % 2 == 0, "f", "m"),
        role=either(n < sessions // 2, "eval", "background"),
    ).sink_csv(folder / "sessions.csv")
    rows(models).select(model=speaker(n), session=session(n * 10)).sink_csv(folder / "enroll.csv")
    model, turn = n % models, n // models
    tested = (model + turn * 7919) % models
    rows(trials).select(
        model=speaker(model),
        session=session(tested * 10 + 1 + turn % 9),
        label=either(tested == model, "target", "nontarget"),
    ).sink_csv(folder / "trials.csv")


def load(folder):
    began = time.perf_counter()
    lists = Lists(catalog := read_catalog(folder))
    protocol = lists.protocol(lists.background())
    seconds, gigabytes = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(catalog.sessions):,} sessions, {len(protocol.trials):,} trials: {seconds:.1f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10**6)
    parser.add_argument("--trials", type=int, default=10**7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # A process each, so that the peak is that of loading alone.
        for step, sizes in ((write, (options.sessions, options.trials)), (load, ())):
            process = multiprocessing.get_context("spawn").Process(target=step, args=(Path(folder), *sizes))
            process.start()
            process.join()
