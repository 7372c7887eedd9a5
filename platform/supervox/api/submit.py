"""`submit`: sending a whole run, driver included, to a batch system or to Kubernetes."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from supervox.api.arguments import SUBMITTABLE, Option, options_of
from supervox.api.sources import names_recipe
from supervox.cluster.description import BatchCluster, Kubernetes, describe
from supervox.cluster.submission import Submission, submit_to_batch
from supervox.corpus import read_catalog
from supervox.errors import SupervoxError, listing
from supervox.recipes import load_recipe, load_sweep
from supervox.report.run_files import claim_folder
from supervox.settings import as_list
from supervox.storage import Location, Url


def submit(
    command: str,
    source: Url,
    catalog: Url,
    *,
    cluster: Url,
    store: Url,
    out: Url,
    dry_run: bool = False,
    **options: Any,
) -> Submission:
    """Queue a command as a job, which goes on after you log out.

    Args:
        command: "run", "train", "score", "sweep" or "identify".
        source: Its recipe or system.
        catalog: Its catalog.
        cluster: A TOML file that describes a batch system or Kubernetes.
        store: Its store.
        out: Its output folder; on Kubernetes, one in the cluster's volume.
        dry_run: Only write the script or manifest.
        **options: Its other arguments, such as `settings`.

    Returns:
        The `script`, the `job`'s number or name, and shell commands to `follow` and `cancel` it.
    """
    options = {name: value for name, value in options.items() if value is not None and value is not False}
    declared = _declared_options(command, options)
    arguments = (os.path.join(".", text) if text.startswith("-") else text for text in map(_public, (source, catalog)))
    words = [command, *arguments, *_flags({"store": store, "out": out, **options}, declared)]
    match describe(cluster):
        case Kubernetes() as description:
            from supervox.cluster.kubernetes import submit_to_kubernetes

            return submit_to_kubernetes(description, words, os.fspath(store), os.fspath(out), dry_run=dry_run)
        case BatchCluster() as description:
            folder = claim_folder(out).absolute()
            if not dry_run:
                _check_input(command, source, catalog, options)
            return submit_to_batch(description, _public(Location.of(cluster).url), words, folder, dry_run=dry_run)
    raise SupervoxError("Only batch systems and Kubernetes take a driver as a job. Use this cluster without `submit`")


def _declared_options(command: str, given: Mapping[str, Any]) -> dict[str, Option]:
    if command not in SUBMITTABLE:
        raise SupervoxError(f"Cannot submit {command!r}. The commands that compute are: {listing(SUBMITTABLE)}")
    declared = options_of(SUBMITTABLE[command])
    typable = {name for name, option in declared.items() if option.typed_as is not None}
    if unfit := given.keys() - (typable - {"workers"}):
        raise SupervoxError(f"A submitted {command} does not take {listing(sorted(unfit))}")
    return declared


def _check_input(command: str, source: Url, catalog: Url, options: Mapping[str, Any]) -> None:
    """A typing mistake should not wait its turn in the queue."""
    if command == "sweep":
        load_sweep(source, options.get("settings"), options.get("vary"))
    elif command in ("run", "train") or (command == "identify" and names_recipe(source)):
        load_recipe(source, options.get("settings"))
    read_catalog(catalog)


def _flags(given: Mapping[str, Any], declared: Mapping[str, Option]) -> Iterator[str]:
    for name, value in given.items():
        option = declared[name]
        flag = option.flag or f"--{name.replace('_', '-')}"
        if option.assigns == "value":
            yield from (f"{flag}={setting}={_toml(change)}" for setting, change in value.items())
        elif option.assigns == "values":
            yield from (f"{flag}={setting}={_toml(as_list(choices))[1:-1]}" for setting, choices in value.items())
        else:
            yield from (flag if item is True else f"{flag}={_public(item)}" for item in as_list(value))


def _toml(value: Any) -> str:
    """Write one value on one line. tomli-w writes only whole documents, and breaks arrays and tables over lines."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, Sequence | np.ndarray) and not isinstance(value, str):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if value is None:
        raise SupervoxError("A submitted command's settings cannot be None")
    if isinstance(value, str | os.PathLike):
        value = _public(value)
    return json.dumps(value.item() if isinstance(value, np.generic) else value, ensure_ascii=False)


def _public(value: object) -> str:
    """Other users may read a job's script and its command line."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if "://" in text and str(Location(text)) != text:
        raise SupervoxError(
            f"{Location(text)} holds a password or signature, which must not go into a job. "
            "Give credentials through the job's environment"
        )
    return text
