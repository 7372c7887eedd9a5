import polars as pl
import pytest

import supervox
from supervox import SupervoxError
from supervox.recipes.loading import load_recipe

ROUTED = "i3a-2008-routed"


def with_channels(project):
    channel = dict(project.table("sessions").select("session", "channel").iter_rows())
    of_model = {model: channel[session] for model, session in project.table("enroll").iter_rows()}
    route = pl.col("model").replace(of_model) + "-" + pl.col("session").replace(channel)
    return project.scores().with_columns(route=route)


def test_each_trial_gets_its_routes_score_and_shared_work_is_done_once(project, assert_same_scores):
    stages = project.stages_computed_by(lambda: project.run(recipe=ROUTED))
    routed, artifacts = with_channels(project), project.artifacts()
    assert stages.count("grow_ubm") == stages.count("find_nuisance") == 6
    assert artifacts["nap.tel-mic.f"] == artifacts["nap.mic-tel.f"]
    assert routed["route"].n_unique() == 4
    for name, route in load_recipe(ROUTED).routes.items():
        ubm = supervox.open(artifacts[f"ubm.{name}.f"])
        assert ubm.attrs["settings"]["frontend"]["wiener"] == ("mic" in name)
        project.run(
            route.model_extra
            | {
                "ubm.components": 16,
                "ubm.passes": 2,
                "nap.rank": 4,
                "routes": {"all": {"enrol": {"channel": ["tel", "mic"]}}},
            }
        )
        assert_same_scores(routed.filter(route=name), project.scores())

    (project.catalog / "trials.csv").unlink()
    assert project.run(recipe=ROUTED)["score"].shape == (8, 24)
    assert_same_scores(routed, project.scores())


def test_any_column_and_gender_can_be_a_condition(project):
    project.edit("sessions", lambda table: table.with_columns(language=pl.Series(["ENG", "SPA"] * 56)))
    routes = {
        "women": {"enrol": {"gender": "f"}, "nap": {"rank": 2}},
        "english": {"enrol": {"gender": "m"}, "test": {"language": "eng"}},
        "spanish": {"enrol": {"gender": "m"}, "test": {"language": "spa"}, "backend": "gmm"},
    }
    assert "enrol.language,language" in project.run({"routes": routes}).attrs["metrics"]["by"]
    assert sorted(name for name in project.artifacts() if name.startswith("ubm")) == [
        "ubm.english.m",
        "ubm.spanish.m",
        "ubm.women.f",
    ]
    assert supervox.open(project.artifacts()["nap.women.f"]).sizes["rank"] == 2


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"routes.tel-mic.test.channel": "radio"}, "trials match no route by their channel: synthetic-"),
        ({"routes.tel-mic.test.channel": ["tel", "mic"]}, "more than one route"),
        ({"norm.method": "none"}, "only after normalisation"),
        ({"routes.tel-mic.test.planet": "mars"}, "needs the column planet"),
        ({"routes.tel-mic.ubm.size": 3}, "routes.tel-mic: there is no setting ubm.size"),
    ],
)
def test_faulty_routes_are_refused_before_computing(project, settings, message, listed):
    if not listed:
        (project.catalog / "trials.csv").unlink()
    with pytest.raises(SupervoxError, match=message):
        project.run(settings, recipe=ROUTED, store=project.folder / "empty")
    assert not (project.folder / "empty").exists()


def test_a_model_that_mixes_conditions_is_an_error(project):
    (project.catalog / "trials.csv").unlink()
    both = project.table("sessions").filter(role="eval", gender="f").unique("channel", keep="first")["session"]
    project.edit(
        "enroll", lambda table: pl.concat([table[1:], pl.DataFrame({"model": "synthetic-f10", "session": both})])
    )
    with pytest.raises(SupervoxError, match=r"mix sessions of different channel: synthetic-f10$"):
        project.run(recipe=ROUTED)


def test_one_pair_of_ubms_tells_gender_whichever_routes_the_sessions_take(project):
    """No telephone trial needs the Wiener filter, which the first route has."""
    channel = pl.when(role="eval").then(pl.lit("tel")).otherwise("channel")
    project.edit("sessions", lambda table: table.with_columns(channel=channel))
    project.run(recipe=ROUTED)
    system, places = supervox.System.open(project.out), {"store": project.store, "client": project.client}
    gallery = system.gallery()
    for model, session in project.table("enroll").iter_rows():
        gallery[model] = system.enroll(project.audio(session), channel="tel", gender=model[10])
    for options in ({"threshold": 0}, {}):
        probes, out = project.catalog / "trials.csv", project.folder / "named"
        decisions = supervox.identify(project.out, project.catalog, probes=probes, out=out, **options, **places)
        for session in decisions["session"].values:
            expected = decisions.sel(session=session)
            match = system.identify(gallery, project.audio(session), channel="tel", **options)
            assert list(match.candidates.values()) == pytest.approx(expected["candidate_score"].values, abs=1e-3)
        assert match.threshold.value == pytest.approx(decisions.attrs["threshold"]["value"], abs=1e-3)
    judges = supervox.list_artifacts(project.store, kind="gender_gaps")["artifact"]
    ubms = {supervox.show_artifact(project.store / "artifacts" / each)["parents"]["female"] for each in judges}
    assert ubms == {project.artifacts()["ubm.mic-mic.f"][-64:]}
