"""The sizes of a run, and the terms in which each op declares what it costs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from supervox.engine.partition import PART_ROWS
from supervox.recipes import Design
from supervox.store.cache import CACHE_BYTES

# These are of one core of the slower machine in docs/performance.md.
FLOPS = 35e9
BYTES_PER_SECOND = 500e6

_PROCESS_BYTES = 350 << 20


@dataclass(frozen=True)
class ScoringCost:
    """What a back end adds to the ops that all back ends share."""

    trial_seconds: float
    tile_bytes: float
    """What a worker holds of a tile's models."""
    training_seconds: float = 0
    """The time to train one model against the background, which Z-norm may repeat."""
    training_bytes: float = 0
    dimensions: Mapping[str, int] = field(default_factory=dict)
    """The sizes of the dimensions that only this back end's kinds have."""


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """One branch's design, and how much it is given."""

    design: Design
    background: int
    """The sessions that train the branch."""
    sessions: int
    """The sessions that the command reads."""
    part_rows: int = 1
    part_seconds: float = 0
    longest_file_bytes: int = 0
    outside_width: int = 0
    session_frames: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def means(self) -> int:
        """The size of a session's Baum-Welch statistics."""
        return self.design.ubm.components * self.design.frontend.dimensions if self.design.extractor.uses_ubm else 0

    @cached_property
    def elements(self) -> int:
        """The size of a point, before any LDA."""
        return self.design.extractor.width(self.design, self.outside_width)

    @cached_property
    def scoring(self) -> ScoringCost:
        return self.design.back_end.cost(self)

    @cached_property
    def mean_frames(self) -> float:
        return sum(self.session_frames.values()) / max(len(self.session_frames), 1)

    @property
    def part_bytes(self) -> float:
        """The most that a part of features weighs."""
        return 2 * self.design.frontend.dimensions * self.part_seconds * 1000 / self.design.frontend.shift_ms

    @property
    def block_bytes(self) -> int:
        """The most that a part of points weighs."""
        return min(2 * PART_ROWS, self.sessions) * 4 * self.elements

    @property
    def idle_bytes(self) -> int:
        """What a worker holds between tasks, with its cache."""
        return _PROCESS_BYTES + min(CACHE_BYTES, 3 * 4 * max(self.means, self.elements) * self.sessions)

    @property
    def product_seconds(self) -> float:
        return 2 * self.elements / FLOPS

    @property
    def read_seconds(self) -> float:
        return 4 * self.elements / BYTES_PER_SECOND

    @property
    def posterior_seconds(self) -> float:
        """The time that the UBM takes over one frame."""
        return 5.6 * self.means / FLOPS

    @property
    def point_seconds(self) -> float:
        """The time to make one point from stored statistics."""
        return 2 * self.design.nap_rank * self.product_seconds + 3 * self.read_seconds


@dataclass(frozen=True)
class Work:
    """One job, as its op's cost sees it."""

    sizes: Sizes
    arguments: Mapping[str, Any]
    rows: int
    models: int
    frames: int
    batch: int
    """How many of the stage's jobs are not stored."""


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What an op's jobs cost, as `plan` estimates it from sizes alone."""

    rows: str = ""
    """The argument that names a job's sessions or models, whose number and frames `Work` gives."""
    models: str = ""
    """The argument that names its models, if that is another."""
    seconds: Callable[[Work], float] = lambda _: 0
    memory: Callable[[Sizes], float] = lambda _: 0
    """The most that a task holds, in bytes. It is 0 for a design that has no use for the op."""
    dimensions: Callable[[Work], Mapping[str, float]] = lambda _: {}
    """The sizes of the output's dimensions, where they do not follow from the rows and the design."""
    stand_in: Callable[..., Any] | None = None
    """Makes an `Output` for a dry run, if the driver reads the result. It takes the store and the work."""
