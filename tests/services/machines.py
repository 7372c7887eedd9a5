"""Stand-ins for separate machines: private network, mount and process namespaces. They need root."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

_UNSHARE = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc"]
# With only 127.0.0.1, getaddrinfo takes it that there is no IPv4.
_BOOT = "set -e; hostname localhost; ip link set lo up; ip addr add 127.0.0.2/8 dev lo; echo up; read -r _"
# These choose the instructions that BLAS, NumPy, numba and libm use, and so how they round.
_OF_THE_PROCESSOR = re.compile(r"(OPENBLAS|MKL|BLIS|NVPL|NPY|NUMBA_(CPU|ENABLE|DISABLE))_\w+|GLIBC_TUNABLES")
_WITHOUT_A_CERTIFICATE = """
import socket, ssl, sys
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
plain = socket.create_connection(sys.argv[1:])
try:
    print(context.wrap_socket(plain).recv(1))
except (ssl.SSLError, ConnectionResetError):
    print("refused")
"""


def possible():
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        return False
    return subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0


def clean_environment():
    """The least that a process needs to run this checkout and to round as this process does.

    Thread counts are left out, because supervox must limit those itself.
    """
    processor = {
        name: value for name, value in os.environ.items() if _OF_THE_PROCESSOR.fullmatch(name) and "THREADS" not in name
    }
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return processor | {"PATH": path, "PYTHONPATH": os.getenv("PYTHONPATH", "")}


def wait_until(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class Machine:
    def __init__(self, holder):
        self.holder = holder

    def command(self, *words, cwd="/"):
        spaces = f"/proc/{self.holder}/ns"
        entered = [f"--net={spaces}/net", f"--uts={spaces}/uts", f"--mount={spaces}/mnt"]
        return ["nsenter", *entered, f"--pid={spaces}/pid_for_children", "env", f"--chdir={cwd}", *map(str, words)]

    def run(self, *words, cwd="/", **options):
        done = subprocess.run(self.command(*words, cwd=cwd), capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self, *words, cwd="/", **options):
        return subprocess.Popen(self.command(*words, cwd=cwd), **options)

    def refuses_without_a_certificate(self, host, port):
        return self.run(sys.executable, "-c", _WITHOUT_A_CERTIFICATE, host, port) == "refused\n"

    def cable(self, other, port, address):
        """Plug the other machine into this one's bridge, named `switch`."""
        inside = ["nsenter", f"--net=/proc/{self.holder}/ns/net", "ip", "link", "add", "name", port]
        subprocess.run(
            [*inside, "master", "switch", "up", "type", "veth", "peer", "name", "eth0", "netns", str(other.holder)],
            check=True,
        )
        other.run("sh", "-c", f"ip addr add {address}/24 dev eth0 && ip link set eth0 up")


@contextmanager
def machine():
    """It has loopback alone, and every process in it ends with the block, or with this process."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*_UNSHARE, "bash", "-c", _BOOT], **pipes) as holder:
        assert holder.stdout.readline() == b"up\n"
        yield Machine(holder.pid)
