"""The command that shows recipes."""

import textwrap
from typing import Annotated

import typer

import supervox
from supervox.cli import options

app = typer.Typer()


@app.command()
def recipes(
    recipe: Annotated[str | None, typer.Argument(help="A built-in recipe or a TOML file.")] = None,
    overrides: options.Overrides = None,
) -> None:
    """List the built-in recipes, or print every setting of one."""
    if recipe is not None:
        typer.echo(supervox.show_recipe(recipe, options.settings(overrides)), nl=False)
        return
    for name, text in supervox.list_recipes().items():
        typer.echo(textwrap.fill(text, 110, initial_indent=f"{name:18}", subsequent_indent=" " * 18))
