"""The `supervox` command: parse, call, print."""

import gc
import signal
import sys

import typer

from supervox.cli import (
    checking,
    describing,
    evaluating,
    exchanging,
    identifying,
    planning,
    running,
    sharing,
    submitting,
)
from supervox.errors import SupervoxError

app = typer.Typer(
    help="Speaker recognition at corpus scale.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (running, identifying, evaluating, exchanging, checking, describing, planning, submitting, sharing):
    app.add_typer(commands.app)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's stop is as tidy as Ctrl-C
    gc.set_threshold(100_000)  # imports make a million objects that all stay
    try:
        app(prog_name="supervox")
    except SupervoxError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # or leaving would search them all once more
