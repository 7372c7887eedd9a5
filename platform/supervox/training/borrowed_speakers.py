"""Telling which of our background speakers a borrowed back end or cohort holds.

To leave a speaker out, a scorer compares speaker numbers, and the lender's mean nothing here. A speaker is therefore
matched by their id or, since a published system may hide that, by a session whose vector the lender has too.
"""

from collections.abc import Collection, Iterator, Sequence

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
    on, background = training.on, training.background
    artifacts = ancestry(on.store, [scorer], needed_only=True)
    their_number = {session: number for at in artifacts for session, number in _numbers_in(on.store, at)}
    if not their_number:
        return
    vectors = [Piece(at, _ids_in(on.store, at)) for at in artifacts if on.store.header(at).kind is kinds.VECTORS]
    for system, branch in lenders:
        if system.impostors:
            impostors = Impostors.open(on.store, system.impostors, system.recipe).corpus
            their_number = {**impostors.speakers[branch], **their_number}
            vectors += [
                at for at in impostors.represented.get(branch, ()) if "vector" in on.store.header(at.part).arrays
            ]

    ours = background.everyone
    number_of = dict(zip([*ours["speaker"], *hash_speakers(ours["speaker"])], [*ours["_person"]] * 2, strict=True))
    named = (row for system, _ in lenders for row in system.sessions.select("session", "speaker").iter_rows())
    pairs = [(number_of.get(speaker), their_number.get(session, STRANGER)) for session, speaker in named]
    if not (lenders or vectors):  # a lone artifact without vectors has only its sessions' ids to go by
        pairs = [(background.speaker_of.get(session), number) for session, number in their_number.items()]
    matched = {own: theirs for own, theirs in pairs if theirs != STRANGER}

    known = background.speaker_of
    unmatched = [session for session in held_out if session in known and known[session] not in matched]
    if unmatched and vectors:
        tests = load_scorer(on.store, scorer).back_end.represent(on, training.sessions, unmatched, "shared speakers")
        speakers = [their_number.get(session, STRANGER) for session in ids_of(vectors)]
        found = on.map(
            "speaker matching", lambda at: match_speakers(tests=at, references=tuple(vectors), speakers=speakers), tests
        )
        for rows in rows_of(on.store, [piece for piece in found if on.can_read(piece.part)]):
            pairs = list(zip(background.speakers(rows["session"]).tolist(), rows["speaker"].tolist(), strict=True))
            matched |= {own: theirs for own, theirs in pairs if theirs != STRANGER}
    unused = 1 + max(their_number.values())
    background.speaker_of = {session: matched.get(number, unused + number) for session, number in known.items()}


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
