"""Outside embeddings to stored parts, named by their content. They are small, so the driver writes them."""

from collections.abc import Sequence

from supervox.arrays import Array
from supervox.corpus.embeddings.matching import MatchedEmbeddings
from supervox.stages.batching import cut
from supervox.stages.job import Output, stage
from supervox.stages.runner import Runner
from supervox.storage.overlap import overlapped
from supervox.store.kinds import EMBEDDINGS
from supervox.store.parts import Parts, Piece
from supervox.store.store import Store

_PART_ROWS = 1024


def store_embeddings(runner: Runner, found: MatchedEmbeddings, rows: Sequence[int]) -> Parts:
    def write(some: tuple[int, ...]) -> Piece:
        names = tuple(found.ids[row] for row in some)
        return Piece(runner.run_here(keep_embeddings(sessions=names, vectors=found.vectors[list(some)])), names)

    return tuple(overlapped(write, cut(rows, found.ids.__getitem__, lambda _: 1, _PART_ROWS)))


@stage(EMBEDDINGS)
def keep_embeddings(_store: Store, *, sessions: tuple[str, ...], vectors: Array) -> Output:
    return Output({"session": sessions, "embedding": vectors})
