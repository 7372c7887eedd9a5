"""Talking to a batch system. dask-jobqueue writes the directives; commands and their quoting are ours."""

import getpass
import math
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from supervox.cluster.description import BatchCluster
from supervox.errors import SupervoxError


class BatchSystem(NamedTuple):
    """A batch system's commands, and how to read their answers."""

    title: str
    submit: str
    cancel: str
    listing: str  # prints a line for each of a user's jobs, with its number first
    number_pattern: str  # finds the job's number in the answer to a submission
    dead_pattern: str = r"(?!)"  # finds the lines of jobs that will never run

    def require_programs(self) -> None:
        for program in (self.submit, self.cancel, self.listing.split()[0]):
            if not shutil.which(program):
                raise SupervoxError(
                    f"There is no {program} here. Run this on a machine that can submit {self.title} jobs"
                )

    def submit_job(self, script: str, folder: Path) -> str:
        """Queue a job, and return its number. The batch system's own messages land in the folder."""
        done = _call([self.submit], script, folder)
        if done.returncode or not (found := re.search(self.number_pattern, done.stdout)):
            raise SupervoxError(f"{self.submit} refused the job: {(done.stderr + done.stdout).strip()}")
        return found[1]

    def live_jobs(self) -> set[str] | None:
        """The numbers of the user's jobs that wait or run, or None if the batch system does not answer."""
        done = _call([word.format(getpass.getuser()) for word in self.listing.split()])
        if done.returncode and "No unfinished job" not in done.stderr:  # to LSF, that is an error
            return None
        lines = (line for line in done.stdout.splitlines() if not re.search(self.dead_pattern, line))
        return {found[1] for line in lines if (found := re.match(r"\s*(\d+)", line))}

    def cancel_jobs(self, numbers: Sequence[str]) -> None:
        if numbers:
            _call([self.cancel, *numbers])


BATCH_SYSTEMS = {
    "slurm": BatchSystem(
        "SLURM", "sbatch", "scancel", "squeue --all --noheader --format=%A --user={}", r"batch job (\d+)"
    ),
    "pbs": BatchSystem("PBS", "qsub", "qdel", "qstat -u {}", r"(?m)^(\d+)", r"\s[CF]\s+\S+\s*$"),
    "sge": BatchSystem("SGE", "qsub", "qdel", "qstat -u {}", r"job (\d+)", r"\sE\w*qw\s"),
    "lsf": BatchSystem("LSF", "bsub", "bkill", "bjobs -w -u {}", r"Job <(\d+)>"),
    "htcondor": BatchSystem(
        "HTCondor", "condor_submit", "condor_rm", "condor_q {} -af ClusterId JobStatus", r"cluster (\d+)", r" [345]$"
    ),
}


def job_script(
    batch: BatchCluster, name: str, command: Sequence[str], folder: Path, log: Path, *, make_folder: bool = False
) -> str:
    """A job that runs the command in the folder. Only `setup` and `directives` are taken as code."""
    from supervox.cluster.dask_internals import import_jobqueue, jobqueue_script

    options = {"name": name, "job_name": name, "cores": batch.cores, "memory": batch.job_memory, "log_directory": "."}
    try:
        job_class = getattr(import_jobqueue(batch.kind), f"{BATCH_SYSTEMS[batch.kind].title}Job")
        job = job_class(**options | _jobqueue_options(batch) | batch.jobqueue)
    except ImportError:
        raise SupervoxError("Batch systems need the package dask-jobqueue. Install supervox[batch]") from None
    except (TypeError, ValueError, KeyError) as error:
        raise SupervoxError(f"dask-jobqueue does not take the cluster's [jobqueue] settings: {error}") from None
    lines = [
        *([f"mkdir -p {_quoted(log.parent)}"] if make_folder else []),
        f"exec >>{_quoted(log)} 2>&1",
        f"cd {_quoted(folder)} || exit",
        # HTCondor's lines become one, which a comment would end.
        *(f"eval {_quoted(line)}" if batch.kind == "htcondor" else line for line in batch.setup),
        " ".join(["exec", *map(_quoted, command)]),
    ]
    return jobqueue_script(batch.kind, job, lines)


def check_settings(batch: BatchCluster) -> None:
    """Raise if no worker's job script can be written from these settings."""
    job_script(batch, "supervox-worker", [], Path(batch.folder), Path())


def _call(command: list[str], text: str = "", folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            input=text,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            start_new_session=True,  # or Ctrl-C could leave a job whose number nobody learnt
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _quoted(word: str | Path) -> str:
    """Batch systems read a script before the shell does: for directives on any line, and HTCondor for $(macros)."""
    if re.search(r"[\x00-\x1f\x7f]", str(word)):
        raise SupervoxError(
            f"A job script cannot hold {str(word)!r}, which has a line break or another control character"
        )
    return shlex.quote(str(word)).replace("$", "$''")


def _jobqueue_options(batch: BatchCluster) -> dict[str, Any]:
    """The settings in one batch system's terms. One that is left as None comes from the site's jobqueue.yaml."""
    if batch.kind == "htcondor":
        if batch.queue or batch.account:
            raise SupervoxError('HTCondor has no queue or account. Use directives, such as "accounting_group = NAME"')
        pairs = (line.partition("=") for line in batch.directives)
        return {"disk": "1GB", "job_extra_directives": {key.strip(): value.strip() for key, _, value in pairs} or None}
    directives = [re.sub(r"^#\S+\s+", "", line) for line in batch.directives]  # as pasted from a script
    if batch.kind == "sge":
        if batch.cores > 1 and not any("-pe " in line for line in directives):
            raise SupervoxError(f'SGE grants several cores only by a directive, such as "-pe smp {batch.cores}"')
        directives.insert(0, "-S /bin/bash")  # or it may run the script in csh
    hours, minutes = divmod(math.ceil(batch.walltime / 60), 60)
    return {
        "queue": batch.queue,
        "project" if batch.kind in ("sge", "lsf") else "account": batch.account,
        "walltime": f"{hours:02}:{minutes:02}" + ("" if batch.kind == "lsf" else ":00"),
        "job_extra_directives": directives or None,
    }
