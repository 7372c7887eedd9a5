"""A trained system for files and arrays: its tree on the inline engine, with no cluster and no store to write."""

from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from supervox.api.recordings import AnyRecording, RecordingFeatures, as_recordings
from supervox.api.sources import require_system
from supervox.corpus import Selection
from supervox.engine.inline import InlineEngine
from supervox.errors import SupervoxError, listing
from supervox.report.summaries import as_html, threshold_note
from supervox.storage import Location, Url
from supervox.store import MemoryStore, Store
from supervox.store.package import POINTER, draft, find_package, is_zip, pointer_to, write_zip
from supervox.system import Corpus, Policy, Table, Threshold, TrainedSystem, Trials
from supervox.system.gallery import SpeakerModel, read_gallery, stack, unstack, write_gallery

_MODEL = "(the model)"  # the id that messages show


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """An enrolled speaker."""

    speaker_model: SpeakerModel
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

    def __init__(self, trained: TrainedSystem) -> None:
        self._store = MemoryStore.before(trained.store)
        self._trained = trained
        self._inputs = trained.recipe.inputs

    @classmethod
    def open(cls, url: Url) -> Self:
        """Open a published system, or the output folder of a run."""
        return cls(require_system(url))

    @property
    def calibrated(self) -> bool:
        """Whether scores are log-likelihood ratios."""
        return self._trained.calibration is not None

    @property
    def card(self) -> str | None:
        """What a published system says of its training, accuracy and contents."""
        card = self._store.header(self._trained.digest).summary.get("card")
        return card and str(card)

    def enroll(self, audio: AnyRecording | Sequence[AnyRecording], **columns: str) -> Model:
        """Make a model from one recording or several. A system with a UBM for each gender tells it, unless given."""
        if not (recordings := as_recordings(audio)):
            raise SupervoxError("A model needs at least one recording")
        on, trained = InlineEngine(store=self._store), self._trained
        corpus, model = self._table(recordings, columns, _MODEL)
        model = trained.with_genders(trained.with_gender_llrs(on, corpus, model))
        enrolled = trained.tree.enroll(on, corpus, trained.tree.route_models(model))
        return Model(unstack(self._store, enrolled)[_MODEL], trained.origin)

    def verify(self, model: Model, audio: AnyRecording, **columns: str) -> float:
        """Score a recording against a model. A higher score favours the model's speaker."""
        on, tree = InlineEngine(store=self._store), self._trained.tree
        models = stack(self._store, {_MODEL: self._own(model)})
        corpus, test = self._table([audio], columns)
        trial = tree.route(Trials(models, test))
        [tile] = tree.score(on, replace(trial, tests=tree.represent(on, corpus, trial.tests)))
        return float(self._store.read(tile.scores)["score"].item())

    def identify(
        self,
        gallery: "Gallery",
        audio: AnyRecording,
        *,
        false_alarm_rate: float | None = None,
        threshold: float | None = None,
        candidates: int = 10,
        **columns: str,
    ) -> Match:
        """Name a recording's speaker, as `supervox.identify` does. A changed gallery's first call takes longer."""
        on, trained = InlineEngine(store=self._store), self._trained
        policy = Policy(false_alarm_rate, threshold, candidates)
        models = gallery._stacked(self)
        corpus, test = self._table([audio], columns)
        ranking = trained.tree.rank(on, models, trained.probes(on, corpus, models, test), candidates)
        if (false_alarm_rate, threshold) not in gallery._thresholds:
            gallery._thresholds[false_alarm_rate, threshold] = trained.threshold(on, models, policy)
        bar = gallery._thresholds[false_alarm_rate, threshold]
        [names], [scores], [detection_score] = (values.tolist() for values in ranking)
        speaker = names[0] if bar.accepts(ranking.detection_scores).item() else None
        return Match(speaker, detection_score, dict(zip(names, scores, strict=True)), bar)

    def gallery(self, url: Url | None = None) -> "Gallery":
        """Open a saved gallery. Without a URL, return the models published with the system, or an empty gallery."""
        store = self._trained.store
        digest = store.header(self._trained.digest).parents.get("gallery")
        if url is not None:
            if (package := find_package(Location.of(url))) is None:
                raise SupervoxError(f"{Location.of(url)} is not a saved gallery")
            store, digest = Store(package.home), package.root
        models = read_gallery(store, digest, self._trained.origin) if digest else {}
        return Gallery(self, {name: Model(model, self._trained.origin) for name, model in models.items()})

    def _table(self, recordings: Sequence[object], columns: Mapping[str, str], model: str = "") -> tuple[Corpus, Table]:
        """Return the recordings' features, and one row that has them as its sessions: a `model`, or else a test."""
        recipe = self._trained.recipe
        typed = {column: [value] for column, value in columns.items() if value is not None}
        given = Selection(where=typed).where if typed else {}  # in a catalog's spelling
        if unknown := given.keys() - {"gender", *recipe.columns}:
            known = listing(sorted(recipe.columns)) or "none"
            raise SupervoxError(f"This system takes no {listing(sorted(unknown))}; it reads {known}")
        if absent := set(recipe.calibration.side.columns) - given.keys():
            raise SupervoxError(f"The system's calibration needs each recording's {listing(sorted(absent))}")
        features = RecordingFeatures(self._store, recipe, self._inputs, recordings)
        values = {column: [given.get(column, [""])] for column in ("gender", *recipe.columns)}
        return Corpus(features), Table([model or features.ids[0]], [features.ids], values)

    def _own(self, model: Model) -> SpeakerModel:
        if not isinstance(model, Model) or model.system != self._trained.origin:
            raise SupervoxError(f"{model!r:.80} is not a model that this system, {self._trained.origin[:12]}, enrolled")
        return model.speaker_model

    def __reduce__(self) -> tuple[object, ...]:
        return System, (self._trained,)

    def __repr__(self) -> str:
        return f"<supervox.System {self._trained.origin[:12]}: {len(self._trained.roots)} branches>"

    def _repr_html_(self) -> str:
        designs = {branch: self._trained.recipe.design(branch.member, branch.route) for branch in self._trained.roots}
        rows = [
            [branch.label or "all", design.backend, design.vectors, str(design.nap_rank), design.norm.method]
            for branch, design in designs.items()
        ]
        scores = "log-likelihood ratios" if self.calibrated else "not calibrated"
        caption = f"Trained on {len(self._trained.sessions):,} sessions. Scores are {scores}."
        return as_html([["branch", "back end", "vectors", "NAP rank", "norm"], *rows], caption)


class Gallery(MutableMapping[str, Model]):
    """Speakers by name, from `System.gallery`. Add with `gallery[name] = system.enroll(...)`, and remove with `del`."""

    def __init__(self, system: System, models: Mapping[str, Model]) -> None:
        self._system = system
        self._models = dict(models)
        self._changed()

    def save(self, url: Url) -> None:
        """Save it as one zip file, which replaces an earlier one whole, so that nothing of a removed speaker stays."""
        target = Location.of(url)
        if not is_zip(target):
            raise SupervoxError(f"A gallery is saved as one zip file, so {target} must end in .zip")
        if target.exists():
            self._system.gallery(url)  # anything but this system's gallery is refused, and kept
        with draft() as store:
            root = write_gallery(store, self._system._trained.origin, self._speaker_models())
            store.write({POINTER: pointer_to(root)})
            write_zip(store.location, target)

    def __getitem__(self, name: str) -> Model:
        return self._models[name]

    def __setitem__(self, name: str, model: Model) -> None:
        if not (isinstance(name, str) and name):
            raise SupervoxError(f"A speaker's name must be text, not {name!r}")
        self._system._own(model)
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

    def __reduce__(self) -> tuple[object, ...]:
        return Gallery, (self._system, self._models)

    def _changed(self) -> None:
        self._tables: dict[System, Table] = {}
        self._thresholds: dict[object, Threshold] = {}

    def _speaker_models(self) -> dict[str, SpeakerModel]:
        return {name: model.speaker_model for name, model in self._models.items()}

    def _stacked(self, system: System) -> Table:
        if not self:
            raise SupervoxError("The gallery is empty")
        system._own(next(iter(self.values())))
        if system not in self._tables:
            self._tables = {system: stack(system._store, self._speaker_models())}
        return self._tables[system]
