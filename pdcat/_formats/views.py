"""A title and a table, as compact text or as escaped HTML."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd

from pdcat._levels.text import counted, digits_to_tell_apart, level_text, number_text, told_apart

MOST_DETAILS = 20  # tables that unfold
MOST_CHARACTERS = 48  # of a label in plain text
NARROWEST = 24  # characters across a cell whose text wraps
IN_UNITS = ("mean", "exposure")  # columns in the units of an amount

# Colours are inherited, or a translucent grey, so that any notebook theme suits them.
_CELL = "padding:.2em .6em;color:inherit;border-bottom:1px solid rgba(128,128,128,.35)"
_SCROLL = "overflow-x:auto;scrollbar-width:thin;scrollbar-color:rgba(128,128,128,.6) transparent"
_TABLE = "border-collapse:collapse;margin:.3em 0;color:inherit;font-variant-numeric:tabular-nums"
_WRAP = f"white-space:normal;overflow-wrap:anywhere;min-width:{NARROWEST}ch"


def as_text(title: str, table: pd.DataFrame, note: str = "", whole: Sequence[str] = ()) -> str:
    """The title, the first rows of the table, and a note. The `whole` columns are not shortened."""
    lines = [title]
    if len(table):
        texts, numeric = _cells(table), _numeric(table)
        forms = [str if heading in whole else shortened for heading in texts[0]]
        rows = [[form(text) for form, text in zip(forms, row, strict=True)] for row in texts]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = zip(row, widths, numeric, strict=True)
            lines.append("  ".join(c.rjust(w) if right else c.ljust(w) for c, w, right in cells))
    return "\n".join(line.rstrip() for line in [*lines, _left_out(table), note] if line)


def as_html(
    title: str,
    table: pd.DataFrame,
    note: str = "",
    details: Sequence[tuple[str, pd.DataFrame]] = (),
    features: int = 0,
) -> str:
    """The same for a notebook. The `details` unfold, and may cover only some `features`."""
    parts = [f'<div style="font-weight:600">{escape(title)}</div>']
    parts += [_html_table(table), _aside(note)]
    for heading, detail in details:
        parts.append(
            f'<details{" open" * (len(details) == 1)} style="margin-top:.5em">'
            f'<summary style="cursor:pointer;display:list-item">{escape(heading)}</summary>'
            f"{_html_table(detail)}</details>"
        )
    if features > len(details):
        rest = counted(features - len(details), "more feature")
        parts.append(_aside(f"… and {rest}: see .table(feature)"))
    # These classes keep MathJax from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_table(table: pd.DataFrame) -> str:
    if not len(table):
        return ""
    sides = ["right" if numeric else "left" for numeric in _numeric(table)]
    rows = []
    for position, row in enumerate(_cells(table)):
        tag = "td" if position else "th"
        cells = (_html_cell(tag, *cell) for cell in zip(row, sides, strict=True))
        rows.append(f"<tr>{''.join(cells)}</tr>")
    body = f"<thead>{rows[0]}</thead><tbody>{''.join(rows[1:])}</tbody>"
    html = f'<div style="{_SCROLL}"><table style="{_TABLE}">{body}</table></div>'
    return html + _aside(_left_out(table))


def _html_cell(tag: str, text: str, side: str) -> str:
    flow = _WRAP if len(text) > NARROWEST else "white-space:nowrap"
    if tag == "th":
        flow = "white-space:normal;vertical-align:bottom"
    return f'<{tag} style="{_CELL};{flow};text-align:{side}">{escape(text)}</{tag}>'


def _aside(text: str) -> str:
    return f'<div style="opacity:.75;margin-top:.3em">{escape(text)}</div>' if text else ""


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    return table.iloc[: pd.get_option("display.max_rows") or None]


def _cells(table: pd.DataFrame) -> list[list[str]]:
    shown = _shown(table)
    header = [level_text(label) for label in [table.index.name, *shown.columns]]
    columns = [_texts(column) for _, column in shown.items()]
    return [header, *map(list, zip(map(level_text, shown.index), *columns, strict=True))]


def _texts(column: pd.Series) -> list[str]:
    """Scores and shares get four decimals. An amount may be of any size."""
    if column.name not in IN_UNITS or column.dtype != float:
        return [_value(value) for value in column.tolist()]
    digits = digits_to_tell_apart(column.to_numpy()) + 1
    return [number_text(value, digits) or "–" for value in column]


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [False, *map(pd.api.types.is_numeric_dtype, table.dtypes)]


def _value(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, list):  # the levels of a group
        named = told_apart(value[: pd.get_option("display.max_seq_items")])
        rest = len(value) - len(named)
        return " | ".join(map(level_text, named)) + f" … and {rest:,} more" * (rest > 0)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "–" if pd.isna(value) else f"{round(value, 4) + 0.0:.4f}"  # never -0.0000
    return f"{value:,}" if isinstance(value, int) else level_text(value)


def shortened(text: str) -> str:
    """A label on one line, less its middle if it is long."""
    text = " ".join(text.splitlines())
    return text if len(text) <= MOST_CHARACTERS else f"{text[: MOST_CHARACTERS - 9]}…{text[-8:]}"


def _left_out(table: pd.DataFrame) -> str:
    rest = len(table) - len(_shown(table))
    return f"… and {counted(rest, 'more row')}" if rest else ""
