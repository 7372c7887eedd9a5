"""Handing a trained system to another team."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from supervox.api.locating import find
from supervox.api.workplace import workplace
from supervox.errors import SupervoxError
from supervox.hashing import sha256
from supervox.pipeline.publishing import Contents, Publisher
from supervox.pipeline.trained import open_system
from supervox.report.card import write_card
from supervox.report.run_files import METRICS, MODELS, read_json
from supervox.stages.runner import Runner
from supervox.storage.files import Location, Url
from supervox.store.copying import copy_package
from supervox.store.lease import Lease
from supervox.store.package import CARD, Package, draft

if TYPE_CHECKING:
    from distributed import Client


def publish(
    out: Url,
    system: Url,
    *,
    with_ids: bool = False,
    with_digests: bool = False,
    with_frames: bool = False,
    with_models: bool = False,
    workers: int | None = None,
    client: "Client | None" = None,
    progress: bool = False,
) -> str:
    """Write a run's trained system, whole and without audio, paths or credentials. Returns its card.

    Args:
        out: The output folder of `train`, `run` or `identify`.
        system: Any URL, or a file that ends in .zip. A different system that is already there is never replaced.
        with_ids: Keep the background's session and speaker ids, instead of pseudonyms.
        with_digests: Add digests of its speaker ids and audio, so that users can be warned of leaks.
        with_frames: Add background speech frames, which GMM scoring needs for Z-norm and for thresholds.
        with_models: Add the models that the run enrolled, for `System.gallery`.
        workers: The number of local workers that represent the impostors.
        client: A Dask client on this machine to use instead.
    """
    if (found := find(out)) is None:
        raise SupervoxError(f"{Location.of(out)} is not the output folder of a run")
    if (trained := open_system(found.store, found.root)).origin != trained.digest:
        raise SupervoxError(f"The system of {Location.of(out)} is published already. Use `supervox store copy` on that")
    contents = Contents(with_ids, with_digests, with_frames, with_models)
    with draft() as scratch, draft() as package:
        store = replace(scratch, sources=(found.store.location, *found.store.others))
        with workplace(store, workers=workers, client=client, progress=progress) as place, Lease(store) as lease:
            publisher = Publisher(Runner(store, place.pool, lease, place.progress), trained, package, contents)
            parents = publisher.parents(found.named, read_json(Path(out).expanduser() / MODELS))
        metrics = read_json(Path(out).expanduser() / METRICS)
        card = write_card(trained, publisher.recipe(), contents, publisher.kinds_written, metrics)
        package.write({CARD: card.encode()})
        root = publisher.root(parents, {"card": card, "card_sha256": sha256(card.encode())})
        copy_package(Package(package.location, root), Location.of(system))
    return card
