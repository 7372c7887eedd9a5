"""Sending the driver to a batch system as a job of its own."""

import secrets
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from supervox.cluster.batch_systems import BATCH_SYSTEMS, check_settings, job_script
from supervox.cluster.description import BatchCluster
from supervox.errors import SupervoxError
from supervox.storage import cause


@dataclass(frozen=True)
class Submission:
    """A driver's job script or manifest, its job's number or name, and commands that follow and cancel the job.

    After a dry run, all but the script are empty.
    """

    script: str
    job: str = ""
    follow: str = ""
    cancel: str = ""


def submit_to_batch(batch: BatchCluster, file: str, words: Sequence[str], out: Path, *, dry_run: bool) -> Submission:
    """The driver runs `supervox WORDS --cluster FILE` in the current folder, and so queues the workers itself."""
    if batch.driver.walltime is None:
        raise SupervoxError(f'{file}: say how long the whole run may take, such as walltime = "24h" under [driver]')
    check_settings(batch)  # a fault in the workers' settings should not wait its turn
    driver = batch.model_copy(update={name: value for name, value in batch.driver if value is not None})
    command = [batch.python or sys.executable, "-P", "-m", "supervox", *words, f"--cluster={file}"]
    log = out / "logs" / f"driver-{secrets.token_hex(3)}.log"
    script = job_script(driver, f"supervox-{words[0]}", command, Path.cwd(), log, make_folder=True)
    if dry_run:
        return Submission(script)
    system = BATCH_SYSTEMS[batch.kind]
    system.require_programs()
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SupervoxError(f"Cannot write to {log.parent}: {cause(error)}") from None
    job = system.submit_job(script, log.parent)
    return Submission(script, job, follow=shlex.join(["tail", "-F", str(log)]), cancel=f"{system.cancel} {job}")
