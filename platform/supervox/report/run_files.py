"""The files of an output folder, and reading them back."""

import json
import os
from pathlib import Path
from typing import Any

from supervox.errors import SupervoxError, listing
from supervox.storage import Url

ARTIFACTS = "artifacts.json"
STORES = "stores.json"
VARIANTS = "variants.json"
METRICS = "metrics.json"
MODELS = "models.json"
OUTPUT_FILES = (
    ARTIFACTS, VARIANTS, "resolved-recipe.toml", "scores.zarr", "scores.csv", METRICS,
    "report.html", "det.pdf", "det.png", "skipped_sessions.csv", "skipped_trials.csv", "sweep.csv",
    "decisions.csv", "candidates.csv", STORES, MODELS,
)  # fmt: skip


def claim_folder(out: Url) -> Path:
    """Check that a run may write its output here, which would otherwise show only after all the computing."""
    if "://" in os.fspath(out):
        raise SupervoxError("--out must be a local folder; only the store may be a URL")
    path = Path(out).expanduser()
    nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise SupervoxError(f"Cannot write to {path}: {nearest} is not a writable folder")
    taken = [name for name in OUTPUT_FILES if (path / name).exists()]
    if taken and not (named_urls(path) or sweep_metrics(path)):
        raise SupervoxError(f"{path} holds {listing(taken)}, which supervox did not write. Choose another --out")
    return path


def named_urls(folder: Path) -> dict[str, str]:
    """The URLs of a run's artifacts, by name. There are none unless supervox wrote the folder."""
    urls = read_json(folder / ARTIFACTS)
    return urls if "system" in urls and all(isinstance(url, str) for url in urls.values()) else {}


def other_stores(folder: Path) -> list[str]:
    """The stores that the run read besides its own."""
    return list(read_json(folder / STORES).get("others", ()))


def sweep_metrics(folder: Path) -> dict[str, Any]:
    return dict(read_json(folder / VARIANTS).get("variants") or {})


def read_json(path: Path) -> dict[str, Any]:
    """The object in a JSON file. It is empty if the file is absent or holds anything else."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
