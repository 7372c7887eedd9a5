"""The GPU's path: on a GPU where CuPy is installed, and otherwise on a stand-in."""

import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest

from supervox import SupervoxError, devices
from supervox.cluster.pool import Pool
from supervox.models.gmm import Gmm


def test_the_e_step_agrees_with_the_cpus(rng, device):
    gmm = Gmm(np.full(70, 1 / 70), rng.normal(3, 1, (70, 13)), rng.uniform(0.5, 2, (70, 13)))
    frames = rng.normal(3, 1.5, (1000, 13)).astype(np.float16)
    found, statistics = gmm.moments(frames), gmm.statistics(frames)
    with devices.using("cpu"):
        for name, expected in vars(gmm.moments(frames)).items():
            np.testing.assert_allclose(getattr(found, name), expected, rtol=1e-5, atol=1e-3)
        np.testing.assert_allclose(statistics[1], gmm.statistics(frames)[1], atol=2e-4)
    with pytest.raises(ValueError, match="finite"), np.errstate(all="ignore"):
        gmm.moments(frames * np.nan)


def test_a_run_on_one_worker_for_each_gpu_gives_the_cpus_scores(project, baseline, assert_same_scores, gpu):
    project.run(store=project.folder / "empty", client=None, device="cuda")
    assert_same_scores(project.scores(), baseline.scores())


def test_workers_share_out_the_gpus(stand_in_gpu):
    def chosen():
        return sys.modules["cupy"].chosen

    with Pool(device="cuda") as pool:
        pool._client().wait_for_workers(2)
        calls = (pool.submit(partial(chosen), worker) for worker in pool._client().nthreads())
        assert sorted(future.result() for future in calls) == [[0], [1]]


def test_asking_for_an_absent_gpu_is_an_error(project, monkeypatch, request):
    if find_spec("cupy"):
        pytest.skip("CuPy is installed")
    for options in ({"client": None}, {"store": project.folder / "empty"}):
        with pytest.raises(SupervoxError, match="--device cuda needs"):
            project.run(device="cuda", **options)
    request.getfixturevalue("stand_in_gpu")
    monkeypatch.setenv("STAND_IN_GPUS", "0")
    with pytest.raises(SupervoxError, match="CUDA finds none"):
        project.run(device="cuda", client=None)
