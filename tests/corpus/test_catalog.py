from pathlib import Path

import fsspec
import polars as pl
import pytest

from supervox import SupervoxError
from supervox.corpus.catalog import read_catalog
from supervox.corpus.lists.protocol import Lists
from supervox.corpus.selection import Selection, sample
from supervox.corpus.tables.table import collecting
from supervox.storage.files import Location

SESSIONS = "session,path,speaker\n" + "".join(f"{who}{n},{who}{n}.wav,{who}\n" for who in "abc" for n in (1, 2))


@pytest.fixture
def catalog(tmp_path):
    def write(**files):
        for name, text in files.items():
            path = tmp_path / ".".join(name.replace("__", "/").rsplit("_", 1))
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return read_catalog(tmp_path)

    return write


def test_usual_spellings_become_standard(catalog, tmp_path):
    found = catalog(sessions_csv="session;path;gender;side;role;start\nx;sub\\x.wav;Female;B;Background;1,5\n")
    assert found.sessions.select("gender", "side", "role", "start", "end").rows() == [
        ("f", "b", "background", 1.5, None)
    ]
    assert found.audio(found.sessions) == [Location(f"{tmp_path}/sub/x.wav")]


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        (
            "role",
            ["train", "eval", ""],
            r"unknown role; use background or eval: s0 train \(row 2\), s2 \(empty\) \(row 4\)",
        ),
        ("gender", ["x"], "unknown gender"),
        ("side", ["1"], "unknown side; use a or b"),
        ("start", ["-1", "1:30", "nan"], "seconds.*s0.*s1.*s2"),
        ("end", ["0"], "end must come after start: s0"),
    ],
)
def test_bad_values_are_all_named(catalog, column, values, message):
    with pytest.raises(SupervoxError, match=message):
        catalog(sessions_csv=f"session,path,{column}\n" + "".join(f"s{i},p,{v}\n" for i, v in enumerate(values)))


def test_duplicate_sessions_are_all_named(catalog):
    with pytest.raises(SupervoxError, match=r"duplicate session id: a1 \(row 8\), c2 \(row 9\)"):
        catalog(sessions_csv=SESSIONS + "a1,x,a\nc2,x,c\n")


def test_toml_names_tables_and_roots_and_includes_others(catalog, tmp_path):
    found = catalog(
        old__sessions_csv=SESSIONS,
        old__enroll_csv="model,session\nm,a1\n",
        new_csv="session,path\nd1,d1.wav\n",
        catalog_toml='include = ["old", "./old"]\nsessions = "new.csv"\naudio_root = "s3://bucket/wav"\n'
        "[storage_options]\nanon = true\n",
    )
    first, *_, last = found.audio(found.sessions)
    assert Path(first.url) == tmp_path / "old/a1.wav"
    assert last == Location("s3://bucket/wav/d1.wav", {"anon": True})
    assert Lists(found).protocol(found.sessions.clear()).enrolment["model"].to_list() == ["m"]


@pytest.mark.parametrize(
    ("text", "message"), [('include = ["."]', "circle"), ('session = "x"', "Did you mean sessions"), ("[", "TOML")]
)
def test_bad_toml(catalog, text, message):
    with pytest.raises(SupervoxError, match=message):
        catalog(catalog_toml=text)


def test_toml_leaves_the_usual_tables_and_headers_in_force(catalog):
    found = catalog(
        catalog_toml='audio_root = "wav"',
        sessions_csv="Session ID,path,Sex\na,a.wav,female\nb,b.wav,male\n",
        enroll_csv="modelid,segmentid\nm,a\n",
        trials_txt="model session targettype\nm b imp\n",
    )
    assert Lists(found).trials.select("model", "session", "label").rows() == [("m", "b", "nontarget")]
    assert Selection(where={"gender": "Male"}).candidates(found.sessions, "x")["session"].to_list() == ["b"]


def test_a_catalog_may_be_a_url():
    fsspec.filesystem("memory").pipe("/corpora/one/sessions.csv", b"session,path\nx,../audio/x.wav\n")
    found = read_catalog("memory://corpora/one")
    assert found.audio(found.sessions) == [Location("memory://corpora/audio/x.wav")]


def test_secrets_in_a_url_are_never_shown():
    assert str(Location("https://me:secret@host/a.wav?signature=secret")) == "https://host/a.wav"
    assert "secret" not in repr(Location("s3://bucket", {"key": "secret"}))


def test_without_roles_the_background_is_the_unlisted_speakers(catalog):
    lists = Lists(catalog(sessions_csv=SESSIONS + "x,x.wav,\n", enroll_csv="model,session\nm,a1\n"))
    assert lists.background()["session"].to_list() == ["b1", "b2", "c1", "c2"]
    assert lists.protocol(lists.background()).tests.to_list() == ["a2", "x"]
    lists = Lists(catalog(trials_csv="model,session\nm,b2\n"))
    assert lists.background()["session"].to_list() == ["c1", "c2"]


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        ("m,A2,target\nm,z,target\n", r"catalog lacks: A2 \(row 2\), z \(row 3\)"),
        ("m,a1,target\n", r"a session that enrols it: m a1 \(row 2\)"),
        ("n,a2,target\n", r"enrolment list lacks: n \(row 2\)"),
        ("m,a2,target\nm,a2,nontarget\n", r"duplicate rows: m a2 \(row 3\)"),
        ("m,a2,maybe\nm,b1,Non-Target\nm,b2,\n", r"unknown label.*a2 maybe \(row 2\), b2 \(empty\) \(row 4\)"),
    ],
)
def test_bad_trials_are_all_named(catalog, trials, message):
    found = catalog(
        sessions_csv=SESSIONS, enroll_csv="model,session\nm,a1\n", trials_csv="model,session,label\n" + trials
    )
    with pytest.raises(SupervoxError, match=message):
        Lists(found).protocol(found.sessions.clear())


def test_sampling_follows_ids_and_seed_alone():
    table = pl.DataFrame({"session": [f"s{n}" for n in range(200)], "channel": ["tel", "Mic"] * 100})
    selection = Selection(where={"channel": "mic"}, max_size=20)

    def chosen(rows, seed=0):
        return set(sample(selection.candidates(rows, "x"), "session", selection.max_size, seed)["session"])

    assert len(chosen(table)) == 20 and all(int(each[1:]) % 2 for each in chosen(table))
    assert chosen(table.reverse()) == chosen(table) != chosen(table, seed=1)
    assert len(chosen(table[:-1]) - chosen(table)) <= 1


def test_paths_and_speakers_are_enough(catalog):
    found = catalog(sessions_csv="File name;Spk;side\nx.wav;007;A\nx.wav;NA;B\n")
    assert found.sessions.select("session", "speaker").rows() == [("x.wav:A", "007"), ("x.wav:B", "NA")]


def test_faults_can_be_collected(catalog):
    with collecting() as faults:
        found = catalog(sessions_csv="session,path,gender,start,speech\na,,f,,\nb,b,x,soon,1\nb,c,m,,\n")
    assert len(faults) == 5 and found.sessions["session"].to_list() == ["b", "b"]
