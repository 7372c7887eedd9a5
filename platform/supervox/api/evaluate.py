"""`evaluate` and `compare`: judging scores, whoever made them."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from supervox.corpus import Lists, read_catalog
from supervox.corpus.lists.key import Key
from supervox.corpus.lists.trial_files import is_nist, nist_session, read_trials
from supervox.errors import SupervoxError
from supervox.report.conditions import CatalogTables, columns_of
from supervox.report.evaluation import Evaluator
from supervox.report.score_files import read_scores
from supervox.scoring.metrics import DetectionCost
from supervox.settings import as_list
from supervox.storage import Location, Url, cause

type _Respell = Callable[[Iterable[pl.DataFrame]], Iterable[pl.DataFrame]]


def evaluate(
    scores: Url,
    key: Url,
    *,
    cost: str = "sre08",
    by: str | Sequence[str] = (),
    catalog: Url | None = None,
    enroll: Url | None = None,
    plot: Url | None = None,
) -> dict[str, Any]:
    """Return error rates and costs with their intervals, as metrics.json holds them.

    Args:
        scores: A run's output folder, or a table of `model`, `session` and `score`, or a NIST, Kaldi
            or BOSARIS score file. A file is read as log-likelihood ratios.
        key: A table of `model`, `session` and `label`, or a NIST, Kaldi, VoxCeleb or BOSARIS key.
            Each of its trials must have a score.
        cost: "sre08", "sre10", "voxceleb", or "MISS,FALSE_ALARM,PRIOR".
        by: Conditions to report: a column of the key, or the test's value in the catalog, or with
            `enrol.` before it, the model's. Join columns with a comma to cross them.
        catalog: Gives conditions, and the speakers that the intervals resample.
        enroll: An enrolment list to use instead of the catalog's.
        plot: A PDF, PNG or SVG file for the DET plot.
    """
    by = as_list(by)
    costs = DetectionCost.named(cost)
    if plot is not None:
        from supervox.report import plots  # matplotlib takes a while to import

        plots.check_plot_path(Path(plot))
    batches, calibrated = read_scores(scores)
    respell = _spelling(scores, key)
    context = _context(catalog, enroll, by, respell)
    trials = Key(respell(read_trials(Location.of(key), "label")), columns_of(by))
    judge = Evaluator(trials, context, costs)
    aligned, unused = trials.align(respell(batches), Location.of(scores))
    evaluation = judge.evaluate(aligned, by, calibrated=calibrated)
    if plot is not None:
        path = Path(plot)
        groups = ((name, *group) for name, values in evaluation.by.items() for group in values.items())
        curves = {f"{name}: {value}": assessment for name, value, assessment in groups if assessment}
        try:
            path.write_bytes(
                plots.render(plots.det_plot({"all trials": evaluation.overall} | curves), path.suffix.lower())
            )
        except OSError as error:
            raise SupervoxError(f"Cannot write the plot {path}: {cause(error)}") from None
    return evaluation.as_dict() | ({"unused_scores": unused} if unused else {})


def compare(first: Url, second: Url, key: Url, *, cost: str = "sre08", catalog: Url | None = None) -> dict[str, Any]:
    """Test two systems on the same trials, paired, and count the errors that they share.

    The arguments are as for `evaluate`. `figures` holds each figure of both, the second's less the
    first's, its interval and its p-value; `errors` counts errors at each system's own EER.
    """
    costs = DetectionCost.named(cost)
    sources = [(read_scores(url), Location.of(url)) for url in (first, second)]
    respell = _spelling(first, second, key)
    trials = Key(respell(read_trials(Location.of(key), "label")))
    judge = Evaluator(trials, _context(catalog, None, (), respell), costs)
    both = [trials.align(respell(batches), source)[0] for (batches, _), source in sources]
    return judge.compare(*both, calibrated=all(calibrated for (_, calibrated), _ in sources))


def _spelling(*urls: Url) -> _Respell:
    """Beside a NIST file, another tool's `qzaab_A` or `qzaab.sph:A` is the session `qzaab_a`."""
    if not any(is_nist(Location.of(url)) for url in urls if not Path(url).expanduser().is_dir()):
        return lambda batches: batches
    session = nist_session(pl.col("session"), pl.lit(None, pl.String))
    return lambda batches: (batch.with_columns(session=session) for batch in batches)


def _context(catalog: Url | None, enroll: Url | None, by: Sequence[str], respell: _Respell) -> CatalogTables:
    if catalog is None:
        return CatalogTables()
    corpus = read_catalog(catalog)
    of_models = any(column.startswith("enrol.") for column in columns_of(by))
    enrolment = Lists(corpus, enroll).enrolment if of_models else None
    return CatalogTables(*respell(table for table in (corpus.sessions, enrolment) if table is not None))
