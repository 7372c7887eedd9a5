"""Talking to a batch system. dask-jobqueue writes the directives; commands and their quoting are ours."""

import getpass
import math
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

from supervox.cluster.description import Batch
from supervox.errors import SupervoxError

_COMMAND_SECONDS = 120


@dataclass(frozen=True)
class System:
    title: str
    submit: str
    cancel: str
    listing: str
    """Prints a line for each of a user's jobs, with its number first."""
    dead: str = r"(?!)"
    """Marks a line whose job will never run."""
    number: str = r"(\d+)"
    """Finds the job's number in the answer to a submission."""


SYSTEMS = {
    "slurm": System(
        "SLURM", "sbatch", "scancel", "squeue --all --noheader --format=%A --user={}", number=r"batch job (\d+)"
    ),
    "pbs": System("PBS", "qsub", "qdel", "qstat -u {}", r"\s[CF]\s+\S+\s*$", r"(?m)^(\d+)"),
    "sge": System("SGE", "qsub", "qdel", "qstat -u {}", r"\sE\w*qw\s", r"job (\d+)"),
    "lsf": System("LSF", "bsub", "bkill", "bjobs -w -u {}", number=r"Job <(\d+)>"),
    "htcondor": System(
        "HTCondor", "condor_submit", "condor_rm", "condor_q {} -af ClusterId JobStatus", r" [345]$", r"cluster (\d+)"
    ),
}


def job_script(
    batch: Batch, name: str, command: Sequence[str], folder: Path, log: Path, *, make_folder: bool = False
) -> str:
    """A job that runs the command in the folder. Only `setup` and `directives` are taken as code."""
    job = _job(batch, name)
    lines = [f"mkdir -p {_quoted(log.parent)}"] if make_folder else []
    lines += [f"exec >>{_quoted(log)} 2>&1", f"cd {_quoted(folder)} || exit"]
    # HTCondor's lines become one, which a comment would end.
    lines += [f"eval {_quoted(line)}" if batch.kind == "htcondor" else line for line in batch.setup]
    lines.append(" ".join(["exec", *map(_quoted, command)]))
    if batch.kind != "htcondor":
        return "\n".join([job.shebang, job.job_header, "", *lines, ""])
    # HTCondor takes no script, but a description of a command.
    arguments = _jobqueue("htcondor").quote_arguments(["-c", "; ".join(lines)])
    entries = job.job_header_dict | {
        "Executable": "/bin/bash",
        "transfer_executable": False,
        "Arguments": '"' + arguments.replace("$(", "$(DOLLAR)(") + '"',
    }
    return "".join(f"{key} = {value}\n" for key, value in entries.items()) + "Queue\n"


def check_settings(batch: Batch) -> None:
    job_script(batch, "supervox-worker", [], Path(batch.folder), Path())


def require_programs(system: System) -> None:
    for program in (system.submit, system.cancel, system.listing.split()[0]):
        if not shutil.which(program):
            raise SupervoxError(
                f"There is no {program} here. Run this on a machine that can submit {system.title} jobs"
            )


def submit_job(system: System, script: str, folder: Path) -> str:
    """The job's number. The batch system's own messages land in the folder."""
    done = _call([system.submit], script, folder)
    if done.returncode or not (found := re.search(system.number, done.stdout)):
        raise SupervoxError(f"{system.submit} refused the job: {(done.stderr + done.stdout).strip()}")
    return found[1]


def live_jobs(system: System) -> set[str] | None:
    """The user's jobs that wait or run; None if the batch system does not answer."""
    done = _call([word.format(getpass.getuser()) for word in system.listing.split()])
    if done.returncode and "No unfinished job" not in done.stderr:  # to LSF, that is an error
        return None
    lines = (line for line in done.stdout.splitlines() if not re.search(system.dead, line))
    return {found[1] for line in lines if (found := re.match(r"\s*(\d+)", line))}


def cancel_jobs(system: System, numbers: Sequence[str]) -> None:
    if numbers:
        _call([system.cancel, *numbers])


def has_queued_jobs(launcher: Any) -> bool:
    """For a dask-jobqueue cluster of the user's own."""
    if (system := SYSTEMS.get(launcher.job_cls.config_name)) is None:
        return bool(launcher.requested)
    numbers = {str(job.job_id).partition(".")[0] for job in list(launcher.workers.values())}
    return bool(numbers and ((live := live_jobs(system)) is None or numbers & live))


def _call(command: list[str], text: str = "", folder: Path | None = None) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            input=text,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
            start_new_session=True,  # or Ctrl-C could leave a job whose number nobody learnt
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _quoted(word: str | Path) -> str:
    """Batch systems read a script before the shell does: for directives on any line, and HTCondor for $(macros)."""
    if re.search(r"[\x00-\x1f\x7f]", text := str(word)):
        raise SupervoxError(f"A job script cannot hold {text!r}, which has a line break or another control character")
    return shlex.quote(text).replace("$", "$''")


@cache
def _jobqueue(kind: str) -> ModuleType:
    try:
        with patch("signal.signal"):  # importing it would make Ctrl-C exit with success, and fails on other threads
            return import_module(f"dask_jobqueue.{kind}")
    except ImportError:
        raise SupervoxError("Batch systems need a package more. Install supervox[batch]") from None


def _job(batch: Batch, name: str) -> Any:
    job_class = getattr(_jobqueue(batch.kind), f"{SYSTEMS[batch.kind].title}Job")
    options = {"name": name, "job_name": name, "cores": batch.cores, "memory": batch.job_memory, "log_directory": "."}
    try:
        return job_class(**options | _particulars(batch) | batch.jobqueue)
    except (TypeError, ValueError, KeyError) as error:
        raise SupervoxError(f"dask-jobqueue does not take the cluster's [jobqueue] settings: {error}") from None


def _particulars(batch: Batch) -> dict[str, Any]:
    """A setting left as None comes from the site's jobqueue.yaml."""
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
