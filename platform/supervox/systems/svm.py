"""The GMM-SVM back end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Rows
from supervox.models.linear import listed_products
from supervox.models.svm import InseparableError, train_svms
from supervox.systems.interface import Pairs, UnusableModelsError
from supervox.systems.space import Space


@dataclass(frozen=True, eq=False)
class Svm:
    space: Space
    negatives: Iterable[Rows]  # blocks of `vector`
    gram: Iterable[Rows]  # blocks of `product`: the rows of the Gram matrix's lower triangle

    def represent(self, statistics: Rows) -> Rows:
        return self.space.represent(statistics)

    def enrol(self, statistics: Rows) -> Rows:
        gram = np.concatenate([block["product"] for block in self.gram])
        gram += np.tril(gram, -1).T
        try:
            weights, biases = train_svms(self.space.vectors(statistics), _Vectors(self.negatives), gram)
        except InseparableError as error:
            reason = "cannot be told from the SVM's negatives; take their audio out of the background"
            raise UnusableModelsError(error.targets, reason) from None
        return {"weight": weights, "bias": biases}

    def score(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        weights, biases, vectors = models["weight"], models["bias"], tests["vector"]
        if pairs is None:
            return np.asarray(weights @ vectors.T + biases[:, None])
        return np.asarray(listed_products(weights, vectors, *pairs) + biases[pairs.models])


@dataclass(frozen=True)
class _Vectors:
    """Iterates any number of times, holding one block at a time."""

    blocks: Iterable[Rows]

    def __iter__(self) -> Iterator[Array]:
        return (block["vector"] for block in self.blocks)
