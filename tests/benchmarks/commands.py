"""The wall time and memory of every built-in recipe and every command.

    uv run python tests/benchmarks/commands.py CATALOG [CATALOG]... [--set KEY=VALUE]... [--only RECIPE]...

Several catalogs are run as one corpus. Recipes share a store, as they would for a user, so each pays only for what
those before it did not compute. The commands then work on the first recipe's results.
"""

import argparse
import os
import tempfile
from pathlib import Path

from processes import join_catalogs, supervox

RECIPES = [
    *("i3a-2008", "gmm-ubm", "i3a-2008-fused", "i3a-2008-routed"),
    *("cosine", "isv", "ivector-plda", "best"),
    *("sparse-alone", "sparse", "sparse-2011", "gmm-per-speaker"),
]


def commands(recipe, catalog, folder, settings):
    store, out, system, key = folder / "store", folder / recipe, folder / "system.zip", catalog / "trials.csv"
    places = "--store", store, "--out", folder / "other"
    return {
        "run again": ("run", recipe, catalog, *settings, *places),
        "train again": ("train", recipe, catalog, *settings, *places),
        "plan": ("plan", recipe, catalog, *settings, "--store", store),
        "check": ("check", catalog),
        "publish": ("publish", out, system),
        "score, published, empty store": ("score", system, catalog, "--store", folder / "theirs", *places[2:]),
        "identify": ("identify", out, catalog, "--probes", key, "--threshold", 3, *places),
        "sweep of two": ("sweep", recipe, catalog, *settings, "--vary", "norm.method=none,t", *places),
        "evaluate": ("evaluate", out, key, "--catalog", catalog),
        "compare": ("compare", out, folder / "other/01-norm.method-none", key),
        "export": ("export", "kaldi", out, folder / "scores.txt"),
        "recipes": ("recipes",),
        "store list": ("store", "list", store),
        "store show": ("store", "show", out),
        "store verify": ("store", "verify", store),
        "store copy": ("store", "copy", system, folder / "copy"),
        "store gc": ("store", "gc", store, "--keep", out, "--recent-hours", 0),
    }


def show(name, usage, verbose):
    print(f"{name:32}{usage.seconds:8.1f} s{usage.gigabytes:6.2f} GB", usage.said * verbose, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("catalogs", nargs="+", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--only", action="append", choices=RECIPES, metavar="RECIPE")
    parser.add_argument("--folder", type=Path, help="keep the store and the results here")
    parser.add_argument("--no-commands", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="show each stage's time")
    options = parser.parse_args()
    settings, recipes = [word for each in options.set for word in ("--set", each)], options.only or RECIPES
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(exist_ok=True)
        catalog = join_catalogs(options.catalogs, folder / "catalog")
        if not options.no_commands:
            fresh = os.environ | {"NUMBA_CACHE_DIR": str(Path(scratch, "kernels"))}
            for name in ("demo, compiling", "demo"):
                show(name, supervox("demo", "--out", Path(scratch, name), environment=fresh), options.verbose)
        for recipe in recipes:
            usage = supervox("run", recipe, catalog, *settings, "--store", folder / "store", "--out", folder / recipe)
            show(recipe, usage, options.verbose)
            if recipe == recipes[0] and not options.no_commands:
                for name, arguments in commands(recipe, catalog, folder, settings).items():
                    show(name, supervox(*arguments), options.verbose)


if __name__ == "__main__":
    main()
