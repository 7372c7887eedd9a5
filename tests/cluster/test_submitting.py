import os
import re
import subprocess
import sys
from functools import partial, wraps

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import supervox
from supervox import SupervoxError
from supervox.cli import app
from supervox.cluster.batch_systems import BATCH_SYSTEMS
from supervox.cluster.pool import Pool

TEXT = st.text("a é'\"`$(){}\\#;&|*~%!=-", min_size=1, max_size=12)
ANSWERS = {
    "slurm": ("Submitted batch job 41", "41\n43"),
    "pbs": (
        "41.head",
        "head:\nJob ID Username Queue Jobname SessID NDS TSK Memory Time S Time\n"
        "41.head u q n -- 1 1 2gb 01:00 Q --\n42.head u q n 7 1 1 2gb 01:00 C 00:01\n"
        "43.head u q n 8 1 1 2gb 01:00 R 00:01",
    ),
    "sge": (
        'Your job 41 ("supervox-worker") has been submitted',
        "job-ID prior name user state\n  41 0.5 n u qw 01/02/2027\n  42 0.5 n u Eqw 01/02/2027\n"
        "  43 0.5 n u r 01/02/2027",
    ),
    "lsf": ("Job <41> is submitted to queue <q2>.", "JOBID USER STAT\n41 u PEND\n43 u RUN"),
    "htcondor": ("Submitting job(s).\n1 job(s) submitted to cluster 41.", "41 1\n42 5\n43 2"),
}


@pytest.fixture
def batch(cluster_file, program, tmp_path, monkeypatch):
    """A cluster whose Python prints its arguments."""
    monkeypatch.chdir(tmp_path)
    python = program("the python", f'printf "%s\\0" "$@" >{tmp_path}/arguments')
    return lambda kind="slurm", **more: cluster_file(
        **{"kind": kind, "jobs": 1, "python": str(python), "driver": {"walltime": "1-12:00:00"}} | more
    )


def arguments_run_by(script):
    if found := re.search(r"^Arguments = \"-c '(.*)'\"$", script, re.MULTILINE):
        assert not re.search(r"\$\$|\$\w*\(", found[1])  # HTCondor would expand these
        script = found[1].replace("''", "'").replace('""', '"')
    subprocess.run(["bash", "-c", script], check=True)
    with open("arguments") as file:
        return file.read().split("\0")[3:-1]


@pytest.mark.parametrize("kind", BATCH_SYSTEMS)
@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(text=TEXT)
@example(text="$(touch x) $$(a) $ENV(b) `touch x`")
def test_text_stays_text(batch, kind, text):
    script = supervox.submit(
        "score", f"s{text}", "c", store=text, out=f"o{text}", cluster=batch(kind), dry_run=True
    ).script
    assert arguments_run_by(script)[:5] == ["score", f"s{text}", "c", f"--store={text}", f"--out=o{text}"]
    assert not os.path.exists("x")


@pytest.mark.parametrize(
    ("command", "more"),
    [
        ("sweep", ["--vary", "nap.rank=0,4", "--vary", "a.b=x,y", "--trials", "t.csv", "--leaks", "drop"]),
        ("identify", ["--probes", "p.csv", "--threshold", "-1.5", "--candidates", "3"]),
    ],
)
def test_the_job_gets_the_command_as_it_was_typed(batch, monkeypatch, command, more):
    calls = []

    @wraps(getattr(supervox, command))
    def note(*arguments, **options):
        calls.append((arguments, options))
        raise SystemExit

    monkeypatch.setattr(supervox, command, note)
    line = [command, "i3a-2008", "c", "--store", "s", "--out", "o", "--cluster", str(batch()), "--skip-bad", *more]
    line += ["--set", 'a.c={ d = [1.5, true], "é f" = "7" }', "--set", "ubm.components=32", "--set", "a.e=text"]
    script = CliRunner().invoke(app, ["submit", *line, "--dry-run"], catch_exceptions=False).stdout
    for words in (line, arguments_run_by(script)):
        CliRunner().invoke(app, words, catch_exceptions=False)
    assert calls[0] == calls[1]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("slurm", ["#SBATCH -t 36:00:00", "#SBATCH -p long", "#SBATCH -A speech", "#SBATCH --mem=8G"]),
        ("pbs", ["#PBS -l walltime=36:00:00", "#PBS -q long", "#PBS -A speech"]),
        ("sge", ["#$ -l h_rt=36:00:00", "#$ -q long", "#$ -P speech", "#$ -S /bin/bash"]),
        ("lsf", ["#BSUB -W 36:00", "#BSUB -q long", '#BSUB -P "speech"']),
    ],
)
def test_directives_in_each_systems_terms(batch, kind, expected):
    file = batch(kind, queue="short", account="speech", driver={"walltime": "36h", "queue": "long"})
    script = supervox.submit("train", "r", "c", store="s", out="o", cluster=file, dry_run=True).script
    assert set(expected) <= set(script.splitlines()) and not os.path.exists("o")


@pytest.mark.parametrize("kind", BATCH_SYSTEMS)
def test_each_systems_answers_are_understood(program, tmp_path, kind):
    system, (submitted, listed) = BATCH_SYSTEMS[kind], ANSWERS[kind]
    program(system.submit, f"cat <<'END'\n{submitted}\nEND")
    program(lister := system.listing.split()[0], f"cat <<'END'\n{listed}\nEND")
    assert system.submit_job("script", tmp_path) == "41"
    assert system.live_jobs() == {"41", "43"}
    program(lister, "exit 1")
    assert system.live_jobs() is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"store": "s3://key:secret@bucket/store"}, "s3://bucket/store holds a password"),
        ({"trials": "https://example.org/t.csv?signature=secret"}, "holds a password or signature"),
        ({"out": "o\n#SBATCH --exclusive"}, "line break"),
        ({"workers": 2}, "does not take workers"),
        ({"trails": "t.csv"}, "does not take trails"),
        ({"settings": {"ubm.componets": 8}}, "Did you mean"),
        ({"cluster": "tcp://127.0.0.1:1"}, "Only batch systems and Kubernetes"),
        ({}, "sbatch refused the job: invalid partition"),
    ],
)
def test_mistakes_are_found_before_the_queue(batch, program, reference, change, message):
    program("sbatch", "echo invalid partition >&2; exit 1"), program("squeue", ""), program("scancel", "")
    with pytest.raises(SupervoxError, match=message) as raised:
        supervox.submit("run", "i3a-2008", reference.catalog, **{"store": "s", "out": "o", "cluster": batch()} | change)
    assert "secret" not in str(raised.value)


def test_a_refused_worker_job_ends_the_run_and_leaves_nothing(batch, program, tmp_path):
    program("sbatch", "echo invalid account >&2; exit 1"), program("squeue", ""), program("scancel", "")
    with pytest.raises(SupervoxError, match="invalid account"), Pool(cluster=batch(interface="lo")) as pool:
        pool.submit(partial(os.getpid)).result()
    assert not list(tmp_path.glob("supervox-jobs-*"))


@pytest.mark.parametrize("call", ["load()", "ThreadPoolExecutor().submit(load).result()"])
def test_dask_jobqueue_loads_on_any_thread_and_leaves_ctrl_c_alone(call):
    script = f"""
import signal
from concurrent.futures import ThreadPoolExecutor
from supervox.cluster.dask_internals import import_jobqueue
load = lambda: import_jobqueue("slurm")
signal.signal(signal.SIGINT, signal.default_int_handler)
{call}
assert signal.signal(signal.SIGINT, signal.SIG_DFL) is signal.default_int_handler
"""
    subprocess.run([sys.executable, "-c", script], check=True)
