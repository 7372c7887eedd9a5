"""Telling which of our background speakers a borrowed back end or cohort holds.

To leave a speaker out, a scorer compares speaker numbers, and the lender's mean nothing here. A speaker is therefore
matched by their id or, since a published system may hide that, by a session whose vector the lender has too.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from supervox.corpus import STRANGER, hash_speakers
from supervox.engine import Output, op
from supervox.extractors import Training
from supervox.models.supervectors import unit_length
from supervox.store import Blocks, Digest, Parts, Piece, Store, ids_of, kinds, read_index, rows_of
from supervox.store.lineage import ancestry
from supervox.system import Branch, Impostors, TrainedSystem, load_scorer

_SAME_SESSION = 0.9999  # a cosine that rounding allows, and that no two recordings reach


def renumber_speakers(
    training: Training, scorer: Digest, lenders: Sequence[tuple[TrainedSystem, Branch]], held_out: Collection[str]
) -> None:
    """Give the background's speakers the lender's numbers, and new ones where the lender lacks them."""
    store, background = training.on.store, training.background
    artifacts = ancestry(store, [scorer], needed_only=True)
    their_number = {session: number for digest in artifacts for session, number in _numbers_in(store, digest)}
    if not their_number:
        return
    pieces = [Piece(digest, _ids_in(store, digest)) for digest in artifacts if _has_vectors(store, digest)]
    for system, branch in ((system, branch) for system, branch in lenders if system.impostors):
        impostors = Impostors.open(store, system.impostors, system.recipe).corpus
        their_number = {**impostors.speakers[branch], **their_number}
        pieces += [piece for piece in impostors.represented.get(branch, ()) if _has_vectors(store, piece.part)]

    if lenders or pieces:
        ours = background.everyone
        spellings = ours["speaker"], hash_speakers(ours["speaker"])  # a published system may hold digests of ids
        our_number = {name: own for names in spellings for name, own in zip(names, ours["_person"], strict=True)}
        named = (row for system, _ in lenders for row in system.sessions.select("session", "speaker").rows())
        matched = _known((our_number.get(speaker), their_number.get(session)) for session, speaker in named)
    else:  # a lone artifact without vectors has only its sessions' ids to go by
        matched = _known((background.speaker_of.get(session), number) for session, number in their_number.items())
    unmatched = [name for name in background.speaker_of.keys() & held_out if background.speaker_of[name] not in matched]
    if unmatched and pieces:
        matched |= _known(_by_vector(training, scorer, unmatched, tuple(pieces), their_number))
    unused = 1 + max(their_number.values())
    background.speaker_of = {name: matched.get(own, unused + own) for name, own in background.speaker_of.items()}


def _known(pairs: Iterable[tuple[Any, Any]]) -> dict[int, int]:
    """Map our speakers' numbers to the lender's, where both are known."""
    return {own: theirs for own, theirs in pairs if theirs not in (None, STRANGER)}


def _by_vector(
    training: Training, scorer: Digest, ids: list[str], references: Parts, their_number: Mapping[str, int]
) -> Iterator[tuple[int, int]]:
    """Yield, for each of these sessions, its speaker's number and that of the reference that it equals, if any."""
    on = training.on
    tests = load_scorer(on.store, scorer).back_end.represent(on, training.sessions, ids, "shared speakers")
    speakers = [their_number.get(session, STRANGER) for session in ids_of(references)]
    job = partial(match_speakers, references=references, speakers=speakers)
    found = on.map("speaker matching", lambda piece: job(tests=piece), tests)
    for rows in rows_of(on.store, [piece for piece in found if on.can_read(piece.part)]):
        yield from zip(training.background.speakers(rows["session"]).tolist(), rows["speaker"].tolist(), strict=True)


def _has_vectors(store: Store, digest: Digest) -> bool:
    return store.header(digest).kind is kinds.VECTORS


def _numbers_in(store: Store, digest: Digest) -> Iterator[tuple[str, int]]:
    """Yield each background session or model that an artifact holds, with the number of its speaker."""
    header = store.header(digest)
    if "speaker" in header.arrays:
        is_cohort = header.kind is kinds.Z_NORM
        ids = ids_of(read_index(store, header.parents["cohort"])) if is_cohort else _ids_in(store, digest)
        yield from zip(ids, store.read(digest, ["speaker"])["speaker"].tolist(), strict=True)


def _ids_in(store: Store, digest: Digest) -> tuple[str, ...]:
    [ids] = store.read(digest, [store.header(digest).kind.rows]).values()
    return tuple(ids.tolist())


@op(kinds.TEST_SPEAKERS)
def match_speakers(store: Store, *, tests: Piece, references: Parts, speakers: list[int]) -> Output:
    ours = unit_length(tests.rows(store)["vector"])
    cosines = np.hstack([ours @ unit_length(block).T for block in Blocks(store, references).column("vector")])
    found = np.where(cosines.max(1) > _SAME_SESSION, np.array(speakers)[cosines.argmax(1)], STRANGER)
    return Output({"session": tests.ids, "speaker": found})
