"""One hard-margin SVM for each model, against background negatives whose Gram matrix is computed once."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from supervox.arrays import Array, Pairs, Rows, take
from supervox.backends.base import BackEnd, Upstream, load_back_end
from supervox.corpus import Enrolment, sessions_of
from supervox.engine import (
    PART_ROWS,
    Cost,
    Engine,
    ModelSessions,
    Output,
    ScoringCost,
    Sizes,
    Work,
    map_models,
    naming,
    op,
)
from supervox.errors import UnusableRowsError
from supervox.extractors import Sessions, Training
from supervox.models.linear import products
from supervox.models.svm import InseparableError, nearest_points, retrain_svms, train_svms
from supervox.recipes import Background, TrainingSelection
from supervox.scoring.normalisation import Cohort
from supervox.settings import Settings
from supervox.spaces.space import session_points
from supervox.store import Blocks, Digest, Parts, Store, Variable, ids_of, kinds, read_index, select

SVM = kinds.declare(
    "svm",
    "The SVM back end.",
    kinds.SESSION,
    Variable("speaker", ("session",), "int64", "each negative's speaker within the background"),
    needs="space negatives gram",
)
GRAM = kinds.declare(
    "gram",
    "Rows of the Gram matrix of an SVM's negatives.",
    kinds.SESSION,
    Variable("product", ("session", "other"), "float32", "inner products of the negatives; zero above the diagonal"),
)
SUPPORT = kinds.declare(
    "support",
    "How often each candidate negative is a support vector, for a part of the background as targets.",
    Variable("uses", ("negative",), "int64", "the SVMs that it supports"),
)
SVM_MODELS = kinds.declare(
    "svm_models",
    "A part of the SVM models.",
    kinds.MODEL,
    Variable("weight", ("model", "element"), "float32", "w of the decision value w . x + b"),
    Variable("bias", ("model",), "float32", "b"),
    Variable("product", ("model", "negative"), "float32", "inner product of the model's supervector and each negative"),
    Variable("mixture", ("model", "negative"), "float32", "weights of the negatives' point nearest to the model"),
    Variable("square", ("model",), "float32", "squared length of the model's supervector"),
    kinds.SPEAKER,
    voice_data="speaker models",
)

_FOLDS = 4
_MAX_JUDGES = 2000  # SVMs whose support vectors are counted
_MODEL_ROWS = 4  # training holds several copies of each model, and its few tasks end a run
_HULL_SECONDS = 2.5e-6  # of one SVM, for each negative


class Negatives(TrainingSelection):
    max_size: int = Field(default=4000, ge=2, le=20_000)  # their Gram matrix is whole on a worker


class SvmSettings(Settings):
    negatives: Negatives = Negatives()
    keep: int | None = Field(default=None, ge=2)


class SvmBackEnd(BackEnd):
    name = "svm"
    settings_class = SvmSettings
    kind = SVM

    @classmethod
    def select(cls, background: Background) -> list[str]:
        negatives = background.draw_ids(cls.settings_in(background.design).negatives, "svm.negatives")
        # A cohort model's SVM does without its own speaker, and its Z-norm without one more.
        needed = 3 if background.design.norm.method == "zt" else 2
        background.require(
            len(set(background.speakers(negatives))) >= needed,
            f"svm.negatives selects too few speakers; at least {needed} are needed",
        )
        return negatives

    @classmethod
    def train(cls, training: Training, selected: list[str], upstream: Upstream) -> Digest:
        on, keep = training.on, cls.settings_in(training.design).keep
        extracted = upstream.extractor.extract(on, training.sessions, selected)
        negatives = session_points(on, "negatives", upstream.space, extracted)
        if keep is not None and keep < len(selected):
            with_all = _write_svm(on.aside("candidates"), training.background, upstream.space, negatives)
            negatives = _most_supportive(on, with_all, negatives, keep)
        return _write_svm(on, training.background, upstream.space, negatives)

    @classmethod
    def cost(cls, sizes: Sizes) -> ScoringCost:
        negatives = min(cls.settings_in(sizes.design).negatives.max_size, sizes.background)
        return replace(
            super().cost(sizes),
            training_seconds=_HULL_SECONDS * negatives + 300 * sizes.product_seconds,
            training_bytes=3 * sizes.block_bytes + 2 * 4 * negatives**2,
            dimensions={"negative": negatives, "other": negatives},
        )

    def enroll(self, on: Engine, sessions: Sessions, enrolment: Enrolment, title: str) -> Parts:
        extracted = self.extractor.extract(on, sessions, sessions_of(enrolment))
        return map_models(on, title, partial(enrol_svm, svm=self.digest), enrolment, extracted, _MODEL_ROWS)

    def compare(self, models: Rows, tests: Rows, pairs: Pairs | None = None) -> Array:
        scores = products(models["weight"], tests["vector"], pairs)
        scores += models["bias"][:, None] if pairs is None else models["bias"][pairs.models]
        return scores

    def compare_held_out(self, models: Rows, cohort: Cohort) -> Iterable[Array]:
        """An SVM pins its support vectors at -1, so a speaker among its negatives gets one trained without them."""
        speakers, numbers = np.unique(self.negative_speakers, return_inverse=True)
        fold_of = {speaker: number % _FOLDS for number, speaker in enumerate(speakers.tolist())}
        scores, folds = [], []
        for tests, test_speakers in cohort:
            folds.append(np.array([fold_of.get(speaker, -1) for speaker in test_speakers.tolist()]))
            scores.append(np.empty((len(models["bias"]), len(test_speakers)), np.float32))
            scores[-1][:, folds[-1] < 0] = self.compare(models, take(tests, folds[-1] < 0))
        # Weights are far larger than scores, so the cohort is read again rather than all folds' weights held.
        for fold in sorted(set(np.concatenate(folds).tolist()) - {-1}):
            allowed = self.allowed(models["speaker"]) & (numbers % _FOLDS != fold)
            with _explaining_failure():
                svms = retrain_svms(models, self.negatives, self.gram(), allowed)
            for (tests, _), block, of_block in zip(cohort, scores, folds, strict=True):
                block[:, of_block == fold] = self.compare(svms, take(tests, of_block == fold))
            del svms
        return scores

    @property
    def negatives(self) -> Iterable[Array]:
        return Blocks(self.store, read_index(self.store, self.pieces["negatives"])).column("vector")

    @property
    def negative_speakers(self) -> Array:
        return self.store.read(self.digest, ["speaker"])["speaker"]

    def allowed(self, speakers: Array) -> Array:
        """Return, as (models, negatives), where a negative is not of the model's own speaker."""
        return np.asarray(speakers[:, None] != self.negative_speakers)

    def gram(self) -> Array:
        """Return the negatives' whole Gram matrix, of which only the lower triangle is stored."""
        blocks = Blocks(self.store, read_index(self.store, self.pieces["gram"]))
        gram = np.concatenate(list(blocks.column("product")))
        for first in range(0, len(gram), 256):  # a stripe at a time needs no second matrix
            gram[:, first : first + 256] += np.tril(gram[first : first + 256], first - 1).T
        return gram


def _write_svm(on: Engine, background: Background, space: Digest, negatives: Parts) -> Digest:
    index = on.name("negatives", on.index(negatives))
    jobs = [gram_rows(negatives=index, part=part) for part in range(len(negatives))]
    gram = on.index(on.run_parts("Gram matrix", jobs, (piece.ids for piece in negatives)))
    return on.write(svm_node(space=space, negatives=index, gram=gram, speakers=background.speakers(ids_of(negatives))))


def _most_supportive(on: Engine, svm: Digest, negatives: Parts, keep: int) -> Parts:
    """Keep the negatives that most often support other background speakers' SVMs."""
    ids = np.array(ids_of(negatives))
    targets = np.arange(0, len(ids), math.ceil(len(ids) / _MAX_JUDGES))
    judges = np.array_split(targets, math.ceil(len(targets) / PART_ROWS))
    counts = on.run("support vectors", [count_support(svm=svm, rows=rows) for rows in judges])
    uses = sum((on.store.read(count)["uses"] for count in counts if on.can_read(count)), np.zeros(len(ids)))
    return select(negatives, ids[np.argsort(-uses, kind="stable")[:keep]].tolist())


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except InseparableError as error:
        reason = "cannot be told from the SVM's negatives; take their audio out of the background"
        raise UnusableRowsError(error.targets, reason) from None


def _enrolment_seconds(work: Work) -> float:
    sizes = work.sizes
    weights = sizes.scoring.dimensions["negative"] * sizes.product_seconds
    return work.rows * (sizes.scoring.training_seconds + weights + sizes.point_seconds)


_GRAM_COST = Cost(
    rows="negatives",
    seconds=lambda work: work.rows**2 * work.sizes.product_seconds / 2 / work.batch,
    dimensions=lambda work: {"session": work.rows / work.batch},
)


@op(GRAM, _GRAM_COST)
def gram_rows(store: Store, *, negatives: Digest, part: int) -> Output:
    pieces = read_index(store, negatives)
    vectors = pieces[part].rows(store)["vector"]
    earlier = [products(vectors, block["vector"]) for block in Blocks(store, pieces[:part])]
    own = np.tril(products(vectors, vectors))
    later = np.zeros((len(vectors), len(ids_of(pieces[part + 1 :]))), np.float32)
    return Output({"session": pieces[part].ids, "product": np.hstack([*earlier, own, later])})


@op(SVM)
def svm_node(store: Store, *, space: Digest, negatives: Digest, gram: Digest, speakers: Array) -> Output:
    return Output({"session": ids_of(read_index(store, negatives)), "speaker": speakers})


@op(SUPPORT, Cost(seconds=lambda work: PART_ROWS * work.sizes.scoring.training_seconds))
def count_support(store: Store, *, svm: Digest, rows: Array) -> Output:
    back_end = load_back_end(store, svm)
    gram = back_end.gram()
    mixtures = nearest_points(gram[rows], gram, back_end.allowed(back_end.negative_speakers[rows]))
    return Output({"uses": (mixtures > 0).sum(0)})


_ENROLMENT_COST = Cost(
    rows="enrolment", seconds=_enrolment_seconds, memory=lambda sizes: sizes.block_bytes + sizes.scoring.training_bytes
)


@op(SVM_MODELS, _ENROLMENT_COST, version=2)
def enrol_svm(store: Store, *, svm: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    back_end = load_back_end(store, svm)
    models = ModelSessions(store, enrolment, statistics)
    targets = back_end.space.model_vectors(models)
    with naming("models", list(enrolment)), _explaining_failure():
        return models.output(
            train_svms(targets, back_end.negatives, back_end.gram(), back_end.allowed(models.speakers))
        )
