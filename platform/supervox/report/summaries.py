"""Figures as rows of text, for the terminal and the report alike."""

import html
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

type TextTable = list[list[str]]
"""A header, then rows."""

NAMES = {"eer": "EER %", "min_dcf": "minDCF", "act_dcf": "actDCF", "cllr": "Cllr", "min_cllr": "minCllr"}
_OPEN_SET = {
    "eer": "EER, enrolled or not",
    "ir_eer": "IR_EER, accepted and named rightly at the EER",
    "ir_max": "IR_MAX, named rightly with none rejected",
    "false_alarm_rate": "At the threshold: others accepted",
    "miss_rate": "At the threshold: enrolled rejected",
    "identification_rate": "At the threshold: accepted and named rightly",
}


def metrics_table(rows: Mapping[str, Mapping[str, Any] | None], first_column: str) -> TextTable:
    """A row for each set of figures, such as those of metrics.json or of a condition in it."""
    names = [name for name in NAMES if any(name in (figures or {}) for figures in rows.values())]
    table = [[first_column, *(NAMES[name] for name in names), "targets", "non-targets"]]
    for label, figures in rows.items():
        if figures is None:
            table.append([label, "one class only", *[""] * (len(names) + 1)])
        else:
            cells = [
                _with_interval(name, figures[name], figures["intervals"][name]) if name in figures else ""
                for name in names
            ]
            table.append([label, *cells, f"{figures['targets']:,}", f"{figures['nontargets']:,}"])
    return table


def evaluation_tables(metrics: Mapping[str, Any]) -> Iterator[TextTable]:
    yield metrics_table({"all": metrics}, "trials")
    for name, groups in metrics["by"].items():
        yield metrics_table(groups, name)


def sweep_tables(variants: Mapping[str, Mapping[str, Any]]) -> Iterator[TextTable]:
    """A table of the variants on all trials, then tables of their EER in each condition."""
    yield metrics_table(variants, "variant")
    for name, groups in next(iter(variants.values()))["by"].items():
        cells = {
            variant: [metrics["by"].get(name, {}).get(value) for value in groups]
            for variant, metrics in variants.items()
        }
        rows = [
            [variant, *(_number("eer", cell["eer"]) if cell else "" for cell in row)] for variant, row in cells.items()
        ]
        yield [[f"EER % by {name}", *groups], *rows]


def comparison_tables(comparison: Mapping[str, Any]) -> Iterator[TextTable]:
    rows = [
        [
            NAMES[name],
            _number(name, figure["first"]),
            _number(name, figure["second"]),
            _with_interval(name, figure["difference"], figure["interval"]),
            "" if figure["p_value"] is None else f"{figure['p_value']:.3f}",
        ]
        for name, figure in comparison["figures"].items()
    ]
    yield [["", "first", "second", "second - first", "p"], *rows]
    rows = [
        [
            kind.replace("_", " "),
            *(f"{count:,}" for count in counts.values()),
            f"{counts['both'] / max(1, sum(counts.values())):.0%}",
        ]
        for kind, counts in comparison["errors"].items()
    ]
    yield [["errors at each one's EER", "both", "only first", "only second", "shared"], *rows]


def identification_tables(metrics: Mapping[str, Any]) -> Iterator[TextTable]:
    """The main figures, then the rates by rank and by false alarms."""
    figures = {**metrics, **metrics["at_threshold"]}
    rows = [
        [label, _with_interval("eer", figures[name], metrics.get("intervals", {}).get(name))]
        for name, label in _OPEN_SET.items()
        if name in figures
    ]
    yield [[f"{metrics['known']:,} probes of enrolled speakers, {metrics['unknown']:,} of others", "%"], *rows]
    if ranks := list(metrics.get("rank", {}).items())[:20]:
        yield [["among the first", *dict(ranks)], ["right speaker, %", *(_number("eer", rate) for _, rate in ranks)]]
    if rates := metrics.get("detection_and_identification"):
        yield [
            ["false alarms, %", *(f"{100 * float(rate):g}" for rate in rates)],
            ["accepted and named rightly, %", *(_number("eer", rate) for rate in rates.values())],
        ]


def plan_table(steps: Sequence[Mapping[str, Any]]) -> TextTable:
    total = {name: (max if name == "memory" else sum)(step[name] for step in steps) for name in list(steps[0])[1:]}
    rows = [
        [
            step["stage"],
            *(f"{step[name]:,}" for name in ("results", "stored", "tasks", "files")),
            *(f"{step[name] / 1e6:,.0f}" for name in ("bytes", "memory")),
            f"{step['core_hours']:,.3f}",
        ]
        for step in (*steps, {"stage": "total", **total})
    ]
    return [["stage", "results", "stored", "tasks", "files", "MB to store", "MB a worker", "core-hours"], *rows]


def threshold_note(threshold: Mapping[str, Any]) -> str:
    start = f"The threshold, {threshold['value']:.6g},"
    speakers = f"{threshold['speakers']:,} background speakers"
    if (rate := threshold["false_alarm_rate"]) is None:
        return f"{start} was given."
    if threshold["estimated"]:
        return f"{start} lets {100 * rate:g}% of {speakers} into this gallery."
    return (
        f"{start} lies above all {speakers}, who are too few to estimate a low rate. "
        f"Expect up to {rate:.0%} of strangers to pass it."
    )


def method_note(result: Mapping[str, Any]) -> str:
    cost = result["cost"]
    return (
        f"EER is on the ROC's convex hull. Costs are normalised, for Cmiss {cost['miss']:g}, "
        f"Cfa {cost['false_alarm']:g} and Ptarget {cost['target_prior']:g}. "
        f"Brackets are 95% intervals from resampling {result['resampled']}."
    )


def as_text(table: TextTable) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in table)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def as_html(table: TextTable, caption: str) -> str:
    """The table and its caption, for a notebook to show."""
    rows = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * len(table)], table, strict=False)
    )
    return f"<p>{html.escape(caption)}</p><table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _with_interval(name: str, value: float, interval: Sequence[float] | None) -> str:
    ends = f" [{_number(name, interval[0])}, {_number(name, interval[1])}]" if interval else ""
    return _number(name, value) + ends


def _number(name: str, value: float) -> str:
    return f"{100 * value:.2f}" if name == "eer" else f"{value:.3f}"
