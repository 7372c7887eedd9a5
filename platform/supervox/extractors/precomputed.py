"""The extractor of embeddings that another program made. They are small, so the driver stores them."""

from collections.abc import Collection, Sequence

from supervox.arrays import Array
from supervox.corpus.embeddings.matching import MatchedEmbeddings
from supervox.engine import Engine, Output, cut, op
from supervox.extractors.base import Encoding, Extractor, Sessions, Training
from supervox.recipes import Design, Input, OutsideEmbeddings
from supervox.storage import overlapped
from supervox.store import Digest, Parts, Piece, Store, kinds, select

_PART_ROWS = 1024


class Precomputed(Extractor):
    name = "embeddings"
    settings_class = OutsideEmbeddings
    kind = kinds.EMBEDDINGS

    @classmethod
    def input(cls, design: Design) -> Input:
        settings: OutsideEmbeddings = cls.settings_in(design)
        return settings

    @classmethod
    def width(cls, design: Design, outside_width: int) -> int:
        return outside_width

    @classmethod
    def check(cls, design: Design) -> None:
        super().check(design)
        if design.variants:
            raise ValueError("augment needs audio, not outside embeddings")

    @classmethod
    def train(cls, training: Training, selected: None, ubm: Digest | None) -> Encoding:
        return Encoding()

    @classmethod
    def made(cls, store: Store, encoding: Encoding) -> bool:
        return not any(encoding)

    def extract(self, on: Engine, sessions: Sessions, ids: Collection[str]) -> Parts:
        return select(sessions.features.parts, ids)


def store_embeddings(on: Engine, embeddings: MatchedEmbeddings, rows: Sequence[int]) -> Parts:
    """Store these rows in parts that are named by their content."""

    def write(part: tuple[int, ...]) -> Piece:
        ids = tuple(embeddings.ids[row] for row in part)
        return Piece(on.write(keep_embeddings(sessions=ids, vectors=embeddings.vectors[list(part)])), ids)

    return tuple(overlapped(write, cut(rows, embeddings.ids.__getitem__, lambda _: 1, _PART_ROWS)))


@op(kinds.EMBEDDINGS)
def keep_embeddings(_store: Store, *, sessions: tuple[str, ...], vectors: Array) -> Output:
    return Output({"session": sessions, "embedding": vectors})
