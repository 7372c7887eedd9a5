"""What an artifact is made of and was made from."""

from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from graphlib import TopologicalSorter

from supervox.storage import overlapped
from supervox.store.kinds import INDEX
from supervox.store.store import Digest, Store

type Edges = dict[Digest, list[Digest]]

_ID_VARIABLES = "session", "model", "id", "candidate"


def needs(store: Store, digest: Digest) -> list[Digest]:
    """The artifacts without which this one cannot be used."""
    header = store.header(digest)
    if header.kind is INDEX:
        return list(map(Digest, store.read(digest, ["digest"])["digest"].ravel().tolist()))
    return list(header.needs.values())


def parents(store: Store, digest: Digest) -> list[Digest]:
    """The artifacts that this one needs, was computed from or names as its pieces. They may be in another store."""
    header = store.header(digest)
    listed = [*header.attributes["parents"].values(), *header.summary.get("pieces", {}).values()]
    texts = (text for each in listed for text in ([each] if isinstance(each, str) else each))
    return list(dict.fromkeys([*needs(store, digest), *map(Digest, texts)]))


def ancestry(store: Store, roots: Iterable[Digest], *, needed_only: bool = False, lenient: bool = False) -> Edges:
    """The roots and all before them, each with its parents. Needed ones must be there, unless `lenient`."""
    holds = cache(store.holds)

    def present(digest: Digest) -> list[Digest]:
        required = set() if lenient else set(needs(store, digest))
        return [each for each in parents(store, digest) if each in required or holds(each)]

    return walk(roots, partial(needs, store) if needed_only else present)


def walk(roots: Iterable[Digest], step: Callable[[Digest], list[Digest]], at_once: int = 32) -> Edges:
    edges: Edges = {}
    frontier = list(dict.fromkeys(roots))
    while frontier:
        edges.update(zip(frontier, found := overlapped(step, frontier, at_once), strict=True))
        frontier = list(dict.fromkeys(each for listed in found for each in listed if each not in edges))
    return edges


def descendants(edges: Edges, sources: Collection[Digest]) -> set[Digest]:
    """Not the sources themselves, unless one descends from another."""
    found: set[Digest] = set()
    for digest in TopologicalSorter(edges).static_order():
        if any(parent in sources or parent in found for parent in edges.get(digest, ())):
            found.add(digest)
    return found


def names_any(store: Store, digest: Digest, ids: Collection[str]) -> bool:
    """Whether the artifact has a row for any of these sessions or models."""
    variables = [each.name for each in store.header(digest).kind.variables if each.name in _ID_VARIABLES]
    return any(not frozenset(ids).isdisjoint(each.ravel().tolist()) for each in store.read(digest, variables).values())
