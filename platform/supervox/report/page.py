"""report.html: one file, with no script and nothing fetched."""

import base64
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import numpy as np
import polars as pl
import xarray as xr
from matplotlib.figure import Figure

from supervox.corpus import Audit
from supervox.engine import Bar
from supervox.errors import MAX_NAMES
from supervox.recipes import as_toml
from supervox.report import plots
from supervox.report.evaluation import Evaluation
from supervox.report.identification import Judged
from supervox.report.summaries import (
    TextTable,
    evaluation_tables,
    identification_tables,
    method_note,
    sweep_tables,
    threshold_note,
)
from supervox.training.experiment import Outcome


@dataclass(frozen=True)
class Section:
    title: str
    notes: Sequence[str] = ()
    tables: Sequence[TextTable] = ()
    figures: Mapping[str, Figure] = field(default_factory=dict)
    code: str = ""
    wordy: bool = False


def run_page(title: str, outcome: Outcome, results: Iterable[Section]) -> str:
    return _render(
        title,
        [
            *results,
            *_training(outcome),
            _leaks(outcome.audit),
            _skipped(outcome),
            _times(outcome.engine.bars),
            Section("Recipe", code=as_toml(outcome.system.recipe)),
        ],
    )


def sweep_page(title: str, evaluations: Mapping[str, Evaluation], det: Figure) -> str:
    metrics = {name: each.as_dict() for name, each in evaluations.items()}
    note = method_note(next(iter(metrics.values())))
    return _render(title, [Section("Results", [note], list(sweep_tables(metrics)), {"All trials": det})])


def score_sections(outcome: Outcome, evaluation: Evaluation | None) -> Iterator[Section]:
    calibrated = outcome.system.calibration is not None
    kind = "calibrated log-likelihood ratios" if calibrated else "not calibrated, so they set no threshold"
    notes = [f"The system was trained on {len(outcome.system.sessions):,} sessions. Its scores are {kind}."]
    if outcome.audit.policy == "allow" and not outcome.audit.leaks.is_empty():
        notes.append("Leaks were allowed, so these results may be too good. See Leaks.")
    if evaluation is None:
        absent = (
            "Nothing was scored." if outcome.scores is None else "Error rates need both target and non-target labels."
        )
        yield Section("Results", [*notes, absent])
        return
    metrics, overall = evaluation.as_dict(), evaluation.overall
    yield Section("Results", [*notes, method_note(metrics)], list(evaluation_tables(metrics)))
    curves = {"All trials": plots.det_plot({"all trials": overall})}
    for name, groups in evaluation.by.items():
        if assessed := {value: each for value, each in groups.items() if each}:
            curves[f"By {name}"] = plots.det_plot(assessed)
    yield Section("DET curves", figures=curves)
    score, threshold = ("Log-likelihood ratio", evaluation.cost.threshold) if calibrated else ("Score", None)
    figures = {
        "Score distributions": plots.distribution_plot(overall, score),
        "Tippett plot": plots.tippett_plot(overall, score, threshold),
    }
    yield Section("Scores", figures=figures)


def identification_sections(result: xr.Dataset, judged: Judged | None) -> Iterator[Section]:
    notes = [
        f"{int(result['accepted'].sum()):,} of {result.sizes['session']:,} probes were accepted.",
        threshold_note(result.attrs["threshold"]),
    ]
    if judged is None:
        yield Section("Results", [*notes, "Error rates need one speaker for each model, and the probes' speakers."])
        return
    yield Section("Results", notes, list(identification_tables(judged.metrics)))
    figures = {}
    if ranks := judged.metrics.get("rank"):
        rates = {"enrolled speakers' probes": 100 * np.array(list(ranks.values()))}
        figures["Rank of the right speaker"] = plots.series_plot(rates, "Among the first", "Probes, %")
    if judged.detection and judged.curve:
        figures["Detection and identification"] = plots.identification_plot(
            *judged.curve, judged.metrics["at_threshold"]
        )
        figures["Enrolled or not"] = plots.det_plot({"all probes": judged.detection})
        figures["Score distributions"] = plots.distribution_plot(judged.detection, "Score")
    yield Section("Curves", figures=figures)


def _training(outcome: Outcome) -> Iterator[Section]:
    store = outcome.engine.store
    likelihoods, spectra = {}, {}
    for name, digest in sorted(outcome.engine.named.items()):
        kind, _, branch = name.partition(".")
        if kind == "ubm":
            history = store.read(digest, ["log_likelihood"])["log_likelihood"]
            likelihoods[branch or "all"] = history[-store.header(digest).summary["passes"] :]
        elif kind == "nap":
            spectra[branch or "all"] = store.read(digest, ["eigenvalue"])["eigenvalue"]
    gains = {name: values - values[0] for name, values in likelihoods.items()}
    figures = {}
    if gains:
        figures["EM convergence"] = plots.series_plot(
            gains, "Pass over all frames", "Log-likelihood gained, nats per frame"
        )
    if spectra:
        figures["NAP spectrum"] = plots.series_plot(spectra, "Direction", "Eigenvalue", logarithmic=True)
    if figures:
        yield Section("Training", figures=figures)

    if calibration := outcome.system.calibration:
        weights, summary = store.read(calibration), store.header(calibration).summary
        rows = [
            [name, f"{weight:.3f}"] for name, weight in zip(weights["input"].tolist(), weights["weight"], strict=True)
        ]
        note = f"Logistic regression on {summary['targets']:,} target and {summary['nontargets']:,} non-target trials."
        yield Section("Calibration", [note], [[["input", "weight"], *rows, ["offset", f"{summary['offset']:.3f}"]]])


def _leaks(audit: Audit) -> Section:
    if audit.leaks.is_empty():
        return Section("Leaks", ["None found by session, speaker, recording or audio digest."])
    tables = [audit.leaks.rename({"kind": "shared", "session": "evaluated session", "other": "other session"})]
    if audit.policy == "drop":
        dropped = audit.dropped.group_by(speaker=pl.coalesce("speaker", "session")).len("sessions dropped")
        tables.insert(0, dropped.sort("speaker"))
    rows = [[each.columns, *map(list, each.head(MAX_NAMES).cast(pl.String).fill_null("").rows())] for each in tables]
    return Section("Leaks", [audit.summary, f"Tables stop at {MAX_NAMES:,} rows."], rows, wordy=True)


def _skipped(outcome: Outcome) -> Section:
    if (bad := outcome.bad).is_empty():
        return Section("Skipped sessions", ["None."])
    note = f"{len(bad):,} of the sessions and {len(outcome.skipped_trials):,} of the trials; skipped_*.csv list all."
    rows = [list(row) for row in bad.select("session", "reason").head(MAX_NAMES).iter_rows()]
    return Section("Skipped sessions", [note], [[["session", "reason"], *rows]], wordy=True)


def _times(bars: Iterable[Bar]) -> Section:
    stages: dict[str, list[Bar]] = defaultdict(list)
    for bar in bars:
        stages[bar.stage].append(bar)
    rows = [
        [
            name,
            f"{_span(each):.1f}",
            f"{sum(bar.total - bar.stored for bar in each):,}",
            f"{sum(bar.stored for bar in each):,}",
        ]
        for name, each in stages.items()
    ]
    note = "Wall time during which each stage was running. Branches run at once, so stages can overlap."
    return Section("Time per stage", [note], [[["stage", "seconds", "tasks run", "already stored"], *rows]])


def _span(bars: Iterable[Bar]) -> float:
    total, end = 0.0, 0.0
    for bar in sorted(bars, key=lambda each: each.began):
        total += max(0, bar.began + bar.seconds - max(end, bar.began))
        end = max(end, bar.began + bar.seconds)
    return total


def _render(title: str, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["embed"] = _embed
    return environment.from_string(Path(__file__).with_suffix(".html").read_text()).render(
        title=title, sections=sections
    )


def _embed(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(plots.render(figure, ".svg")).decode()
