from pathlib import Path

import pytest

from supervox import SupervoxError
from supervox.cluster.description import Remote, describe
from supervox.cluster.pool import Pool

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_there_is_an_example_of_every_kind():
    kinds = {file.stem: type(describe(file)).__name__ for file in DEPLOY.glob("*.toml")}
    assert kinds == dict.fromkeys(("slurm", "pbs", "sge", "lsf", "htcondor"), "BatchCluster") | {
        "local": "Local", "scheduler": "Remote", "gateway": "Gateway", "kubernetes": "Kubernetes",
    }  # fmt: skip
    assert describe(DEPLOY / "scheduler.toml").tls.ca == str(DEPLOY / "keys/ca.pem")
    assert describe(DEPLOY / "local.toml").dashboard == "127.0.0.1:8787"


@pytest.mark.parametrize(
    "address", ["tcp://127.0.0.1:8786", "tls://head-1.example.org:8786", "head:8786", "[::1]:8786"]
)
def test_addresses(address):
    assert describe(address) == Remote(address=address)


@pytest.mark.parametrize(
    ("typed", "seconds"), [('"02:00:00"', 7200), ("02:00:00", 7200), ('"1-12:00:00"', 129600), ('"90m"', 5400)]
)
def test_times_as_people_type_them(tmp_path, typed, seconds):
    (tmp_path / "c.toml").write_text(f'kind = "SLURM"\r\njobs = 1\r\nwalltime = {typed}', "utf-8-sig")
    assert describe(tmp_path / "c.toml").walltime == seconds


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "slrum"}, "The kinds are: local, "),
        ({"wall_time": "1h"}, "Did you mean walltime?"),
        ({"walltime": "02:00"}, "give a time such as"),
        ({"walltime": 120}, "give a time such as"),
        ({"memory": 4000}, "with its unit"),
        ({"lifetime": "2h"}, "shorter than walltime"),
        ({"jobs": 0}, "jobs"),
        ({"jobs": [1, 2, 3]}, "jobs"),
        ({"queue": "debug\n#SBATCH --exclusive"}, "queue: use only letters"),
        ({"directives": ["--qos=a\nrm x"]}, "one line"),
        ({"dashboard": ":8787"}, "HOST:PORT"),
    ],
)
def test_mistakes_name_the_file_and_the_setting(cluster_file, change, message):
    with pytest.raises(SupervoxError, match=f"cluster.toml.*{message}"):
        describe(cluster_file(**{"kind": "slurm", "jobs": 1} | change))


def test_memory_is_known_and_a_stored_run_ends_without_queueing(cluster_file, program, reference, tmp_path):
    for name in ("sbatch", "squeue", "scancel"):
        program(name, f"touch {tmp_path}/called; exit 1")
    file = cluster_file(kind="slurm", jobs=4, cores=8, memory="16GiB", interface="lo", folder=str(tmp_path))
    assert Pool(cluster=file).worker_memory() == 2 << 30
    assert reference.run(out=tmp_path / "out", client=None, cluster=file).sizes["trial"] == 16
    assert not (tmp_path / "called").exists()


def test_one_place_to_run_at_a_time():
    with pytest.raises(SupervoxError, match="only one"):
        Pool(workers=2, cluster=DEPLOY / "slurm.toml")
    with pytest.raises(SupervoxError, match="submit"):
        Pool(cluster=DEPLOY / "kubernetes.toml")
