"""Checking a catalog before anything is queued."""

from collections.abc import Mapping
from typing import Any

from supervox.corpus.lists.leaks import LeakPolicy
from supervox.errors import SupervoxError
from supervox.pipeline.checkup import Checkup, check_catalog
from supervox.recipes.loading import load_recipe
from supervox.storage.files import Url


def check(
    catalog: Url,
    *,
    recipe: Url | None = None,
    enroll: Url | None = None,
    trials: Url | None = None,
    probes: Url | None = None,
    settings: Mapping[str, Any] | None = None,
    leaks: LeakPolicy = "refuse",
) -> Checkup:
    """Find all of a catalog's problems at once, from its tables and its files' headers.

    With a `recipe`, also check that its band, selections and routes fit. `probes` are checked in place
    of trials, as the catalog's are if it has no trial list. The other arguments are those of `run`.

    Returns:
        The `problems`, which are none if all is well, and `notes`, as text; and the tables `hours`,
        `bad_sessions` and `leaks`.

    Raises:
        SupervoxError: Only if the sessions cannot be read at all, or their storage cannot be reached.
    """
    if settings and recipe is None:
        raise SupervoxError("--set changes a recipe, so it needs --recipe")
    if trials is not None and probes is not None:
        raise SupervoxError("Check either --trials or --probes, one at a time")
    resolved = None if recipe is None else load_recipe(recipe, settings)
    return check_catalog(catalog, enroll, trials, probes, resolved, leaks)
