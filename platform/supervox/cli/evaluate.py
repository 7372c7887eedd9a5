"""`supervox evaluate` and `supervox compare`."""

import json
from collections.abc import Iterable
from typing import Annotated, Any

import typer

import supervox
from supervox.cli.options import AsJson
from supervox.report.summaries import TextTable, as_text, comparison_tables, evaluation_tables, method_note

Scores = Annotated[
    str,
    typer.Argument(
        help="A run's output folder, a table of model, session and score, or a NIST, Kaldi or BOSARIS file."
    ),
]
Key = Annotated[
    str, typer.Argument(help="A table of model, session and label, or a NIST, Kaldi, VoxCeleb or BOSARIS key.")
]
Cost = Annotated[str, typer.Option(metavar="NAME", help="sre08, sre10, voxceleb, or MISS,FALSE_ALARM,PRIOR.")]
Catalog = Annotated[str | None, typer.Option(metavar="URL", help="A catalog, for speakers and conditions.")]
By = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="Report by a column of the key or the catalog; enrol.COLUMN is the model's, and A,B crosses two.",
    ),
]
Plot = Annotated[str | None, typer.Option(metavar="FILE", help="Write the DET plot as PDF, PNG or SVG.")]


def evaluate(
    scores: Scores,
    key: Key,
    cost: Cost = "sre08",
    by: By = None,
    catalog: Catalog = None,
    enroll: Annotated[
        str | None, typer.Option(metavar="FILE", help="An enrolment list, instead of the catalog's.")
    ] = None,
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Give error rates and costs of anyone's scores, with confidence intervals."""
    metrics = supervox.evaluate(scores, key, cost=cost, by=by or (), catalog=catalog, enroll=enroll, plot=plot)
    notes = [
        "Scores are read as natural-log likelihood ratios."
        if metrics["calibrated"]
        else "The scores are not calibrated."
    ]
    if unused := metrics.get("unused_scores"):
        notes.append(f"{unused:,} scores are for trials that the key lacks, and were left out.")
    _show(metrics, evaluation_tables(metrics), as_json)
    typer.echo(" ".join(notes), err=as_json)


def compare(
    first: Scores, second: Scores, key: Key, cost: Cost = "sre08", catalog: Catalog = None, as_json: AsJson = False
) -> None:
    """Test two systems on the same trials, and show how far their errors overlap."""
    comparison = supervox.compare(first, second, key, cost=cost, catalog=catalog)
    _show(comparison, comparison_tables(comparison), as_json)
    if "cllr" in comparison["figures"]:
        typer.echo("Scores are read as natural-log likelihood ratios.", err=as_json)


def _show(result: dict[str, Any], tables: Iterable[TextTable], as_json: bool) -> None:
    typer.echo(json.dumps(result, indent=2) if as_json else "\n\n".join([*map(as_text, tables), method_note(result)]))
