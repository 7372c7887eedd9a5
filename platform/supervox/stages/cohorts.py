"""Cohort normalisation: what each model's scores are measured against."""

from dataclasses import replace

from supervox.stages.enrolment import naming_models
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_normalised
from supervox.stages.runner import Runner
from supervox.store.kinds import NORMALISED, Z_MOMENTS
from supervox.store.parts import Parts, Piece
from supervox.store.store import Digest, Store


def add_z_moments(runner: Runner, system: Digest, models: Parts) -> Parts:
    moments = runner.map("Z-norm", [z_moments(system=system, models=piece) for piece in models])
    return tuple(
        replace(piece, additions=(*piece.additions, each)) for piece, each in zip(models, moments, strict=True)
    )


@stage(NORMALISED)
def normalised_node(_store: Store, *, inner: Digest, z_cohort: Digest) -> Output:
    return Output()


@stage(Z_MOMENTS)
def z_moments(store: Store, *, system: Digest, models: Piece) -> Output:
    with naming_models(models.ids):
        return Output({"model": models.ids, **load_normalised(store, system).impostor_moments(models.rows(store))})
