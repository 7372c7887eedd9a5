import importlib.util
import os
import sys

from conftest import absent
from services.machines import clean_environment, machine

SERVER = f"""
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.DaskGateway.address, c.Proxy.address, c.Proxy.api_address = "127.0.0.1:8001", "127.0.0.1:8000", "127.0.0.1:8002"
c.LocalClusterConfig.scheduler_cmd = ["python", "-m", "distributed.cli.dask_scheduler"]
c.LocalClusterConfig.worker_cmd = ["python", "-m", "distributed.cli.dask_worker"]
c.LocalBackend.inherited_environment = {list(clean_environment())}
c.LocalBackend.clusters_directory = "clusters"
"""
USER = """
import functools, dask_gateway, tenacity
from supervox.cluster.pool import Pool
gateway = dask_gateway.Gateway("http://127.0.0.1:8000")
tenacity.Retrying(stop=tenacity.stop_after_delay(60), wait=tenacity.wait_fixed(0.1))(gateway.list_clusters)
with Pool(cluster="cluster.toml") as pool:
    print(pool.map([functools.partial(abs, -1)], lambda: None), len(gateway.list_clusters()))
print(len(gateway.list_clusters()))
"""


def test_a_gateway_starts_a_cluster_and_stops_it_afterwards(namespaces, cluster_file, tmp_path):
    if importlib.util.find_spec("dask_gateway_server") is None:
        absent("dask-gateway-server")
    cluster_file(kind="gateway", address="http://127.0.0.1:8000", workers=1)
    (tmp_path / "server.py").write_text(SERVER.replace('"clusters"', repr(str(tmp_path / "clusters"))))
    place = {"cwd": tmp_path, "env": os.environ | clean_environment()}
    with machine() as node:
        server = node.start("dask-gateway-server", "--config", "server.py", **place)
        assert node.run(sys.executable, "-c", USER, **place) == "[1] 1\n0\n"
    server.wait()
