"""`supervox run`."""

from typing import Any

import typer

import supervox
from supervox.api.arguments import RunArguments
from supervox.cli.options import taking


@taking(RunArguments)
def run(given: dict[str, Any]) -> None:
    """Train a system on the catalog's background, then score its trials."""
    summarise(supervox.run(**given, progress=True), given["out"])


def summarise(result: Any, out: str) -> None:
    """Print what `run`, `score` or `train` gave."""
    if leaks := result.attrs["leaks"]:
        typer.echo(leaks)
    if sessions := result.attrs["skipped_sessions"]:
        trials = f", and {result.attrs['skipped_trials']:,} of the trials" if "score" in result else ""
        typer.echo(f"Skipped {sessions:,} of the sessions{trials}: see skipped_*.csv in {out}")
    if "score" not in result:
        typer.echo(
            f"Trained on {result.sizes['session']:,} sessions. Use the system with: supervox score {out} CATALOG ..."
        )
        return
    kind = "calibrated log-likelihood ratios" if result.attrs["calibrated"] else "not calibrated"
    typer.echo(f"Wrote {result['score'].size:,} scores and report.html to {out}. They are {kind}.")
    if metrics := result.attrs.get("metrics"):
        typer.echo(
            f"EER {metrics['eer']:.2%} (convex hull), minDCF {metrics['min_dcf']:.3f} (SRE08 costs, normalised), "
            f"over {metrics['targets']:,} target and {metrics['nontargets']:,} non-target trials"
        )
        if "cllr" in metrics:
            typer.echo(
                f"actDCF {metrics['act_dcf']:.3f}, Cllr {metrics['cllr']:.3f}, minCllr {metrics['min_cllr']:.3f}"
            )
    elif "label" in result.coords:
        typer.echo("No error rates: they need both target and non-target trials.")
