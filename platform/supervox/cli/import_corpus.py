"""`supervox import`."""

from typing import Annotated, Literal

import typer

import supervox
from supervox.cli.check import show
from supervox.errors import listing

_SHOWN = 5  # absent files


def import_corpus(
    format: Annotated[
        str, typer.Argument(help="folder, kaldi, lhotse, librispeech, sidekit, voxceleb, or sre04 to sre24.")
    ],
    source: Annotated[str, typer.Argument(help="The corpus's folder or URL.")],
    catalog: Annotated[str, typer.Argument(help="The folder to write the catalog to.")],
    audio: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the audio is, if it is elsewhere or has moved.")
    ] = None,
    enroll: Annotated[
        str | None, typer.Option(metavar="FILE", help="An enrolment list, instead of the corpus's.")
    ] = None,
    trials: Annotated[
        str | None, typer.Option(metavar="FILE", help="A trial list or key, instead of the corpus's.")
    ] = None,
    background: Annotated[
        list[str] | None, typer.Option(metavar="CATALOG", help="A catalog to train on; repeatable.")
    ] = None,
    rttm: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Speech marks; repeatable.")] = None,
    condition: Annotated[str | None, typer.Option(metavar="NAME", help="A NIST test, such as 8conv-short3.")] = None,
    key_columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="A NIST key's layout: model,_,segment,side,label.")
    ] = None,
    segments: Annotated[
        Literal["sessions", "speech"],
        typer.Option(help="Make segments sessions, or marks of speech in whole recordings."),
    ] = "sessions",
    draw: Annotated[bool, typer.Option(help="Draw a protocol if the corpus has no lists.")] = True,
    eval_speakers: Annotated[
        int | None, typer.Option(metavar="N", help="Speakers to evaluate; by default a quarter, up to 200.")
    ] = None,
    gallery: Annotated[
        int | None, typer.Option(metavar="N", help="Make an open-set task with N enrolled speakers.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides what is drawn.")] = 0,
    check: Annotated[bool, typer.Option(help="Go on to check the catalog, if its audio is present.")] = True,
) -> None:
    """Write a checked catalog for a corpus in another layout."""
    found = supervox.import_corpus(
        format, source, catalog, audio=audio, enroll=enroll, trials=trials, background=background or (),
        rttm=rttm or (), condition=condition, key_columns=key_columns, segments=segments, draw=draw,
        eval_speakers=eval_speakers, gallery=gallery, seed=seed, check=check,
    )  # fmt: skip
    counts = [f"{len(found.sessions):,} sessions"]
    for kind, table in found.lists.items():
        counts.append(f"{table['model'].n_unique():,} models" if kind == "enroll" else f"{len(table):,} {kind}")
    typer.echo("\n".join([f"Wrote {catalog}: {listing(counts)}.", *found.notes]))
    if found.absent:
        names = listing(found.absent[:_SHOWN]) + (" and more" if len(found.absent) > _SHOWN else "")
        typer.echo(
            f"{len(found.absent):,} audio files are absent: {names}. If they are elsewhere, import with --audio."
        )
    if found.checkup:
        typer.echo()
        show(found.checkup)
