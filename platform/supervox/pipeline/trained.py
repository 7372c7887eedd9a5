"""The root of a stored system: its recipe, its branches, its calibration and whom it was trained on."""

from dataclasses import dataclass

import polars as pl

from supervox.corpus.lists.protocol import with_speakers
from supervox.errors import SupervoxError
from supervox.frontend.features import FrontEnd
from supervox.pipeline.branches import Branch
from supervox.pipeline.stored import open_stored
from supervox.recipes.recipe import Recipe
from supervox.stages.roots import system_node
from supervox.stages.runner import Runner
from supervox.store.kinds import SYSTEM
from supervox.store.store import Digest, Store


@dataclass(frozen=True, eq=False)
class Trained:
    digest: Digest
    recipe: Recipe
    branches: dict[Branch, Digest]
    calibration: Digest | None
    impostors: Digest | None
    sessions: pl.DataFrame  # session, speaker, audio
    pieces: dict[str, Digest]
    origin: str
    """The digest of the system as it was trained, which publishing keeps."""

    def gendered_ubms(self, store: Store) -> dict[FrontEnd, dict[str, Digest]]:
        """A female and a male UBM for each front end that has both."""
        found: dict[FrontEnd, dict[str, Digest]] = {}
        for member, route, _ in sorted(self.branches):
            both = {gender: self.branches.get(Branch(member, route, gender)) for gender in "fm"}
            ubms = {gender: open_stored(store, digest).pieces["ubm"] for gender, digest in both.items() if digest}
            if len(ubms) == 2:
                found.setdefault(self.recipe.design(member, route).frontend, ubms)
        return found


def save_system(
    runner: Runner,
    recipe: Recipe,
    branches: dict[Branch, Digest],
    calibration: Digest | None,
    impostors: Digest | None,
    trained_on: pl.DataFrame,
    pieces: dict[str, Digest],
) -> Trained:
    sessions, speakers = (column.to_list() for column in with_speakers(trained_on).fill_null(""))
    audio = trained_on["audio"].fill_null("").to_list()
    roots = {"/".join(branch): digest for branch, digest in branches.items()}
    job = system_node(
        recipe=recipe,
        sessions=sessions,
        speakers=speakers,
        audio=audio,
        pieces=pieces,
        calibration=calibration,
        impostors=impostors,
        **roots,
    )
    return open_system(runner.store, runner.name("system", runner.run_here(job)))


def open_system(store: Store, digest: Digest) -> Trained:
    header = store.header(digest)
    if header.kind is not SYSTEM:
        raise SupervoxError(f"{header.location} holds {header.kind.name}, not a trained system")
    sessions = pl.DataFrame({name: values.tolist() for name, values in store.read(digest).items()})
    return Trained(
        digest,
        Recipe(**header.settings["recipe"]),
        {Branch(*role.split("/")): root for role, root in header.parents.items() if "/" in role},
        header.parents.get("calibration"),
        header.parents.get("impostors"),
        sessions.with_columns(pl.col("speaker", "audio").replace("", None)),
        {name: Digest(text) for name, text in header.summary["pieces"].items()},
        header.summary.get("origin", digest),
    )
