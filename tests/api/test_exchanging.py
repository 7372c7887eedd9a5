import io
import json
import re

import h5py
import kaldiio
import miniatures
import numpy as np
import polars as pl
import pytest
import soundfile
import xarray as xr
from miniatures import SEXES, sphere, write
from typer.testing import CliRunner

import supervox
from supervox import SupervoxError
from supervox.cli import app
from supervox.corpus.catalog import read_catalog
from supervox.corpus.lists import bosaris


@pytest.fixture(scope="module")
def sre08(tmp_path_factory):
    """A release, its catalog, and made-up scores for its trials."""
    folder = tmp_path_factory.mktemp("sre08")
    trials = supervox.import_corpus("sre08", miniatures.nist(folder / "ldc", "sre08"), folder / "catalog").lists[
        "trials"
    ]
    scores = np.random.default_rng(0).normal(0, 2, len(trials)) + 3 * (trials["label"] == "target").to_numpy()
    trials.select("model", "session", score=scores).reverse().write_csv(folder / "scores.csv")
    return folder


@pytest.mark.parametrize(
    ("layout", "first"),
    [
        ("sre08", r"short2 n short3 f 40 te0 a t 3\.25\d+\n"),
        ("sre10", r"short2 short3 f 40 te0 a f 3\.25\d+\n"),
        ("sre18", r"modelid\tsegmentid\tside\tLLR\n40\tte0\ta\t3\.25"),
        ("kaldi", r"411 te11_b "),
        ("bosaris", ".HDF"),
    ],
)
def test_exported_scores_evaluate_alike_against_nists_key(sre08, tmp_path, monkeypatch, layout, first):
    monkeypatch.setattr(bosaris, "_BLOCK_CELLS", 60)
    supervox.export(layout, sre08 / "scores.csv", path := tmp_path / "out", catalog=sre08 / "catalog")
    assert re.match(first, path.read_text("latin-1"))
    expected = supervox.evaluate(sre08 / "scores.csv", sre08 / "catalog/trials.csv", by="c6")
    found = supervox.evaluate(path, next(sre08.rglob("*.trial.key")), by="c6")
    assert (
        found["cllr"] == pytest.approx(expected["cllr"])
        and found["by"]["c6"]["Y"]["eer"] == expected["by"]["c6"]["Y"]["eer"]
    )
    with pytest.raises(SupervoxError, match="already exists"):
        supervox.export(layout, sre08 / "scores.csv", path, catalog=sre08 / "catalog")


def test_skipped_trials_are_filled_only_on_request(sre08, tmp_path):
    pl.read_csv(sre08 / "scores.csv")[:-1].write_csv(scores := tmp_path / "scores.csv")
    with pytest.raises(SupervoxError, match="--fill-skipped.*40 te0_a"):  # noqa: RUF043
        supervox.export("sre08", scores, tmp_path / "out", catalog=sre08 / "catalog")
    assert [each.name for each in tmp_path.iterdir()] == ["scores.csv"]
    words = ["export", "sre08", scores, tmp_path / "out", "--catalog", sre08 / "catalog", "--fill-skipped"]
    assert "1 trials had no score" in CliRunner().invoke(app, map(str, words)).output
    assert (tmp_path / "out").read_text().startswith("short2 n short3 f 40 te0 a f 0.0\n")
    assert (tmp_path / "out.filled.csv").read_text() == "model,session\n40,te0_a\n"


def test_raw_scores_get_no_decisions_without_a_threshold(baseline, tmp_path):
    for layout in ("sre08", "sre18"):
        with pytest.raises(SupervoxError, match="calibration"):
            supervox.export(layout, baseline.out, tmp_path / "out", catalog=baseline.catalog)


def test_other_layouts_of_scores_and_keys(tmp_path):
    trials = [("a/1", "b/1", 0, -1.5), ("a/1", "a/2", 1, 2), ("c/1", "a/2", 0, 3), ("c/1", "c/2", 1, 4)]
    files = {
        "scores": [f"{m} {s} {score}" for m, s, _, score in trials],
        "key": [f"{m} {s} {'non' * (not same)}target" for m, s, same, _ in trials],
        "score first": [f"{score} {m} {s}" for m, s, _, score in trials],
        "label first": [f"{same} {m} {s}" for m, s, same, _ in trials],
        "flags": [f"{m} {s} {'non' * (not same)}target" + " Y" * 8 for m, s, same, _ in trials],
    }
    with h5py.File(write(tmp_path, files) / "matlab", "w") as file:
        file["ID/row_ids"], file["ID/column_ids"] = [b"a/1", b"c/1"], [b"a/2", b"b/1", b"c/2"]
        file["trial_mask"] = [[1, -1, 0], [-1, 0, 1]]
    expected = supervox.evaluate(tmp_path / "scores", tmp_path / "key")["cllr"]
    for key in ("label first", "flags", "matlab"):
        assert supervox.evaluate(tmp_path / "score first", tmp_path / key)["cllr"] == pytest.approx(expected)


def test_artifacts_as_kaldi_archives_and_plain_zarr(baseline, tmp_path, recwarn):
    urls = json.loads((baseline.out / "artifacts.json").read_text())
    statistics = next(name for name in urls if "statistics" in name)
    for name, variable in (("features", "features"), (statistics, "count")):
        stored = supervox.open(urls[name]).compute(scheduler="threads")
        archive, script = supervox.export(
            "ark", baseline.out, tmp_path / variable, artifact=name, variable=variable
        ).files
        for entries in (dict(kaldiio.load_ark(str(archive))), kaldiio.load_scp(str(script))):
            assert list(entries) == list(stored["session"].values)
            np.testing.assert_array_equal(np.vstack(list(entries.values())), stored[variable])
    recwarn.clear()
    for name in ("features", "system", next(name for name in urls if "ubm" in name)):
        supervox.export("zarr", urls[name], path := tmp_path / f"{name}.zarr")
        assert xr.open_zarr(path, chunks=None).equals(supervox.open(urls[name]).compute(scheduler="threads"))
    assert not [each for each in recwarn if "zarr" in each.filename.lower()]


def test_from_librispeech_to_a_report(baseline, tmp_path):
    speakers = baseline.table("sessions").group_by("gender", maintain_order=True).agg(pl.col("speaker").unique().sort())

    def flac(n, take):
        soundfile.write(
            file := io.BytesIO(),
            *soundfile.read(baseline.audio(f"{speakers['speaker'][n % 2][n // 2]}-{take}")),
            format="FLAC",
        )
        return file.getvalue()

    root = miniatures.librispeech(tmp_path / "LibriSpeech", audio=flac)
    said = CliRunner().invoke(app, ["import", "librispeech", str(root), str(tmp_path / "catalog")]).output
    assert "48 sessions, 4 models, 16 trials" in said and "No problems found" in said
    settings = {"ubm.components": 8, "ubm.passes": 1, "nap.rank": 2}
    scores = supervox.run(
        "i3a-2008",
        tmp_path / "catalog",
        store=tmp_path / "store",
        out=tmp_path / "out",
        settings=settings,
        client=baseline.client,
    )
    assert scores.attrs["metrics"]["eer"] < 0.5 and (tmp_path / "out/report.html").exists()


def lay_out(mini, folder):
    """The same samples as mono files, and in pairs as two-sided SPHERE with SRE08's lists and with Kaldi's."""
    sessions, enroll, trials = (pl.read_csv(mini / f"{name}.csv") for name in ("sessions", "enroll", "trials"))
    sessions = sessions.sort("role", "speaker").with_row_index("n")
    sessions = sessions.with_columns(
        segment=pl.format("q{}", pl.col("n") // 2), side=pl.Series(["a", "b"] * (len(sessions) // 2))
    )
    samples = [(supervox.read_audio(mini / path), path) for path in sessions["path"]]
    length = min(len(each) * 8000 // rate for (each, rate), _ in samples)
    samples = [(each[:: rate // 8000][:length] * 20000).round() for (each, rate), _ in samples]
    sessions = sessions.with_columns(id=pl.format("{}_{}", "segment", "side"))
    files = {f"plain/{name}.sph": sphere(each) for name, each in zip(sessions["id"], samples, strict=True)}
    files |= {f"ldc/data/q{n // 2}.sph": sphere(*samples[n : n + 2]) for n in range(0, len(samples), 2)}
    enroll, trials = (each.join(sessions, on="session", maintain_order="left") for each in (enroll, trials))

    def lines(table, template, *columns):
        return table.select(pl.format(template, *columns)).to_series().to_list()

    background, upper = sessions.filter(role="background"), pl.col("side").str.to_uppercase()
    for name, table in (("plain", sessions), ("background", background)):
        rows = lines(table, "{},../plain/{}.sph,{},{},{}", "id", "id", "speaker", "gender", "role")
        files[f"{name}/sessions.csv"] = ["session,path,speaker,gender,role", *rows]
    files["plain/enroll.csv"] = ["model,session", *lines(enroll, "{},{}", "model", "id")]
    files["plain/trials.csv"] = ["model,session,label", *lines(trials, "{},{},{}", "model", "id", "label")]
    for gender, name in SEXES.items():
        models = (
            enroll.filter(gender=gender)
            .group_by("model")
            .agg(entry=pl.format("{}.sph:{}", "segment", upper).str.join(","))
        )
        files[f"ldc/train/{name}/short2.trn"] = lines(models, "{} {}", "model", "entry")
    files["ldc/trials/short2-short3.ndx"] = lines(trials, "{} {} {}.sph:{}", "model", "gender", "segment", upper)
    key = lines(trials, "{},{},{},{},N,N,N,N,N,Y,Y,N", "model", "segment", "side", "label")
    files["ldc/keys/NIST_SRE08_short2-short3.trial.key"] = ["a header", *key]
    channel = pl.col("n") % 2 + 1
    for name, table in (
        ("train", background),
        ("enroll", enroll),
        ("test", trials.unique("id").with_columns(speaker="id")),
    ):
        files[f"data/{name}/wav.scp"] = lines(
            table, "{} sph2pipe -f wav -p -c {} ldc/data/{}.sph |", "id", channel, "segment"
        )
        files[f"data/{name}/utt2spk"] = lines(table, "{} {}", "id", "speaker")
        files[f"data/{name}/spk2gender"] = lines(table, "{} {}", "speaker", "gender")
    files["data/test/trials"] = lines(trials, "{} {} {}", "model", "id", "label")
    write(folder, files)


def test_real_speech_scores_alike_in_every_layout(shared, client, tmp_path, assert_same_scores):
    lay_out(shared / "speech/mini", tmp_path)
    supervox.import_corpus("sre08", tmp_path / "ldc", tmp_path / "sre08", background=tmp_path / "background")
    supervox.import_corpus("kaldi", tmp_path / "data", tmp_path / "kaldi")
    assert set(read_catalog(tmp_path / "kaldi").sessions["side"]) == {"a", "b"}
    scores = {}
    for name in ("plain", "sre08", "kaldi"):
        options = {"store": tmp_path / "store", "out": tmp_path / f"{name}-out", "client": client}
        supervox.run("i3a-2008", tmp_path / name, settings={"ubm.components": 32, "nap.rank": 8}, **options)
        scores[name] = pl.read_csv(tmp_path / f"{name}-out/scores.csv")
        assert len(scores[name]) == 288
        assert_same_scores(scores[name], scores["plain"])

    supervox.export(
        "sre08", tmp_path / "sre08-out", path := tmp_path / "submission", catalog=tmp_path / "sre08", threshold=2
    )
    index = (tmp_path / "ldc/trials/short2-short3.ndx").read_text().splitlines()
    for record, trial in zip(path.read_text().splitlines(), index, strict=True):
        sex, model, segment, side, decision, score = re.fullmatch(
            r"short2 n short3 (.) (\S+) (\S+) (.) ([tf]) (\S+)", record
        ).groups()
        assert trial == f"{model} {sex} {segment}.sph:{side.upper()}" and (decision == "t") == (float(score) >= 2)
    expected = json.loads((tmp_path / "plain-out/metrics.json").read_text())["eer"]
    assert (
        supervox.evaluate(path, next(tmp_path.rglob("*.trial.key")))["eer"] == pytest.approx(expected)
        and expected < 0.3
    )
