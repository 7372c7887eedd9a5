"""`supervox train`."""

from typing import Any

import supervox
from supervox.api.arguments import TrainArguments
from supervox.cli.options import taking
from supervox.cli.run import summarise


@taking(TrainArguments)
def train(given: dict[str, Any]) -> None:
    """Train a system on the catalog's background."""
    summarise(supervox.train(**given, progress=True), given["out"])
