"""`publish`: handing a trained system to another team."""

from dataclasses import replace
from pathlib import Path

from supervox.api.arguments import PublishArguments, Workers, takes
from supervox.api.engine import dask_engine
from supervox.api.sources import find
from supervox.errors import SupervoxError
from supervox.hashing import sha256
from supervox.report.card import write_card
from supervox.report.run_files import METRICS, MODELS, read_json
from supervox.storage import Location
from supervox.store.copying import copy_package
from supervox.store.package import CARD, Package, draft
from supervox.system import TrainedSystem
from supervox.training.publishing import Contents, Publisher


@takes(PublishArguments)
def publish(given: PublishArguments) -> str:
    """Write a run's trained system, whole and without audio, paths or credentials, and return its card."""
    place, folder = Location.of(given.out), Path(given.out).expanduser()
    if (found := find(given.out)) is None:
        raise SupervoxError(f"{place} is not the output folder of a run")
    system = TrainedSystem(found.store, found.root)
    if system.origin != system.digest:
        raise SupervoxError(f"The system of {place} is published already. Use `supervox store copy` on that")
    contents = Contents(given.with_ids, given.with_digests, given.with_frames, given.with_models)
    workers = Workers(workers=given.workers, client=given.client, progress=given.progress)
    with draft() as scratch, draft() as package:
        with dask_engine(replace(scratch, sources=(found.store.location, *found.store.others)), workers) as on:
            publisher = Publisher(on, system, package, contents)
            parents = publisher.parents(found.named, read_json(folder / MODELS))
        card = write_card(system, publisher.recipe(), contents, publisher.kinds_written, read_json(folder / METRICS))
        package.write({CARD: card.encode()})
        root = publisher.root(parents, {"card": card, "card_sha256": sha256(card.encode())})
        copy_package(Package(package.location, root), Location.of(given.system))
    return card
