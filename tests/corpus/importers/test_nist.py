import miniatures
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from miniatures import write

from supervox import SupervoxError
from supervox.corpus.lists.trial_files import nist_session


def test_sre08_takes_sides_speakers_conditions_and_channels_from_its_keys(imported, tmp_path):
    result, catalog, lists = imported("sre08", miniatures.nist(tmp_path / "ldc", "sre08"))
    facts = ["path", "side", "speaker", "gender", "channel"]
    assert catalog.sessions.filter(session="te1_b").select(facts).rows() == [
        ("disc1/data/te1.sph", "b", "9001", "m", "mic")
    ]
    assert catalog.sessions.filter(session="tr2_a").select(facts).rows() == [
        ("disc0/data/tr2.sph", "a", "9002", "f", "tel")
    ]
    assert lists.trials.select("model", "session", "label", "c5", "c6").rows()[:2] == [
        ("40", "te0_a", "target", "Y", "N"),
        ("40", "te2_a", "nontarget", "N", "Y"),
    ]
    assert not result.absent


def test_sre08_segment_keys_and_header_tables_fill_in_the_rest(imported, tmp_path):
    files = {
        "train/female/10sec.trn": "50 ten.sph:A\n",
        "disc0/ten.sph": "x",
        "docs/NIST_SRE08_header_info.all.train.csv": "file,language,type\nten.sph,ENG,interview\n",
        "keys/NIST_SRE08_short3.test.segment.key": "a header\nte3,x,x,x,x,1:f:phn,7777:m:phn\n",
    }
    sessions = imported("sre08", write(miniatures.nist(tmp_path / "ldc", "sre08"), files))[1].sessions
    assert sessions.filter(session="ten_a")["channel"].item() == "mic"
    assert sessions.filter(session="te3_b").select("speaker", "channel").rows() == [("7777", "tel")]


def test_sre10_leaves_out_what_was_not_scored(imported, tmp_path):
    _, catalog, lists = imported("sre10", miniatures.nist(tmp_path / "ldc", "sre10"))
    assert len(lists.trials) == 66 and "te11_b" not in lists.trials["session"]
    assert lists.trials.filter(c5="Y")["session"].unique().sort().to_list() == ["te0_a", "te1_b"]
    assert catalog.sessions.filter(session="tr0_a").select("speaker", "channel").rows() == [(None, "tel")]
    assert catalog.sessions.filter(session="te1_b").select("speaker", "channel").rows() == [("9001", "mic")]


def test_a_key_of_unknown_layout_is_read_by_its_columns(imported, tmp_path):
    root = miniatures.nist(tmp_path / "ldc", "sre06")
    expected = imported("sre06", root)[2].trials.select("model", "session", "label")
    (root / "speaker_list").unlink()
    assert "no labels" in imported("sre06", root)[0].notes[0]
    key = [f"{m} x {s[:-2]}.sph {s[-1].upper()} {int(label == 'target')}" for m, s, label in expected.rows()]
    write(tmp_path, {"key": key})
    found = imported("sre06", root, trials=tmp_path / "key", key_columns="model,_,segment,side,label")[2].trials
    assert found.select(expected.columns).equals(expected)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"other/te0.sph": "another"}, {}, "different files.*disc0/data/te0.sph, other/te0.sph"),
        ({"trials/short2-short3.ndx": "\n40 f\n"}, {}, r"short3\.ndx: too few fields.*row 2"),
        ({"trials/short2-short3.ndx": "40 f te0.sph:A\n"}, {}, "trials that the index lacks"),
        ({"trials/short2-short3.ndx": "40 f te0.sph:C\n"}, {}, "must be written as.*te0.sph:C"),
        ({"train/male/short2.trn": "41 tr1.sph:B\n"}, {}, "models that the enrolment list lacks: 43"),
        ({}, {"condition": "8conv-short3"}, "--condition: short2-short3"),
    ],
)
def test_faults_are_named_and_nothing_is_written(imported, tmp_path, files, options, message):
    with pytest.raises(SupervoxError, match=message):
        imported("sre08", write(miniatures.nist(tmp_path / "ldc", "sre08"), files), **options)
    assert not (tmp_path / "catalog0").exists()


def test_tsv_releases(imported, tmp_path):
    files = {
        "docs/sre18_dev_enrollment.tsv": "modelid\tsegmentid\tside\n1_sre18\te_sre18.sph\ta\n",
        "docs/sre18_dev_trial_key.tsv": "modelid\tsegmentid\tside\ttargettype\tdata_source\n"
        "1_sre18\tt_sre18.flac\ta\ttarget\tvast\n",
        "docs/sre18_dev_segment_key.tsv": "segmentid\tsubjectid\tgender\ne_sre18.sph\t007\tfemale\n",
        "docs/sre18_eval_trials.tsv": "modelid\tsegmentid\tside\n",
        "data/enrollment/e_sre18.sph": "x",
        "data/test/t_sre18.flac": "x",
    }
    with pytest.raises(SupervoxError, match="--condition: sre18_dev, sre18_eval"):
        imported("sre18", root := write(tmp_path / "ldc", files))
    _, catalog, lists = imported("sre18", root, condition="dev")
    assert catalog.sessions.select("session", "path", "segment", "speaker", "gender").rows() == [
        ("e_sre18_a", "data/enrollment/e_sre18.sph", "e_sre18.sph", "007", "f"),
        ("t_sre18_a", "data/test/t_sre18.flac", "t_sre18.flac", None, None),
    ]
    assert lists.trials.select("model", "session", "label", "data_source").rows() == [
        ("1_sre18", "t_sre18_a", "target", "vast")
    ]


def test_tsv_releases_without_sides_or_a_key(imported, tmp_path):
    lists = {"enrollment": "modelid\tsegmentid\nm\te.sph\n", "trials": "modelid\tsegmentid\nm\tt.flac\n"}
    root = write(tmp_path / "ldc", {f"sre21_audio_eval_{name}.tsv": text for name, text in lists.items()})
    assert imported("sre21", root)[0].lists["trials"].rows() == [("m", "t")]


def test_a_real_index(imported, shared):
    result, catalog, lists = imported("sre05", shared / "formats/nist/male-1conv4w.ndx")
    assert len(lists.trials) == 50 and lists.trials.select("model", "session").row(0) == ("T1018", "ofwv_b")
    assert catalog.sessions.filter(session="ofwv_b").select("path", "side", "gender").rows() == [("ofwv.sph", "b", "m")]
    assert result.absent


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.from_regex(r"[a-z0-9]{4,8}", fullmatch=True), st.sampled_from("abAB"))
def test_every_spelling_of_a_side_is_one_session(name, side):
    spellings = [
        f"{name}.sph:{side}",
        f"some/dir/{name}.SPH:{side}",
        f"{name}:{side}",
        f"{name}_{side}",
        name,
        f"{name}.sph",
    ]
    table = pl.DataFrame({"segment": spellings, "side": [None] * 4 + [side] * 2})
    assert set(table.select(nist_session(pl.col("segment"), pl.col("side"))).to_series()) == {f"{name}_{side.lower()}"}
