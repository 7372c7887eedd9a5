"""Scores against a key: figures overall and by condition, and paired comparisons."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from supervox.arrays import Array
from supervox.corpus.lists.key import Key
from supervox.errors import SupervoxError
from supervox.report.conditions import CatalogTables, find_speakers, split_by
from supervox.scoring.assessment import Assessment, ScoredTrials, assess, interval, serial_total
from supervox.scoring.metrics import DetectionCost


@dataclass(frozen=True, eq=False)
class Evaluation:
    overall: Assessment
    by: dict[str, dict[str, Assessment | None]]  # None for a condition with one class
    cost: DetectionCost
    calibrated: bool
    resampled: str

    def as_dict(self) -> dict[str, Any]:
        """The figures, as metrics.json holds them."""
        by = {
            name: {value: group and _figures(group) for value, group in groups.items()}
            for name, groups in self.by.items()
        }
        return _figures(self.overall) | {
            "calibrated": self.calibrated,
            "cost": asdict(self.cost),
            "resampled": self.resampled,
            "by": by,
        }


class Evaluator:
    """A key, with the costs and the speakers by which scores for it are judged."""

    def __init__(self, key: Key, context: CatalogTables, cost: DetectionCost) -> None:
        if not 0 < key.targets < len(key):
            raise SupervoxError(
                f"The key has no {'non-target' if key.targets else 'target'} trial, and error rates need both kinds"
            )
        self._key = key
        self._context = context
        self._cost = cost
        self._speakers = find_speakers(key, context)

    def evaluate(self, scores: Array, by: Sequence[str] = (), *, calibrated: bool) -> Evaluation:
        groups = {
            name: {
                value: self._assess_part(scores, mask, calibrated)
                for value, mask in split_by(self._key, self._context, name)
            }
            for name in by
        }
        return Evaluation(self._assess(scores, None, calibrated), groups, self._cost, calibrated, self._speakers.unit)

    def compare(self, first: Array, second: Array, *, calibrated: bool) -> dict[str, Any]:
        """Compare two systems by a paired bootstrap over speakers. A difference is the second less the first."""
        both = [self._assess(scores, None, calibrated) for scores in (first, second)]
        figures = {}
        for name in both[0].figures:
            differences = both[1].bootstrap_samples[name] - both[0].bootstrap_samples[name]
            rarer_sign = min((differences <= 0).sum(), (differences >= 0).sum())
            testable = both[0].speakers > 1
            figures[name] = {
                "first": both[0].figures[name],
                "second": both[1].figures[name],
                "difference": both[1].figures[name] - both[0].figures[name],
                "interval": interval(differences) if testable else None,
                "p_value": min(1.0, float(2 * (rarer_sign + 1) / (len(differences) + 1))) if testable else None,
            }

        counts = np.zeros(8, np.int64)
        thresholds = [assessment.roc.equal_error_threshold() for assessment in both]
        for chunk in self._key.chunks():
            wrong = [
                (scores[chunk.span] >= at) != chunk.is_target
                for scores, at in zip((first, second), thresholds, strict=True)
            ]
            counts += np.bincount(4 * chunk.is_target + 2 * wrong[0] + wrong[1], minlength=8)
        errors = {
            kind: {"both": both_wrong, "only_first": only_first, "only_second": only_second}
            for kind, (_, only_second, only_first, both_wrong) in zip(
                ("false_alarms", "misses"), counts.reshape(2, 4).tolist(), strict=True
            )
        }
        return {"figures": figures, "errors": errors, "cost": asdict(self._cost), "resampled": self._speakers.unit}

    def _assess_part(self, scores: Array, mask: Array, calibrated: bool) -> Assessment | None:
        targets = sum(int((chunk.is_target & mask[chunk.span]).sum()) for chunk in self._key.chunks())
        return self._assess(scores, mask, calibrated) if 0 < targets < mask.sum() else None

    def _assess(self, scores: Array, mask: Array | None, calibrated: bool) -> Assessment:
        def chunks() -> Iterator[ScoredTrials]:
            for chunk in self._key.chunks():
                kept = np.s_[:] if mask is None else mask[chunk.span]
                groups = self._speakers.of_model[chunk.models[kept]], self._speakers.of_test[chunk.sessions[kept]]
                yield ScoredTrials(scores[chunk.span][kept], chunk.is_target[kept], *groups)

        return assess(serial_total(chunks), self._speakers.count, self._cost, calibrated=calibrated)


def _figures(assessment: Assessment) -> dict[str, Any]:
    nontargets, targets = assessment.counts
    intervals = {name: assessment.interval(name) for name in assessment.figures}
    return assessment.figures | {"targets": targets, "nontargets": nontargets, "intervals": intervals}
