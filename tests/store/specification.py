"""The reference part of docs/reference/format.md. Print it with `uv run python tests/store/specification.py`."""

from supervox.plugins import built_in_plugins
from supervox.store.kinds import KINDS
from supervox.store.schema import Kind


def specification() -> str:
    """Describe each of supervox's own kinds, in Markdown."""
    built_in_plugins()  # they declare their own kinds
    return "\n".join(_section(KINDS[name]) for name in sorted(KINDS))


def _section(kind: Kind) -> str:
    lines = [f"### `{kind.name}`", "", kind.meaning]
    if kind.needs:
        lines[-1] += f" Needs those that it has of the parents {', '.join(f'`{role}`' for role in kind.needs)}."
    if kind.variables:
        lines += ["", "| Variable | Dimensions | Type | Meaning |", "|---|---|---|---|"]
    for each in kind.variables:
        attributes = "".join(f"; `{name}` is `{value}`" for name, value in each.attributes)
        lines.append(f"| `{each.name}` | {', '.join(each.dimensions)} | {each.dtype} | {each.meaning}{attributes} |")
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    print(specification(), end="")
