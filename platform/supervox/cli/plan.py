"""`supervox plan`."""

import json
from typing import Any

import typer

import supervox
from supervox.api.arguments import PlanArguments
from supervox.cli.options import AsJson, taking
from supervox.report.summaries import as_text, plan_table


@taking(PlanArguments)
def plan(given: dict[str, Any], as_json: AsJson = False) -> None:
    """Say what a run would compute, store and need, without computing or writing anything."""
    steps = supervox.plan(**given).to_dicts()
    if as_json:
        typer.echo(json.dumps(steps, indent=2))
    else:
        typer.echo(as_text(plan_table(steps)))
        typer.echo("\nAll but the first two columns are estimates, for what is not stored yet.")
