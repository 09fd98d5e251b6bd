"""A title and a table, as compact text or as escaped HTML."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import Any

import pandas as pd

from pdcat._levels.text import digits_to_tell_apart, level_text, number_text

SHOWN_ROWS = 20
SHOWN_COLUMNS = 14
MOST_CHARACTERS = 48
IN_UNITS = ("mean", "exposure")  # columns in the units of an amount

# Colours are inherited, or a translucent grey, so that any notebook theme suits them.
_CELL = "padding:.2em .6em;color:inherit;border-bottom:1px solid rgba(128,128,128,.35)"
_SCROLL = "overflow-x:auto;scrollbar-width:thin;scrollbar-color:rgba(128,128,128,.6) transparent"
_TABLE = "border-collapse:collapse;margin:.3em 0;color:inherit;font-variant-numeric:tabular-nums"
# Headings wrap, so that ten classes fit across a notebook.
_FLOW = {"th": "white-space:normal;vertical-align:bottom", "td": "white-space:nowrap"}


def as_text(title: str, table: pd.DataFrame, note: str = "") -> str:
    """The title, the first rows of the table, and a note."""
    lines = [title]
    if len(table):
        rows, numeric = [list(map(_short, row)) for row in _cells(table)], _numeric(table)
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
    wrapped: Sequence[str] = (),
) -> str:
    """The same as a notebook shows it, with further tables that unfold.

    The text of the `wrapped` columns is never shortened.
    """
    parts = [f'<div style="font-weight:600">{escape(title)}</div>']
    parts += [_html_table(table, wrapped), _aside(note)]
    for heading, detail in details:
        parts.append(
            f'<details{" open" * (len(details) == 1)} style="margin-top:.5em">'
            f'<summary style="cursor:pointer;display:list-item">{escape(heading)}</summary>'
            f"{_html_table(detail)}</details>"
        )
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_table(table: pd.DataFrame, wrapped: Sequence[str] = ()) -> str:
    if not len(table):
        return ""
    sides = ["right" if numeric else "left" for numeric in _numeric(table)]
    rows, texts = [], _cells(table)
    is_whole = [heading in wrapped for heading in texts[0]]
    for place, row in enumerate(texts):
        tag = "td" if place else "th"
        cells = (_html_cell(tag, *cell) for cell in zip(row, sides, is_whole, strict=True))
        rows.append(f"<tr>{''.join(cells)}</tr>")
    body = f"<thead>{rows[0]}</thead><tbody>{''.join(rows[1:])}</tbody>"
    html = f'<div style="{_SCROLL}"><table style="{_TABLE}">{body}</table></div>'
    return html + _aside(_left_out(table))


def _html_cell(tag: str, text: str, side: str, is_whole: bool) -> str:
    shown, flow = (text, "white-space:normal") if is_whole else (_short(text), _FLOW[tag])
    tooltip = "" if shown == text else f' title="{escape(text)}"'
    return f'<{tag}{tooltip} style="{_CELL};{flow};text-align:{side}">{escape(shown)}</{tag}>'


def _aside(text: str) -> str:
    return f'<div style="opacity:.75;margin-top:.3em">{escape(text)}</div>' if text else ""


def _cells(table: pd.DataFrame) -> list[list[str]]:
    shown = table.iloc[:SHOWN_ROWS, :SHOWN_COLUMNS]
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
    return [False, *map(pd.api.types.is_numeric_dtype, table.dtypes.iloc[:SHOWN_COLUMNS])]


def _value(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "–" if pd.isna(value) else f"{round(value, 4) + 0.0:.4f}"  # never -0.0000
    return f"{value:,}" if isinstance(value, int) else level_text(value)


def _short(text: str) -> str:
    text = " ".join(text.splitlines())
    return text if len(text) <= MOST_CHARACTERS else f"{text[: MOST_CHARACTERS - 9]}…{text[-8:]}"


def _left_out(table: pd.DataFrame) -> str:
    extra = {"row": len(table) - SHOWN_ROWS, "column": table.shape[1] - SHOWN_COLUMNS}
    parts = [f"{n:,} more {what}{'s' * (n > 1)}" for what, n in extra.items() if n > 0]
    return f"… and {' and '.join(parts)}" if parts else ""
