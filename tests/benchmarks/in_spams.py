"""Runs in SPAMS's environment: a function's name as the argument, and pickles on standard input and output."""

import pickle
import sys
from functools import partial

import numpy as np
import spams
from timing import fastest


def lasso(queries, gram, products, penalty):
    """LARS on the Gram matrix, in whichever precision and size of work arrays is quickest."""
    tries = []
    for dtype in ("f8", "f4"):
        signals, whole, small = (np.asfortranarray(each, dtype) for each in (queries.T, gram, products.T))
        solve = partial(spams.lasso, signals, Q=whole, q=small, lambda1=penalty, mode=2, numThreads=1)
        tries += [fastest(partial(solve, L=most)) for most in (-1, 100)]
    return min(seconds for seconds, _ in tries), tries[0][1].toarray().T


sys.stdout.buffer.write(pickle.dumps(globals()[sys.argv[1]](*pickle.load(sys.stdin.buffer))))
