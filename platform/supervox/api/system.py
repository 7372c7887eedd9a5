"""A trained system for files and arrays, in this process and with no cluster."""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np

from supervox.api.locating import require_system
from supervox.api.sounds import Recording, each_recording, read_recording
from supervox.arrays import Array
from supervox.corpus.selection import Selection
from supervox.errors import SupervoxError
from supervox.pipeline.acceptance import Policy, Threshold
from supervox.pipeline.direct import Direct, Frames, Side, Voice
from supervox.pipeline.galleries import read_gallery, write_gallery
from supervox.pipeline.impostors import open_impostors
from supervox.pipeline.trained import Trained
from supervox.recipes.design import OutsideEmbeddings
from supervox.report.summaries import Table, as_html, threshold_note
from supervox.storage.files import Location, Url
from supervox.store.package import POINTER, draft, find_package, is_zip, pointer_to, write_zip
from supervox.store.store import Store
from supervox.systems.interface import UnusableRowsError


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An enrolled speaker."""

    voice: Voice
    system: str

    def __repr__(self) -> str:
        return f"<supervox.Model of the system {self.system[:12]}>"


@dataclass(frozen=True)
class Match:
    """`speaker` is the best of the `candidates` if `score` is above the threshold, and otherwise None."""

    speaker: str | None
    score: float
    candidates: dict[str, float]
    threshold: Threshold

    def _repr_html_(self) -> str:
        verdict = f"{'Nobody known' if self.speaker is None else self.speaker}, with a score of {self.score:.4g}."
        rows = [[name, f"{score:.4g}"] for name, score in self.candidates.items()]
        return as_html([["candidate", "score"], *rows], f"{verdict} {threshold_note(vars(self.threshold))}")


class System:
    """Scores agree with a run's to 1e-4 of their spread.

    Keywords such as `channel="mic"` stand for the catalog's columns, where the recipe's routes or calibration read any.
    """

    def __init__(self, trained: Trained, store: Store) -> None:
        self._trained, self._store, self._direct = trained, store, Direct(store, trained)
        self._impostors: dict[int, tuple[Side, Array]] = {}
        self._embeddings = [each.name for each in trained.recipe.inputs if isinstance(each, OutsideEmbeddings)]

    @classmethod
    def open(cls, url: Url) -> Self:
        """A published system, or the output folder of a run."""
        return cls(*require_system(url))

    @property
    def calibrated(self) -> bool:
        """Whether scores are log-likelihood ratios."""
        return self._trained.calibration is not None

    @property
    def card(self) -> str | None:
        """What a published system says of its training, accuracy and contents."""
        card = self._store.header(self._trained.digest).summary.get("card")
        return card and str(card)

    def enroll(self, audio: Recording | Sequence[Recording], **columns: str) -> Model:
        """A model from one recording or several. A system with a branch for each gender tells it, unless given."""
        if not (recordings := each_recording(audio)):
            raise SupervoxError("A model needs at least one recording")
        with _explaining():
            return Model(
                self._direct.enrol(list(map(self._hear, recordings)), _standard(columns)), self._trained.origin
            )

    def verify(self, model: Model, audio: Recording, **columns: str) -> float:
        """Higher favours the model's speaker."""
        models = Side.of([self._voice(model)])
        with _explaining():
            test = self._direct.represent(self._hear(audio), _standard(columns), models, with_gap=False)
            return float(self._direct.score(models, test, jointly=False)[0].item())

    def identify(
        self,
        gallery: "Gallery",
        audio: Recording,
        *,
        false_alarm_rate: float | None = None,
        threshold: float | None = None,
        candidates: int = 10,
        **columns: str,
    ) -> Match:
        """As `supervox.identify`. The first call after a gallery changes finds its threshold, and takes longer."""
        policy, (names, models) = Policy(false_alarm_rate, threshold, candidates), gallery._stacked(self)
        with _explaining():
            probe = self._direct.represent(self._hear(audio), _standard(columns), models, with_gap=True)
            scores, sureness = (each[:, 0] for each in self._direct.score(models, probe, jointly=True))
            if threshold is None and false_alarm_rate not in gallery._thresholds:
                gallery._thresholds[false_alarm_rate] = self._threshold(models, policy)
        bar = gallery._thresholds[false_alarm_rate] if threshold is None else Threshold(threshold)
        best = np.argsort(-scores, kind="stable")[:candidates]
        speaker = names[best[0]] if sureness[best[0]] > np.float32(bar.value) else None
        return Match(speaker, float(sureness[best[0]]), {names[at]: float(scores[at]) for at in best}, bar)

    def gallery(self, url: Url | None = None) -> "Gallery":
        """A saved gallery; without a URL, the models published with the system, or an empty one."""
        store, digest = self._store, self._store.header(self._trained.digest).parents.get("gallery")
        if url is not None:
            if (package := find_package(Location.of(url))) is None:
                raise SupervoxError(f"{Location.of(url)} is not a saved gallery")
            store, digest = Store(package.home), package.root
        voices = read_gallery(store, digest, self._trained) if digest else {}
        return Gallery(self, {name: Model(voice, self._trained.origin) for name, voice in voices.items()})

    def _threshold(self, models: Side, policy: Policy) -> Threshold:
        if (most := policy.most_speakers) not in self._impostors:
            found = open_impostors(self._store, self._trained.impostors, self._trained.recipe, most)
            self._impostors = {most: (self._direct.impostors(found), found.sessions["_person"].to_numpy())}
        impostors, persons = self._impostors[most]
        policy.require(len(set(persons)))
        scores, sureness = self._direct.score(models, impostors, jointly=True)
        return policy.settle(np.take_along_axis(sureness, scores.argmax(0)[None], 0)[0], persons)

    def _voice(self, model: Model) -> Voice:
        if not isinstance(model, Model) or model.system != self._trained.origin:
            raise SupervoxError(f"{model!r:.80} is not a model that this system, {self._trained.origin[:12]}, enrolled")
        return model.voice

    def _hear(self, audio: object) -> Frames:
        return self._direct.hear(*read_recording(audio, self._embeddings))

    def __repr__(self) -> str:
        return f"<supervox.System {self._trained.origin[:12]}: {len(self._trained.branches)} branches>"

    def _repr_html_(self) -> str:
        designs = {branch: self._trained.recipe.design(*branch[:2]) for branch in self._trained.branches}
        rows: Table = [
            [branch.label or "all", each.backend, each.vectors, str(each.nap_rank), each.norm.method]
            for branch, each in designs.items()
        ]
        scores = "log-likelihood ratios" if self.calibrated else "not calibrated"
        caption = f"Trained on {len(self._trained.sessions):,} sessions. Scores are {scores}."
        return as_html([["branch", "back end", "vectors", "NAP rank", "norm"], *rows], caption)


class Gallery(MutableMapping[str, Model]):
    """Speakers by name, from `System.gallery`. Add with `gallery[name] = system.enroll(...)`, and remove with `del`."""

    def __init__(self, system: System, models: Mapping[str, Model]) -> None:
        self._system, self._models = system, dict(models)
        self._changed()

    def save(self, url: Url) -> None:
        """As one zip file, which replaces an earlier gallery whole, so that nothing of a removed speaker stays."""
        if not is_zip(target := Location.of(url)):
            raise SupervoxError(f"A gallery is saved as one zip file, so {target} must end in .zip")
        if target.exists():
            self._system.gallery(url)  # anything but this system's gallery is refused, and kept
        with draft() as store:
            root = write_gallery(store, self._system._trained, {name: each.voice for name, each in self.items()})
            store.write({POINTER: pointer_to(root)})
            write_zip(store.location, target)

    def __getitem__(self, name: str) -> Model:
        return self._models[name]

    def __setitem__(self, name: str, model: Model) -> None:
        if not (isinstance(name, str) and name):
            raise SupervoxError(f"A speaker's name must be text, not {name!r}")
        self._system._voice(model)
        self._models[name] = model
        self._changed()

    def __delitem__(self, name: str) -> None:
        del self._models[name]
        self._changed()

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"<supervox.Gallery of {len(self):,} speakers>"

    def _repr_html_(self) -> str:
        return as_html([["speaker"], *([name] for name in sorted(self)[:20])], f"A gallery of {len(self):,} speakers")

    def _changed(self) -> None:
        self._side: tuple[list[str], Side] | None = None
        self._thresholds: dict[float | None, Threshold] = {}

    def _stacked(self, system: System) -> tuple[list[str], Side]:
        if not self:
            raise SupervoxError("The gallery is empty")
        system._voice(next(iter(self.values())))
        if self._side is None:
            self._side = sorted(self), Side.of([self[name].voice for name in sorted(self)])
        return self._side


def _standard(columns: Mapping[str, str]) -> dict[str, str]:
    """In a catalog's spelling."""
    where = (
        Selection(where={name: [value] for name, value in columns.items() if value is not None}).where
        if columns
        else {}
    )
    return {name: value for name, [value] in where.items()}


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except UnusableRowsError as error:
        raise SupervoxError(f"These recordings {error.reason}") from None
