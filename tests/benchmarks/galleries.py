"""Probes a second by sparse coding on local workers, against galleries of generated speakers with ten atoms each.

    uv run python tests/benchmarks/galleries.py [SPEAKERS]...

The supervectors have the size of `sparse-alone`'s. 10,000 speakers need 5 GB of disk, and as much for each worker.
"""

import json
import sys
import tempfile
import time
from dataclasses import asdict

import numpy as np

from supervox.api.arguments import Workers
from supervox.api.engine import dask_engine
from supervox.backends.base import load_back_end
from supervox.backends.sparse import ATOMS, atomiser_node, sparse_node
from supervox.models.gmm import Gmm
from supervox.models.supervectors import unit_length
from supervox.recipes.loading import load_recipe
from supervox.spaces.space import _space_node
from supervox.storage.files import Location
from supervox.store import kinds
from supervox.store.parts import Piece
from supervox.store.store import Store

RECIPE, PROBES, FACTORS = load_recipe("sparse-alone"), 256, 400
SHAPE = RECIPE.ubm.components, RECIPE.frontend.dimensions
PLAIN = {"settings": {}, "parents": {}, "summary": {}}


def speak(voices, loadings, rng):
    """As in real speech, one speaker's vectors have cosines near 0.3, and others' a spread near 0.02."""
    noise = rng.standard_normal((len(voices), loadings.shape[1]), np.float32)
    return unit_length(0.55 * unit_length(voices @ loadings) + 0.835 * unit_length(noise))


def write_gallery(store, speakers, rng):
    loadings = rng.standard_normal((FACTORS, np.prod(SHAPE)), np.float32)
    voices, models = rng.standard_normal((speakers + PROBES, FACTORS), np.float32), []
    for first in range(0, speakers, 50):
        names = tuple(f"{number:05}" for number in range(first, min(first + 50, speakers)))
        atoms = speak(np.repeat(voices[first : first + len(names)], 10, 0), loadings, rng)
        arrays = {"model": names, "atoms": np.split(atoms, len(names)), "speaker": np.full(len(names), -1)}
        models.append(Piece(store.put(ATOMS, arrays, PLAIN), names))
    truth = np.r_[rng.integers(speakers, size=PROBES // 2), speakers + np.arange(PROBES // 2)]
    ids = tuple(f"probe-{number:03}" for number in range(PROBES))
    probes = store.put(kinds.VECTORS, {"session": ids, "vector": speak(voices[truth], loadings, rng)}, PLAIN)
    return tuple(models), (Piece(probes, ids),), truth


def write_system(on):
    history = {variable.name: [] for variable in kinds.UBM.variables}
    gmm = Gmm(np.full(SHAPE[0], 1 / SHAPE[0]), np.zeros(SHAPE), np.ones(SHAPE))
    ubm = on.store.put(kinds.UBM, history | asdict(gmm), PLAIN)
    space = on.write(_space_node(supervectors=RECIPE.supervectors, ubm=ubm, isv=None, nap=None))
    atomiser = on.write(atomiser_node(atoms=RECIPE.sparse.atoms, space=space, frame_seconds=0.01, background=None))
    return on.write(
        sparse_node(penalty=RECIPE.sparse.penalty, grouped=False, evidence="share", atomiser=atomiser, background=None)
    )


def measure(speakers):
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Location.of(folder))
        models, probes, truth = write_gallery(store, speakers, np.random.default_rng(0))
        with dask_engine(store, Workers()) as on:
            system, seconds = load_back_end(store, write_system(on)), []
            system.score_jointly(on, models[:1], probes)  # starts the workers
            # The same probes in another order make new tasks, which find the dictionary built.
            for batch in (probes, (Piece(probes[0].part, probes[0].ids[::-1]),)):
                began = time.monotonic()
                tiles = system.score_jointly(on, models, batch)
                seconds.append(time.monotonic() - began)
        best = np.concatenate([store.read(tile.scores)["score"].argmax(0) for tile in tiles])[::-1]
    return {
        "speakers": speakers,
        "probes_per_second": PROBES / seconds[1],
        "seconds_to_build": seconds[0] - seconds[1],
        "named_rightly": float((best == truth)[: PROBES // 2].mean()),
    }


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (100, 1000, 10_000)):
        print(json.dumps(measure(size)), flush=True)
