"""Cosine scoring of supervectors or embeddings."""

from supervox.arrays import Array, Pairs, Rows
from supervox.backends.base import BackEnd
from supervox.models.linear import products


class Cosine(BackEnd):
    """The cosine back end."""

    name = "cosine"
    needs_unit_length = True

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        return products(models["vector"], tests["vector"], pairs)
