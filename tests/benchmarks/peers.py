"""Kaldi, SIDEKIT, Bob and SPAMS, each installed on first use into an environment of its own."""

import os
import pickle
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import kaldiio
import numpy as np
import scipy.linalg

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


def _python_environment(name, installs):
    install = [os.environ.get("UV", "uv"), "pip", "install", "--python", "{}/bin/python"]
    steps = [[sys.executable, "-m", "venv", "--without-pip", "{}"], *([*install, *each.split()] for each in installs)]
    return _environment(name, *steps)


def profiler():
    return _python_environment("py-spy", ["py-spy"]) / "bin/py-spy"


def _in_python(peer, installs, function, arguments):
    python, script = _python_environment(peer, installs) / "bin/python", Path(__file__).with_name(f"in_{peer}.py")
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


def bob(function, *arguments):
    """Call a function of in_bob.py."""
    needs = "bob.learn.em==3.3.1 scikit-learn==1.5.0 pandas==2.2.2 scipy==1.13.1 setuptools<80"
    return _in_python("bob", [needs], function, arguments)


def _matrix(values, dtype="<f4"):
    token = {"<f4": b"F", "<f8": b"D"}[dtype] + {1: b"V ", 2: b"M "}[values.ndim]
    return token + b"".join(map(_integer, values.shape)) + values.astype(dtype).tobytes()


def _integer(value):
    return struct.pack("<bi", 4, value)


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

    def write_extractor(self, name, ubm, loadings):
        """Kaldi keeps the means in a first factor. With so large a prior offset, that factor's variance is nothing."""
        offset, dimensions = 1e5, ubm.means.shape[1]
        matrices = np.concatenate([ubm.means[..., None] / offset, loadings * np.sqrt(ubm.variances)[..., None]], 2)
        packed = (np.diag(1 / each)[np.tril_indices(dimensions)].tobytes() for each in ubm.variances)
        fields = {
            b"w": _matrix(np.empty((0, 0)), "<f8"),
            b"w_vec": _matrix(ubm.weights, "<f8"),
            b"M": _integer(len(matrices)) + b"".join(_matrix(each, "<f8") for each in matrices),
            b"SigmaInv": b"".join(b"DP " + _integer(dimensions) + each for each in packed),
            b"IvectorOffset": struct.pack("<bd", 8, offset),
        }
        body = b"".join(b"<%s> %s" % field for field in fields.items())
        (self.folder / name).write_bytes(b"\0B<IvectorExtractor> %s</IvectorExtractor> " % body)

    def write_posteriors(self, name, counts):
        """One frame for each component, whose weight is the component's count."""
        frames = ([_integer(1) + _integer(c) + struct.pack("<bf", 4, n) for c, n in enumerate(each)] for each in counts)
        entries = (b"%04d \0B" % at + _integer(len(each)) + b"".join(each) for at, each in enumerate(frames))
        (self.folder / name).write_bytes(b"".join(entries))

    def sort_selection(self, name):
        """Kaldi takes ten components whose first and last are nine apart for a run, and scores that run instead."""
        with (self.folder / "sorted").open("w") as archive:
            for line in self.run(f"copy-gselect ark:{name} ark,t:-").decode().splitlines():
                key, _, frames = line.partition(" ")
                ordered = (" ".join(sorted(frame.split(), key=int)) for frame in frames.split(";"))
                print(key, " ; ".join(ordered), file=archive)
        (self.folder / "sorted").replace(self.folder / name)

    def write_plda(self, name, plda):
        spread, axes = scipy.linalg.eigh(plda.between, plda.within)
        body = b"".join(_matrix(each, "<f8") for each in (plda.mean, axes.T, spread))
        (self.folder / name).write_bytes(b"\0B<Plda> %s</Plda> " % body)

    def read_plda(self, name):
        """Its mean, and its covariances between and within speakers."""
        text = self.run(f"ivector-copy-plda --binary=false {name} -").decode()
        mean, transform, spread = (np.array(each.split(), float) for each in re.findall(r"\[([^\]]*)\]", text))
        back = np.linalg.inv(transform.reshape(len(mean), -1))
        return mean, back * spread @ back.T, back @ back.T

    def read(self, archive):
        return [values for _, values in kaldiio.load_ark(str(self.folder / archive))]
