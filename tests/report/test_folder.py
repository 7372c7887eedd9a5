import polars as pl
import pytest
import xarray as xr

from supervox import SupervoxError
from supervox.report import folder


def test_a_new_run_leaves_nothing_stale_and_spares_other_files(project, monkeypatch):
    project.run()
    (project.out / "notes.txt").write_text("mine")
    project.edit("trials", lambda table: table.filter(label="target"))
    monkeypatch.setattr(folder, "MAX_CSV_ROWS", 10)
    project.run()
    names = {path.name for path in project.out.iterdir()}
    assert {"notes.txt", "scores.zarr"} <= names and not {"metrics.json", "scores.csv"} & names
    assert xr.open_zarr(project.out / "scores.zarr").sizes == {"trial": 24}


def test_someone_elses_results_are_not_overwritten(project):
    project.out.mkdir()
    (project.out / "scores.csv").write_text("mine")
    with pytest.raises(SupervoxError, match=r"scores\.csv, which supervox did not write"):
        project.run()
    assert (project.out / "scores.csv").read_text() == "mine"


def test_ids_stay_text(project):
    typed = ["007", "NA", "-x7Qa", 'a,"b"', "=1+1", "@SUM(A1)", "-2+cmd|x", "话者"]
    names = dict(zip(project.table("enroll")["model"], typed, strict=True))
    for name in ("enroll", "trials"):
        project.edit(name, lambda table: table.with_columns(pl.col("model").replace(names)))
    project.run()
    assert set(project.scores()["model"]) == {*typed[:4], "'=1+1", "'@SUM(A1)", "'-2+cmd|x", "话者"}
    assert set(xr.open_zarr(project.out / "scores.zarr")["model"].values) == set(typed)
