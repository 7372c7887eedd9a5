"""`supervox demo`."""

from typing import Annotated

import typer

import supervox
from supervox.cli.run import summarise


def demo(
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The folder for the voices and the results.")
    ] = "supervox-demo",
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Worker processes; by default, one per core.")
    ] = None,
) -> None:
    """Run the whole pipeline on synthetic voices, with no download."""
    typer.echo("The demo's voices and channels are synthetic: its error rates say nothing of real speech.")
    summarise(supervox.demo(out, workers=workers, progress=True), out)
