from pathlib import Path

import fsspec
import miniatures
import polars as pl
import pytest

from supervox import SupervoxError
from supervox.corpus.catalog import read_catalog
from supervox.corpus.lists.probes import ProbeLists
from supervox.corpus.lists.protocol import Lists
from supervox.corpus.tables.table import read_table
from supervox.recipes.loading import load_recipe
from supervox.training.experiment import Experiment

CATALOGS = Path(__file__).parents[2] / "catalogs"
FIRST_SPEAKERS = {"sre05": 100, "sre06": 100, "sre08": 200}


@pytest.fixture
def ready(tmp_path, monkeypatch):
    def read(name, *years, **roots):
        roots |= {year: miniatures.nist(tmp_path / year, year, FIRST_SPEAKERS.get(year, 0)) for year in years}
        for variable, root in roots.items():
            monkeypatch.setenv(f"{variable.upper()}_ROOT", str(root))
        catalog = read_catalog(CATALOGS / f"{name}.toml")
        assert all(each.exists() for each in catalog.audio(catalog.sessions[::5]))
        return catalog, Lists(catalog)

    return read


@pytest.mark.parametrize("year", miniatures.CONDITIONS)
def test_nist(ready, year):
    catalog, lists = ready(year, year)
    trials = lists.protocol(lists.background()).trials
    same = trials["model"].str.slice(1) == trials["session"].str.extract(r"(\d+)")
    assert len(trials) >= 66 and ((trials["label"] == "target") == same).all()
    odd = catalog.sessions["session"].str.extract(r"(\d+)").cast(int) % 2 == 1
    assert ((catalog.sessions["gender"] == "m") == odd).all()
    assert (
        catalog.sessions["side"].is_null().all()
        if year == "sre04"
        else ((catalog.sessions["side"] == "b") == odd).all()
    )


def test_the_i3a_development_sets_fit_their_recipe(ready):
    catalog, lists = ready("i3a-2008", "sre04", "sre05", "sre06", "sre08")
    sizes = dict(lists.background()["subset"].value_counts().rows())
    assert sizes == {"sre04-train": 24, "sre04-test": 12} | {
        f"sre0{n}-{part}": 12 for n in "56" for part in ("train", "test", "mic")
    }
    assert "sre05/te0_a" in catalog.sessions["session"] and len(lists.trials) == 72
    Experiment(load_recipe(CATALOGS / "recipes/i3a-table-4.toml", {"nap.rank": 4}), catalog, lists, scoring=True)


def test_the_open_set_task_has_a_gallery_strangers_and_a_background(ready):
    catalog, lists = ready("sre04-open-set", "sre04")
    probes = read_table(catalog.lists["probes"][0], ["session"])
    gallery, probed = (set(each.join(catalog.sessions, on="session")["speaker"]) for each in (lists.enrolment, probes))
    assert len(gallery) == lists.enrolment["model"].n_unique() == 6 and len(lists.enrolment) == 12
    training = set(lists.background()["speaker"])
    assert gallery < probed and training and not training & probed and lists.trials is None
    assert set(ProbeLists(catalog, None, None).protocol(lists.background()).tests) == set(probes["session"])


def test_librispeech(ready, tmp_path):
    catalog, lists = ready(
        "librispeech", librispeech=miniatures.librispeech(tmp_path, ("train-clean-100", "test-clean"))
    )
    assert set(lists.background()["subset"]) == {"train-clean-100"} and lists.enrolment["model"].n_unique() == 6
    assert set(catalog.sessions["gender"]) == {"f", "m"}


def test_voxceleb(ready, tmp_path):
    catalog, lists = ready("voxceleb", voxceleb=miniatures.voxceleb(tmp_path))
    assert lists.protocol(lists.background()).trials["label"].to_list() == ["target", "nontarget", "target"]
    assert lists.background()["speaker"].n_unique() == 10 and not catalog.sessions["gender"].has_nulls()


def test_s3(ready, tmp_path, s3, monkeypatch):
    from services.s3 import BUCKET

    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    s3.files.put(str(miniatures.folders(tmp_path)), f"{BUCKET}/ready-catalog", recursive=True)
    assert len(ready("s3", s3=f"s3://{BUCKET}/ready-catalog")[1].trials) == 32


def test_gcs_on_a_stand_in(ready, tmp_path):
    fsspec.filesystem("memory").put(str(miniatures.folders(tmp_path)), "/ready-catalog", recursive=True)
    assert ready("gcs", gcs="memory://ready-catalog")[1].trials.filter(pl.col("label") == "target").height == 8


def test_an_unset_root_is_named(monkeypatch):
    monkeypatch.delenv("SRE08_ROOT", raising=False)
    with pytest.raises(SupervoxError, match="Set SRE08_ROOT"):
        read_catalog(CATALOGS / "sre08.toml")
