import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
from projects import SMALL
from typer.testing import CliRunner

from supervox.cli import app

SUPERVOX = [sys.executable, "-m", "supervox"]


def supervox(*arguments, **options):
    return subprocess.run([*SUPERVOX, *arguments], capture_output=True, text=True, timeout=300, **options)


def here(*arguments):
    """In this process, which spares seconds of importing."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_demo_and_the_rest_of_getting_started(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/getting-started.md").read_text()
    demo, *others = (
        line.split()[1:] for block in re.findall(r"(?s)```sh\n(.*?)```", page) for line in block.splitlines()
    )
    monkeypatch.chdir(tmp_path)
    done = supervox(*demo)
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stdout
    assert float(re.search(r"EER (\S+)%", done.stdout)[1]) < 10
    assert all(re.fullmatch(r"[\w ().-]+: \d+/\d+, [\w ,.:]+", line) for line in done.stderr.splitlines()), done.stderr
    assert [here(*command).exit_code for command in others] == [0, 0, 0]
    assert all(map(os.path.exists, ["demo/scores.csv", "no-nap/report.html", "system.zip"]))


def test_train_and_score_with_lists_relative_to_the_current_folder(project, baseline, monkeypatch):
    project.run()
    monkeypatch.chdir(project.folder)
    assert "Trained on 80 sessions" in here(*project.arguments("train"), "--workers", 1).stdout
    (project.catalog / "trials.csv").rename(project.folder / "mine.csv")
    done = here("score", "out", "catalog", "--store", "store", "--out", "out", "--trials", "mine.csv", "--workers", 1)
    assert "EER" in done.stdout
    assert project.scores().equals(baseline.scores())


def test_a_mistake_gets_a_message_and_no_traceback(project):
    project.audio("synthetic-f10-1").write_text("[bold]")
    done = supervox(*project.arguments(), "--workers", "1")
    assert done.returncode == 1
    assert "synthetic-f10-1" in done.stderr and "--skip-bad" in done.stderr and "Traceback" not in done.stderr
    assert (
        "Skipped 1 of the sessions, and 4 of the trials"
        in here(*project.arguments(), "--skip-bad", "--workers", 1).stdout
    )


def test_a_terminal_gets_bars(project):
    project.run()
    reader, writer = pty.openpty()
    with subprocess.Popen([*SUPERVOX, *project.arguments("train")], stderr=writer, env=os.environ | {"TERM": "xterm"}):
        os.close(writer)
        shown = b""
        with suppress(OSError):  # how Linux says that the terminal has closed
            while chunk := os.read(reader, 65536):
                shown += chunk
    os.close(reader)
    assert "━" in shown.decode() and "UBM passes (f)" in shown.decode()


def test_an_interrupted_run_leaves_no_worker_and_resumes(project, baseline):
    """tests/cluster kills drivers outright."""
    shutil.rmtree(project.store)
    with subprocess.Popen([*SUPERVOX, *project.arguments()], stderr=subprocess.PIPE, text=True) as driver:
        next(line for line in driver.stderr if line.startswith("UBM passes"))
        workers = psutil.Process(driver.pid).children()
        driver.send_signal(signal.SIGINT)
        assert "Traceback" not in driver.stderr.read()
    assert workers and driver.returncode != 0
    assert all(worker.status() == "zombie" for worker in psutil.wait_procs(workers, timeout=3)[1])
    assert "extract" not in project.stages_computed_by(project.run)
    assert project.scores().equals(baseline.scores())


def test_a_script_needs_no_main_guard(project):
    script, options = project.folder / "script.py", {"store": "store", "out": "out", "settings": SMALL, "workers": 1}
    script.write_text(
        "import supervox\n"
        f"options = {options}\n"
        "print(supervox.train('i3a-2008', 'catalog', **options).sizes['session'])\n"
    )
    done = subprocess.run([sys.executable, script], cwd=project.folder, capture_output=True, text=True, timeout=300)
    assert (done.stdout, done.stderr) == ("80\n", "")


def test_sweep_evaluate_and_compare(project):
    swept = here(*project.arguments("sweep"), "--workers", 1, "--vary", "nap.rank=0,4")
    assert re.search(r"nap.rank=0 +\d.*\nnap.rank=4 +\d", swept.stdout), swept.stderr
    assert {"sweep.csv", "det.pdf", "det.png", "report.html"} < {path.name for path in project.out.iterdir()}
    first, second, key = project.out / "01-nap.rank-0", project.out / "02-nap.rank-4", project.catalog / "trials.csv"
    outside = here("evaluate", second / "scores.csv", key, "--json", "--cost", "sre10")
    assert "likelihood ratios" in outside.stderr
    assert json.loads(outside.stdout)["eer"] == json.loads((second / "metrics.json").read_text())["eer"]
    assert "only first" in here("compare", first, second, key).stdout


def test_identify_plan_and_publish(project):
    probes = "--probes", project.catalog / "trials.csv"
    planned = here(*(word for word in project.arguments("plan") if word not in ("--out", project.out))).stdout
    assert re.search(r"UBM passes +4 +4 +0", planned) and "core-hours" in planned
    said = here(*project.arguments("identify"), *probes, "--false-alarm-rate", 0.2, "--workers", 1).stdout
    assert (
        re.search(r"Accepted \d+ of 24 probes", said) and "20% of 20 background speakers" in said and "IR_MAX" in said
    )
    assert "IR_MAX" in here("publish", project.out, project.folder / "system.zip", "--workers", 1).stdout


def test_recipes():
    assert re.search(r"(?m)^sparse-2011 +Open-set identification", here("recipes").stdout)
    assert tomllib.loads(here("recipes", "sparse", "--set", "nap.rank=3").stdout)["nap"]["rank"] == 3
