"""The output folder. A command replaces an earlier one's files together, and touches no others."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import xarray as xr
from matplotlib.figure import Figure

from supervox.errors import SupervoxError
from supervox.recipes import as_toml
from supervox.report import plots
from supervox.report.evaluation import Evaluation
from supervox.report.identification import decision_tables, decisions_dataset, judge_decisions
from supervox.report.page import Section, identification_sections, run_page, score_sections, sweep_page
from supervox.report.results import scores_dataset
from supervox.report.run_files import ARTIFACTS, METRICS, MODELS, OUTPUT_FILES, STORES, VARIANTS
from supervox.report.score_files import score_rows, write_csv, write_zarr
from supervox.report.summaries import NAMES
from supervox.storage import cause
from supervox.store.dataset import open_dataset
from supervox.training.experiment import Decisions, Outcome

MAX_CSV_ROWS = 20_000_000


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    """It comes from `claim_folder`."""

    def write_run(self, title: str, outcome: Outcome, evaluation: Evaluation | None) -> xr.Dataset:
        """Write the folder, and return the decisions, the scores or, with neither, the system."""
        engine, bad = outcome.engine, outcome.bad
        urls = {name: str(engine.store.header(digest).location) for name, digest in sorted(engine.named.items())}
        with self._draft() as draft:
            if outcome.decisions is not None:
                result, sections = _write_decisions(draft, title, outcome.decisions, outcome.catalog.sessions)
            else:
                result, sections = _write_scores(draft, title, outcome, evaluation), score_sections(outcome, evaluation)
            _write_json(draft / ARTIFACTS, urls)
            if others := engine.store.places[1:]:
                _write_json(draft / STORES, {"others": list(map(str, others))})
            if tested := outcome.decisions or outcome.scores:
                _write_json(draft / MODELS, tested.protocol.models)
            (draft / "resolved-recipe.toml").write_text(as_toml(outcome.system.recipe), "utf-8")
            (draft / "report.html").write_text(run_page(title, outcome, sections), "utf-8")
            if "metrics" in result.attrs:
                _write_json(draft / METRICS, result.attrs["metrics"])
            if not bad.is_empty():
                write_csv(draft / "skipped_sessions.csv", [bad])
            if "score" in result:
                result.attrs["skipped_trials"] = len(outcome.skipped_trials)
                if not bad.is_empty():
                    write_csv(draft / "skipped_trials.csv", [outcome.skipped_trials])
        return result.assign_attrs(artifacts=urls, skipped_sessions=len(bad), leaks=outcome.audit.summary)

    def write_sweep(
        self, title: str, evaluations: Mapping[str, Evaluation], folders: Mapping[str, str]
    ) -> pl.DataFrame:
        table = pl.DataFrame(
            [{"variant": name, **found.overall.figures, "folder": folders[name]} for name, found in evaluations.items()]
        )
        table = table.select("variant", *(name for name in NAMES if name in table.columns), "folder")
        det = plots.det_plot({name: found.overall for name, found in evaluations.items()})
        with self._draft() as draft:
            variants = {name: found.as_dict() | {"folder": folders[name]} for name, found in evaluations.items()}
            _write_json(draft / VARIANTS, {"variants": variants})
            write_csv(draft / "sweep.csv", [table])
            (draft / "report.html").write_text(sweep_page(title, evaluations, det), "utf-8")
            _write_det(draft, det)
        return table

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path, prefix=".unfinished-") as temporary:
                yield (draft := Path(temporary))
                new = [name for name in OUTPUT_FILES if (draft / name).exists()]
                # The file that marks the folder as ours is replaced, and never absent.
                for name in reversed(OUTPUT_FILES):
                    if (self.path / name).exists() and name != new[0]:
                        (self.path / name).rename(draft / f"earlier-{name}")
                for name in new:
                    (draft / name).replace(self.path / name)
        except OSError as error:
            raise SupervoxError(
                f"Cannot write to {self.path}: {cause(error)}. The results are stored; run again"
            ) from None


def _write_scores(folder: Path, title: str, outcome: Outcome, evaluation: Evaluation | None) -> xr.Dataset:
    store, system = outcome.engine.store, outcome.system
    if outcome.scores is None:
        return open_dataset(store, system.digest)
    result = scores_dataset(store, outcome.scores).assign_attrs(calibrated=system.calibration is not None)
    write_zarr(folder / "scores.zarr", result)
    if result["score"].size <= MAX_CSV_ROWS:
        write_csv(folder / "scores.csv", score_rows(result))
    if evaluation:
        result.attrs["metrics"] = evaluation.as_dict()
        _write_det(folder, plots.det_plot({title: evaluation.overall}))
    return result


def _write_decisions(
    folder: Path, title: str, decisions: Decisions, sessions: pl.DataFrame
) -> tuple[xr.Dataset, Iterable[Section]]:
    result, judged = decisions_dataset(decisions), judge_decisions(decisions, sessions)
    for name, table in decision_tables(result):
        write_csv(folder / f"{name}.csv", [table])
    if judged:
        result.attrs["metrics"] = judged.metrics
        if judged.detection:
            _write_det(folder, plots.det_plot({title: judged.detection}))
    return result, identification_sections(result, judged)


def _write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def _write_det(folder: Path, figure: Figure) -> None:
    for suffix in (".pdf", ".png"):
        (folder / f"det{suffix}").write_bytes(plots.render(figure, suffix))
