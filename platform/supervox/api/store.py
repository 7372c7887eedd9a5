"""`store`: looking into a store, and keeping it whole and tidy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from supervox.api.sources import find
from supervox.corpus import read_catalog, with_speakers
from supervox.errors import SupervoxError, listing
from supervox.report.run_files import sweep_metrics
from supervox.settings import as_list
from supervox.storage import Location, Url, overlapped
from supervox.store import Digest, Store, kinds, lineage, verification
from supervox.store.copying import Copied, copy_artifacts, copy_package
from supervox.store.garbage_collection import unused
from supervox.store.inventory import Inventory, leases
from supervox.store.package import find_package, inside, is_zip

_LISTED = {"artifact": pl.String, "kind": pl.String, "stage": pl.String, "bytes": pl.Int64}


def list_artifacts(
    store: Url, *, kind: str | None = None, speaker: str | None = None, catalog: Url | None = None
) -> pl.DataFrame:
    """List a store's artifacts: each one's digest as `artifact`, and its `kind`, `stage` and `bytes`.

    With `speaker`, only those whose `relation` is that they hold rows of that speaker's sessions or
    derive from one that does. The store knows its systems' background speakers; `catalog` names any others.
    """
    inventory = Inventory.of(Store(inside(Location.of(store))))
    table = _described(inventory, inventory.finished)
    if kind is not None and kinds.find_kind(kind) is None:
        raise SupervoxError(f"There is no kind {kind}. The kinds are: {listing(sorted(kinds.KINDS))}")
    if speaker is not None:
        table = table.join(_relations(inventory, table, speaker, catalog), on="artifact", maintain_order="left")
    return table if kind is None else table.filter(kind=kind)


def show_artifact(url: Url) -> dict[str, Any]:
    """Describe an artifact or a system: its kind, stage, settings, arrays, parents and ancestors."""
    if (found := find(url)) is None:
        raise SupervoxError(
            f"{Location.of(url)} is not an artifact. Give STORE/artifacts/DIGEST, a system or an output folder"
        )
    store, header = found.store, found.store.header(found.root)
    ancestors = pl.Series(
        [store.header(digest).kind.name for digest in lineage.ancestry(store, [found.root], lenient=True)][1:],
        dtype=pl.String,
    )
    return {
        "artifact": found.root,
        **{name: header.attributes[name] for name in ("kind", "stage", "supervox_format", "settings", "parents")},
        "bytes": sum(overlapped(lambda path: (header.location / path).state().size, list(header.files))),
        "arrays": {
            name: dict(zip(array["dimension_names"], array["shape"], strict=True))
            for name, array in header.arrays.items()
        },
        "ancestors": dict(sorted(ancestors.value_counts().iter_rows())),
    }


def verify_store(url: Url, *, repair: bool = False) -> pl.DataFrame:
    """Read every byte of a store, a published system, or what a run or an artifact needs.

    Returns each fault's `artifact`, `path` and `problem`; no rows mean that all is whole. With `repair`,
    a store's damaged artifacts are deleted, so that the next run makes them anew.
    """
    location = Location.of(url)
    package, found = find_package(location), find(url)
    if found and repair:
        raise SupervoxError("Only a store can be repaired, since a run can make its artifacts anew. Name the store")
    if package:
        faults = verification.verify_package(package)
    elif found:
        faults = verification.verify_artifacts(found.store, found.named.values())
    else:
        inventory = Inventory.of(Store(location))
        faults = verification.verify_store(inventory)
        if repair:
            # What merely cannot be read, such as a colleague's private file, may well be whole.
            broken = [fault for fault in faults if not fault.problem.startswith("unreadable")]
            keys = [fault.path.removeprefix("records/") for fault in broken if fault.artifact is None]
            inventory.drop({fault.artifact for fault in broken if fault.artifact}, keys)
    return pl.DataFrame(faults, dict.fromkeys(verification.Fault._fields, pl.String), orient="row")


def copy_store(source: Url, target: Url) -> Copied:
    """Copy a store, a published system, or a run's or one artifact with its ancestors. Run it again to resume."""
    location, to = Location.of(source), Store(Location.of(target))
    if package := find_package(location):
        return copy_package(package, to.location)
    if is_zip(to.location):
        raise SupervoxError("Only a published system can be copied to a zip file")
    if found := find(source):
        store, digests = found.store, list(lineage.ancestry(found.store, found.named.values()))
    else:
        store = Store(location)
        digests = Inventory.of(store).finished
    copied, wanted = copy_artifacts(store, to, digests), set(digests)
    for home in {store.home_of(digest) for digest in digests}:
        if not home.url.startswith("http"):  # which cannot be listed
            records = [
                (key, digest)
                for key, digest in Inventory.of(Store(home)).records.items()
                if digest and digest in wanted
            ]
            overlapped(lambda record: to.record(*record), records)
    return copied


def collect_garbage(
    store: Url, keep: Url | Sequence[Url], *, delete: bool = False, recent_hours: float = 24
) -> pl.DataFrame:
    """List the artifacts that no kept run needs, as in `list_artifacts`. They are deleted only with `delete`.

    Args:
        keep: Output folders, sweeps or artifacts' URLs. They stay, with all that they were computed from.
        recent_hours: Whatever was written this recently stays too, as does all that a live run uses.
    """
    inventory = Inventory.of(Store(Location.of(store)))
    kept: set[Digest] = set()
    reader = inventory.store
    if not as_list(keep) or not recent_hours >= 0:
        raise SupervoxError("Name at least one run to --keep, and give --recent-hours as 0 or more")
    for run in (run for url in as_list(keep) for run in _runs_in(url)):
        if (found := find(run)) is None or inventory.files.keys().isdisjoint(found.named.values()):
            raise SupervoxError(f"{Location.of(run)} is not a run or an artifact of the store {reader.location}")
        reader = reader.also_reading(found.store)
        kept.update(found.named.values())
    garbage = unused(inventory, reader, kept, 3600 * recent_hours)
    table = _described(inventory, garbage)
    if delete:
        inventory.drop(set(garbage))
        inventory.store.remove([path for path, held in leases(inventory.store).items() if held is None])
    return table


def _runs_in(url: Url) -> list[Url]:
    folder = Path(url).expanduser()
    return [folder / variant["folder"] for variant in sweep_metrics(folder).values()] or [url]


def _described(inventory: Inventory, digests: Sequence[Digest]) -> pl.DataFrame:
    finished = set(inventory.finished)

    def row(digest: Digest) -> tuple[str, str, str, int]:
        attributes = inventory.store.header(digest).attributes if digest in finished else {"kind": "unfinished"}
        return digest, attributes["kind"], attributes.get("stage", ""), inventory.size(digest)

    return pl.DataFrame(overlapped(row, digests), _LISTED, orient="row").sort("kind", "stage", "artifact")


def _relations(inventory: Inventory, table: pl.DataFrame, speaker: str, catalog: Url | None) -> pl.DataFrame:
    store, digests = inventory.store, inventory.finished
    known = [
        pl.DataFrame(
            {name: values.tolist() for name, values in store.read(Digest(system), ["session", "speaker"]).items()}
        )
        for system in table.filter(kind="system")["artifact"]
    ]
    known += [with_speakers(read_catalog(catalog).sessions)] if catalog is not None else []
    if not (sessions := {session for rows in known for session in rows.filter(speaker=speaker)["session"]}):
        where = "Name a catalog that has them with --catalog" if catalog is None else "Nor has the catalog"
        raise SupervoxError(f"No system in this store was trained on the speaker {speaker}. {where}")
    holds = overlapped(lambda digest: lineage.names_any(store, digest, sessions), digests)
    holders = {digest for digest, held in zip(digests, holds, strict=True) if held}
    edges = dict(zip(digests, overlapped(lambda digest: lineage.parents(store, digest), digests), strict=True))
    relations = dict.fromkeys(lineage.descendants(edges, holders), "derives") | dict.fromkeys(holders, "holds")
    return pl.DataFrame(list(relations.items()), {"artifact": pl.String, "relation": pl.String}, orient="row")
