"""What an importer is told, what it returns, and how it finds files."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import polars as pl
from pydantic import Field

from supervox.corpus.audio.decoding import AudioHeader, read_header
from supervox.corpus.audio.marks import STEM
from supervox.errors import AudioError, SupervoxError, listing
from supervox.hashing import sha256
from supervox.settings import Settings
from supervox.storage import Location, cause, read_bytes

AUDIO = r"(?i)\.(?:wav|flac|sph|ogg|opus|mp3|aiff?|au)$"


class Source(Settings):
    """A corpus in another layout: `[source]` in catalog.toml, and the options of `supervox import`."""

    format: str
    root: str
    audio: str | None = None
    enroll: str | None = None
    trials: str | None = None
    condition: str | None = None
    key_columns: str | None = None
    segments: Literal["sessions", "speech"] = "sessions"
    draw: bool = True
    eval_speakers: int | None = Field(default=None, ge=2)
    gallery: int | None = Field(default=None, ge=1)
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Imported:
    audio_root: Location
    sessions: pl.DataFrame
    lists: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Tree:
    """A folder, listed once."""

    root: Location

    @cached_property
    def files(self) -> list[str]:
        try:
            found = self.root.files()
        except OSError as error:
            raise SupervoxError(f"{self.root}: {cause(error)}") from None
        if not found:
            raise SupervoxError(f"{self.root} is not a folder with files in it")
        return [path for path in found if not re.search(r"(^|/)(\.|__MACOSX/)", path)]

    def named(self, pattern: str) -> list[str]:
        """List the files whose own name matches, in any letter case."""
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        return [path for path in self.files if matches(path.rpartition("/")[2])]

    def one(self, *patterns: str) -> Location | None:
        """Find the one file that the first matching pattern names. Discs repeat lists, so copies count as one."""
        return next((self.root / self._only(found) for found in map(self.named, patterns) if found), None)

    def audio(self) -> pl.DataFrame:
        return pl.DataFrame({"path": self.files}, {"path": pl.String}).filter(pl.col("path").str.contains(AUDIO))

    def find_audio(self, names: pl.Series) -> pl.Series:
        """Find the file that ends in each name, whatever its suffix. The path is null where there is none."""
        by_stem = dict(self.audio().group_by(stem=pl.col("path").str.extract(STEM)).agg("path").iter_rows())
        paths = {}
        for name in names.unique():
            bare = "/" + re.sub(AUDIO, "", name)
            namesakes = by_stem.get(bare.rpartition("/")[2], [])
            found = [path for path in namesakes if posixpath.splitext(f"/{path}")[0].endswith(bare)]
            paths[name] = self._only(found) if found else None
        return names.replace_strict(paths, return_dtype=pl.String)

    def _only(self, paths: list[str]) -> str:
        if len(paths) > 1 and len({sha256(read_bytes(self.root / path)) for path in paths}) > 1:
            raise SupervoxError(
                f"{self.root} has different files of one name: {listing(paths)}. Keep one, or name the list"
            )
        return paths[0]


@dataclass(frozen=True, eq=False)
class Release:
    """A source whose paths are resolved."""

    options: Source
    tree: Tree
    audio: Tree  # `tree`, unless the audio is elsewhere
    enroll: Location | None
    trials: Location | None

    def lacks(self, what: str) -> SupervoxError:
        return SupervoxError(f"{self.tree.root} is not in the {self.options.format} layout: it has no {what}")

    def placed(self, sessions: pl.DataFrame) -> tuple[Location, pl.DataFrame]:
        """Find the audio root for paths that another program wrote, perhaps on another machine or elsewhere."""
        paths = sessions["path"].str.replace_all("\\", "/", literal=True)
        if self.options.audio:
            files = set(self.audio.files)
            moved = {path: _longest_tail(path, files) for path in paths.unique()}
            return self.audio.root, sessions.with_columns(paths.replace(moved))
        root = self.tree.root
        roots = [root, root.parent, root.parent.parent, Location.of(".")] if "://" not in root.url else [root]
        relative = paths.filter(~paths.str.contains("^/|://")).head(5)
        found = (folder for folder in roots if any((folder / path).exists() for path in relative))
        return next(found, root), sessions.with_columns(paths)


def _longest_tail(path: str, files: set[str]) -> str:
    tails = (path.split("/", folders)[-1] for folders in range(path.count("/") + 1))
    return next((tail for tail in tails if tail in files), path)


def header_of(location: Location) -> AudioHeader:
    """Read an audio file's header, for the few lists whose times cannot be told without it."""
    try:
        with location.open() as file:
            return read_header(file)
    except (OSError, AudioError) as error:
        fault = cause(error) if isinstance(error, OSError) else error
        raise SupervoxError(f"The lists' times need the rate or length of {location}: {fault}") from None


def roles(is_background: pl.Expr) -> pl.Expr:
    return pl.when(is_background).then(pl.lit("background")).otherwise(pl.lit("eval")).alias("role")
