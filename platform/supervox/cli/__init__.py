"""The `supervox` command: parse, call, print."""

import gc
import signal
import sys

import typer

from supervox.cli import (
    check,
    demo,
    evaluate,
    export,
    identify,
    import_corpus,
    plan,
    publish,
    recipes,
    run,
    score,
    store,
    submit,
    sweep,
    train,
)
from supervox.errors import SupervoxError

app = typer.Typer(
    help="Speaker recognition at corpus scale.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(demo.demo, run.run, train.train, score.score, sweep.sweep, identify.identify, plan.plan, publish.publish),
    *(evaluate.evaluate, evaluate.compare, check.check, recipes.recipes, export.export),
):
    app.command()(command)
app.command("import")(import_corpus.import_corpus)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(submit.submit)
app.add_typer(store.app, name="store")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's stop is as tidy as Ctrl-C
    gc.set_threshold(100_000)  # imports make a million objects that all stay
    try:
        app(prog_name="supervox")
    except SupervoxError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # or leaving would search them all once more
