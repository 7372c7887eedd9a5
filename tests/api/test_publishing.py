import shutil

import numpy as np
import polars as pl
import pytest
from projects import SMALL
from services.web import http_server

import supervox
from supervox import SupervoxError


@pytest.fixture(scope="module")
def published(baseline, tmp_path_factory):
    supervox.publish(baseline.out, folder := tmp_path_factory.mktemp("published") / "system", client=baseline.client)
    return folder


def score(project, system, **options):
    places = {"store": project.folder / "theirs", "out": project.out, "client": project.client}
    supervox.score(system, project.catalog, **places | options)
    return project.scores()


def without_background(project):
    project.edit("sessions", lambda table: table.filter(role="eval"))
    shutil.rmtree(project.store)


def test_published_to_s3_and_copied_to_a_folder_it_needs_no_store(project, s3, monkeypatch):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    project.run()
    expected = project.scores()
    supervox.publish(project.out, url := "s3://bucket/published", client=project.client)
    assert supervox.verify_store(url).is_empty()
    first, again = (supervox.copy_store(url, project.folder / "copy") for _ in range(2))
    assert first.already_there == again.bytes == 0 and again.already_there == first.artifacts
    without_background(project)
    assert score(project, project.folder / "copy").equals(expected)
    assert set(supervox.list_artifacts(url)["kind"]) > {"ubm", "nap", "system"}


def test_it_scores_from_a_zip_and_over_plain_http(project, baseline, published):
    without_background(project)
    supervox.copy_store(published, archive := project.folder / "system.zip")
    assert supervox.verify_store(archive).is_empty() and score(project, archive).equals(baseline.scores())
    assert supervox.open(project.artifacts()["ubm.f"])["means"].shape == (16, 47)
    with http_server(published, ranges=False) as port:
        assert supervox.verify_store(url := f"http://127.0.0.1:{port}").is_empty()
        assert score(project, url, store=project.folder / "another").equals(baseline.scores())


def test_it_holds_no_name_path_or_frame_unless_asked(project, baseline, published):
    def holds(folder, text):
        return any(text.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())

    audio = supervox.open(baseline.artifacts()["system"])["audio"].values[0][:64]
    assert not any(holds(published, text) for text in ("synthetic", str(baseline.folder), ".wav", audio))
    assert not {"features", "statistics", "svm_models"} & set(supervox.list_artifacts(published)["kind"])
    card = (published / "CARD.txt").read_text()
    assert "80 sessions of 20 named speakers" in card and "EER" in card and "ids: not included" in card

    project.run({"svm.negatives.where.speaker": [f"synthetic-{gender}0{n}" for gender in "fm" for n in range(6)]})
    supervox.publish(project.out, checking := project.folder / "checking", with_digests=True, client=project.client)
    assert not holds(checking, "synthetic")
    project.edit(
        "sessions", lambda table: table.with_columns(pl.col("speaker").replace("synthetic-f10", "synthetic-f00"))
    )
    without_background(project)
    with pytest.raises(SupervoxError, match=r"speakers of the background.*synthetic-f00"):
        score(project, checking)

    supervox.publish(
        baseline.out, whole := project.folder / "whole", with_ids=True, with_models=True, client=project.client
    )
    system = supervox.System.open(whole)
    [expected] = baseline.scores().filter(model="synthetic-m11", session="synthetic-m10-1")["score"]
    assert system.verify(system.gallery()["synthetic-m11"], project.audio("synthetic-m10-1")) == pytest.approx(
        expected, abs=1e-4
    )
    assert holds(whole, "synthetic-f00-0") and "own ids: included" in system.card
    with pytest.raises(SupervoxError, match="holds something else"):
        supervox.copy_store(published, whole)


def test_cohort_frames_go_in_only_on_request(project):
    project.run({"backend": "gmm"})
    expected, target = project.scores(), project.folder / "system.zip"
    with pytest.raises(SupervoxError, match="--with-frames"):
        supervox.publish(project.out, target, client=project.client)
    assert not target.exists()
    assert "speech frames" in supervox.publish(project.out, target, with_frames=True, client=project.client)
    without_background(project)
    assert score(project, target).equals(expected)


def test_every_single_fault_is_found_and_none_gives_a_wrong_score(baseline, published, tmp_path):
    shutil.copytree(published, folder := tmp_path / "system")
    files, rng = sorted(each for each in folder.rglob("*") if each.is_file()), np.random.default_rng(0)
    sounds = [supervox.read_audio(baseline.audio(f"synthetic-{gender}10-{take}")) for gender in "fm" for take in (0, 1)]

    def scores():
        system = supervox.System.open(folder)
        return [system.verify(system.enroll(sounds[at]), sounds[at + 1]) for at in (0, 2)]

    expected, refused = scores(), 0
    for number, file in enumerate([folder / "supervox.json", folder / "CARD.txt", *rng.choice(files, 198)]):
        data, at = file.read_bytes(), rng.integers(file.stat().st_size)
        other = next(each for each in rng.permutation(files) if each.read_bytes() != data).read_bytes()
        file.unlink()
        if damaged := (None, data[:at] or b" ", data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :], other)[
            number % 4
        ]:
            file.write_bytes(damaged)
        try:
            named = supervox.verify_store(folder)["path"].to_list()
        except SupervoxError as error:
            named = [str(error).split()[0].removeprefix(f"{folder}/")]
        assert named == [str(file.relative_to(folder))] or (file.name == "supervox.json" and named)
        try:
            assert scores() == expected
        except SupervoxError:
            refused += 1
        file.write_bytes(data)
    assert refused > 50


@pytest.mark.parametrize(
    "settings",
    [
        {"norm.method": "at"},
        {"backend": "sparse", "sparse.background.max_size": 5, "sparse.evidence": "share", "norm.method": "none"},
        {
            "routes": {each: {"test": {"channel": each}} for each in ("tel", "mic")},
            "fuse": {"svm": {"norm": {"method": "zt"}}, "gmm": {"backend": "gmm", "norm": {"method": "t"}}},
            "calibration": {"folds": 2, "side": {"duration": True, "match": ["channel"]}},
            "ubm.by_gender": False,
        },
    ],
)
def test_runs_published_systems_and_this_process_agree(project, assert_same_scores, settings):
    project.run(settings)
    expected, columns = project.scores(), ["channel"] * ("routes" in settings)
    supervox.publish(project.out, archive := project.folder / "system.zip", with_frames=True, client=project.client)
    assert_same_scores(score(project, archive, store=project.store), expected)
    asked = {"probes": project.catalog / "trials.csv", "false_alarm_rate": 0.2, "client": project.client}
    project.run(settings)
    full = supervox.identify(project.out, project.catalog, store=project.store, out=project.folder / "full", **asked)
    shared = supervox.identify(archive, project.catalog, store=project.store, out=project.folder / "shared", **asked)
    assert (shared["model"] == full["model"]).all() and (shared["accepted"] == full["accepted"]).all()
    assert shared.attrs["threshold"] == pytest.approx(full.attrs["threshold"], abs=1e-4)

    facts = {row.pop("session"): row for row in project.table("sessions").select("session", *columns).to_dicts()}
    for source in (archive, project.out):
        gallery = (system := supervox.System.open(source)).gallery()
        for model, session in project.table("enroll").iter_rows():
            gallery[model] = system.enroll(project.audio(session), **facts[session])
        gallery.save(saved := project.folder / "gallery.zip")
        gallery, trials = system.gallery(saved), expected[::7]
        found = [
            system.verify(gallery[model], project.audio(test), **facts[test]) for model, test, _ in trials.iter_rows()
        ]
        assert_same_scores(trials.with_columns(score=pl.Series(found)), expected)
        for probe in full["session"].values[::5]:
            match, decided = (
                system.identify(gallery, project.audio(probe), false_alarm_rate=0.2, **facts[probe]),
                full.sel(session=probe),
            )
            assert match.speaker == (decided["model"].item() if decided["accepted"] else None)
            assert list(match.candidates)[:3] == decided["candidate"].values[:3].tolist()
            assert [match.score, match.threshold.value] == pytest.approx(
                [decided["score"].item(), full.attrs["threshold"]["value"]], abs=1e-3
            )


def test_a_published_gallery_goes_by_sound_as_the_run_did(project):
    mislabelled = pl.when(speaker="synthetic-f10").then(pl.lit("m")).otherwise("gender")
    project.edit("sessions", lambda table: table.with_columns(gender=mislabelled))
    (project.catalog / "probes.csv").write_text("session\nsynthetic-f10-1\n")
    places = {"store": project.store, "out": project.out, "client": project.client}
    run = supervox.identify("i3a-2008", project.catalog, settings=SMALL, threshold=0, **places)
    supervox.publish(project.out, system := project.folder / "system", with_models=True, client=project.client)
    opened = supervox.System.open(system)
    match = opened.identify(opened.gallery(), project.audio("synthetic-f10-1"), threshold=0)
    expected = dict(zip(run["candidate"].values[0], run["candidate_score"].values[0], strict=True))
    assert match.candidates == pytest.approx(expected, abs=1e-3) and expected["synthetic-f10"] > -500
