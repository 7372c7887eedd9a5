"""`supervox check`."""

from typing import TYPE_CHECKING, Any

import typer

import supervox
from supervox.api.arguments import CheckArguments
from supervox.cli.options import taking
from supervox.report.summaries import TextTable, as_text

if TYPE_CHECKING:
    import polars as pl

    from supervox.training.validation import Validation


@taking(CheckArguments)
def check(given: dict[str, Any]) -> None:
    """Find all of a catalog's problems at once: ids, files, rates, sides, labels and leaks."""
    show(supervox.check(**given))


def show(found: "Validation") -> None:
    """Print the summary, and stop if there are problems."""
    typer.echo("\n\n".join([as_text(_table(found.hours)), *found.notes]) + "\n")
    if found.problems:
        raise supervox.SupervoxError("\n\n".join(["The catalog has problems.", *found.problems]))
    typer.echo("No problems found.")


def _table(hours: "pl.DataFrame") -> TextTable:
    rows = [
        [*(name or "-" for name in names), f"{speakers:,}", f"{sessions:,}", f"{length:,.2f}"]
        for *names, speakers, sessions, length in hours.rows()
    ]
    return [hours.columns, *rows, ["all", "", "", "", f"{hours['sessions'].sum():,}", f"{hours['hours'].sum():,.2f}"]]
