"""The SVM back end: the negatives' Gram matrix, once, and then models a block at a time."""

from collections.abc import Mapping

import numpy as np

from supervox.arrays import Array
from supervox.stages.enrolment import Enrolment, model_blocks, naming_models, pool_statistics
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_svm
from supervox.stages.runner import Runner
from supervox.stages.speakers import number_speakers
from supervox.store.kinds import GRAM, SVM, SVM_MODELS
from supervox.store.parts import Blocks, Parts, ids_of, read_index
from supervox.store.store import Digest, Store

_FOLDS = 4


def train_svm(runner: Runner, space: Digest, negatives: Parts, speaker_of: Mapping[str, str]) -> Digest:
    index = runner.name("negatives", runner.index(negatives))
    jobs = [gram_rows(negatives=index, part=at) for at in range(len(negatives))]
    gram = runner.map_rows("Gram matrix", jobs, [piece.ids for piece in negatives])
    folds = number_speakers(negatives, speaker_of) % _FOLDS
    return runner.run_here(svm_node(space=space, negatives=index, gram=runner.index(gram), folds=folds))


def enrol_svms(runner: Runner, svm: Digest, enrolment: Enrolment, statistics: Parts) -> Parts:
    blocks = list(model_blocks(enrolment, statistics))
    jobs = [enrol_svm(svm=svm, enrolment=models, statistics=needed) for models, needed in blocks]
    return runner.map_rows("models", jobs, [list(models) for models, _ in blocks])


@stage(GRAM)
def gram_rows(store: Store, *, negatives: Digest, part: int) -> Output:
    pieces = read_index(store, negatives)
    vectors = pieces[part].rows(store)["vector"]
    earlier = [vectors @ block["vector"].T for block in Blocks(store, pieces[:part])]
    later = np.zeros((len(vectors), len(ids_of(pieces[part + 1 :]))), np.float32)
    return Output({"session": pieces[part].ids, "product": np.hstack([*earlier, np.tril(vectors @ vectors.T), later])})


@stage(SVM)
def svm_node(store: Store, *, space: Digest, negatives: Digest, gram: Digest, folds: Array) -> Output:
    return Output({"session": ids_of(read_index(store, negatives)), "fold": folds})


@stage(SVM_MODELS)
def enrol_svm(store: Store, *, svm: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    with naming_models(list(enrolment)):
        return Output(
            {"model": list(enrolment), **load_svm(store, svm).enrol(pool_statistics(store, enrolment, statistics))}
        )
