"""The commands that compute."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

import supervox
from supervox.cli.options import (
    CalibrationEnroll,
    CalibrationTrials,
    Catalog,
    Cluster,
    Device,
    Enroll,
    Leaks,
    Out,
    Overrides,
    ReadThrough,
    Recipe,
    SkipBad,
    Store,
    System,
    Trials,
    Vary,
    Workers,
    choices,
    computing,
    settings,
    training,
)
from supervox.report.summaries import as_text, method_note, sweep_tables

if TYPE_CHECKING:
    import xarray as xr

app = typer.Typer()


@app.command()
def demo(out: Out = "supervox-demo", workers: Workers = None) -> None:
    """Run the whole pipeline on synthetic voices, with no download."""
    typer.echo("The demo's voices and channels are synthetic: its error rates say nothing of real speech.")
    _summarise(supervox.demo(out, workers=workers, progress=True), out)


@app.command()
def run(
    recipe: Recipe,
    catalog: Catalog,
    store: Store,
    out: Out,
    enroll: Enroll = None,
    trials: Trials = None,
    overrides: Overrides = None,
    calibration_trials: CalibrationTrials = None,
    calibration_enroll: CalibrationEnroll = None,
    leaks: Leaks = "refuse",
    read_through: ReadThrough = None,
    skip_bad: SkipBad = False,
    workers: Workers = None,
    cluster: Cluster = None,
    device: Device = "cpu",
) -> None:
    """Train a system on the catalog's background, then score its trials."""
    options = computing(store, out, skip_bad, workers, cluster, device) | training(
        overrides, calibration_trials, calibration_enroll
    )
    _summarise(
        supervox.run(
            recipe, catalog, enroll=enroll, trials=trials, leaks=leaks, read_through=read_through or (), **options
        ),
        out,
    )


@app.command()
def train(
    recipe: Recipe,
    catalog: Catalog,
    store: Store,
    out: Out,
    overrides: Overrides = None,
    calibration_trials: CalibrationTrials = None,
    calibration_enroll: CalibrationEnroll = None,
    leaks: Leaks = "refuse",
    read_through: ReadThrough = None,
    skip_bad: SkipBad = False,
    workers: Workers = None,
    cluster: Cluster = None,
    device: Device = "cpu",
) -> None:
    """Train a system on the catalog's background."""
    options = computing(store, out, skip_bad, workers, cluster, device) | training(
        overrides, calibration_trials, calibration_enroll
    )
    _summarise(supervox.train(recipe, catalog, leaks=leaks, read_through=read_through or (), **options), out)


@app.command()
def score(
    system: System,
    catalog: Catalog,
    store: Store,
    out: Out,
    enroll: Enroll = None,
    trials: Trials = None,
    leaks: Leaks = "refuse",
    read_through: ReadThrough = None,
    skip_bad: SkipBad = False,
    workers: Workers = None,
    cluster: Cluster = None,
    device: Device = "cpu",
) -> None:
    """Enrol models and score trials with a trained system."""
    _summarise(
        supervox.score(
            system,
            catalog,
            enroll=enroll,
            trials=trials,
            leaks=leaks,
            read_through=read_through or (),
            **computing(store, out, skip_bad, workers, cluster, device),
        ),
        out,
    )


@app.command()
def sweep(
    recipe: Recipe,
    catalog: Catalog,
    store: Store,
    out: Out,
    vary: Vary = None,
    enroll: Enroll = None,
    trials: Trials = None,
    overrides: Overrides = None,
    leaks: Leaks = "refuse",
    read_through: ReadThrough = None,
    skip_bad: SkipBad = False,
    workers: Workers = None,
    cluster: Cluster = None,
    device: Device = "cpu",
) -> None:
    """Run variants of a recipe on shared artifacts, and compare them in one table and one DET plot."""
    from supervox.report.run_files import sweep_metrics

    options = computing(store, out, skip_bad, workers, cluster, device)
    supervox.sweep(
        recipe,
        catalog,
        vary=choices(vary),
        enroll=enroll,
        trials=trials,
        settings=settings(overrides),
        leaks=leaks,
        read_through=read_through or (),
        **options,
    )
    variants = sweep_metrics(Path(out).expanduser())
    typer.echo("\n\n".join([*map(as_text, sweep_tables(variants)), method_note(next(iter(variants.values())))]))
    typer.echo(f"The DET plot is in {Path(out, 'report.html')}, and in det.pdf and det.png beside it.")


def _summarise(result: "xr.Dataset", out: str) -> None:
    if leaks := result.attrs["leaks"]:
        typer.echo(leaks)
    if sessions := result.attrs["skipped_sessions"]:
        trials = f", and {result.attrs['skipped_trials']:,} of the trials" if "score" in result else ""
        typer.echo(f"Skipped {sessions:,} of the sessions{trials}: see skipped_*.csv in {out}")
    if "score" not in result:
        typer.echo(
            f"Trained on {result.sizes['session']:,} sessions. Use the system with: supervox score {out} CATALOG ..."
        )
        return
    kind = "calibrated log-likelihood ratios" if result.attrs["calibrated"] else "not calibrated"
    typer.echo(f"Wrote {result['score'].size:,} scores and report.html to {out}. They are {kind}.")
    if metrics := result.attrs.get("metrics"):
        typer.echo(
            f"EER {metrics['eer']:.2%} (convex hull), minDCF {metrics['min_dcf']:.3f} (SRE08 costs, normalised), "
            f"over {metrics['targets']:,} target and {metrics['nontargets']:,} non-target trials"
        )
        if "cllr" in metrics:
            typer.echo(
                f"actDCF {metrics['act_dcf']:.3f}, Cllr {metrics['cllr']:.3f}, minCllr {metrics['min_cllr']:.3f}"
            )
    elif "label" in result.coords:
        typer.echo("No error rates: they need both target and non-target trials.")
