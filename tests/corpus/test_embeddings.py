import shutil

import kaldiio
import numpy as np
import polars as pl
import pytest

from supervox import SupervoxError
from supervox.corpus.catalog import read_catalog

IDS = ["a/1", "007", "é"]
VECTORS = np.arange(36, dtype=np.float32).reshape(3, 12) / 4
BY_ID = dict(zip(IDS, VECTORS, strict=True))


def kaldi(folder, vectors=BY_ID, **options):
    kaldiio.save_ark(str(folder / "embeddings.ark"), vectors, scp=str(folder / "embeddings.scp"), **options)


def kaldi_recipe(folder):
    """Two archives, with paths from a recipe's root."""
    (inner := folder / "exp/xvectors").mkdir(parents=True)
    for job, ids in enumerate((IDS[:1], IDS[:0:-1])):
        kaldiio.save_ark(
            str(inner / f"{job}.ark"), {name: BY_ID[name] for name in ids}, scp=str(inner / "all.scp"), append=True
        )
    (inner / "all.scp").write_text(
        (inner / "all.scp").read_text().replace(f"{folder}/", ""), "utf-8-sig", newline="\r\n"
    )
    (folder / "catalog.toml").write_text('embeddings = "exp/xvectors/all.scp"')


def moved_kaldi(folder):
    kaldi(folder)
    (folder / "embeddings.scp").write_text((folder / "embeddings.scp").read_text().replace(str(folder), "/gone/exp"))


def matrix(folder):
    np.save(folder / "embeddings.npy", VECTORS[::-1, None].astype(np.float16))
    (folder / "embeddings.txt").write_text("\n\n".join(IDS[::-1]), "utf-16")


def files(folder):
    (folder / "vectors/a").mkdir(parents=True)
    for name, vector in BY_ID.items():
        np.save(folder / f"vectors/{name}.npy", vector[None])
    (folder / "catalog.toml").write_text('embeddings.default = "vectors"')


def parquet(folder, **columns):
    pl.DataFrame({"Utterance ID": IDS, "duration": 1.5} | columns).write_parquet(folder / "embeddings.parquet")


LAYOUTS = {
    "scp": kaldi,
    "ark": lambda folder: kaldiio.save_ark(
        str(folder / "embeddings.ark"), {k: v[None].astype(float) for k, v in BY_ID.items()}
    ),
    "text": lambda folder: kaldi(folder, text=True),
    "recipe": kaldi_recipe,
    "moved": moved_kaldi,
    "npz by id": lambda folder: np.savez(folder / "embeddings.npz", **BY_ID),
    "npz rows": lambda folder: np.savez_compressed(folder / "embeddings.npz", utts=IDS, x=VECTORS),
    "upper case": lambda folder: (
        kaldi(folder),
        (folder / "embeddings.scp").unlink(),
        (folder / "embeddings.ark").rename(folder / "EMBEDDINGS.ARK"),
    ),
    "npy": matrix,
    "folder": files,
    "parquet arrays": lambda folder: parquet(folder, xvector=VECTORS),
    "parquet lists": lambda folder: parquet(folder, xvector=VECTORS.tolist()),
    "parquet columns": lambda folder: parquet(folder, **dict(sorted((f"x{n}", VECTORS[:, n]) for n in range(12)))),
}


def found_in(folder):
    (folder / "sessions.csv").write_text("\n".join(["session", *IDS]))
    catalog = read_catalog(folder)
    return catalog.embeddings("default", catalog.sessions)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_vectors_by_id(tmp_path, layout):
    LAYOUTS[layout](tmp_path)
    found = found_in(tmp_path)
    assert not found.problems and found.vectors.dtype == np.float32
    np.testing.assert_array_equal(found.vectors, [BY_ID[name] for name in sorted(IDS)])


def test_unusable_sessions_are_each_named(tmp_path):
    kaldi(tmp_path, {"a/1": VECTORS[0] * np.nan, "007": VECTORS[1] * 0, "unused": VECTORS[2] + np.inf})
    reasons = {name: reason.split()[-1] for name, (_, reason) in found_in(tmp_path).problems.items()}
    assert reasons == {"a/1": "infinity", "007": "zeros", "é": "embedding"}


def test_ids_that_do_not_match_are_shown(tmp_path):
    np.savez(tmp_path / "embeddings.npz", ids=[7, 8, 9], x=VECTORS)
    assert found_in(tmp_path).problems["007"][1] == "has no embedding (the file's ids look like '7')"


def cut_short(folder):
    kaldi(folder)
    (folder / "embeddings.ark").write_bytes((folder / "embeddings.ark").read_bytes()[:-5])


def script(text):
    return lambda folder: (kaldi(folder), (folder / "embeddings.scp").write_text(text))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda folder: kaldi(folder, BY_ID | {"007": VECTORS[1, :7]}), r"12 values, but not these: 007 \(7\)"),
        (lambda folder: parquet(folder, x=[[1.0, 2], [1.0], [3.0, 4]]), r"2 values, but not these: 007 \(1\)"),
        (lambda folder: kaldi(folder, BY_ID | {"007": VECTORS}), "one vector, but these are not: 007"),
        (lambda folder: kaldi(folder, {"007": VECTORS}, compression_method=2), "compressed"),
        (cut_short, "cut short"),
        (script("007 embeddings.ark:5"), "no entry at the offset of: 007"),
        (script("other /gone/embeddings.ark:4"), "has other ids in the place of: other"),
        (script("007 touch ran |"), "commands are never run"),
        (script("007 absent.ark:4"), "absent.ark, which is not found"),
        (lambda folder: np.save(folder / "embeddings.npy", VECTORS), "needs the session id of each row"),
        (lambda folder: np.savez(folder / "embeddings.npz", ids=IDS[:2], x=VECTORS), "3 rows for 2 ids"),
        (
            lambda folder: np.savez(folder / "embeddings.npz", ids=["007"] * 3, x=VECTORS),
            "more than one embedding for 007",
        ),
        (lambda folder: np.savez(folder / "embeddings.npz", ids=np.array(IDS, object), x=VECTORS), "unsafe to load"),
        (lambda folder: np.savez(folder / "embeddings.npz", ids=IDS, x=np.ones((3, 5000))), "2 to 4,096 numbers"),
        (lambda folder: (folder / "embeddings.npz").write_text("nothing"), "cannot be read as embeddings"),
        (lambda folder: (folder / "embeddings.ark").touch(), "holds no embedding"),
        (parquet, "one column of lists"),
        (lambda folder: (folder / "catalog.toml").write_text('embeddings = "typo.npz"'), "typo.npz: no such file"),
        (lambda folder: (folder / "catalog.toml").write_text('embeddings.ecapa = "x.npz"'), "It has: ecapa"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(tmp_path, write, message):
    write(tmp_path)
    with pytest.raises(SupervoxError, match=message):
        found_in(tmp_path)


def test_each_catalog_answers_for_its_own_sessions(tmp_path):
    for number, name in enumerate(("one", "two")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "sessions.csv").write_text(f"session,speaker,corpus\nu,s,{name}")
        np.savez(tmp_path / name / "embeddings.npz", u=VECTORS[number])
    (tmp_path / "catalog.toml").write_text('background = ["one", "two"]')
    found = (catalog := read_catalog(tmp_path)).embeddings("default", catalog.sessions)
    assert found.ids == ["one/u", "two/u"] and np.array_equal(found.vectors, VECTORS[:2])


@pytest.mark.parametrize("layout", [matrix, files, kaldi_recipe])
def test_a_catalog_in_an_archive_gives_the_same_vectors(tmp_path, layout):
    (folder := tmp_path / "catalog").mkdir()
    layout(folder)
    expected = found_in(folder).vectors
    catalog = read_catalog(f"zip://catalog::{shutil.make_archive(tmp_path / 'all', 'zip', tmp_path, 'catalog')}")
    np.testing.assert_array_equal(catalog.embeddings("default", catalog.sessions).vectors, expected)


def test_a_matrix_may_have_one_row(tmp_path):
    np.save(tmp_path / "embeddings.npy", VECTORS[1:2])
    (tmp_path / "embeddings.txt").write_text("007")
    np.testing.assert_array_equal(found_in(tmp_path).vectors, VECTORS[1:2])
