"""Runs in Bob's environment: pickled arguments in, pickled (seconds, answer) out."""

import pickle
import sys

from bob.learn.em import GMMMachine, GMMStats, linear_scoring
from timing import fastest


def linear(means, count, first, *parameters):
    ubm = GMMMachine(count.shape[1])
    ubm.weights, ubm.means, ubm.variances = parameters
    tests = [GMMStats(*first.shape[1:]) for _ in count]
    for test, counts, sums in zip(tests, count, first, strict=True):
        test.n, test.sum_px, test.t = counts, sums, counts.sum()
    return fastest(lambda: linear_scoring(means, ubm, tests, frame_length_normalization=True))


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    pickle.dump(globals()[sys.argv[1]](*pickle.load(sys.stdin.buffer)), answers)
