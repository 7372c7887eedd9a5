"""An identification as a dataset, as tables and, with labels, as the figures of Lyubimov 2011."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from supervox.arrays import Array
from supervox.corpus import with_speakers
from supervox.report.conditions import CatalogTables, speakers_of_models, test_values
from supervox.scoring import open_set
from supervox.scoring.assessment import MAX_GROUPS, Assessment, ScoredTrials, assess, serial_total
from supervox.scoring.metrics import SRE08
from supervox.training.experiment import Decisions

_FALSE_ALARM_RATES = 0.001, 0.01, 0.05, 0.1, 0.2


@dataclass(frozen=True, eq=False)
class Judged:
    metrics: dict[str, Any]
    detection: Assessment | None = None
    curve: tuple[Array, Array] | None = None


def decisions_dataset(decisions: Decisions) -> xr.Dataset:
    ranking = decisions.ranking
    candidates = ranking.candidates.astype(object)
    variables = {
        "model": ("session", candidates[:, 0]),
        "score": ("session", ranking.detection_scores),
        "accepted": ("session", _accepted(decisions)),
        "candidate": (("session", "rank"), candidates),
        "candidate_score": (("session", "rank"), ranking.candidate_scores),
    }
    coordinates = {"session": decisions.protocol.tests.to_numpy(), "rank": np.arange(1, 1 + candidates.shape[1])}
    return xr.Dataset(variables, coordinates, {"threshold": asdict(decisions.threshold)})


def decision_tables(result: xr.Dataset) -> Iterator[tuple[str, pl.DataFrame]]:
    candidates = result[["candidate", "candidate_score"]].rename(candidate="model", candidate_score="score")
    for name, part in (("decisions", result[["model", "score", "accepted"]]), ("candidates", candidates)):
        columns = part.to_dataframe(dim_order=list(part["score"].dims)).reset_index()
        yield name, pl.DataFrame({column: columns[column].to_numpy() for column in columns})


def judge_decisions(decisions: Decisions, sessions: pl.DataFrame) -> Judged | None:
    """Return None unless the catalog names every model's speaker, and some probe's."""
    owners = speakers_of_models(sessions, decisions.protocol.enrolment)
    probes = test_values(decisions.protocol.tests, CatalogTables(with_speakers(sessions)), pl.col("speaker"))
    if owners["speaker"].has_nulls() or probes.is_null().all():
        return None
    labelled = probes.is_not_null().to_numpy()
    owner_of = dict(owners.iter_rows())
    probes = probes.drop_nulls()
    scores = decisions.ranking.detection_scores[labelled]
    named = np.vectorize(owner_of.get, [object])(decisions.ranking.candidates[labelled])
    matches = named == probes.to_numpy()[:, None]
    accepted = _accepted(decisions)[labelled]
    known = probes.is_in(list(owner_of.values())).to_numpy()

    decided: dict[str, float] = {}
    metrics: dict[str, Any] = {
        "known": int(known.sum()),
        "unknown": int((~known).sum()),
        "gallery": len(owners),
        "threshold": asdict(decisions.threshold),
        "at_threshold": decided,
    }
    if not known.all():
        decided["false_alarm_rate"] = float(accepted[~known].mean())
    if known.any():
        ranks = np.where(matches.any(1), 1 + matches.argmax(1), np.inf)[known]
        rates = open_set.rank_rates(ranks, matches.shape[1]).tolist()
        metrics |= {"ir_max": rates[0], "rank": {str(rank): rate for rank, rate in enumerate(rates, 1)}}
        decided["miss_rate"] = float((~accepted)[known].mean())
        decided["identification_rate"] = float((accepted & matches[:, 0])[known].mean())
    if known.all() or not known.any():
        return Judged(metrics)

    groups = min(probes.n_unique(), MAX_GROUPS)
    group = (probes.rank("dense").to_numpy().astype(np.int64) - 1) % groups
    trials = ScoredTrials(scores, known, group, np.full(len(group), groups))
    detection = assess(serial_total(lambda: [trials]), groups, SRE08, calibrated=False)
    outcomes = scores[known], matches[known, 0], scores[~known]
    curve = open_set.identification_curve(*outcomes)
    figures = {"eer": detection.figures["eer"], "ir_eer": open_set.rate_at_equal_errors(*outcomes)}
    rates_at = dict(
        zip(map(str, _FALSE_ALARM_RATES), open_set.rates_at(curve, _FALSE_ALARM_RATES).tolist(), strict=True)
    )
    further = {"intervals": {"eer": detection.interval("eer")}, "detection_and_identification": rates_at}
    return Judged(figures | metrics | further, detection, curve)


def _accepted(decisions: Decisions) -> Array:
    return decisions.threshold.accepts(decisions.ranking.detection_scores)
