"""The `supervox` command: parse, call, print."""

import signal
import sys

from supervox.cli.commands import app
from supervox.errors import SupervoxError


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's stop is as tidy as Ctrl-C
    try:
        app(prog_name="supervox")
    except SupervoxError as error:
        sys.exit(f"Error: {error}")
