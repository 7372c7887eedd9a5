"""Kaldi, SIDEKIT and SPAMS, each installed on first use into an environment of its own."""

import os
import pickle
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ENVIRONMENTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "supervox-peers"


class PeerUnavailableError(Exception):
    pass


def call(*command, **options):
    try:
        return subprocess.run(command, check=True, capture_output=True, **options).stdout
    except FileNotFoundError:
        raise PeerUnavailableError(f"{command[0]} is not installed") from None
    except subprocess.CalledProcessError as error:
        raise PeerUnavailableError(f"{command[0]} failed: {error.stderr.decode()[-500:]}") from None


def _environment(name, *steps):
    folder = ENVIRONMENTS / name
    if not (folder / "installed").exists():
        shutil.rmtree(folder, ignore_errors=True)
        for step in steps:
            call(*(word.format(folder) for word in step))
        (folder / "installed").touch()
    return folder


def _in_python(peer, installs, function, arguments):
    install = [os.environ.get("UV", "uv"), "pip", "install", "--python", "{}/bin/python"]
    steps = [[sys.executable, "-m", "venv", "--without-pip", "{}"], *([*install, *each.split()] for each in installs)]
    python, script = _environment(peer, *steps) / "bin/python", Path(__file__).with_name(f"in_{peer}.py")
    # A fresh process would fault in every temporary array anew, which a long job does not.
    warm = os.environ | {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
    return pickle.loads(call(python, script, function, input=pickle.dumps(arguments), env=warm))


def sidekit(function, *arguments):
    """Call a function of in_sidekit.py."""
    needs = "numpy scipy scikit-learn matplotlib soundfile tqdm pyyaml h5py pandas six setuptools"
    return _in_python("sidekit", [needs, "--no-deps sidekit==1.4.3.2"], function, arguments)


def spams(function, *arguments):
    """Call a function of in_spams.py."""
    return _in_python("spams", ["numpy scipy spams-bin==2.6.14"], function, arguments)


def _matrix(values):
    return (
        {1: b"FV ", 2: b"FM "}[values.ndim]
        + struct.pack("<" + "bi" * values.ndim, *(n for size in values.shape for n in (4, size)))
        + values.astype("<f4").tobytes()
    )


class Kaldi(tempfile.TemporaryDirectory):
    """Kaldi's programs, in a scratch folder. Times include starting them and reading their archives."""

    def __enter__(self):
        create = ["micromamba", "create", "-y", "-p", "{}", "-c", "conda-forge", "kaldi=5.5.1172=cpu*"]
        self._programs = _environment("kaldi", create) / "bin"
        self.folder = Path(self.name)
        return self

    def run(self, line):
        program, *arguments = line.split()
        return call(self._programs / program, *arguments, cwd=self.folder)

    def write_features(self, name, sessions):
        (self.folder / name).write_bytes(
            b"".join(b"%04d \0B" % number + _matrix(each) for number, each in enumerate(sessions))
        )

    def write_gmm(self, name, weights, means, variances):
        fields = {b"WEIGHTS": weights, b"MEANS_INVVARS": means / variances, b"INV_VARS": 1 / variances}
        body = b"".join(b"<%s> %s" % (field, _matrix(values)) for field, values in fields.items())
        (self.folder / name).write_bytes(b"\0B<DiagGMM> %s</DiagGMM> " % body)

    def first_matrix(self, archive):
        data = (self.folder / archive).read_bytes()
        start = data.index(b"FM ") + 3
        rows, columns = struct.unpack_from("<xixi", data, start)
        return np.frombuffer(data, "<f4", rows * columns, start + 10).reshape(rows, columns)
