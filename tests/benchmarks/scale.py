"""Whole runs on corpora far larger than could be processed here, with the signal processing taken out.

    uv run python tests/benchmarks/scale.py supervectors|driver [--shrink N] [--scratch DIR]

Each session is a file of two samples, its speaker and its number, from which the workers make up its
frames and statistics. Everything else is `supervox.run` as it is.

supervectors: NAP over 50,000 sessions of 24,064 dimensions, then 10,000 x 20,000 trials with ZT-norm,
    stored and evaluated. Gives the peak memory of each process. Needs 15 GB of disk.
driver: the parts and tasks of 100,000 five-minute sessions. Gives the CPU time of the driver with its
    scheduler, and the wall time in which no worker has a task.
"""

import argparse
import json
import resource
import tempfile
import threading
import time
import wave
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import supervox
from supervox.cluster.local import local_cluster
from supervox.cluster.pool import Pool
from supervox.extractors import files, ubm
from supervox.frontend.features import FrontEnd
from supervox.models.gmm import Gmm
from supervox.spaces import nap

FRAMES = 8
REAL_FRAMES, REAL_BYTES, FILE_BYTES = 15_000, 2_400_000, 48  # a five-minute session, and one of these


def write_corpus(folder, background, models, tests, genders):
    """Ten sessions for each background speaker. Each test's speaker is enrolled."""
    speakers = np.r_[models + np.arange(background) // 10, np.arange(models), np.arange(tests) % models]
    table = pl.DataFrame({"speaker": speakers}).with_row_index("number")
    table = table.with_columns(
        session=pl.format("{}-{}", pl.col("speaker").cast(pl.String).str.zfill(5), "number"),
        path=pl.format("{}/{}.wav", pl.col("number") // 1000, "number"),
        role=pl.when(pl.col("number") < background).then(pl.lit("background")).otherwise(pl.lit("eval")),
        gender=(pl.col("speaker") % len(genders)).replace_strict(dict(enumerate(genders))),
    )
    for speaker, number, path in table.select("speaker", "number", "path").iter_rows():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with wave.open(str(folder / path), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(np.int16([speaker, number % 30_011]).tobytes())
    table.write_csv(folder / "sessions.csv")
    table[background : background + models].select("session", model="speaker").write_csv(folder / "enroll.csv")
    return table[background + models :]


def make_up_frames(frontend, samples, _rate, _marks=None):
    speaker, number = np.rint(samples * 32768).astype(int)
    frames = np.random.default_rng([speaker, number]).standard_normal((FRAMES, frontend.dimensions), np.float32)
    frames[0, :2] = speaker // 128 / 128, speaker % 128 / 128  # exact in float16
    return frames.astype(np.float16)


def make_up_statistics(gmm, frames):
    """A voice, noise, and eight of 100 channel directions, each a stretch of one long random vector."""
    rng, size = np.random.default_rng(frames[1].view(np.uint16)), gmm.means.size
    speaker = round(float(frames[0, 0]) * 128**2 + float(frames[0, 1]) * 128)
    starts = [101 + 401 * speaker, rng.integers(7_000_000, 8_000_000), *(channels := rng.integers(100, size=8))]
    weights = np.float32([0.2, 1, *(rng.normal(size=8) * 0.3 * 0.98**channels)])
    centred = sum(weight * Gmm.random_values[at : at + size] for weight, at in zip(weights, starts, strict=True))
    return np.full(len(gmm.weights), 30, np.float32), centred.reshape(gmm.means.shape) * np.float32(gmm.variances**0.5)


def hollow_out():
    FrontEnd.extract, Gmm.statistics = make_up_frames, make_up_statistics
    Gmm.random_values = np.random.default_rng(0).standard_normal(1 << 23, np.float32)


def spare_the_rereading():
    """The passes of EM and NAP keep their tasks, but read one part each."""
    whole, rows = ubm._moments, nap._Stripe.__iter__
    ubm._moments = lambda store, model, features: whole(store, model, features[:1])

    def repeated(task):
        _, vectors = next(rows(replace(task, statistics=task.statistics[:1])))
        count = sum(len(piece.ids) for piece in task.statistics)
        yield slice(task.first, task.first + count), np.resize(vectors, (count, vectors.shape[1]))

    nap._Stripe.__iter__ = repeated


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def supervectors(folder, client, shrink):
    write_corpus(folder / "corpus", 50_000 // shrink, 10_000 // shrink, 20_000 // shrink, "f")
    settings = {"ubm.passes": 1, "norm.method": "zt", "part_minutes": 1, "least_speech_seconds": 0.05}
    result = run(folder, client, settings)
    return {
        "trials": result["score"].shape,
        "metrics": {name: result.attrs["metrics"][name] for name in ("eer", "targets")},
    }


def driver(folder, client, shrink):
    """Sizes of parts and tasks shrink as the sessions do, so that their numbers are those of the real corpus."""
    tests = write_corpus(folder / "corpus", 90_000 // shrink, 3_000 // shrink, 7_000 // shrink, "fm")
    models = (pl.col("speaker") + 2 * pl.col("step")) % (3_000 // shrink)
    trials = tests.join(pl.DataFrame({"step": range(14)}), how="cross")  # as sparse as SRE08's list
    trials.select("session", model=models, label=pl.col("step") == 0).write_csv(folder / "corpus/trials.csv")
    ubm._TASK_FRAMES = tuple(each * FRAMES / REAL_FRAMES for each in ubm._TASK_FRAMES)
    nap._MAX_WHOLE_BYTES, ubm._MAX_READ = 0, 1  # the UBM then starts from hundreds of parts, as it would
    files._TASK_BYTES *= (FILE_BYTES + files._REQUEST_BYTES) / (REAL_BYTES + files._REQUEST_BYTES)
    settings = {"ubm.components": 4, "nap.rank": 4, "part_minutes": 30 / 301, "least_speech_seconds": 0.05}
    settings |= {"svm.negatives.max_size": 100, "norm.z_cohort.max_size": 100}

    client.run(spare_the_rereading)
    tasks, submit = Counter(), Pool.submit

    def counted(pool, call, *arguments, **options):
        tasks[call.func.__name__] += 1
        return submit(pool, call, *arguments, **options)

    Pool.submit = counted
    scheduler, idle, ended = client.cluster.scheduler, Counter(), threading.Event()

    def watch():
        last = time.monotonic()
        while not ended.wait(0.05):
            busy = scheduler.queued or any(worker.processing for worker in list(scheduler.workers.values()))
            idle["seconds"] += (-last + (last := time.monotonic())) * (not busy)

    threading.Thread(target=watch, daemon=True).start()
    began = time.process_time()
    run(folder, client, settings)
    ended.set()
    return {"tasks": tasks, "cpu_seconds": time.process_time() - began, "seconds_with_no_task": idle["seconds"]}


def run(folder, client, settings):
    places = {"store": folder / "store", "out": folder / "out"}
    return supervox.run("i3a-2008", folder / "corpus", settings=settings, client=client, progress=True, **places)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["supervectors", "driver"])
    parser.add_argument("--shrink", type=int, default=1)
    parser.add_argument("--scratch")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder, local_cluster(2) as client:
        client.wait_for_workers(2)
        client.run(hollow_out)
        found = globals()[options.what](Path(folder), client, options.shrink)
        peaks = {"driver_gigabytes": peak_gigabytes(), "worker_gigabytes": list(client.run(peak_gigabytes).values())}
        print(json.dumps(found | peaks))


if __name__ == "__main__":
    main()
