"""`supervox identify`."""

from typing import Any

import typer

import supervox
from supervox.api.arguments import IdentifyArguments
from supervox.cli.options import taking
from supervox.report.summaries import as_text, identification_tables, threshold_note


@taking(IdentifyArguments)
def identify(given: dict[str, Any]) -> None:
    """Enrol a gallery, and say who speaks in each probe, or that it is nobody known."""
    result = supervox.identify(**given, progress=True)
    out = given["out"]
    if result.attrs["leaks"]:
        typer.echo(result.attrs["leaks"])
    if skipped := result.attrs["skipped_sessions"]:
        typer.echo(f"Skipped {skipped:,} of the sessions: see skipped_*.csv in {out}")
    accepted, total = int(result["accepted"].sum()), result.sizes["session"]
    typer.echo(f"Accepted {accepted:,} of {total:,} probes: see decisions.csv, candidates.csv and report.html in {out}")
    typer.echo(threshold_note(result.attrs["threshold"]))
    if metrics := result.attrs.get("metrics"):
        typer.echo("\n" + as_text(next(identification_tables(metrics))))
