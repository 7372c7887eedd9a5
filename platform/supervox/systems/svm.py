"""The SVM back end."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Rows, take
from supervox.models.linear import products
from supervox.models.svm import InseparableError, nearest_points, retrain_svms, train_svms
from supervox.systems.interface import Pairs, UnusableRowsError
from supervox.systems.space import Space

_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Svm:
    space: Space
    negatives: Iterable[Rows]  # blocks of `vector`
    gram: Iterable[Rows]  # blocks of `product`: the rows of the Gram matrix's lower triangle
    labels: Rows  # each negative's `session` and `speaker`

    def represent(self, sessions: Rows) -> Rows:
        return self.space.represent(sessions)

    def enrol(self, sessions: Rows) -> Rows:
        with _explaining_failure():
            svms = train_svms(
                self.space.vectors(sessions), _Vectors(self.negatives), self._whole_gram(), self._allowed(sessions)
            )
        return svms | {"speaker": sessions["speaker"]}

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        scores = products(models["weight"], tests["vector"], pairs)
        scores += models["bias"][np.s_[:, None] if pairs is None else pairs.models]
        return scores

    def score_cohort(self, models: Rows, cohort: Iterable[Rows]) -> Iterator[Array]:
        """An SVM pins its support vectors at -1, so a speaker among its negatives gets one trained without them."""
        speakers, numbers = np.unique(self.labels["speaker"], return_inverse=True)
        fold_of = {speaker: number % _FOLDS for number, speaker in enumerate(speakers.tolist())}
        scores, folds = [], []
        for tests in cohort:
            folds.append(np.array([fold_of.get(speaker, -1) for speaker in tests["speaker"].tolist()]))
            scores.append(np.empty((len(models["bias"]), len(folds[-1])), np.float32))
            scores[-1][:, folds[-1] < 0] = self.score(models, take(tests, folds[-1] < 0))
        # Weights are far larger than scores, so the cohort is read again rather than all folds' weights held.
        for fold in sorted(set(np.concatenate(folds).tolist()) - {-1}):
            with _explaining_failure():
                allowed = self._allowed(models) & (numbers % _FOLDS != fold)
                svms = retrain_svms(models, _Vectors(self.negatives), self._whole_gram(), allowed)
            for tests, block, of_block in zip(cohort, scores, folds, strict=True):
                block[:, of_block == fold] = self.score(svms, take(tests, of_block == fold))
            del svms
        return iter(scores)

    def support(self, rows: Array) -> Array:
        """For each negative, how many SVMs it supports when the negatives in these rows are the targets."""
        gram = self._whole_gram()
        return np.asarray((nearest_points(gram[rows], gram, self._allowed(take(self.labels, rows))) > 0).sum(0))

    def _allowed(self, models: Rows) -> Array:
        return np.asarray(models["speaker"][:, None] != self.labels["speaker"])

    def _whole_gram(self) -> Array:
        gram = np.concatenate([block["product"] for block in self.gram])
        for first in range(0, len(gram), 256):  # a stripe at a time needs no second matrix
            gram[:, first : first + 256] += np.tril(gram[first : first + 256], first - 1).T
        return gram


@dataclass(frozen=True)
class _Vectors:
    """Iterates any number of times, holding one block at a time."""

    blocks: Iterable[Rows]

    def __iter__(self) -> Iterator[Array]:
        return (block["vector"] for block in self.blocks)


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except InseparableError as error:
        reason = "cannot be told from the SVM's negatives; take their audio out of the background"
        raise UnusableRowsError(error.targets, reason) from None
