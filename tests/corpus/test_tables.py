import csv
import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervox import SupervoxError
from supervox.corpus.tables import delimited
from supervox.corpus.tables.lines import read_text
from supervox.corpus.tables.table import ROW, read_table
from supervox.storage.files import Location

CLEAN = "model,session\n007,NA\n1e5,José\n"
ROWS = [("007", "NA"), ("1e5", "José")]
ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "cp1252"
SAVED = {
    "clean": CLEAN.encode(),
    **{f"separator {each!r}": CLEAN.replace(",", each).encode() for each in (";", "\t", "|", " ", "   ", " , ")},
    **{encoding: CLEAN.encode(encoding) for encoding in ENCODINGS},
    **{f"line end {each!r}": CLEAN.replace("\n", each).encode() for each in ("\r\n", "\r")},
    "no last line end": CLEAN.strip().encode(),
    "header case": CLEAN.replace("model,session", " Model ,SESSION").encode(),
    "empty rows": ("\n" + CLEAN.replace("\n", "\n\n,\n  \n")).encode(),
    "title": ("Which session enrols which model\n\n" + CLEAN).encode(),
    "title of two words": ("Model session\n" + CLEAN).encode(),
    "separator hint": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "trailing separators": CLEAN.replace("\n", ",,\n").encode(),
    "quotes": '"model", "session"\n"007", "NA"\n"1e5","José"\n'.encode(),
}


def read(tmp_path, data):
    (tmp_path / "list.csv").write_bytes(data)
    return read_table(Location.of(tmp_path / "list.csv"), ["model", "session"])


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(tmp_path, data):
    assert read(tmp_path, data).select("model", "session").rows() == ROWS


@pytest.mark.parametrize("text", ["Vafe 👩‍🎨 ✅", "−3", "Пётр", "€™©®±§¶"])  # noqa: RUF001
def test_valid_utf_8_is_never_taken_for_another_encoding(tmp_path, text):
    assert read(tmp_path, f"model,session\nm,{text}\n".encode())["session"].to_list() == [text]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("name", ["José", "Määttä", "Þórður", "Œuvre", "€5", "20°C"])
@pytest.mark.parametrize("others", [0, 2000])
def test_one_accented_name_is_read_in_short_and_long_files(tmp_path, encoding, name, others):
    text = "model,session\n" + "a,b\n" * others + f"m,{name}\n" + "a,b\n" * others
    assert read(tmp_path, text.encode(encoding))["session"][others] == name
    assert read_text(Location.of(tmp_path / "list.csv")) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_batches_may_end_inside_a_character(tmp_path, monkeypatch, encoding):
    for size in range(100, 112):
        monkeypatch.setattr(delimited, "BATCH_BYTES", size)
        table = read(tmp_path, ("model,session\n" + "é,José\n" * 50).encode(encoding))
        assert table.select("model", "session").rows() == [("é", "José")] * 50


def test_a_damaged_file_is_not_read_against_its_byte_order_mark(tmp_path):
    with pytest.raises(SupervoxError, match="cannot be read as a table"):
        read(tmp_path, CLEAN.encode("utf-8-sig") + b"m,Jos\xe9\n")


def test_a_file_of_one_letter(tmp_path):
    (tmp_path / "ids").write_bytes(b"\xe9")
    assert read_text(Location.of(tmp_path / "ids")) == "é"


def test_parquet(tmp_path):
    pl.DataFrame({"Model": [7], "session": ["a"]}).write_parquet(tmp_path / "list.parquet")
    assert read(tmp_path, (tmp_path / "list.parquet").read_bytes()).select("model", "session").rows() == [("7", "a")]


def test_rows_are_numbered_as_an_editor_shows_them(tmp_path):
    assert read(tmp_path, b"Title\n\nmodel,session\n\na,b\n\n\nc,d\n")[ROW].to_list() == [5, 8]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named model, session"),
        ("model,file\na,b\n", "no column named session"),
        ("model,session\n", "no rows"),
        ("model,session,Session\na,b,c\n", "more than one column named session"),
        ("model,session\na,b\nc\nd,\n", "session is empty: row 3, row 4"),
        ("model,session\na,b\nc,d,e\n", "more cells than the header names: row 3"),
        ("model,session\na,b\nc,d,,e\n", "more cells than the header names: row 3"),
        ('model,session\n"a,b\nc",d\n', "open quote: row 2"),
        ('model,session\na,"b\nc,d\n', "quote"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(SupervoxError, match=rf"list\.csv.*{message}"):
        read(tmp_path, text.encode())


@pytest.mark.parametrize(("text", "encoding"), [("Пётр", "cp1251"), ("田中", "cp932"), ("Νίκος", "cp1253")])
@pytest.mark.parametrize("others", [0, 2000])
def test_encodings_that_cannot_be_told_apart_are_refused(tmp_path, text, encoding, others):
    with pytest.raises(SupervoxError, match="Save it as UTF-8"):
        read(tmp_path, ("model,session\n" + "a,b\n" * others + f"m,{text}\n").encode(encoding))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(
        st.tuples(*[st.text('a0,;| "é田-=', min_size=1, max_size=5).map(str.strip).filter(bool)] * 2),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_saved_ids_come_back(rows, separator, line_end, encoding, quoting):
    writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([("Model", "Session"), *rows])
    (location := Location("memory://saved.csv")).write(text.getvalue().encode(encoding))
    assert read_table(location, ["model", "session"]).select("model", "session").rows() == rows


def test_too_many_rows_are_refused_before_parsing(tmp_path):
    (tmp_path / "list.csv").write_text("model,session\n" + "a,b,unparsed\n" * 11)
    with pytest.raises(SupervoxError, match="more rows than the limit of 10"):
        read_table(Location.of(tmp_path / "list.csv"), ["model", "session"], 10)
