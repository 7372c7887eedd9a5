"""`check`: finding a catalog's problems before anything is queued."""

from supervox.api.arguments import CheckArguments, takes
from supervox.errors import SupervoxError
from supervox.recipes import load_recipe
from supervox.training.validation import Validation, check_catalog


@takes(CheckArguments)
def check(given: CheckArguments) -> Validation:
    """Find all of a catalog's problems at once, from its tables and its files' headers.

    A catalog that has no trial list has its probes checked instead.

    Returns:
        The `problems`, which are none if all is well, and `notes`, as text; and the tables `hours`,
        `bad_sessions` and `leaks`.

    Raises:
        SupervoxError: Only if the sessions cannot be read at all, or their storage cannot be reached.
    """
    if given.settings and given.recipe is None:
        raise SupervoxError("--set changes a recipe, so it needs --recipe")
    if given.trials is not None and given.probes is not None:
        raise SupervoxError("Check either --trials or --probes, one at a time")
    recipe = None if given.recipe is None else load_recipe(given.recipe, given.settings)
    return check_catalog(given.catalog, given.enroll, given.trials, given.probes, recipe, given.leaks)
