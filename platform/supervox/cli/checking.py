"""The command that checks a catalog."""

import typer

app = typer.Typer()
