"""`supervox sweep`."""

from pathlib import Path
from typing import Any

import typer

import supervox
from supervox.api.arguments import SweepArguments
from supervox.cli.options import taking
from supervox.report.summaries import as_text, method_note, sweep_tables


@taking(SweepArguments)
def sweep(given: dict[str, Any]) -> None:
    """Run variants of a recipe on shared artifacts, and compare them in one table and one DET plot."""
    from supervox.report.run_files import sweep_metrics

    supervox.sweep(**given, progress=True)
    variants = sweep_metrics(Path(given["out"]).expanduser())
    typer.echo("\n\n".join([*map(as_text, sweep_tables(variants)), method_note(next(iter(variants.values())))]))
    typer.echo(f"The DET plot is in {Path(given['out'], 'report.html')}, and in det.pdf and det.png beside it.")
