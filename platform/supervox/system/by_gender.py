"""The node that gives each model to the branch of its gender, and the detector that tells gender by the voice."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from supervox.arrays import Array
from supervox.engine import Engine, Output, op
from supervox.errors import SupervoxError, listing
from supervox.extractors.ubm import load_ubm
from supervox.recipes import Input
from supervox.scoring.gender import gender_llr
from supervox.store import Digest, Piece, Store, ids_of, kinds, rows_of, select
from supervox.system.node import Fork
from supervox.system.table import Branch, Corpus, Table

_FAULTS = {"": "have no gender", "fm": "mix sessions of both genders"}


class ByGender(Fork):
    """A model's gender is that of its sessions. A test goes to both branches, since its speaker is unknown."""

    def choose_models(self, models: Table, among: Array) -> Mapping[str, Array]:
        genders = np.array(["".join(values) for values in models.columns["gender"]])
        messages = []
        for gender in sorted(set(genders[among].tolist()) - self.children.keys()):
            fault = _FAULTS.get(gender, f"are of gender {gender}, which the background lacks")
            messages.append(f"These models {fault}: {listing(models.names(among & (genders == gender)))}")
        if messages:
            raise SupervoxError("\n".join([*messages, "Mend their gender, or train with ubm.by_gender=false"]))
        return {gender: among & (genders == gender) for gender in self.children}


def gendered_branches(branches: Collection[Branch]) -> list[Branch]:
    """Return the female branches that have a male one beside them. The UBMs of the first judge every session."""
    return sorted(branch for branch in branches if branch.gender == "f" and branch._replace(gender="m") in branches)


@dataclass(frozen=True)
class GenderDetector:
    """A female and a male UBM of one front end."""

    input: Input
    female: Digest
    male: Digest

    def measure(self, on: Engine, corpus: Corpus, table: Table) -> Table:
        """Add each row's `gender_llrs`, as the mean over its sessions."""
        features = select(corpus.features[self.input].parts, set().union(*table.sessions))
        parts = on.map(
            "genders", lambda piece: compare_genders(female=self.female, male=self.male, features=piece), features
        )
        llrs = (llr for rows in rows_of(on.store, parts) for llr in rows["gap"].tolist())
        llr_of = dict(zip(ids_of(parts), llrs, strict=True))
        return replace(table, gender_llrs=np.array([fmean(map(llr_of.__getitem__, row)) for row in table.sessions]))


@op(kinds.GENDER_GAPS)
def compare_genders(store: Store, *, female: Digest, male: Digest, features: Piece) -> Output:
    ubms = load_ubm(store, female), load_ubm(store, male)
    llrs = [gender_llr(*ubms, frames) for frames in features.rows(store)["features"]]
    return Output({"session": features.ids, "gap": llrs})
