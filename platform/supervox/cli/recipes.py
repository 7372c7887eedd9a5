"""`supervox recipes`."""

import textwrap
from typing import Annotated

import typer

import supervox
from supervox.cli.options import parse_assignments


def recipes(
    recipe: Annotated[str | None, typer.Argument(help="A built-in recipe or a TOML file.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
    ] = None,
) -> None:
    """List the built-in recipes, or print every setting of one."""
    if recipe is not None:
        typer.echo(supervox.show_recipe(recipe, parse_assignments(overrides or [], "value")), nl=False)
        return
    for name, text in supervox.list_recipes().items():
        typer.echo(textwrap.fill(text, 110, initial_indent=f"{name:18}", subsequent_indent=" " * 18))
