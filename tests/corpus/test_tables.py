import polars as pl
import pytest

from supervox import SupervoxError
from supervox.corpus.files import Location
from supervox.corpus.tables import ROW, read_table

CLEAN = "model,session\n007,NA\n1e5,José\n"
ROWS = [("007", "NA"), ("1e5", "José")]
SAVED = {
    "clean": CLEAN.encode(),
    **{f"separator {each!r}": CLEAN.replace(",", each).encode() for each in (";", "\t", "|", " ", "   ", " , ")},
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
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
