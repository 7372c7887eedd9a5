"""The GMM-SVM back end."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from supervox.arrays import Array, Rows, take
from supervox.models.linear import listed_products
from supervox.models.svm import InseparableError, held_out_scores, train_svms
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
        weights, biases, vectors = models["weight"], models["bias"], tests["vector"]
        if pairs is None:
            return np.asarray(weights @ vectors.T + biases[:, None])
        return np.asarray(listed_products(weights, vectors, *pairs) + biases[pairs.models])

    def score_cohort(self, models: Rows, cohort: Iterable[Rows]) -> Iterator[Array]:
        held_out = cache(partial(self._held_out_scores, models))
        column_of = {session: column for column, session in enumerate(self.labels["session"].tolist())}
        for tests in cohort:
            columns = np.array([column_of.get(session, -1) for session in tests["session"].tolist()])
            if (columns < 0).all():
                yield self.score(models, tests)
                continue
            scores = held_out()[:, columns]
            scores[:, columns < 0] = self.score(models, take(tests, columns < 0))
            yield scores

    def _held_out_scores(self, models: Rows) -> Array:
        folds = np.unique(self.labels["speaker"], return_inverse=True)[1] % _FOLDS
        with _explaining_failure():
            return held_out_scores(models, self._whole_gram(), folds, self._allowed(models))

    def _allowed(self, models: Rows) -> Array:
        return np.asarray(models["speaker"][:, None] != self.labels["speaker"])

    def _whole_gram(self) -> Array:
        gram = np.concatenate([block["product"] for block in self.gram])
        gram += np.tril(gram, -1).T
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
