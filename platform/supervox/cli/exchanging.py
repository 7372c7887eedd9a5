"""The commands that bring corpora in and send results out."""

import typer

app = typer.Typer()
