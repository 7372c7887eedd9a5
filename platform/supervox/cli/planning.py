"""The command that says what a run would do."""

import json
from typing import Annotated

import typer

import supervox
from supervox.cli import options
from supervox.report.summaries import as_text, plan_table

app = typer.Typer()


@app.command()
def plan(
    recipe: Annotated[str, typer.Argument(help="A recipe, as for run, or a trained system, as for score.")],
    catalog: options.Catalog,
    store: options.Store,
    enroll: options.Enroll = None,
    trials: options.Trials = None,
    overrides: options.Overrides = None,
    calibration_trials: options.CalibrationTrials = None,
    calibration_enroll: options.CalibrationEnroll = None,
    leaks: options.Leaks = "refuse",
    read_through: options.ReadThrough = None,
    skip_bad: options.SkipBad = False,
    as_json: options.AsJson = False,
) -> None:
    """Say what a run would compute, store and need, without computing or writing anything."""
    training = options.training(overrides, calibration_trials, calibration_enroll)
    steps = supervox.plan(
        recipe,
        catalog,
        store=store,
        enroll=enroll,
        trials=trials,
        leaks=leaks,
        read_through=read_through or (),
        skip_bad=skip_bad,
        **training,
    ).to_dicts()
    if as_json:
        typer.echo(json.dumps(steps, indent=2))
    else:
        typer.echo(as_text(plan_table(steps)))
        typer.echo("\nAll but the first two columns are estimates, for what is not stored yet.")
