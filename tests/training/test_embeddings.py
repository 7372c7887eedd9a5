"""Outside embeddings through every back end, with no audio."""

import numpy as np
import polars as pl
import pytest
from projects import Project

import supervox
from supervox import SupervoxError

SIZE = 24


class Embedded(Project):
    """Speakers of five sessions each. Two of a speaker's sessions enrol them, or one for every third."""

    def __post_init__(self):
        super().__post_init__()
        rng, speakers = np.random.default_rng(0), np.arange(300) // 5
        self.ids = [f"s{speaker:02}-{at % 5}" for at, speaker in enumerate(speakers)]
        noise = rng.normal(size=(300, SIZE)) * np.r_[3, 3, np.full(SIZE - 2, 0.7)]
        self.vectors = (2 + rng.normal(size=(60, SIZE))[speakers] + noise).astype(np.float32)
        self.catalog.mkdir()
        sessions = pl.DataFrame(
            {"session": self.ids, "speaker": speakers, "role": np.where(speakers < 45, "bg", "eval")}
        )
        sessions.write_csv(self.catalog / "sessions.csv")
        evaluated, take = sessions.filter(role="eval"), pl.col("session").str.tail(1).cast(int)
        enrolment = evaluated.filter(take < 2 - (pl.col("speaker") % 3 == 0)).select("session", model="speaker")
        enrolment.write_csv(self.catalog / "enroll.csv")
        trials = enrolment.select(pl.col("model").unique()).join(evaluated.filter(take >= 2), how="cross")
        trials.select("model", "session", label=pl.col("model") == pl.col("speaker")).write_csv(
            self.catalog / "trials.csv"
        )
        self.save()

    def save(self):
        np.savez(self.catalog / "embeddings.npz", ids=self.ids, vectors=self.vectors)

    def run(self, settings=None, recipe="embeddings-plda", **options):
        return super().run({"nap.rank": 0} | (settings or {}), recipe, **options)

    def vector(self, session):
        return self.vectors[self.ids.index(session)]


@pytest.fixture
def embedded(tmp_path, client):
    return Embedded(tmp_path, client)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"projection.lda": 16, "norm.method": "none"},
        {"backend": "cosine", "projection.wccn": True, "norm.method": "zt"},
        {"backend": "svm", "nap.rank": 2, "projection.whiten": False, "svm.keep": 100},
        {"backend": "sparse", "sparse.background.max_size": 10, "nap.rank": 2, "norm.method": "none"},
    ],
    ids=str,
)
def test_a_run_and_its_published_system_agree(embedded, assert_same_scores, settings):
    assert embedded.run(settings).attrs["metrics"]["eer"] < 0.1
    supervox.publish(
        embedded.out, published := embedded.folder / "system.zip", with_models=True, client=embedded.client
    )
    system, trials = supervox.System.open(published), embedded.scores().sample(20, seed=0)
    sessions = dict(embedded.table("enroll").group_by("model").agg("session").iter_rows())
    gallery = system.gallery()
    for models in (gallery, {name: system.enroll(list(map(embedded.vector, ids))) for name, ids in sessions.items()}):
        found = [system.verify(models[model], embedded.vector(session)) for model, session, _ in trials.iter_rows()]
        assert_same_scores(trials.with_columns(score=pl.Series(found)), embedded.scores())
    assert next(iter(system.identify(gallery, embedded.vector("s50-3")).candidates)) == "50"
    with pytest.raises(SupervoxError, match="have 23 values each, and the system was trained on 24"):
        system.enroll(embedded.vectors[0, 1:].tolist())
    with pytest.raises(SupervoxError, match="NaN"):
        system.enroll(np.full(SIZE, np.nan))


def test_a_back_end_can_be_borrowed_with_its_projection(embedded):
    embedded.run(settings := {"projection.lda": 16})
    expected = embedded.scores()
    embedded.run(settings | {"borrow.backend": embedded.artifacts()["system"], "plda.passes": 1})
    assert embedded.scores().equals(expected)


def test_plain_cosines_are_what_numpy_gives(embedded):
    embedded.run({"norm.method": "none"}, "embeddings-cosine")
    points = embedded.vectors - embedded.vectors[:225].mean(0)
    points = dict(zip(embedded.ids, points / np.linalg.norm(points, axis=1, keepdims=True), strict=True))
    model = points["s46-0"] + points["s46-1"]
    [found] = embedded.scores().filter(model="46", session="s47-3")["score"]
    assert found == pytest.approx(model @ points["s47-3"] / np.linalg.norm(model), abs=1e-5)


def test_unlabelled_sessions_adapt_to_a_new_domain(embedded):
    new = np.arange(300) >= 150
    embedded.vectors[new] += 4 * np.random.default_rng(1).normal(1, 1, (150, 3)) @ np.eye(SIZE)[5:8]
    embedded.save()
    unlabelled = pl.col("speaker").cast(int).is_between(30, 44)
    embedded.edit(
        "sessions", lambda table: table.with_columns(domain=new, speaker=pl.when(~unlabelled).then("speaker"))
    )
    settings = {"norm.method": "none", "projection.whiten": False, "adaptation.within_share": 0.9}
    before = embedded.run(settings).attrs["metrics"]["eer"]
    assert embedded.run(settings | {"adaptation.where.domain": True}).attrs["metrics"]["eer"] < before / 2


def test_bad_embeddings_and_leaks_stop_a_run_and_show_in_a_check(embedded):
    steps = supervox.plan("embeddings-plda", embedded.catalog, store=embedded.store)
    assert {"PLDA", "scores"} <= set(steps["stage"]) and not supervox.check(embedded.catalog).problems
    [problem] = supervox.check(embedded.catalog, recipe="embeddings-plda", settings={"nap.rank": 30}).problems
    assert problem == "nap.rank is 30, but the vectors' dimensions allow only 23. Lower it (0 turns it off)"
    embedded.ids[3], embedded.vectors[-1, 0] = "other", np.nan
    embedded.save()
    with pytest.raises(SupervoxError, match=r"(?s)has no embedding: s00-3.*NaN or infinity: s59-4"):
        embedded.run()
    assert supervox.check(embedded.catalog).bad_sessions["session"].to_list() == ["s00-3", "s59-4"]
    assert embedded.run(skip_bad=True).attrs["skipped_trials"] == 15

    embedded.vectors[-1] = embedded.vectors[0]
    embedded.save()
    with pytest.raises(SupervoxError, match=r"same audio as the background.*s00-0 = s59-4"):
        embedded.run(skip_bad=True)
    with pytest.raises(SupervoxError, match="has no audio"):
        embedded.run(recipe="cosine")


def test_a_changed_test_embedding_leaves_the_training_alone(embedded):
    embedded.run()
    embedded.vectors[-1] += 1
    embedded.save()
    assert not {"fit_plda", "fit_projection"} & set(embedded.stages_computed_by(embedded.run))
    embedded.vectors = embedded.vectors[:, :20]
    embedded.save()
    with pytest.raises(SupervoxError, match="20 values each, and the system was trained on 24"):
        supervox.score(
            embedded.out, embedded.catalog, store=embedded.store, out=embedded.folder, client=embedded.client
        )


def test_embeddings_fuse_with_a_gmm_system(project):
    sessions, rng = project.table("sessions"), np.random.default_rng(0)
    vectors = rng.normal(size=(28, 8))[sessions["speaker"].rank("dense") - 1] + rng.normal(0, 0.5, (len(sessions), 8))
    np.savez(project.catalog / "net.npz", **(by_id := dict(zip(sessions["session"], vectors, strict=True))))
    (project.catalog / "catalog.toml").write_text('embeddings.net = "net.npz"')
    net = {"vectors": "embeddings", "embeddings": {"name": "net"}, "backend": "cosine", "nap": {"rank": 0}}
    result = project.run({"fuse": {"gmm": {}, "net": net}, "calibration.folds": 2, "calibration.enrol_sessions": 1})
    assert result.attrs["calibrated"] and result.attrs["metrics"]["eer"] < 0.15
    system = supervox.System.open(project.out)
    model, test = (
        {"audio": project.audio(name), "net": by_id[name]} for name in ("synthetic-f10-0", "synthetic-f10-1")
    )
    [expected] = project.scores().filter(model="synthetic-f10", session="synthetic-f10-1")["score"]
    assert system.verify(system.enroll(model), test) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(SupervoxError, match="dict with the keys: audio, net"):
        system.enroll(model["audio"])


def test_routes_by_gender_ask_for_it_where_no_ubm_can_tell(embedded):
    gender = pl.when(pl.col("speaker").cast(int) % 2 == 0).then(pl.lit("f")).otherwise(pl.lit("m"))
    embedded.edit("sessions", lambda table: table.with_columns(gender=gender))
    routes = {
        name: {"enrol": {"gender": name}, "projection": {"sessions": {"where": {"gender": name}}}} for name in "fm"
    }
    embedded.run({"routes": routes}, "embeddings-cosine")
    system, sessions = supervox.System.open(embedded.out), [embedded.vector(f"s47-{take}") for take in range(3)]
    with pytest.raises(SupervoxError, match="gender='f', gender='m'"):
        system.enroll(sessions[:2])
    [expected] = embedded.scores().filter(model="47", session="s47-2")["score"]
    assert system.verify(system.enroll(sessions[:2], gender="m"), sessions[2]) == pytest.approx(expected, abs=1e-4)
