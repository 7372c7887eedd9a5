"""Real audio, frames and supervectors at the sizes that the benchmarks use."""

import copy
from functools import cached_property

import numpy as np

import supervox
from supervox.arrays import take
from supervox.corpus.catalog import read_catalog
from supervox.frontend.features import FrontEnd
from supervox.models.em import grow
from supervox.models.factors import Factors
from supervox.models.supervectors import statistics_of, supervectors, unit_length


def _cut(values, total, length):
    sessions = max(1, total // length)
    return values[: sessions * length].reshape(sessions, length, *values.shape[1:])


class Workloads:
    components, frontend, session_frames = 512, FrontEnd(), 10_000

    def __init__(self, speech):
        catalog = read_catalog(speech)
        self._sessions = catalog.sessions.sample(fraction=1, shuffle=True, seed=0)
        self._files = [location.url for location in catalog.audio(self._sessions)]
        self._features = {}

    def resized(self, **sizes):
        """With other `components`, `frontend` or `session_frames`."""
        other = copy.copy(self)
        vars(other).update(sizes)
        for name in ("audio", "raw_frames", "frames", *(["ubm"] if "session_frames" not in sizes else [])):
            vars(other).pop(name, None)
        return other

    def features(self, count, frontend=None):
        frontend = frontend or self.frontend
        known = self._features.setdefault(frontend, [])
        known += [frontend.extract(*supervox.read_audio(url)) for url in self._files[len(known) : count]]
        return known[:count]

    @cached_property
    def audio(self):
        """About 2,000 s at 8 kHz, as (sessions, samples) of 16-bit integers."""
        samples = np.concatenate([supervox.read_audio(url)[0] for url in self._files[:150]])
        return _cut((samples.clip(-1, 1) * 32767).astype(np.int16), 16_000_000, 80 * self.session_frames)

    @cached_property
    def raw_frames(self):
        """About 20,000 before normalisation. The noise parts the ties of float16, which SIDEKIT ranks otherwise."""
        frames = np.concatenate(self.features(90, self.frontend.model_copy(update={"normalisation": "none"})))
        frames = _cut(frames, 20_000, self.session_frames)
        return (frames + np.random.default_rng(0).normal(0, 1e-3, frames.shape)).astype(np.float32)

    @cached_property
    def frames(self):
        """About 100,000 warped frames, as (sessions, frames, dimensions)."""
        return _cut(np.concatenate(self.features(400)[-150:], dtype=np.float32), 100_000, self.session_frames)

    @cached_property
    def ubm(self):
        return grow(
            np.concatenate(self.features(250), dtype=np.float32), self.components, 0.01, np.random.default_rng(0)
        )[0]

    @cached_property
    def _statistics(self):
        return statistics_of(self.ubm, self.features(len(self._sessions)))

    def statistics(self, count):
        """Beyond the corpus's sessions, they repeat."""
        return take(self._statistics, np.arange(count) % len(self._sessions))

    def speakers(self, count):
        return self._sessions["speaker"].rank("dense").to_numpy()[np.arange(count) % len(self._sessions)]

    def supervectors(self, count):
        return supervectors(self.ubm, **self.statistics(count), relevance=16)

    @cached_property
    def extractor(self):
        """Of rank 200."""
        factors = Factors.start(self.ubm, 200, 0)
        for _ in range(2):
            factors = factors.maximise(factors.moments(**self.statistics(600)))
        return factors

    @cached_property
    def dictionary(self):
        """Ten atoms and two queries for each of 100 speakers, centred and of unit length."""
        vectors = self.supervectors(len(self._sessions))
        vectors = unit_length(vectors - vectors.mean(0))
        speakers = self._sessions.with_row_index().sort("session").group_by("speaker", maintain_order=True)
        rows = np.array([each[:10] + each[-2:] for each in speakers.agg("index")["index"].to_list() if len(each) >= 12])
        return vectors[rows[:100, :10].ravel()], vectors[rows[:100, 10:].ravel()]
