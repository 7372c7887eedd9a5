"""The command that sends a whole run to a cluster."""

import typer

app = typer.Typer()
