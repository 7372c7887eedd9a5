"""The command that says what a run would do."""

import typer

app = typer.Typer()
