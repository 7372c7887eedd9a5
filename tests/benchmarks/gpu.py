"""The heavy stages on a GPU, in wall time with transfers. Needs CuPy, and PyTorch for the E-step's peer.

python tests/benchmarks/gpu.py --speech ../shared/speech/dev [--only em|stages|jobs]...
"""

import argparse
import json
import statistics
import tempfile
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from processes import supervox
from threadpoolctl import threadpool_limits
from timing import difference
from workloads import Workloads

from supervox import devices
from supervox.models.linear import products
from supervox.models.nap import PairRule, PairWeights, search_whole

PART_FRAMES, PARTS = 150_000, 13  # a task of the largest size


def timed(work, tries):
    """The median time after a first call, and the result."""
    result = work()
    return statistics.median(timeit.repeat(work, number=1, repeat=tries)), result


def pytorch_sums(ubm, parts, step):
    """The plain version, with its one-pass softmax. Sums stay on the GPU until the end."""
    import torch

    precisions, offsets = 1 / ubm.variances, ubm.means - ubm.centre
    constants = np.log(ubm.weights) - (np.log(2 * np.pi * ubm.variances) + offsets**2 * precisions).sum(1) / 2
    weights = torch.tensor(np.c_[constants, offsets * precisions, -precisions / 2, 0 * constants].T).float().cuda()
    centre, sums, likelihood = torch.tensor(ubm.centre).cuda(), 0, 0
    for frames in (each for part in parts for each in torch.from_numpy(part).split(step)):
        x = frames.cuda(non_blocking=True) - centre
        ones = torch.ones_like(x[:, :1])
        expanded = torch.cat([ones, x, x * x, ones], 1)  # to an even width
        scores = expanded @ weights
        posteriors = scores.softmax(1)
        top, best = scores.max(1, keepdim=True)
        likelihood += (top - posteriors.gather(1, best).log()).sum(dtype=torch.float64)
        sums += (posteriors.T @ expanded).double()
    return sums[:, :-1].cpu().numpy(), float(likelihood)


def em(work):
    ubm, frames = work.resized(components=2048).ubm, np.concatenate(work.features(400))
    parts = list(np.resize(frames, (PARTS, PART_FRAMES, frames.shape[1])))
    with devices.using("cuda"):
        ours, found = timed(lambda: replace(ubm).moments(parts), 15)
    theirs, (sums, _) = min(
        (timed(lambda step=step: pytorch_sums(ubm, parts, step), 15) for step in (16_384, 65_536, PART_FRAMES)),
        key=lambda each: each[0],
    )
    on_cpu = ubm.moments(parts)
    return {
        "frames_a_second": PARTS * PART_FRAMES / ours,
        "pytorch_frames_a_second": PARTS * PART_FRAMES / theirs,
        "ratio": theirs / ours,
        "from_pytorch": difference(np.c_[found.count, found.first, found.second], sums),
        "from_cpu": {name: difference(getattr(found, name), each) for name, each in vars(on_cpu).items()},
    }


def stages(work):
    """At the sizes of run.py, beside one core."""
    vectors, speakers, sessions = work.supervectors(2000), work.speakers(2000), work.statistics(1000)
    pairs = PairWeights.of([PairRule(same=("speaker",))], {"speaker": speakers}, len(speakers))
    ubm, extractor, features = work.ubm, work.extractor, work.frames.astype(np.float16)
    works = {
        "statistics": lambda: [ubm.statistics(frames)[1] for frames in features],
        "gram": lambda: products(vectors, vectors),
        "nap": lambda: search_whole(vectors, pairs, 64, 0).solution()[1],
        "ivector": lambda: replace(extractor).means(**sessions),
        "ivector_pass": lambda: replace(extractor).moments(**sessions).cross,
        "linear": lambda: products(vectors, vectors[:1000]),
    }
    found = {}
    for name, each in works.items():
        cpu, expected = timed(each, 1)
        with devices.using("cuda"):
            gpu, result = timed(each, 5)
        found[name] = {"cpu": cpu, "cuda": gpu, "difference": difference(result, expected)}
    return found


def jobs(speech, recipes):
    """Each from an empty store. Then the CPU's system is scored on the GPU, where only rounding can differ."""
    lists = [word for name in ("enroll", "trials") for word in (f"--{name}", speech / f"{name}_extended.csv")]
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as folder:
            runs = {
                "cpu": ("run", recipe, speech),
                "cuda": ("run", recipe, speech, "--device", "cuda"),
                "scored on cuda": ("score", Path(folder, "cpu.zip"), speech, "--device", "cuda"),
            }
            found, scores = {}, {}
            for name, command in runs.items():
                out = Path(folder, name)
                usage = supervox(*command, *lists, "--store", f"{out}-store", "--out", out)
                found[name] = {"seconds": usage.seconds, "eer": json.loads((out / "metrics.json").read_text())["eer"]}
                scores[name] = pl.read_csv(out / "scores.csv")["score"]
                found[name]["of_spread"] = (scores[name] - scores["cpu"]).abs().max() / scores["cpu"].std()
                if name == "cpu":
                    supervox("publish", out, f"{out}.zip")
            print(recipe, json.dumps(found), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speech", type=Path, required=True, help="a catalog of real speech")
    parser.add_argument("--only", action="append", choices=["em", "stages", "jobs"])
    parser.add_argument("--recipe", action="append", help="for `jobs`; by default i3a-2008 and ivector-plda")
    options = parser.parse_args()
    work = Workloads(options.speech)
    with threadpool_limits(1):
        for benchmark in (em, stages):
            if benchmark.__name__ in (options.only or [benchmark.__name__]):
                print(benchmark.__name__, json.dumps(benchmark(work)), flush=True)
    if "jobs" in (options.only or ["jobs"]):
        jobs(options.speech, options.recipe or ["i3a-2008", "ivector-plda"])


if __name__ == "__main__":
    main()
