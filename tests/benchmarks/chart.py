"""Draw the manual's chart from what run.py wrote.

uv run python tests/benchmarks/chart.py FILE docs/speed.svg
"""

import json
import sys
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

if __name__ == "__main__":
    results = json.loads(Path(sys.argv[1]).read_text())
    ratios = dict(sorted(((key, results[key]) for key in results["seconds"]), key=lambda each: each[1]))
    axes = Figure((6.4, 0.8 + 0.26 * len(ratios)), layout="constrained").subplots()
    bars = axes.barh(list(ratios), [each - 1 for each in ratios.values()], left=1)
    axes.bar_label(bars, [f"{each:.{int(each < 10)}f}" for each in ratios.values()], padding=3)
    axes.set(xscale="log", xlim=(1, 300), xlabel="Times as fast as the best peer")
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], list(map(str, ticks)))
    axes.spines[["top", "right"]].set_visible(False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "supervox"}):
        axes.figure.savefig(sys.argv[2], metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
