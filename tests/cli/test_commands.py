import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

SUPERVOX = [sys.executable, "-m", "supervox"]


def supervox(*arguments, **options):
    return subprocess.run([*SUPERVOX, *arguments], capture_output=True, text=True, timeout=300, **options)


def test_demo(tmp_path):
    done = supervox("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stdout
    assert float(re.search(r"EER (\S+)%", done.stdout)[1]) < 10
    assert all(re.fullmatch(r"[\w ().-]+: \d+/\d+, [\w ,.:]+", line) for line in done.stderr.splitlines()), done.stderr
    assert (tmp_path / "supervox-demo/scores.csv").exists()


def test_train_and_score_with_lists_relative_to_the_current_folder(project, baseline):
    assert supervox(*project.arguments("train")).returncode == 0
    (project.catalog / "trials.csv").rename(project.folder / "mine.csv")
    done = supervox(
        "score", "out", "catalog", "--store", "store", "--out", "out", "--trials", "mine.csv", cwd=project.folder
    )
    assert "EER" in done.stdout
    assert project.scores().equals(baseline.scores())


def test_a_mistake_gets_a_message_and_no_traceback(project):
    project.audio("synthetic-f10-1").write_text("[bold]")
    done = supervox(*project.arguments())
    assert done.returncode == 1
    assert "synthetic-f10-1" in done.stderr and "--skip-bad" in done.stderr and "Traceback" not in done.stderr
    assert "Skipped 1 of the sessions, and 4 of the trials" in supervox(*project.arguments(), "--skip-bad").stdout


def test_a_terminal_gets_bars(project):
    reader, writer = pty.openpty()
    with subprocess.Popen([*SUPERVOX, *project.arguments()], stderr=writer, env=os.environ | {"TERM": "xterm"}):
        os.close(writer)
        shown = b""
        with suppress(OSError):  # how Linux says that the terminal has closed
            while chunk := os.read(reader, 65536):
                shown += chunk
    os.close(reader)
    assert "━" in shown.decode() and "UBM passes (f)" in shown.decode()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_worker_and_resumes(project, baseline, stop):
    shutil.rmtree(project.store)
    with subprocess.Popen([*SUPERVOX, *project.arguments()], stderr=subprocess.PIPE, text=True) as driver:
        next(line for line in driver.stderr if line.startswith("UBM passes"))
        workers = psutil.Process(driver.pid).children()
        driver.send_signal(stop)
        assert "Traceback" not in driver.stderr.read()
    assert workers and driver.returncode != 0
    assert all(worker.status() == "zombie" for worker in psutil.wait_procs(workers, timeout=3)[1])
    assert "extract" not in project.stages_computed_by(project.run)
    assert project.scores().equals(baseline.scores())


def test_a_script_needs_no_main_guard(project):
    script = project.folder / "script.py"
    script.write_text(
        "import supervox\n"
        "settings = {'ubm.components': 4, 'nap.rank': 2}\n"
        "print(supervox.run('i3a-2008', 'catalog', store='store', out='out', settings=settings).sizes['trial'])\n"
    )
    done = subprocess.run([sys.executable, script], cwd=project.folder, capture_output=True, text=True, timeout=300)
    assert (done.stdout, done.stderr) == ("96\n", "")


def test_sweep_evaluate_and_compare(project):
    swept = supervox(*project.arguments("sweep"), "--vary", "nap.rank=0,4")
    assert re.search(r"nap.rank=0 +\d.*\nnap.rank=4 +\d", swept.stdout), swept.stderr
    assert {"sweep.csv", "det.pdf", "det.png", "report.html"} < {path.name for path in project.out.iterdir()}
    first, second, key = project.out / "01-nap.rank-0", project.out / "02-nap.rank-4", project.catalog / "trials.csv"
    outside = supervox("evaluate", second / "scores.csv", key, "--json", "--cost", "sre10")
    assert "likelihood ratios" in outside.stderr
    assert json.loads(outside.stdout)["eer"] == json.loads((second / "metrics.json").read_text())["eer"]
    assert "only first" in supervox("compare", first, second, key).stdout
