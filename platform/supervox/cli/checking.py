"""The command that checks a catalog."""

from typing import TYPE_CHECKING, Annotated

import typer

import supervox
from supervox.cli.options import Catalog, Enroll, Leaks, Overrides, Trials, settings
from supervox.report.summaries import Table, as_text

if TYPE_CHECKING:
    import polars as pl

    from supervox.pipeline.checkup import Checkup

app = typer.Typer()

Recipe = Annotated[
    str | None, typer.Option("--recipe", metavar="RECIPE", help="Also check that this recipe fits the catalog.")
]
Probes = Annotated[str | None, typer.Option(metavar="FILE", help="A list of probes to check, instead of trials.")]


@app.command()
def check(
    catalog: Catalog,
    recipe: Recipe = None,
    enroll: Enroll = None,
    trials: Trials = None,
    probes: Probes = None,
    overrides: Overrides = None,
    leaks: Leaks = "refuse",
) -> None:
    """Find all of a catalog's problems at once: ids, files, rates, sides, labels and leaks."""
    show(
        supervox.check(
            catalog,
            recipe=recipe,
            enroll=enroll,
            trials=trials,
            probes=probes,
            settings=settings(overrides),
            leaks=leaks,
        )
    )


def show(found: "Checkup") -> None:
    """Print the summary, and stop if there are problems."""
    typer.echo("\n\n".join([as_text(_table(found.hours)), *found.notes]) + "\n")
    if found.problems:
        raise supervox.SupervoxError("\n\n".join(["The catalog has problems.", *found.problems]))
    typer.echo("No problems found.")


def _table(hours: "pl.DataFrame") -> Table:
    rows = [
        [*(name or "-" for name in names), f"{speakers:,}", f"{sessions:,}", f"{length:,.2f}"]
        for *names, speakers, sessions, length in hours.rows()
    ]
    return [hours.columns, *rows, ["all", "", "", "", f"{hours['sessions'].sum():,}", f"{hours['hours'].sum():,.2f}"]]
