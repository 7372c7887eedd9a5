import numpy as np
import polars as pl
import pytest

import supervox


@pytest.mark.parametrize("components", [32, 256])
def test_z_norm_holds_up_on_a_small_background(shared, tmp_path, client, components):
    """Here most of the cohort are support vectors. Raw scores give about 14%."""
    settings = {"ubm.components": components, "nap.rank": 8}
    result = supervox.run(
        "i3a-2008", shared / "speech/mini", store=tmp_path / "store", out=tmp_path, settings=settings, client=client
    )
    assert result.attrs["metrics"]["eer"] < 0.18


@pytest.mark.slow
def test_the_main_job(shared, tmp_path, client):
    dev = shared / "speech/dev"
    lists = {name: dev / f"{name}_extended.csv" for name in ("enroll", "trials")}
    result = supervox.run("i3a-2008", dev, store=tmp_path / "store", out=tmp_path, client=client, **lists)
    assert result.attrs["metrics"]["eer"] <= 0.035

    ubm, nap, statistics = (
        supervox.open(result.attrs["artifacts"][f"{name}.f"]).compute()
        for name in ("ubm", "nap", "background_statistics")
    )
    offsets = statistics["centred"] / (statistics["count"] + 16) * np.sqrt(ubm["weights"] / ubm["variances"])
    vectors = offsets.values.reshape(len(offsets), -1)
    speakers = dict(pl.read_csv(dev / "sessions.csv").select("session", "speaker").iter_rows())
    speakers = np.array([speakers[session] for session in statistics["session"].values])
    groups = (vectors[speakers == speaker] for speaker in np.unique(speakers))
    matrix = np.concatenate([np.sqrt(len(group)) * (group - group.mean(0)) for group in groups])
    exact = np.linalg.eigvalsh(matrix @ matrix.T)[-64:].sum()
    assert ((matrix @ nap["direction"].values.T) ** 2).sum() >= 0.995 * exact
