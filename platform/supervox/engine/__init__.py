"""Where work happens: on Dask workers, in this process, or nowhere, to learn what it would cost."""

from supervox.engine.base import Engine, index_job
from supervox.engine.enrolment import ModelSessions, map_models, map_models_of_frames, model_groups
from supervox.engine.ops import Job, Output, derived, naming, node_op, op
from supervox.engine.partition import PART_ROWS, cut, runs
from supervox.engine.progress import Bar, Progress
from supervox.engine.sizes import BYTES_PER_SECOND, FLOPS, Cost, ScoringCost, Sizes, Work
from supervox.engine.tiles import Tile, lay_out, listed_output, listed_scores

__all__ = [
    "BYTES_PER_SECOND",
    "FLOPS",
    "PART_ROWS",
    "Bar",
    "Cost",
    "Engine",
    "Job",
    "ModelSessions",
    "Output",
    "Progress",
    "ScoringCost",
    "Sizes",
    "Tile",
    "Work",
    "cut",
    "derived",
    "index_job",
    "lay_out",
    "listed_output",
    "listed_scores",
    "map_models",
    "map_models_of_frames",
    "model_groups",
    "naming",
    "node_op",
    "op",
    "runs",
]
