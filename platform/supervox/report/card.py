"""The card of a published system: what trained it, how it scored, and what of people's voices it holds."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl
import tomli_w

from supervox.report.summaries import as_text, identification_tables, method_note, metrics_table
from supervox.store import Kind, kinds
from supervox.system import TrainedSystem
from supervox.training.publishing import Contents


def write_card(
    system: TrainedSystem,
    recipe: Mapping[str, Any],
    contents: Contents,
    written: Collection[Kind],
    metrics: Mapping[str, Any],
) -> str:
    sessions = system.sessions
    spans = sessions["audio"].str.extract_all(r" [\d.]+-[\d.]+").explode().str.strip_chars().str.split("-")
    seconds = spans.cast(pl.List(pl.Float64)).list.eval(pl.element().diff()).list.last().sum()
    hours = f", {seconds / 3600:,.1f} hours" if seconds else ""
    choices = {
        "Background session and speaker ids": contents.ids,
        "Digests of speaker ids and of audio, for leak checks": contents.digests,
        "Enrolled models, under their own ids": contents.models,
        "Impostors, without which identification needs a given threshold": kinds.IMPOSTORS in written,
    }
    sections = {
        "Trained on": [
            f"{len(sessions):,} sessions of {sessions['speaker'].drop_nulls().n_unique():,} named speakers{hours}."
        ],
        "Scores": [
            "Calibrated log-likelihood ratios." if system.calibration else "Not calibrated: they set no threshold.",
            *_results(metrics),
        ],
        "Contents": [
            "No audio, paths or credentials. Voice data is biometric, and this holds:",
            *(f"- {text}" for text in sorted({kind.voice_data for kind in written}) if text),
            "- any UBMs, subspaces, projections and PLDA models, which are sums over all training speakers",
            *(f"{name}: {'included' if included else 'not included'}." for name, included in choices.items()),
        ],
        "Recipe": [tomli_w.dumps(recipe)],
    }
    body = "\n\n".join("\n".join([title, "-" * len(title), *lines]) for title, lines in sections.items())
    return f"A supervox speaker recognition system, from the run's system {system.origin}\n\n{body}"


def _results(metrics: Mapping[str, Any]) -> list[str]:
    if not metrics:
        return ["The run that it was published from measured no error rates."]
    if "at_threshold" in metrics:
        return [as_text(next(identification_tables(metrics)))]
    return [as_text(metrics_table({"the publisher's": metrics}, "trials")), method_note(metrics)]
