"""The SVM back end: the negatives' Gram matrix, once, and then models a block at a time."""

from functools import partial

import numpy as np

from supervox.arrays import Array
from supervox.stages.enrolment import Enrolment, map_models, naming, pool_statistics
from supervox.stages.job import Output, stage
from supervox.stages.loading import load_svm
from supervox.stages.runner import Runner
from supervox.store.kinds import GRAM, SVM, SVM_MODELS
from supervox.store.parts import Blocks, Parts, ids_of, read_index
from supervox.store.store import Digest, Store


def train_svm(runner: Runner, space: Digest, negatives: Parts, speakers: Array) -> Digest:
    index = runner.name("negatives", runner.index(negatives))
    jobs = [gram_rows(negatives=index, part=at) for at in range(len(negatives))]
    gram = runner.map_rows("Gram matrix", jobs, [piece.ids for piece in negatives])
    return runner.run_here(svm_node(space=space, negatives=index, gram=runner.index(gram), speakers=speakers))


def enrol_svms(runner: Runner, title: str, svm: Digest, enrolment: Enrolment, statistics: Parts) -> Parts:
    return map_models(runner, title, partial(enrol_svm, svm=svm), enrolment, statistics)


@stage(GRAM)
def gram_rows(store: Store, *, negatives: Digest, part: int) -> Output:
    pieces = read_index(store, negatives)
    vectors = pieces[part].rows(store)["vector"]
    earlier = [vectors @ block["vector"].T for block in Blocks(store, pieces[:part])]
    later = np.zeros((len(vectors), len(ids_of(pieces[part + 1 :]))), np.float32)
    return Output({"session": pieces[part].ids, "product": np.hstack([*earlier, np.tril(vectors @ vectors.T), later])})


@stage(SVM)
def svm_node(store: Store, *, space: Digest, negatives: Digest, gram: Digest, speakers: Array) -> Output:
    return Output({"session": ids_of(read_index(store, negatives)), "speaker": speakers})


@stage(SVM_MODELS, version=2)
def enrol_svm(store: Store, *, svm: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    with naming("models", list(enrolment)):
        return Output(
            {"model": list(enrolment), **load_svm(store, svm).enrol(pool_statistics(store, enrolment, statistics))}
        )
