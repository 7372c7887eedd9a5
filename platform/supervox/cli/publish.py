"""`supervox publish`."""

from typing import Any

import typer

import supervox
from supervox.api.arguments import PublishArguments
from supervox.cli.options import taking


@taking(PublishArguments)
def publish(given: dict[str, Any]) -> None:
    """Write a trained system for another team, whole and without audio, paths or credentials."""
    card = supervox.publish(**given, progress=True)
    typer.echo(card.partition("\n\nRecipe\n")[0])
