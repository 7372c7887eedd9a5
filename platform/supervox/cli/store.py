"""`supervox store` and its subcommands."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

import typer

import supervox
from supervox.cli.options import AsJson
from supervox.report.summaries import as_text

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer(help="Look into a store, and keep it whole and tidy.", no_args_is_help=True)

StoreUrl = Annotated[str, typer.Argument(metavar="STORE")]
AnyUrl = Annotated[str, typer.Argument(help="A store, a published system, an output folder or an artifact's URL.")]


@app.command("list")
def list_artifacts(
    url: StoreUrl,
    kind: Annotated[str | None, typer.Option(help="List each artifact of this kind.")] = None,
    speaker: Annotated[str | None, typer.Option(metavar="ID", help="List what holds or derives from them.")] = None,
    catalog: Annotated[str | None, typer.Option(metavar="URL", help="Gives the speaker's sessions.")] = None,
    as_json: AsJson = False,
) -> None:
    """Sum up a store by kind, or list the artifacts of a kind or a speaker."""
    table = supervox.list_artifacts(url, kind=kind, speaker=speaker, catalog=catalog)
    if as_json:
        typer.echo(json.dumps(table.to_dicts(), indent=2))
    else:
        typer.echo(_rows(table if kind or speaker else _by_kind(table)))


@app.command()
def show(url: Annotated[str, typer.Argument(help="STORE/artifacts/DIGEST, a system or an output folder.")]) -> None:
    """Print an artifact's size, settings, arrays and lineage as JSON."""
    typer.echo(json.dumps(supervox.show_artifact(url), indent=2))


@app.command()
def verify(
    url: AnyUrl,
    repair: Annotated[
        bool, typer.Option("--repair", help="Delete what is damaged, for the next run to rebuild.")
    ] = False,
) -> None:
    """Read every byte, and name each file that is missing, truncated, altered or swapped."""
    faults = supervox.verify_store(url, repair=repair)
    for _, path, problem in faults.iter_rows():
        typer.echo(f"{path}: {problem}")
    if faults.is_empty():
        typer.echo("All is whole.")
    elif repair and not faults["problem"].str.starts_with("unreadable").any():
        typer.echo("The damaged artifacts were deleted. The next run makes them anew.")
    else:
        sys.exit(f"Faults: {len(faults):,}. Get another copy or, for a store of your own, pass --repair and run again.")


@app.command()
def copy(
    source: AnyUrl, target: Annotated[str, typer.Argument(help="Any URL; for a system, also a zip file.")]
) -> None:
    """Copy artifacts with their ancestors, checking each. Run it again to resume."""
    copied = supervox.copy_store(source, target)
    new = copied.artifacts - copied.already_there
    typer.echo(
        f"Copied and checked {new:,} artifacts, {copied.bytes / 1e6:,.1f} MB; {copied.already_there:,} were there."
    )


@app.command()
def gc(
    url: StoreUrl,
    keep: Annotated[list[str], typer.Option(metavar="OUT", help="An output folder or artifact to keep; repeatable.")],
    recent_hours: Annotated[float, typer.Option(metavar="H", help="Also keep what was written this recently.")] = 24,
    delete: Annotated[bool, typer.Option("--delete", help="Delete, instead of only showing.")] = False,
) -> None:
    """Show the artifacts that no kept run needs and no live run uses, and on request delete them."""
    garbage = supervox.collect_garbage(url, keep, delete=delete, recent_hours=recent_hours)
    if garbage.is_empty():
        typer.echo("Nothing can go.")
    else:
        typer.echo(_rows(_by_kind(garbage)))
        typer.echo("These were deleted." if delete else "Nothing was deleted. Pass --delete to delete these.")


def _by_kind(artifacts: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    sums = {"artifacts": pl.len(), "bytes": pl.col("bytes").sum()}
    return pl.concat(
        [artifacts.group_by("kind").agg(**sums).sort("kind"), artifacts.select(kind=pl.lit("total"), **sums)]
    )


def _rows(table: "pl.DataFrame") -> str:
    cells = ([f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in table.iter_rows())
    return as_text([table.columns, *cells])
