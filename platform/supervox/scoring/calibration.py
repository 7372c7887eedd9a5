"""Fusion and calibration: from any systems' scores and a trial's quality measures to one log-likelihood ratio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from supervox.arrays import Array, Pairs, Rows
from supervox.errors import SupervoxError, listing
from supervox.scoring.logistic import fit_log_ratio
from supervox.settings import Columns, Settings


class QualityMeasures(Settings):
    """What a calibration reads of a trial besides its scores. Recipes call it side information."""

    duration: bool = False
    pair: Columns = ()  # an offset for each pair of a model's and a test's value
    match: Columns = ()  # an offset where the two values are equal

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.pair + self.match))

    def of_trials(self, models: Rows, tests: Rows, pairs: Pairs) -> Rows:
        """Return each measure by name, with one value for each trial. A pair of values that no trial has is absent.

        Models and tests are rows of `id`, of `seconds`, and of `column:NAME` for each of the `columns`.
        """
        measures = {}
        if self.duration:
            measures["log model seconds"] = np.log(models["seconds"])[pairs.models]
            measures["log test seconds"] = np.log(tests["seconds"])[pairs.tests]
        for column in self.columns:
            texts = np.concatenate([models[f"column:{column}"], tests[f"column:{column}"]])
            values, numbers = np.unique(texts, return_inverse=True)
            of_model = numbers[pairs.models]
            of_test = numbers[len(models["id"]) + pairs.tests]
            if column in self.match:
                measures[f"same {column}"] = of_model == of_test
            if column in self.pair:
                codes = of_model * len(values) + of_test
                for code in np.unique(codes):
                    measures[f"{column} {values[code // len(values)]} to {values[code % len(values)]}"] = codes == code
        return measures


@dataclass(frozen=True, eq=False)
class Calibration:
    measures: QualityMeasures
    names: Sequence[str]  # the systems, then the quality measures
    weights: Array
    offset: float

    @classmethod
    def fit(
        cls, measures: QualityMeasures, scores: Rows, quality: Rows, is_target: Array, prior: float, *, equal: bool
    ) -> Self:
        """Fit by logistic regression. With `equal`, the systems share one weight."""
        systems = [sum(scores.values())] if equal else scores.values()
        weights, offset = fit_log_ratio(np.column_stack([*systems, *quality.values()]), is_target, prior)
        shared = np.repeat(weights[0], len(scores) - len(systems))
        return cls(measures, [*scores, *quality], np.concatenate([shared, weights]), offset)

    def apply(self, scores: Sequence[Array], models: Rows, tests: Rows, pairs: Pairs) -> Array:
        """Return log-likelihood ratios, given each system's scores for the pairs."""
        quality = self.measures.of_trials(models, tests, pairs)
        weight_of = dict(zip(self.names[len(scores) :], self.weights[len(scores) :], strict=True))
        if unseen := quality.keys() - weight_of.keys():
            raise SupervoxError(
                f"The calibration saw no trial of: {listing(sorted(unseen))}. Change calibration.side.pair"
            )
        total = self.offset + self.weights[: len(scores)] @ np.array(scores)
        return np.asarray(total + sum(weight_of[name] * values for name, values in quality.items()), np.float32)
