"""What the stages cost, estimated from sizes alone: time on one core, bytes stored and a worker's memory."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from supervox.models.em import sample_size
from supervox.recipes.design import Design
from supervox.stages.batching import PART_ROWS
from supervox.store.cache import CACHE_BYTES
from supervox.store.schema import Kind

if TYPE_CHECKING:
    from supervox.stages.features import Source

MAX_WHOLE_BYTES = 200 << 20
"""Of the vectors that NAP holds on one worker."""

# One core of the slower machine in docs/performance.md.
_FLOPS = 35e9
_BYTES_PER_SECOND = 500e6
_FRAMES_PER_SECOND = 170_000  # of the front end, from uncompressed audio; with the Wiener filter, half as many
_HULL_SECONDS = 2.5e-6  # of one SVM, for each negative
_CODE_SECONDS = 1e-3

_PROCESS_BYTES = 350 << 20
_NAP_ROUNDS = 6
_NARROW_TILE = 4096 * 8192  # trials at most, with embeddings
_TILE_MODELS = 512, 2048  # at most, and for GMM-UBM


@dataclass(frozen=True)
class Sizes:
    """One branch: its design, and what it is given."""

    design: Design
    background: int
    """The sessions that train it."""
    sessions: int
    """All that the command reads."""
    part_rows: int = 1
    """The most sessions in a part of features."""
    part_seconds: float = 0
    longest_file: int = 0  # bytes, decoded
    width: int = 0  # of outside embeddings

    @property
    def means(self) -> int:
        """The size of a session's statistics."""
        return self.design.ubm.components * self.design.frontend.dimensions * (self.design.vectors != "embeddings")

    @property
    def elements(self) -> int:
        return self.design.vector_size(self.width)

    @property
    def factors(self) -> int:
        return self.design.ivectors.rank if self.design.vectors == "ivectors" else self.design.isv.rank

    @property
    def negatives(self) -> int:
        return min(self.design.svm.negatives.max_size, self.background) * (self.design.backend == "svm")

    @property
    def z_cohort(self) -> int:
        return min(self.design.norm.z_cohort.max_size, self.background)

    @property
    def t_cohort(self) -> int:
        return min(self.design.norm.t_cohort.max_size, self.background)

    @property
    def background_atoms(self) -> int:
        sparse = self.design.sparse
        return min(sparse.background.max_size * sparse.atoms.most, self.background) * (self.design.backend == "sparse")


def part_sizes(sources: Sequence["Source"], usual_seconds: float) -> tuple[int, float, int]:
    """Bounds for the last three fields of `Sizes`. A file's sessions stay in one part, however long."""
    seconds, counts = Counter[str](), Counter(source.segment.file for source in sources)
    for source in sources:
        seconds[source.segment.file] += math.ceil(source.seconds) + 1
    longest = max(2 * usual_seconds, *seconds.values(), 0)
    typical = seconds.total() / max(len(sources), 1)
    rows = max(min(len(sources), math.ceil(2 * usual_seconds / max(typical, 1))), *counts.values(), 1)
    # Decoded, a sample takes 4 bytes for the 1 of mu-law; compressed files are judged by their sessions, at 16 kHz.
    decoded = max((max(4 * source.size, round(64_000 * source.seconds)) for source in sources), default=0)
    return rows, min(longest, seconds.total()), decoded


def memory_by_stage(sizes: Sizes) -> dict[str, int]:
    """The most that a worker holds during each stage that needs much, its cache included."""
    design, vector = sizes.design, 4 * sizes.elements
    frames = 2 * design.frontend.dimensions * sizes.part_seconds * 1000 / design.frontend.shift_ms
    block, gram = min(2 * PART_ROWS, sizes.sessions) * vector, 2 * 4 * sizes.negatives**2
    models = min(_TILE_MODELS[design.backend == "gmm"], sizes.sessions) * vector + sizes.background_atoms * (
        vector + 8 * sizes.background_atoms
    )
    factors = 4 * sizes.factors * (design.ubm.components * sizes.factors / 2 + sizes.means)
    whole = min(MAX_WHOLE_BYTES, vector * sizes.background * (1 + len(design.variants)))
    narrow = design.vectors != "supervectors"
    tasks = {
        "extract": 2 * sizes.longest_file + 3 * frames,
        "augment": (6 * sizes.longest_file + 3 * frames) * bool(design.variants),
        "grow_ubm": 3 * 4 * design.frontend.dimensions * sample_size(design.ubm.components) * bool(sizes.means),
        "accumulate": frames + 4 * 4 * sizes.part_rows * sizes.means,
        # Two models are kept, and up to eight tasks' sums wait to be added.
        "factor_pass": 12 * factors + 4 * PART_ROWS * (sizes.factors**2 + 3 * sizes.means) * bool(factors),
        "find_nuisance": (28 * (design.nap_rank + 8) * vector + 2 * block + whole) * bool(design.nap_rank),
        "embed": 4 * block,
        "enrol_svm": 4 * block + gram,
        "z_moments": (2 * models + (3 * block + gram) * bool(sizes.negatives)) * design.norm.uses_z,
        "score": 2 * models + block + frames + 3 * 4 * min(_NARROW_TILE, sizes.sessions**2) * narrow,
    }
    cache = min(CACHE_BYTES, 3 * 4 * max(sizes.means, sizes.elements) * sizes.sessions)
    return {stage: round(_PROCESS_BYTES + cache + held) for stage, held in tasks.items()} | {"": _PROCESS_BYTES + cache}


def seconds_of(stage: str, sizes: Sizes, rows: int, frames: int, trials: int) -> float:
    """For a job on so many sessions or models, with so many frames in all."""
    design, product = sizes.design, 2 * sizes.elements / _FLOPS
    read, posteriors = 4 * sizes.elements / _BYTES_PER_SECOND, 5.6 * sizes.means / _FLOPS
    factors = sizes.factors * (design.ubm.components * sizes.factors + 2 * sizes.means + 2 * sizes.factors**2) / _FLOPS
    svm = _HULL_SECONDS * sizes.negatives + 300 * product
    per_trial = {
        "sparse": _CODE_SECONDS,
        "gmm": frames / max(rows, 1) * 3 * design.gmm.top * product / design.ubm.components,
        "own_gmm": frames / max(rows, 1) * posteriors * design.own_gmm.components / design.ubm.components,
    }.get(design.backend, product + read / PART_ROWS)
    nap = 2 * design.nap_rank * product
    by_stage = {
        "extract": frames * (1 + design.frontend.wiener) / _FRAMES_PER_SECOND,
        "augment": 1.5 * frames * (1 + design.frontend.wiener) / _FRAMES_PER_SECOND,
        "factor_pass": 2 * rows * factors,
        "count_support": PART_ROWS * svm,
        **dict.fromkeys(("extract_ivectors", "compensate"), rows * factors),
        "sample_frames": frames * 2 * design.frontend.dimensions / _BYTES_PER_SECOND,
        "grow_ubm": 6 * sample_size(design.ubm.components) * posteriors,
        "em_pass": 1.15 * frames * posteriors,
        "find_nuisance": rows * _NAP_ROUNDS * (nap + 3 * read),
        **dict.fromkeys(("embed", "represent", "adapt"), rows * (nap + 3 * read)),
        "gram_rows": rows * sizes.negatives * product / 2,
        "enrol_svm": rows * (svm + sizes.negatives * product + nap + 3 * read),
        "z_moments": rows * (4 * svm * bool(sizes.negatives) + sizes.z_cohort * per_trial),
        "train_own_gmms": 16 * frames * posteriors * design.own_gmm.components / design.ubm.components,
        **dict.fromkeys(("accumulate", "choose_components", "make_atoms"), frames * posteriors + rows * read),
        **dict.fromkeys(("t_moments", "t_scores"), rows * sizes.t_cohort * per_trial),
        **dict.fromkeys(("score_matrix", "score_pairs"), rows * read + trials * per_trial),
    }
    return 0.005 + by_stage.get(stage, 0)


def bytes_of(kind: Kind, sizes: Sizes, known: Mapping[str, float]) -> int:
    """An artifact's size, given the dimensions that follow from the job."""
    design = sizes.design
    dimensions = {
        "component": design.ubm.components,
        "dimension": design.frontend.dimensions,
        **dict.fromkeys(("element", "value"), sizes.elements),
        "factor": sizes.factors,
        "rank": design.nap_rank,
        "top": design.gmm.top,
        "member": sizes.t_cohort,
        "negative": sizes.negatives,
        "other": sizes.negatives or sizes.elements,
        **known,
    }
    widths = {"str": 24, "float16": 2, "uint16": 2, "float32": 4}
    return round(
        sum(
            widths.get(variable.dtype, 8) * math.prod(dimensions.get(name, 1) for name in variable.dimensions)
            for variable in kind.variables
        )
    )
