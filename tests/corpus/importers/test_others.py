import gzip
import json
import shutil

import miniatures
import polars as pl
import pytest
from miniatures import write

import supervox
from supervox import SupervoxError

RECORDING = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "r.sph"}]}
SUPERVISION = {
    "id": "s",
    "recording_id": "r",
    "start": 1.5,
    "duration": 2,
    "channel": 1,
    "speaker": "007",
    "gender": "Male",
}


def test_a_drawn_protocol_keeps_speakers_and_recordings_apart(imported, tmp_path):
    root = miniatures.librispeech(tmp_path / "LibriSpeech")
    _, catalog, lists = imported("librispeech", root / "dev-clean", eval_speakers=6)
    who = catalog.sessions.select("session", "speaker", "recording", "gender")
    trials = lists.trials.join(who, on="session").join(lists.enrolment.join(who, on="session"), on="model")
    assert trials["model"].n_unique() == 6 and not set(trials["speaker"]) & set(lists.background()["speaker"])
    assert (trials["recording"] != trials["recording_right"]).all() and (
        trials["gender"] == trials["gender_right"]
    ).all()
    assert ((trials["label"] == "target") == (trials["speaker"] == trials["speaker_right"])).all()
    again, other = (imported("librispeech", root, eval_speakers=6, seed=seed)[0].lists["trials"] for seed in (0, 1))
    assert again.equals(lists.trials.select(again.columns)) and not other.equals(again)
    with pytest.raises(SupervoxError, match="Only 10 speakers"):
        imported("librispeech", root, eval_speakers=11)


def test_folders(imported, tmp_path):
    files = {
        "wav/=1+1/a.WAV": "x",
        "wav/Пётр/day/a.flac": "x",
        "wav/Пётр/._a.wav": "x",
        "speakers.csv": "Speaker;Sex\n" + "Пётр;Male",
    }
    catalog = imported("folder", write(tmp_path / "mine", files))[1]
    assert catalog.sessions.select("session", "speaker", "recording", "gender").rows() == [
        ("=1+1/a", "=1+1", "=1+1/a", None),
        ("Пётр/day/a", "Пётр", "Пётр/day", "m"),
    ]
    assert "\n'=1+1/a," in (tmp_path / "catalog0/sessions.csv").read_text()
    with pytest.raises(SupervoxError, match="already holds"):
        supervox.import_corpus("folder", tmp_path / "mine", tmp_path / "catalog0")


def test_an_archive_is_a_folder(imported, tmp_path):
    archive = shutil.make_archive(tmp_path / "mine", "zip", miniatures.folders(tmp_path / "mine"))
    result, catalog, lists = imported("folder", f"zip://::{archive}")
    assert not result.absent and len(lists.trials) == 32 and catalog.audio(catalog.sessions)[0].read() == b"x"


def test_lhotse_manifests_and_cuts(imported, tmp_path):
    files = {
        "a/x_recordings_dev.jsonl.gz": gzip.compress(json.dumps(RECORDING).encode()),
        "a/x_supervisions_dev.jsonl": [json.dumps(SUPERVISION), ""],
        "b/cuts_dev.json": json.dumps(
            [{"start": 1, "duration": 9, "recording": RECORDING, "supervisions": [SUPERVISION | {"start": 0.5}]}]
        ),
    }
    for name in "ab":
        sessions = imported("lhotse", write(tmp_path, files) / name)[1].sessions
        assert sessions.select("session", "path", "side", "start", "end", "speaker", "gender", "subset").rows() == [
            ("s", "r.sph", "b", 1.5, 3.5, "007", "m", "dev")
        ]


@pytest.mark.parametrize(
    ("recording", "supervision", "message"),
    [
        ({"transforms": [{"name": "Speed"}]}, {}, "transform Speed"),
        ({}, {"channel": [0, 1]}, "one channel"),
        ({"id": "other"}, {}, "no manifest has its recording r"),
        ({"sources": [{"type": "memory", "channels": [1]}]}, {}, "source type memory"),
    ],
)
def test_lhotse_refuses_what_it_cannot_follow(imported, tmp_path, recording, supervision, message):
    files = {
        "recordings.jsonl": json.dumps(RECORDING | recording),
        "supervisions.jsonl": json.dumps(SUPERVISION | supervision),
    }
    with pytest.raises(SupervoxError, match=rf"s \(row 1\).*{message}"):
        imported("lhotse", write(tmp_path / "in", files))


def test_sidekit_maps_with_times_and_a_background(imported, tmp_path):
    files = {
        "enroll_idmap.txt": "m a 100 250\n",
        "ubm_idmap.txt": "who c None None\n",
        "ndx.txt": "m b\n",
        "wav/a.sph": "x",
    }
    result, catalog, _ = imported("sidekit", write(tmp_path / "in", files))
    assert catalog.sessions.select("session", "path", "start", "end", "role").rows() == [
        ("a-100-250", "wav/a.sph", 1, 2.5, "eval"),
        ("b", "b.wav", None, None, "eval"),
        ("c", "c.wav", None, None, "background"),
    ]
    assert len(result.absent) == 2


@pytest.mark.parametrize(
    ("enroll", "trials"), [(None, None), ("idmap.txt", "key.txt"), (None, "ndx.h5"), (None, "ndx.txt")]
)
def test_sidekits_own_files(imported, shared, enroll, trials):
    folder, mini = shared / "formats/sidekit", shared / "speech/mini"
    named = {"enroll": enroll and folder / enroll, "trials": trials and folder / trials}
    result = imported("sidekit", folder, audio=mini / "audio", **named)[0]
    for kind, table in result.lists.items():
        expected = pl.read_csv(mini / f"{kind}.csv").drop(["label"] * ("ndx" in (trials or "")), strict=False)
        assert sorted(table.rows()) == sorted(expected.rows())
    assert len(result.lists) == 2 and not result.absent


def test_a_real_voxceleb_list(imported, shared):
    result, catalog, lists = imported("voxceleb", shared / "formats/voxceleb/veri_test_head.txt")
    assert lists.trials["label"].to_list()[:2] == ["target", "nontarget"] and len(lists.trials) == 50
    assert catalog.sessions["speaker"][0] == "id10270" and len(result.absent) == len(catalog.sessions)


@pytest.mark.parametrize(("asked", "enrolled", "strangers"), [(4, 4, 4), (50, 6, 3)])
def test_a_gallery_is_drawn_from_all_speakers_and_has_strangers(imported, tmp_path, asked, enrolled, strangers):
    result, catalog, lists = imported("librispeech", miniatures.librispeech(tmp_path / "corpus"), gallery=asked)
    gallery, probed = (set(each.join(catalog.sessions, on="session")["speaker"]) for each in result.lists.values())
    assert len(gallery) == enrolled and gallery < probed and len(probed - gallery) in (strangers - 1, strangers)
    assert len(probed | set(lists.background()["speaker"])) == 12 and not probed & set(lists.background()["speaker"])
    assert f"gallery of {enrolled} speakers, {len(probed - gallery)} strangers" in result.notes[-1]


def test_voxceleb_takes_an_enrolment_list(imported, tmp_path):
    root = miniatures.voxceleb(tmp_path / "corpus")
    (trials := tmp_path / "key.csv").write_text("model,session\nfirst,id9001/-vid1/00001.wav\n")
    (enroll := tmp_path / "models.csv").write_text("model,session\nfirst,id9000/-vid0/00001.wav\n")
    lists = imported("voxceleb", root, enroll=enroll, trials=trials)[2]
    assert lists.enrolment.select("model", "session").rows() == [("first", "id9000/-vid0/00001.wav")]
    assert not {"id9000", "id9001"} & set(lists.background()["speaker"])
