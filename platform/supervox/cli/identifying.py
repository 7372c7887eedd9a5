"""The command that says who speaks."""

import typer

app = typer.Typer()
