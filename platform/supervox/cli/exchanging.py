"""The commands that bring corpora in and send results out."""

from typing import Annotated, Literal

import typer

import supervox
from supervox.cli.checking import show
from supervox.errors import listing

app = typer.Typer()

_SHOWN = 5  # absent files

Layout = Annotated[
    str, typer.Argument(help="folder, kaldi, lhotse, librispeech, sidekit, voxceleb, or sre04 to sre24.")
]
Corpus = Annotated[str, typer.Argument(help="The corpus's folder or URL.")]
NewCatalog = Annotated[str, typer.Argument(help="The folder to write the catalog to.")]
Audio = Annotated[str | None, typer.Option(metavar="URL", help="Where the audio is, if it is elsewhere or has moved.")]
Enroll = Annotated[str | None, typer.Option(metavar="FILE", help="An enrolment list, instead of the corpus's.")]
Trials = Annotated[str | None, typer.Option(metavar="FILE", help="A trial list or key, instead of the corpus's.")]
Background = Annotated[list[str] | None, typer.Option(metavar="CATALOG", help="A catalog to train on; repeatable.")]
Rttm = Annotated[list[str] | None, typer.Option(metavar="FILE", help="Speech marks; repeatable.")]
Condition = Annotated[str | None, typer.Option(metavar="NAME", help="A NIST test, such as 8conv-short3.")]
KeyColumns = Annotated[str | None, typer.Option(metavar="A,B", help="A NIST key's layout: model,_,segment,side,label.")]
Segments = Annotated[
    Literal["sessions", "speech"], typer.Option(help="Make segments sessions, or marks of speech in whole recordings.")
]
Draw = Annotated[bool, typer.Option(help="Draw a protocol if the corpus has no lists.")]
Speakers = Annotated[
    int | None, typer.Option(metavar="N", help="Speakers to evaluate; by default a quarter, up to 200.")
]
Gallery = Annotated[int | None, typer.Option(metavar="N", help="Make an open-set task with N enrolled speakers.")]
Check = Annotated[bool, typer.Option(help="Go on to check the catalog, if its audio is present.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Decides what is drawn.")]

Format = Annotated[
    str, typer.Argument(help="For scores: kaldi, bosaris, or sre04 to sre24. For artifacts: ark or zarr.")
]
Result = Annotated[str, typer.Argument(help="A run's output folder, a file of scores, or an artifact's URL.")]
Destination = Annotated[str, typer.Argument(help="The file to write.")]
Answered = Annotated[str | None, typer.Option(metavar="URL", help="The catalog whose trials a submission answers.")]
Threshold = Annotated[
    float | None, typer.Option(metavar="SCORE", help="Accept from here, not from the Bayes threshold.")
]
Fill = Annotated[bool, typer.Option("--fill-skipped", help="Answer trials without a score with 0, and list them.")]
Artifact = Annotated[str | None, typer.Option(metavar="NAME", help="A name in the folder's artifacts.json.")]
Variable = Annotated[
    str | None, typer.Option(metavar="NAME", help="What an ark holds; by default the largest variable.")
]


@app.command("import")
def import_corpus(
    format: Layout,
    source: Corpus,
    catalog: NewCatalog,
    audio: Audio = None,
    enroll: Enroll = None,
    trials: Trials = None,
    background: Background = None,
    rttm: Rttm = None,
    condition: Condition = None,
    key_columns: KeyColumns = None,
    segments: Segments = "sessions",
    draw: Draw = True,
    eval_speakers: Speakers = None,
    gallery: Gallery = None,
    seed: Seed = 0,
    check: Check = True,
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
        names = listing(found.absent[:_SHOWN]) + " and more" * (len(found.absent) > _SHOWN)
        typer.echo(
            f"{len(found.absent):,} audio files are absent: {names}. If they are elsewhere, import with --audio."
        )
    if found.checkup:
        typer.echo()
        show(found.checkup)


@app.command()
def export(
    format: Format,
    source: Result,
    destination: Destination,
    catalog: Answered = None,
    condition: Condition = None,
    threshold: Threshold = None,
    fill_skipped: Fill = False,
    artifact: Artifact = None,
    variable: Variable = None,
) -> None:
    """Write scores or an artifact for NIST, Kaldi, BOSARIS or any reader of Zarr."""
    written = supervox.export(
        format, source, destination, catalog=catalog, condition=condition, threshold=threshold,
        fill_skipped=fill_skipped, artifact=artifact, variable=variable,
    )  # fmt: skip
    typer.echo(f"Wrote {listing(written.files)}.")
    if len(written.filled):
        typer.echo(f"{len(written.filled):,} trials had no score, and were answered with 0.")
