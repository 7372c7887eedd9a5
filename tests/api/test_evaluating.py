import json

import numpy as np
import polars as pl
import pytest
from llreval.quick_eval import tarnon_2_eer_cllr_mincllr

import supervox
from supervox import SupervoxError
from supervox.corpus.lists import key
from supervox.corpus.tables import delimited


@pytest.fixture
def trials(rng):
    table = pl.DataFrame({"model": [f"{n:03}" for n in range(30)]}).join(
        pl.DataFrame({"session": [f"{n % 30:03}-{n}" for n in range(120)]}), how="cross"
    )
    same = (table["model"] == table["session"].str.slice(0, 3)).to_numpy()
    return table.with_columns(
        label=pl.Series(np.where(same, "target", "nontarget")),
        score=(rng.normal(-2, 2, len(same)) + 4 * same).round(1),
        flag=pl.Series(rng.choice(["Y", "N"], len(same))),
    )


@pytest.fixture
def files(tmp_path, trials):
    def write(scores=trials, labels=trials, **options):
        scores.select("model", "session", "score").write_csv(tmp_path / "scores.csv", **options)
        labels.drop("score").write_csv(tmp_path / "key.csv")
        return tmp_path / "scores.csv", tmp_path / "key.csv"

    return write


def by_llreval(table):
    return pytest.approx(
        tarnon_2_eer_cllr_mincllr(*(table.filter(label=each)["score"].to_numpy() for each in ("target", "nontarget"))),
        abs=1e-6,
    )


def test_joins_by_id_in_batches_and_agrees_with_llreval(files, trials, monkeypatch):
    whole = supervox.evaluate(*files(), by="flag")
    for figures, table in ((whole, trials), (whole["by"]["flag"]["Y"], trials.filter(flag="Y"))):
        assert (figures["eer"], figures["cllr"], figures["min_cllr"]) == by_llreval(table)
        assert figures["intervals"]["eer"][0] < figures["eer"] < figures["intervals"]["eer"][1]
    monkeypatch.setattr(delimited, "BATCH_BYTES", 5000)
    monkeypatch.setattr(key, "_CHUNK", 700)
    pieces = supervox.evaluate(
        *files(*(trials.sample(fraction=1, shuffle=True, seed=n) for n in range(2))), by=["flag"]
    )
    assert pieces["by"]["flag"]["N"]["intervals"]["cllr"] == pytest.approx(
        whole["by"]["flag"]["N"]["intervals"]["cllr"]
    )
    assert (pieces["eer"], pieces["act_dcf"], pieces["resampled"]) == (whole["eer"], whole["act_dcf"], "models")


@pytest.mark.parametrize(
    "options", [{"separator": " ", "include_header": False}, {"separator": ";", "decimal_comma": True}]
)
def test_other_peoples_layouts(files, options):
    assert supervox.evaluate(*files()) == supervox.evaluate(*files(**options))


def test_faults_are_named(files, trials):
    faults = {
        r"no score for 2 of the key's 3,600 trials: 000 000-0, 000 001-1": {"scores": trials[2:]},
        "scores these trials more than once: 000 000-0": {"scores": pl.concat([trials, trials[0]])},
        "lists these trials more than once: 000 000-0": {"labels": pl.concat([trials, trials[0]])},
        "no target trial": {"labels": trials.filter(label="nontarget")},
        r"finite number: NaN \(row 2\)": {"scores": trials.with_columns(score=np.nan)},
    }
    for message, tables in faults.items():
        with pytest.raises(SupervoxError, match=message):
            supervox.evaluate(*files(**tables))
    with pytest.raises(SupervoxError, match="no column gender"):
        supervox.evaluate(*files(), by="gender")
    assert supervox.evaluate(*files(labels=trials[5:]))["unused_scores"] == 5
    assert (
        supervox.evaluate(*files(labels=trials.with_columns(kind="label")), by="kind")["by"]["kind"]["target"] is None
    )


@pytest.mark.draws
def test_a_runs_folder_gives_its_metrics(baseline, tmp_path):
    expected = json.loads((baseline.out / "metrics.json").read_text())
    found = supervox.evaluate(
        baseline.out,
        baseline.catalog / "trials.csv",
        catalog=baseline.catalog,
        by=list(expected["by"]),
        plot=tmp_path / "det.pdf",
    )
    assert found == expected and list(found["by"]["enrol.gender"]) == ["f", "m"]
    assert (found["resampled"], found["calibrated"]) == ("speakers", False)
    assert (tmp_path / "det.pdf").read_bytes().startswith(b"%PDF")


def test_compare_is_paired(files, trials, tmp_path, rng):
    first, labels = files()
    same = supervox.compare(first, first, labels)
    assert (
        same["figures"]["eer"]["p_value"] == 1
        and same["errors"]["misses"]["only_first"] == 0 < same["errors"]["misses"]["both"]
    )

    # A gain too small to part the two systems' own intervals.
    trials.with_columns(pl.col("score") + 0.25 * (pl.col("label") == "target")).write_csv(
        second := tmp_path / "second.csv"
    )
    better = supervox.compare(first, second, labels)["figures"]["min_cllr"]
    assert better["second"] > supervox.evaluate(first, labels)["intervals"]["min_cllr"][0]
    assert better["p_value"] < 0.01 and better["interval"][1] < 0
