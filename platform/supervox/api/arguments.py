"""The arguments of a run and its relatives, declared once for the function, the command and `submit`.

`supervox --help` imports this module, so it imports nothing large.
"""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, field, fields
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from distributed import Client

    from supervox.storage.files import Url


@dataclass(frozen=True)
class Option:
    """How an argument is described, and how it is typed on a command line."""

    help: str
    metavar: str | None = None
    typed_as: Any = str
    """It is None for an argument that only Python takes."""
    flag: str | None = None
    """The default is the argument's name, with hyphens."""
    assigns: Literal["value", "values"] | None = None
    """For a mapping of settings, which is typed as KEY=VALUE or KEY=A,B."""


def _option(default: Any, *description: Any, **more: Any) -> Any:
    return field(default=default, metadata={"option": Option(*description, **more)})


def options_of(arguments: Any) -> dict[str, Option]:
    return {declared.name: declared.metadata["option"] for declared in fields(arguments)}


def takes[**P, A, R](arguments: Callable[P, A]) -> Callable[[Callable[[A], R]], Callable[P, R]]:
    """Give a function of one record the signature and the documentation of that record's fields."""

    def decorate(function: Callable[[A], R]) -> Callable[P, R]:
        @wraps(function)
        def command(*positional: P.args, **keywords: P.kwargs) -> R:
            return function(arguments(*positional, **keywords))

        signature = inspect.signature(arguments)
        described = (f"{name}: {options_of(arguments)[name].help}" for name in signature.parameters)
        lines = (textwrap.fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in described)
        command.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Args:", *lines])
        vars(command)["__signature__"] = signature.replace(return_annotation=function.__annotations__["return"])
        return command

    return decorate


_CATALOG = "A folder or URL that holds sessions.csv or catalog.toml."


@dataclass(frozen=True, kw_only=True)
class LocalWorkers:
    workers: int | None = _option(None, "The number of local worker processes; by default, one per core.", "N", int)
    client: Client | None = _option(None, "A Dask client to use instead of local workers.", typed_as=None)
    progress: bool = _option(False, "Show each stage's progress on standard error.", typed_as=None)


@dataclass(frozen=True, kw_only=True)
class Workers(LocalWorkers):
    cluster: Url | None = _option(None, "A cluster's TOML file, or a scheduler's address.", "FILE_OR_ADDRESS")
    device: Literal["cpu", "cuda"] = _option("cpu", "With cuda, each worker takes a GPU.", None, Literal["cpu", "cuda"])


@dataclass(frozen=True, kw_only=True)
class LeakOption:
    leaks: Literal["refuse", "drop", "allow"] = _option(
        "refuse",
        "If evaluated speakers also train the system: refuse, drop them from the background, or allow it.",
        typed_as=Literal["refuse", "drop", "allow"],
    )


@dataclass(frozen=True, kw_only=True)
class StoreOptions(LeakOption):
    store: Url = _option(MISSING, "Where artifacts are kept. What is already there is not computed again.", "URL")
    read_through: Url | Sequence[Url] = _option(
        (), "Other stores to take results from, and never write.", "URL", list[str]
    )
    skip_bad: bool = _option(False, "Go on without unusable sessions, and list them and their trials.", typed_as=bool)


@dataclass(frozen=True, kw_only=True)
class JobOptions(Workers, StoreOptions):
    out: Url = _option(MISSING, "The folder for the results, the report and the list of artifacts.", "DIR")


@dataclass(frozen=True, kw_only=True)
class EnrollOption:
    enroll: Url | None = _option(None, "An enrolment list, instead of the catalog's.", "FILE")


@dataclass(frozen=True, kw_only=True)
class ListOptions(EnrollOption):
    trials: Url | None = _option(None, "A trial list, instead of the catalog's.", "FILE")


@dataclass(frozen=True, kw_only=True)
class SettingsOption:
    settings: Mapping[str, Any] | None = _option(
        None, "Changes to the recipe's settings, such as ubm.components.", "KEY=VALUE", list[str], "--set", "value"
    )


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(SettingsOption):
    calibration_trials: Url | None = _option(
        None, "Labelled trials to calibrate on, instead of the background.", "FILE"
    )
    calibration_enroll: Url | None = _option(None, "The enrolment list for those trials, if it is another.", "FILE")


@dataclass(frozen=True)
class RecipeAndCatalog:
    recipe: Url = _option(MISSING, "A built-in recipe, such as i3a-2008, or a TOML file.")
    catalog: Url = _option(MISSING, _CATALOG)


@dataclass(frozen=True)
class TrainArguments(TrainingOptions, JobOptions, RecipeAndCatalog):
    pass


@dataclass(frozen=True)
class RunArguments(ListOptions, TrainArguments):
    pass


@dataclass(frozen=True, kw_only=True)
class SweepArguments(SettingsOption, ListOptions, JobOptions, RecipeAndCatalog):
    vary: Mapping[str, Sequence[Any]] | None = _option(
        None, "Settings, each with the values to try in every variant.", "KEY=A,B", list[str], assigns="values"
    )


@dataclass(frozen=True)
class ScoreArguments(ListOptions, JobOptions):
    system: Url = _option(MISSING, "A published system, or the output folder of train or run.")
    catalog: Url = _option(MISSING, _CATALOG)


@dataclass(frozen=True, kw_only=True)
class DecisionOptions(EnrollOption):
    probes: Url | None = _option(None, "A table of the sessions to name, instead of probes.csv.", "FILE")
    false_alarm_rate: float | None = _option(
        None, "The share of strangers to accept; by default 0.05.", "FRACTION", float
    )
    threshold: float | None = _option(None, "Accept the probes that score higher than this, instead.", "SCORE", float)
    candidates: int = _option(10, "How many of the likeliest speakers to list for each probe.", "N", int)


@dataclass(frozen=True)
class IdentifyArguments(TrainingOptions, DecisionOptions, JobOptions):
    source: Url = _option(MISSING, "A recipe, such as sparse, or a trained system.", "RECIPE_OR_SYSTEM")
    catalog: Url = _option(MISSING, _CATALOG)


@dataclass(frozen=True)
class PlanArguments(TrainingOptions, ListOptions, StoreOptions):
    recipe: Url = _option(MISSING, "A recipe, as for run, or a trained system, as for score.", "RECIPE_OR_SYSTEM")
    catalog: Url = _option(MISSING, _CATALOG)


@dataclass(frozen=True)
class CheckArguments(LeakOption, SettingsOption, ListOptions):
    catalog: Url = _option(MISSING, _CATALOG)
    _: KW_ONLY
    recipe: Url | None = _option(None, "Also check that this recipe's band, selections and routes fit.", "RECIPE")
    probes: Url | None = _option(None, "A list of probes to check, instead of trials.", "FILE")


@dataclass(frozen=True)
class PublishArguments(LocalWorkers):
    out: Url = _option(MISSING, "The output folder of train, run or identify.")
    system: Url = _option(MISSING, "Any URL, or a file that ends in .zip. Another system there is never replaced.")
    _: KW_ONLY
    with_ids: bool = _option(False, "Keep the background's ids, instead of pseudonyms.", typed_as=bool)
    with_digests: bool = _option(False, "Add digests of its speaker ids and audio, for leak checks.", typed_as=bool)
    with_frames: bool = _option(False, "Add the speech frames that GMMs need for Z-norm and thresholds.", typed_as=bool)
    with_models: bool = _option(False, "Add the models that the run enrolled, as a gallery.", typed_as=bool)


SUBMITTABLE = {
    "run": RunArguments,
    "train": TrainArguments,
    "score": ScoreArguments,
    "sweep": SweepArguments,
    "identify": IdentifyArguments,
}
