"""The arguments and options that several commands share."""

from typing import Annotated, Any, Literal

import typer

Recipe = Annotated[str, typer.Argument(help="A built-in recipe, such as i3a-2008, or a TOML file.")]
System = Annotated[str, typer.Argument(help="A published system, or the output folder of train or run.")]
Catalog = Annotated[str, typer.Argument(help="A folder or URL that holds sessions.csv or catalog.toml.")]
Store = Annotated[str, typer.Option(metavar="URL", help="Where artifacts are kept and found again.")]
Out = Annotated[str, typer.Option(metavar="DIR", help="The folder for the results.")]
Enroll = Annotated[str | None, typer.Option(metavar="FILE", help="An enrolment list, instead of the catalog's.")]
Trials = Annotated[str | None, typer.Option(metavar="FILE", help="A trial list, instead of the catalog's.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; repeatable.")
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Go on without unusable sessions, and list them and their trials.")
]
Vary = Annotated[list[str] | None, typer.Option(metavar="KEY=A,B", help="Try each value of a setting; repeatable.")]
CalibrationTrials = Annotated[str | None, typer.Option(metavar="FILE", help="Labelled trials to calibrate on.")]
CalibrationEnroll = Annotated[str | None, typer.Option(metavar="FILE", help="The enrolment list for those trials.")]
Workers = Annotated[int | None, typer.Option(metavar="N", min=1, help="Worker processes; by default, one per core.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="FILE_OR_ADDRESS", help="A cluster's TOML file, or a scheduler's address.")
]
Device = Annotated[Literal["cpu", "cuda"], typer.Option(help="With cuda, each worker takes a GPU.")]
ReadThrough = Annotated[
    list[str] | None, typer.Option(metavar="URL", help="Another store to take results from; never written; repeatable.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
Leaks = Annotated[
    Literal["refuse", "drop", "allow"],
    typer.Option(help="If evaluated speakers also train the system: stop, drop them from the background, or go on."),
]


def computing(
    store: str, out: str, skip_bad: bool, workers: int | None, cluster: str | None, device: str
) -> dict[str, Any]:
    return {
        "store": store,
        "out": out,
        "skip_bad": skip_bad,
        "workers": workers,
        "cluster": cluster,
        "device": device,
        "progress": True,
    }


def training(overrides: list[str] | None, trials: str | None, enroll: str | None) -> dict[str, Any]:
    return {"settings": settings(overrides), "calibration_trials": trials, "calibration_enroll": enroll}


def settings(overrides: list[str] | None) -> dict[str, Any]:
    from supervox.recipes.loading import parse_override

    return dict(map(parse_override, overrides or ()))


def choices(vary: list[str] | None) -> dict[str, list[Any]]:
    from supervox.recipes.loading import parse_choices

    found: dict[str, list[Any]] = {}
    for name, values in map(parse_choices, vary or ()):
        found.setdefault(name, []).extend(values)
    return found
