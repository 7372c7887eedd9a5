"""The loop of EM. A run resumes after the last pass that is stored."""

from collections.abc import Callable

from supervox.stages.job import Job
from supervox.stages.runner import Runner
from supervox.store.store import Digest


def run_passes(
    runner: Runner,
    title: str,
    model: Digest,
    passes: int,
    tasks: int,
    next_pass: Callable[[Digest, Callable[[], None]], Job],
) -> Digest:
    """`next_pass` takes the model so far, and what to call as each of its `tasks` ends."""
    done = 0
    while done < passes and (stored := runner.find(next_pass(model, lambda: None))):
        model, done = stored, done + 1
    bar = runner.begin(title, passes * tasks, done * tasks)
    for _ in range(done, passes):
        model = runner.run(next_pass(model, bar.advance))
    return model
