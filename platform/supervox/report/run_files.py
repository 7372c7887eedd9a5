"""Reading back what a run wrote to its output folder."""

import json
from pathlib import Path
from typing import Any

ARTIFACTS, STORES, VARIANTS, METRICS = "artifacts.json", "stores.json", "variants.json", "metrics.json"


def named_urls(folder: Path) -> dict[str, str]:
    """Nothing unless supervox wrote the folder."""
    urls = read_json(folder / ARTIFACTS)
    return urls if "system" in urls and all(isinstance(url, str) for url in urls.values()) else {}


def other_stores(folder: Path) -> list[str]:
    """The stores that the run read besides its own."""
    return list(read_json(folder / STORES).get("others", ()))


def sweep_metrics(folder: Path) -> dict[str, Any]:
    return dict(read_json(folder / VARIANTS).get("variants") or {})


def read_json(path: Path) -> dict[str, Any]:
    """Nothing if it is absent or not an object."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
