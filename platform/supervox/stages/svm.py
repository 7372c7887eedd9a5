"""The SVM back end: the negatives' Gram matrix, once, and then models a block at a time."""

import math
from functools import partial

import numpy as np

from supervox.arrays import Array
from supervox.models.linear import products
from supervox.stages.batching import PART_ROWS, SVM_WEIGHT
from supervox.stages.enrolment import Enrolment, map_models, naming, pool_sessions
from supervox.stages.job import Job, Output, stage
from supervox.stages.loading import load_svm
from supervox.stages.runner import Runner
from supervox.store.kinds import GRAM, SUPPORT, SVM, SVM_MODELS
from supervox.store.parts import Blocks, Parts, ids_of, read_index, select
from supervox.store.store import Digest, Store

_MAX_JUDGES = 2000  # SVMs whose support vectors are counted


def train_svm(runner: Runner, space: Digest, negatives: Parts, speakers: Array, keep: int | None = None) -> Job:
    """With `keep`, only so many negatives stay: those that most often support other background speakers' SVMs."""
    if keep is not None and keep < len(speakers):
        every = runner.run_here(train_svm(runner.aside("candidates"), space, negatives, speakers))
        targets = np.arange(0, len(speakers), math.ceil(len(speakers) / _MAX_JUDGES))
        judges = np.array_split(targets, math.ceil(len(targets) / PART_ROWS))
        counts = runner.map("support vectors", [count_support(svm=every, rows=rows) for rows in judges])
        uses = sum((runner.store.read(each)["uses"] for each in counts if runner.has(each)), np.zeros(len(speakers)))
        kept = np.sort(np.argsort(-uses, kind="stable")[:keep])
        return train_svm(runner, space, select(negatives, np.array(ids_of(negatives))[kept].tolist()), speakers[kept])
    index = runner.name("negatives", runner.index(negatives))
    jobs = [gram_rows(negatives=index, part=at) for at in range(len(negatives))]
    gram = runner.map_rows("Gram matrix", jobs, [piece.ids for piece in negatives])
    return svm_node(space=space, negatives=index, gram=runner.index(gram), speakers=speakers)


def enrol_svms(runner: Runner, title: str, svm: Digest, enrolment: Enrolment, statistics: Parts) -> Parts:
    return map_models(runner, title, partial(enrol_svm, svm=svm), enrolment, statistics, SVM_WEIGHT)


@stage(GRAM)
def gram_rows(store: Store, *, negatives: Digest, part: int) -> Output:
    pieces = read_index(store, negatives)
    vectors = pieces[part].rows(store)["vector"]
    earlier = [products(vectors, block["vector"]) for block in Blocks(store, pieces[:part])]
    later = np.zeros((len(vectors), len(ids_of(pieces[part + 1 :]))), np.float32)
    return Output(
        {"session": pieces[part].ids, "product": np.hstack([*earlier, np.tril(products(vectors, vectors)), later])}
    )


@stage(SVM)
def svm_node(store: Store, *, space: Digest, negatives: Digest, gram: Digest, speakers: Array) -> Output:
    return Output({"session": ids_of(read_index(store, negatives)), "speaker": speakers})


@stage(SUPPORT)
def count_support(store: Store, *, svm: Digest, rows: Array) -> Output:
    return Output({"uses": load_svm(store, svm).support(rows)})


@stage(SVM_MODELS, version=2)
def enrol_svm(store: Store, *, svm: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    with naming("models", list(enrolment)):
        return Output(
            {"model": list(enrolment), **load_svm(store, svm).enrol(pool_sessions(store, enrolment, statistics))}
        )
