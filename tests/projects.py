"""A catalog with a store and an output folder, as a user has them."""

import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import supervox

SMALL = {"ubm.components": 16, "ubm.passes": 2, "nap.rank": 4, "part_minutes": 0.7}


@dataclass
class Project:
    folder: Path
    client: object

    def __post_init__(self):
        self.catalog, self.store, self.out = (self.folder / name for name in ("catalog", "store", "out"))

    def run(self, settings=None, recipe="i3a-2008", **options):
        options = {"store": self.store, "out": self.out, "client": self.client} | options
        return supervox.run(recipe, self.catalog, settings=SMALL | (settings or {}), **options)

    def plan(self, settings):
        return supervox.plan("i3a-2008", self.catalog, store=self.store, settings=SMALL | settings)

    def arguments(self, command="run"):
        settings = [word for name, value in SMALL.items() for word in ("--set", f"{name}={value}")]
        return [command, "i3a-2008", self.catalog, "--store", self.store, "--out", self.out, *settings]

    def table(self, name):
        return pl.read_csv(self.catalog / f"{name}.csv", infer_schema=False)

    def edit(self, name, change):
        change(self.table(name)).write_csv(self.catalog / f"{name}.csv")

    def audio(self, session):
        return self.catalog / "audio" / f"{session}.wav"

    def scores(self):
        return pl.read_csv(self.out / "scores.csv", schema_overrides={"model": pl.String, "session": pl.String})

    def artifacts(self):
        return json.loads((self.out / "artifacts.json").read_text())

    def stages_computed_by(self, action):
        """The stage of each artifact that the action adds to the store."""
        before = set(self.store.glob("artifacts/*"))
        action()
        added = set(self.store.glob("artifacts/*")) - before
        stages = [json.loads((each / "zarr.json").read_text())["attributes"]["stage"] for each in added]
        return sorted(stage for stage in stages if stage != "index")
