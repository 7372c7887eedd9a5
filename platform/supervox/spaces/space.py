"""From Baum-Welch statistics or embeddings to points. A back end that is written for one space serves both."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from supervox.arrays import Array, Rows
from supervox.corpus import Enrolment
from supervox.engine import Cost, Engine, ModelSessions, Output, map_models, node_op, op
from supervox.errors import SupervoxError
from supervox.extractors import Encoding, Training
from supervox.extractors.ubm import load_ubm
from supervox.models.gmm import Gmm
from supervox.models.nap import project_out
from supervox.models.projection import Projection
from supervox.models.supervectors import supervectors, unit_length
from supervox.recipes import OutsideEmbeddings, SupervectorSettings
from supervox.store import Blocks, Digest, Parts, Store, ids_of, kept, kinds

_space_node = node_op("space_node", kinds.SPACE)
_embedding_space_node = node_op("embedding_space_node", kinds.EMBEDDING_SPACE)


class Space(ABC):
    @property
    @abstractmethod
    def size(self) -> int:
        """The number of elements in a point."""

    @abstractmethod
    def vectors(self, sessions: Rows) -> Array:
        """Return a point for each session, as (sessions, size)."""

    @abstractmethod
    def model_vectors(self, models: ModelSessions) -> Array:
        """Return a point for each model, from all of its sessions."""


@dataclass(frozen=True, eq=False)
class SupervectorSpace(Space):
    """A point is the UBM's means after MAP adaptation, scaled for the KL kernel. A model pools its statistics."""

    settings: SupervectorSettings
    ubm: Gmm
    nap: Array | None = None

    @property
    def size(self) -> int:
        return int(self.ubm.means.size)

    def vectors(self, sessions: Rows) -> Array:
        vectors = supervectors(self.ubm, sessions["count"], sessions["centred"], self.settings.relevance)
        if self.nap is not None:
            vectors = project_out(vectors, self.nap)
        return unit_length(vectors) if self.settings.unit_length else vectors

    def model_vectors(self, models: ModelSessions) -> Array:
        return self.vectors(models.summed_statistics())


@dataclass(frozen=True, eq=False)
class EmbeddingSpace(Space):
    """A point is an i-vector or another embedding, after any projection. A model is the mean of its points."""

    width: int  # of an embedding
    nap: Array | None = None
    projection: Projection | None = None
    unit_length: bool = False

    @property
    def size(self) -> int:
        return int(self.projection.matrix.shape[1]) if self.projection else self.width

    def vectors(self, sessions: Rows) -> Array:
        points = sessions["embedding"]
        if (found := points.shape[1]) != self.width:
            raise SupervoxError(f"The embeddings have {found} values each, and the system was trained on {self.width}")
        if self.nap is not None:
            points = project_out(points, self.nap)
        if self.projection is not None:
            points = self.projection.apply(points)
        return unit_length(points) if self.unit_length else points

    def model_vectors(self, models: ModelSessions) -> Array:
        return self.group_vectors(models.embeddings())

    def group_vectors(self, groups: Array) -> Array:
        """Return a point for each group of embeddings."""
        means, _ = self.means(groups)
        return unit_length(means) if self.unit_length else means

    def means(self, groups: Array) -> tuple[Array, Array]:
        """Return the mean point of each group of embeddings, and their number."""
        counts = np.array(list(map(len, groups)))
        points = self.vectors({"embedding": np.concatenate(list(groups))})
        return np.add.reduceat(points, np.cumsum(counts) - counts) / counts[:, None].astype(np.float32), counts


def write_space(
    training: Training,
    encoding: Encoding,
    nap: Digest | None = None,
    projection: Digest | None = None,
    *,
    unit_length: bool = False,
) -> Digest:
    """Store a space. With the defaults it is the plain one, which for supervectors is that of the KL kernel."""
    design = training.design
    if not design.extractor.gives_embeddings:
        settings = SupervectorSettings(relevance=design.supervectors.relevance, unit_length=unit_length)
        return training.on.write(_space_node(supervectors=settings, ubm=encoding.ubm, isv=encoding.isv, nap=nap))
    job = _embedding_space_node(
        width=design.extractor.width(design, training.sessions.features.outside_width),
        unit_length=unit_length,
        outside=design.input.name if isinstance(design.input, OutsideEmbeddings) else None,
        ubm=encoding.ubm,
        extractor=encoding.extractor,
        nap=nap,
        projection=projection,
    )
    return training.on.write(job)


@kept()
def load_space(store: Store, digest: Digest) -> Space:
    header = store.header(digest)
    parents, settings = header.parents, header.settings
    nap = store.read(parents["nap"])["direction"] if "nap" in parents else None
    if header.kind is kinds.SPACE:
        return SupervectorSpace(SupervectorSettings(**settings["supervectors"]), load_ubm(store, parents["ubm"]), nap)
    projection = Projection(**store.read(parents["projection"])) if "projection" in parents else None
    return EmbeddingSpace(settings["width"], nap, projection, settings["unit_length"])


def session_points(on: Engine, title: str, space: Digest, extracted: Parts) -> Parts:
    """Return the table of sessions' points, given that of their statistics or embeddings."""
    return on.map_groups(title, lambda group: embed(space=space, statistics=group), extracted)


def model_points(on: Engine, title: str, space: Digest, enrolment: Enrolment, extracted: Parts) -> Parts:
    """Return the table of models' points, given that of their sessions' statistics or embeddings."""
    return map_models(on, title, partial(adapt, space=space), enrolment, extracted)


POINTS_COST = Cost(
    rows="statistics",
    seconds=lambda work: work.rows * work.sizes.point_seconds,
    memory=lambda sizes: 4 * sizes.block_bytes,
)
MODELS_COST = Cost(rows="enrolment", seconds=POINTS_COST.seconds)


@op(kinds.VECTORS, POINTS_COST)
def embed(store: Store, *, space: Digest, statistics: Parts) -> Output:
    vectors = list(map(load_space(store, space).vectors, Blocks(store, statistics)))
    return Output({"session": ids_of(statistics), "vector": np.concatenate(vectors)})


@op(kinds.ADAPTED_MODELS, MODELS_COST)
def adapt(store: Store, *, space: Digest, enrolment: Enrolment, statistics: Parts) -> Output:
    models = ModelSessions(store, enrolment, statistics)
    return models.output({"vector": load_space(store, space).model_vectors(models)})
