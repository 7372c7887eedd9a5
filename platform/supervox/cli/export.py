"""`supervox export`."""

from typing import Annotated

import typer

import supervox
from supervox.errors import listing


def export(
    format: Annotated[
        str, typer.Argument(help="For scores: kaldi, bosaris, or sre04 to sre24. For artifacts: ark or zarr.")
    ],
    source: Annotated[str, typer.Argument(help="A run's output folder, a file of scores, or an artifact's URL.")],
    destination: Annotated[str, typer.Argument(help="The file to write.")],
    catalog: Annotated[
        str | None, typer.Option(metavar="URL", help="The catalog whose trials a submission answers.")
    ] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="NAME", help="The test that the records name, such as 8conv-short3.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Accept from here, not from the Bayes threshold.")
    ] = None,
    fill_skipped: Annotated[
        bool, typer.Option("--fill-skipped", help="Answer trials without a score with 0, and list them.")
    ] = False,
    artifact: Annotated[str | None, typer.Option(metavar="NAME", help="A name in the folder's artifacts.json.")] = None,
    variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="What an ark holds; by default the largest variable.")
    ] = None,
) -> None:
    """Write scores or an artifact for NIST, Kaldi, BOSARIS or any reader of Zarr."""
    written = supervox.export(
        format, source, destination, catalog=catalog, condition=condition, threshold=threshold,
        fill_skipped=fill_skipped, artifact=artifact, variable=variable,
    )  # fmt: skip
    typer.echo(f"Wrote {listing(written.files)}.")
    if len(written.filled):
        typer.echo(f"{len(written.filled):,} trials had no score, and were answered with 0.")
