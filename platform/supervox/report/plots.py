"""The report's figures. Names that come from users are drawn as plain text."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from supervox.arrays import Array
from supervox.errors import SupervoxError
from supervox.scoring.assessment import Assessment

FORMATS = (".pdf", ".png", ".svg")

_TICKS_PERCENT = np.array([0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 95])
_MARKS = {"eer": ("s", "EER"), "min_dcf": ("o", "minDCF"), "act_dcf": ("^", "actDCF")}
_CLASSES = (("non-targets", "C3"), ("targets", "C0"))


def det_plot(curves: Mapping[str, Assessment]) -> Figure:
    axes = _axes("False alarms, %", "Misses, %", size=(5.6, 5.6))
    highest_eer = max(curve.figures["eer"] for curve in curves.values())
    fewest = 100 / max(max(curve.counts) for curve in curves.values())
    ticks = _TICKS_PERCENT[
        (min(max(fewest, 0.01), 1) <= _TICKS_PERCENT) & (max(40, min(95, 600 * highest_eer)) >= _TICKS_PERCENT)
    ]
    low, high = ndtri(ticks[[0, -1]] / 100)
    for number, (name, curve) in enumerate(curves.items()):
        # Between two thresholds, the false alarms fall only after the miss has risen.
        x, y = _thinned(np.clip(ndtri(np.array([curve.roc.false_alarms, curve.roc.misses])), low - 1, high + 1))
        style = ("-", "--", ":")[number // 10 % 3]
        [line] = axes.plot(x, y, style, drawstyle="steps-pre", linewidth=1.4, label=name)
        for point, rates in (curve.points | {"eer": (curve.figures["eer"],) * 2}).items():
            axes.plot(
                *np.clip(ndtri(rates), low, high), _MARKS[point][0], color=line.get_color(), markersize=5, clip_on=False
            )
    axes.plot([low, high], [low, high], color="0.75", linewidth=0.6, zorder=0)
    axes.set(xlim=(low, high), ylim=(low, high), aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(ticks / 100), [f"{tick:g}" for tick in ticks])
    shown = {"eer", *(point for curve in curves.values() for point in curve.points)}
    marks = [
        Line2D([], [], color="0.3", marker=mark, linestyle="", label=label)
        for point, (mark, label) in _MARKS.items()
        if point in shown
    ]
    return _with_legend(axes, marks, "lower left" if highest_eer > 0.15 else "upper right")


def distribution_plot(assessment: Assessment, score_name: str) -> Figure:
    axes = _axes(score_name, "Density")
    edges = assessment.histogram[0][::5]  # five bins to a step
    counts = assessment.histogram[1].reshape(2, -1, 5).sum(2)
    for (name, colour), row in zip(_CLASSES, counts, strict=True):
        density = row / row.sum() / np.diff(edges)
        axes.fill_between(edges, np.r_[density, 0], step="post", color=colour, alpha=0.25, linewidth=0)
        axes.plot(edges, np.r_[density, 0], drawstyle="steps-post", color=colour, linewidth=1, label=name)
    return _with_legend(axes)


def tippett_plot(assessment: Assessment, score_name: str, threshold: float | None) -> Figure:
    axes = _axes(score_name, "Trials at or above, %")
    edges, counts = assessment.histogram
    for (name, colour), row in zip(_CLASSES, counts, strict=True):
        axes.plot(edges, 100 - 100 * np.r_[0, row.cumsum()] / row.sum(), color=colour, label=name)
    if threshold is not None:
        axes.axvline(threshold, color="0.3", linestyle=":", label="Bayes threshold")
    return _with_legend(axes)


def identification_plot(false_alarms: Array, identified: Array, decided: Mapping[str, float]) -> Figure:
    axes = _axes("False alarms, %", "Accepted and named rightly, %")
    least = false_alarms[false_alarms > 0][0] / 2
    x, y = _thinned(np.array([np.log10(np.maximum(false_alarms, least)), identified]))
    axes.plot(100 * 10**x, 100 * y, drawstyle="steps-post", label="all thresholds")
    chosen = max(decided["false_alarm_rate"], least), decided["identification_rate"]
    axes.plot(*(100 * rate for rate in chosen), "o", color="0.3", label="the threshold used", clip_on=False)
    axes.set(xscale="log", xlim=(100 * least, 100), ylim=(0, 100))
    axes.xaxis.set_major_formatter("{x:g}")
    return _with_legend(axes, place="lower right")


def series_plot(series: Mapping[str, Array], x: str, y: str, *, logarithmic: bool = False) -> Figure:
    axes = _axes(x, y)
    for name, values in series.items():
        axes.plot(np.arange(1, len(values) + 1), values, ".-", linewidth=1, markersize=4, label=name)
    axes.set_yscale("log" if logarithmic else "linear")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _with_legend(axes)


def render(figure: Figure, suffix: str) -> bytes:
    file = io.BytesIO()
    with (
        mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "supervox", "pdf.fonttype": 42}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        figure.savefig(file, format=suffix[1:], dpi=150)
    return file.getvalue()


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in FORMATS or not path.parent.is_dir():
        raise SupervoxError(
            f"Cannot write the plot {path}: name a file that ends in {', '.join(FORMATS)}, in an existing folder"
        )


def _axes(x: str, y: str, size: tuple[float, float] = (5.6, 3.6)) -> Axes:
    width, height = size
    # Fixed margins, in inches: a layout engine would draw everything twice.
    axes = Figure(size).add_axes((0.85 / width, 0.55 / height, 1 - 1.05 / width, 1 - 0.7 / height))
    axes.set(xlabel=x, ylabel=y, axisbelow=True)
    axes.grid(color="0.9", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _with_legend(axes: Axes, extra: Sequence[Line2D] = (), place: Any = "best") -> Figure:
    lines = [line for line in [*axes.lines, *extra] if not str(line.get_label()).startswith("_child")]
    legend = axes.legend(lines, [f" {line.get_label()}" for line in lines], loc=place, fontsize=8, framealpha=0.85)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return cast(Figure, axes.figure)


def _thinned(points: Array) -> Array:
    """Drop the points that fall on the one before, at any size of print."""
    return points[:, np.diff(np.round(points * 300), prepend=np.inf).any(0)]
