"""From sessions' frames to what a back end takes, and from a model's sessions to one row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from supervox.arrays import Array, Rows, ragged
from supervox.models.factors import Factors
from supervox.models.gmm import Gmm


@dataclass(frozen=True, eq=False)
class Encoder:
    ubm: Gmm
    extractor: Factors | None = None
    isv: Factors | None = None
    relevance: float = 0  # that `isv` was trained for

    def encode(self, features: Sequence[Array] | Array) -> Rows:
        return self.refine(statistics_of(self.ubm, features))

    def refine(self, statistics: Rows) -> Rows:
        """Each session's i-vector as its `embedding`, or its statistics without session variability."""
        count, centred = statistics["count"], statistics["centred"]
        if self.extractor:
            return {"embedding": self.extractor.means(count, centred)}
        return {"count": count, "centred": self.isv.compensate(count, centred, self.relevance) if self.isv else centred}


def statistics_of(ubm: Gmm, features: Sequence[Array] | Array) -> Rows:
    count, centred = map(np.array, zip(*map(ubm.statistics, features), strict=True))
    return {"count": count, "centred": centred}


def pool(blocks: Iterable[tuple[Rows, Sequence[Sequence[int]]]], speakers: Array) -> Rows:
    """A row for each model, from blocks of sessions with the models that each session enrols.

    Statistics are summed. Embeddings stay apart, in `embeddings`.
    """
    pooled: Rows = {"speaker": speakers}
    embeddings: list[list[Array]] = [[] for _ in speakers]
    for sessions, models_of in blocks:
        for name in sessions.keys() & {"count", "centred"}:
            if name not in pooled:
                pooled[name] = np.zeros((len(speakers), *sessions[name].shape[1:]), np.float32)
            for value, models in zip(sessions[name], models_of, strict=True):
                for model in models:
                    pooled[name][model] += value
        for value, models in zip(sessions.get("embedding", ()), models_of, strict=False):
            for model in models:
                embeddings[model].append(value)
    return pooled | ({"embeddings": ragged(map(np.array, embeddings))} if embeddings[0] else {})
