import polars as pl
import pytest

import supervox
from supervox.report import tile_sums


@pytest.mark.parametrize("on_workers", [False, True])
def test_a_matrix_is_judged_by_its_speakers_as_the_same_list_would_be(project, monkeypatch, on_workers):
    if on_workers:
        monkeypatch.setattr(tile_sums, "_TASK_TRIALS", (1, 1))
    (project.catalog / "trials.csv").unlink()
    project.edit(
        "sessions", lambda table: table.with_columns(pl.when(pl.col("session") != "synthetic-m11-2").then("speaker"))
    )
    found = project.run().attrs["metrics"]
    key = project.scores().filter(pl.col("session") != "synthetic-m11-2")
    key.select("model", "session", label=pl.col("model") == pl.col("session").str.head(-2)).write_csv(
        project.folder / "key.csv"
    )
    expected = supervox.evaluate(project.out, project.folder / "key.csv", catalog=project.catalog, by=list(found["by"]))
    assert set(found["by"]) == {"enrol.gender", "enrol.channel,channel"} and found["nontargets"] == 7 * 23
    assert found | {"unused_scores": 8} == expected
