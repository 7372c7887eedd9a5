"""The node whose members each score every trial, for a calibration to weigh."""

from supervox.system.node import Fork


class Fused(Fork):
    """Every model and test goes to every member. `score_each` gives their scores, in the order of their names."""
