"""Fusion and calibration: any systems' scores, and facts about a trial, to one log-likelihood ratio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from supervox.arrays import Array, Rows
from supervox.errors import SupervoxError, listing
from supervox.scoring.logistic import fit_log_ratio
from supervox.settings import Columns, Settings
from supervox.systems.interface import Pairs


class SideInformation(Settings):
    """Models and tests come as rows of `id`, of `seconds`, and of `column:NAME` for each column named here."""

    duration: bool = False
    pair: Columns = ()  # an offset for each pair of a model's and a test's value
    match: Columns = ()  # an offset where the two values are equal

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.pair + self.match))

    def inputs(self, models: Rows, tests: Rows, pairs: Pairs) -> dict[str, Array]:
        """One value per trial under each name. A pair of values that no trial has is absent."""
        found = {}
        if self.duration:
            found["log model seconds"] = np.log(models["seconds"])[pairs.models]
            found["log test seconds"] = np.log(tests["seconds"])[pairs.tests]
        for column in self.columns:
            values, numbers = np.unique(
                np.r_[models[f"column:{column}"], tests[f"column:{column}"]], return_inverse=True
            )
            left, right = numbers[pairs.models], numbers[len(models["id"]) + pairs.tests]
            if column in self.match:
                found[f"same {column}"] = left == right
            if column in self.pair:
                both = left * len(values) + right
                for each in np.unique(both):
                    found[f"{column} {values[each // len(values)]} to {values[each % len(values)]}"] = both == each
        return found


@dataclass(frozen=True, eq=False)
class Calibration:
    side: SideInformation
    names: Sequence[str]  # the systems, then the side information
    weights: Array
    offset: float

    @classmethod
    def fit(
        cls, side: SideInformation, scores: Rows, facts: Rows, is_target: Array, prior: float, *, equal: bool = False
    ) -> Self:
        """With `equal`, the systems share one weight."""
        systems = [sum(scores.values())] if equal else scores.values()
        weights, offset = fit_log_ratio(np.column_stack([*systems, *facts.values()]), is_target, prior)
        return cls(side, [*scores, *facts], np.r_[[weights[0]] * (len(scores) - len(systems)), weights], offset)

    def apply(self, scores: Sequence[Array], models: Rows, tests: Rows, pairs: Pairs) -> Array:
        """Log-likelihood ratios from each system's scores for the pairs."""
        facts = self.side.inputs(models, tests, pairs)
        weight_of = dict(zip(self.names[len(scores) :], self.weights[len(scores) :], strict=True))
        if unseen := facts.keys() - weight_of.keys():
            raise SupervoxError(
                f"The calibration saw no trial of: {listing(sorted(unseen))}. Change calibration.side.pair"
            )
        total = self.offset + self.weights[: len(scores)] @ np.array(scores)
        return np.asarray(total + sum(weight_of[name] * values for name, values in facts.items()), np.float32)
