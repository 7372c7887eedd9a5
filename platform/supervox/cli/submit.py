"""`supervox submit`."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import supervox
from supervox.api.arguments import SUBMITTABLE
from supervox.cli.options import keywords
from supervox.errors import SupervoxError, listing


def submit(
    context: typer.Context,
    command: Annotated[str, typer.Argument(help="run, train, score, sweep or identify, then its usual arguments.")],
    cluster: Annotated[str, typer.Option(metavar="FILE", help="A TOML file for a batch system or Kubernetes.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the script or manifest instead.")] = False,
) -> None:
    """Queue a command as a job, which goes on after you log out.

    For example: supervox submit run i3a-2008 CATALOG --store URL --out DIR --cluster slurm.toml
    """
    arguments, options = _parse(context, command)
    options |= {"cluster": cluster, "dry_run": dry_run}
    submission = supervox.submit(command, *arguments, **options)
    if dry_run:
        typer.echo(submission.script, nl=False)
    else:
        typer.echo(f"Submitted job {submission.job}.\nFollow it:  {submission.follow}\nCancel it:  {submission.cancel}")


def _parse(context: typer.Context, name: str) -> tuple[list[Any], dict[str, Any]]:
    """Read the rest of the line as the command itself would, into the arguments of its Python function."""
    root = context.find_root()
    assert isinstance(root.command, TyperGroup)
    if name not in SUBMITTABLE or (command := root.command.get_command(root, name)) is None:
        raise SupervoxError(f"After `submit`, name one of the commands that compute: {listing(SUBMITTABLE)}")
    options = keywords(SUBMITTABLE[name], command.make_context(name, context.args, root).params)
    return [options.pop(str(found.name)) for found in command.params if found.param_type_name == "argument"], options
