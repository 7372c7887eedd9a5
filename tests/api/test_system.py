import zipfile

import numpy as np
import pytest

import supervox
from supervox import SupervoxError


@pytest.fixture(scope="module")
def system(baseline):
    return supervox.System.open(baseline.out)


def test_files_and_arrays_of_any_usual_type_give_one_score(baseline, system):
    model, (samples, rate) = (
        system.enroll(baseline.audio("synthetic-f10-0"), gender="Female"),
        supervox.read_audio(path := baseline.audio("synthetic-f10-1")),
    )
    [expected] = baseline.scores().filter(model="synthetic-f10", session="synthetic-f10-1")["score"]
    whole = np.rint(samples * 32768).astype(np.int16)
    for audio in (
        path,
        str(path),
        (samples.astype(float)[:, None], rate),
        (whole, rate),
        (whole.astype(np.int32) << 16, rate),
    ):
        assert system.verify(model, audio) == pytest.approx(expected, abs=1e-4)
    longer = system.enroll([baseline.audio("synthetic-f10-0"), (samples, rate)])
    assert system.verify(longer, path) > expected


@pytest.mark.parametrize(
    ("audio", "columns", "message"),
    [
        (np.zeros(80_000), {}, "samples and their rate"),
        ((np.zeros(80_000), 8000), {}, "The samples: no speech"),
        ((np.zeros((80_000, 2)), 8000), {}, "Give one channel"),
        ((np.full(80_000, np.nan), 8000), {}, "NaN"),
        ((np.zeros(80_000), 4000), {}, "too low"),
        ("absent.wav", {}, "absent.wav: no such file"),
        ([], {}, "at least one"),
        ((np.zeros(80_000), 8000), {"chanel": "mic"}, "takes no chanel"),
    ],
)
def test_bad_audio_is_named(system, audio, columns, message):
    with pytest.raises(SupervoxError, match=message):
        system.enroll(audio, **columns)


def test_a_gallery_is_saved_reopened_and_changed(project, baseline, system, tmp_path):
    gallery, probe, name = system.gallery(), baseline.audio("synthetic-m11-2"), "<b>removed</b>"
    with pytest.raises(SupervoxError, match="empty"):
        system.identify(gallery, probe)
    gallery.update({each: system.enroll(baseline.audio(f"synthetic-{each}-0")) for each in ("f10", "m10")})
    gallery[name] = system.enroll(baseline.audio("synthetic-m11-0"))
    gallery.save(saved := tmp_path / "gallery.zip")
    match = system.identify(gallery := system.gallery(saved), probe, false_alarm_rate=0.3)
    assert match.speaker == name and list(match.candidates) == [name, "m10", "f10"]
    assert all("&lt;b&gt;" in each._repr_html_() for each in (match, gallery)) and "svm" in system._repr_html_()

    del gallery[name]
    gallery.save(saved)
    assert name.encode() not in saved.read_bytes() and sorted(system.gallery(saved)) == ["f10", "m10"]
    assert system.identify(gallery, probe).speaker is None

    with zipfile.ZipFile(tmp_path / "notes.zip", "w") as archive:
        archive.writestr("notes.txt", "mine")
    with pytest.raises(SupervoxError, match="not a saved gallery"):
        gallery.save(tmp_path / "notes.zip")
    project.run({"nap.rank": 3})
    other = supervox.System.open(project.out)
    for misuse in (
        lambda: other.gallery(saved),
        lambda: other.verify(gallery["m10"], probe),
        lambda: other.identify(gallery, probe),
    ):
        with pytest.raises(SupervoxError, match="system"):
            misuse()
