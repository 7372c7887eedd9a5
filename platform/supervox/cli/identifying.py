"""The command that says who speaks."""

from typing import Annotated

import typer

import supervox
from supervox.cli import options
from supervox.report.summaries import as_text, identification_tables, threshold_note

app = typer.Typer()

Source = Annotated[str, typer.Argument(help="A recipe, such as sparse, or a trained system.")]
Probes = Annotated[str | None, typer.Option(metavar="FILE", help="The sessions to name, instead of probes.csv.")]
Rate = Annotated[
    float | None, typer.Option(metavar="FRACTION", help="The share of strangers to accept; by default 0.05.")
]
Threshold = Annotated[float | None, typer.Option(metavar="SCORE", help="Accept what scores higher, instead.")]
Candidates = Annotated[int, typer.Option(metavar="N", help="How many speakers to list for each probe.")]


@app.command()
def identify(
    recipe_or_system: Source,
    catalog: options.Catalog,
    store: options.Store,
    out: options.Out,
    enroll: options.Enroll = None,
    probes: Probes = None,
    false_alarm_rate: Rate = None,
    threshold: Threshold = None,
    candidates: Candidates = 10,
    overrides: options.Overrides = None,
    calibration_trials: options.CalibrationTrials = None,
    calibration_enroll: options.CalibrationEnroll = None,
    leaks: options.Leaks = "refuse",
    read_through: options.ReadThrough = None,
    skip_bad: options.SkipBad = False,
    workers: options.Workers = None,
    cluster: options.Cluster = None,
    device: options.Device = "cpu",
) -> None:
    """Enrol a gallery, and say who speaks in each probe, or that it is nobody known."""
    result = supervox.identify(
        recipe_or_system,
        catalog,
        enroll=enroll,
        probes=probes,
        false_alarm_rate=false_alarm_rate,
        threshold=threshold,
        candidates=candidates,
        leaks=leaks,
        read_through=read_through or (),
        **options.computing(store, out, skip_bad, workers, cluster, device),
        **options.training(overrides, calibration_trials, calibration_enroll),
    )
    if result.attrs["leaks"]:
        typer.echo(result.attrs["leaks"])
    if skipped := result.attrs["skipped_sessions"]:
        typer.echo(f"Skipped {skipped:,} of the sessions: see skipped_*.csv in {out}")
    accepted, total = int(result["accepted"].sum()), result.sizes["session"]
    typer.echo(f"Accepted {accepted:,} of {total:,} probes: see decisions.csv, candidates.csv and report.html in {out}")
    typer.echo(threshold_note(result.attrs["threshold"]))
    if metrics := result.attrs.get("metrics"):
        typer.echo("\n" + as_text(next(identification_tables(metrics))))
