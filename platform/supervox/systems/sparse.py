"""The sparse-representation back end. A model is its atoms, and nothing is trained for it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from supervox.arrays import Array, Rows
from supervox.models.lasso import Codes, Lasso
from supervox.models.sparse import MAX_GRAM_ATOMS, Dictionary, Measure, Verdict, fit, share
from supervox.systems.atoms import Atomiser, Stack
from supervox.systems.interface import STRANGER, Pairs, Untrained

type Empty = Callable[[tuple[int, int]], Array]

_in_memory = partial(np.empty, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Sparse(Untrained):
    lasso: Lasso
    atomiser: Atomiser
    background: Iterable[Rows]  # blocks of `atoms` and `speaker`; there may be none
    measure: Measure = "residual"

    def represent(self, sessions: Rows) -> Rows:
        return self.atomiser.space.represent(sessions)

    def enrol(self, sessions: Rows) -> Rows:
        return self.atomiser.enrol(sessions)

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        """Each trial is coded over its model's and the background's atoms alone."""
        vectors = tests["vector"]
        rows, columns = pairs or np.indices((len(models["atoms"]), len(vectors))).reshape(2, -1)
        claims = _Claims(self.lasso, self.measure, self._background, max(map(len, models["atoms"])), tests)
        scores, order = np.empty(len(rows), np.float32), np.argsort(rows, kind="stable")
        for trials in filter(len, np.split(order, np.flatnonzero(np.diff(rows[order])) + 1)):
            row = rows[trials[0]]
            scores[trials] = claims.evidence(models["atoms"][row], models["speaker"][row], columns[trials])
        return scores if pairs else scores.reshape(-1, len(vectors))

    def gallery(self, sizes: Array, models: Iterable[Rows], empty: Empty = _in_memory) -> "Gallery":
        """Join blocks of models, with so many atoms each. `empty` makes the large float32 arrays."""
        background, own = self._background, np.cumulative_sum(sizes, include_initial=True)
        atoms, gram = empty((own[-1] + len(background.atoms), background.atoms.shape[1])), None
        for first, each in zip(own, (each for block in models for each in block["atoms"]), strict=False):
            atoms[first : first + len(each)] = each
        atoms[own[-1] :] = background.atoms
        if len(atoms) <= MAX_GRAM_ATOMS:
            gram = np.matmul(atoms, atoms.T, out=empty((len(atoms), len(atoms))))
        dictionary = Dictionary(atoms, np.r_[own, own[-1] + background.starts[1:]], self.lasso, gram, self.measure)
        return Gallery(dictionary, len(sizes), np.r_[np.full(own[-1], STRANGER), background.speakers])

    @cached_property
    def _background(self) -> Stack:
        return Stack.of(self.background, self.atomiser.space)


@dataclass(frozen=True, eq=False)
class Gallery:
    """All enrolled speakers' atoms and the background's, as one dictionary."""

    dictionary: Dictionary
    size: int
    speakers: Array  # of each atom, within the background

    def classify(self, tests: Rows) -> Verdict:
        return self.dictionary.classify(tests["vector"], self.size, _own_atoms(tests, self.speakers))


class _Claims:
    """Tests coded over the background once. A claimed model's atoms then border its Gram matrix."""

    def __init__(self, lasso: Lasso, measure: Measure, background: Stack, room: int, tests: Rows) -> None:
        self._lasso, self._background, self._vectors = lasso, background, tests["vector"]
        self._gram, self._measure = np.pad(background.gram, (0, room)), measure
        products = np.where(_own_atoms(tests, background.speakers), np.nan, self._vectors @ background.atoms.T)
        self._alone = lasso.solve(self._gram, products, background.starts)

    def evidence(self, atoms: Array, speaker: int, tests: Array) -> Array:
        lasso, background = self._lasso, self._background
        first, last = len(background.atoms), len(background.atoms) + len(atoms)
        within, border, span = atoms @ atoms.T, atoms @ background.atoms.T, np.array([0, len(atoms)])
        self._gram[first:last, :first], self._gram[:first, first:last] = border, border.T
        self._gram[first:last, first:last] = within
        products, guess = self._vectors[tests] @ atoms.T, self._alone.codes[tests]
        own = Codes(products, np.zeros(products.shape), products - guess @ border.T)
        # Where none of the model's atoms is wanted, the code over the background is already the optimum.
        barred = background.speakers == speaker
        rows = np.flatnonzero((lasso.excess(own.pulls, lasso.units(span)) > 0).any(1) | barred.any())
        both = np.hstack([np.where(barred, np.nan, self._alone.products[tests[rows]]), products[rows]])
        solved = lasso.solve(self._gram, both, np.r_[background.starts, last], np.hstack([guess, own.codes])[rows])
        own.codes[rows], own.pulls[rows] = solved.codes[:, first:], solved.pulls[:, first:]
        if self._measure == "residual":
            return fit(own, span, within, lasso.penalty)[:, 0]
        total = abs(guess).sum(1)
        total[rows] = abs(solved.codes).sum(1)
        return share(own, span, total, lasso.penalty)[:, 0]


def _own_atoms(tests: Rows, speakers: Array) -> Array | bool:
    """A background session is never explained by its own speaker."""
    if "speaker" not in tests:
        return False
    return np.asarray((tests["speaker"][:, None] == speakers) & (speakers != STRANGER))
