"""`supervox score`."""

from typing import Any

import supervox
from supervox.api.arguments import ScoreArguments
from supervox.cli.options import taking
from supervox.cli.run import summarise


@taking(ScoreArguments)
def score(given: dict[str, Any]) -> None:
    """Enrol models and score trials with a trained system."""
    summarise(supervox.score(**given, progress=True), given["out"])
