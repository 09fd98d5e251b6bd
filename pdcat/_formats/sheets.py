"""A table with grouped headings, sections and footnotes: as text, as HTML and as a workbook."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import require
from pdcat._formats.views import shortened
from pdcat._levels.text import digits_to_tell_apart, number_text

LABEL_WIDTH, VALUE_WIDTH = 48, 11  # in characters

# Colours are inherited, or a translucent grey, so that any notebook theme suits them.
_RULE = "1px solid rgba(128,128,128,.4)"
_CELL = "padding:.2em .5em;color:inherit;font-size:inherit;text-align:"
_ROWS = {
    "question": "background:rgba(128,128,128,.18);font-weight:600",
    "base": "background:none;opacity:.75;font-style:italic",
}


class Line(NamedTuple):
    """One row of a sheet."""

    kind: str  # "question", which opens a section and has no values; "base", "share" or "mean"
    label: str
    values: Any = ()
    marks: Any = ()  # a few characters beside each value

    def texts(self) -> list[str]:
        """The values in print."""
        if self.kind == "mean":
            digits = digits_to_tell_apart(self.values)
            return [number_text(value, digits) or "–" for value in self.values]
        pattern = "{:,}" if self.kind == "base" else "{:.0%}"
        return ["–" if np.isnan(value) else pattern.format(value) for value in self.values]


class Sheet(NamedTuple):
    """The whole table."""

    headings: list[tuple[str, list[str]]]  # each with the names of the columns under it
    lines: list[Line]
    footnotes: list[str]

    @property
    def columns(self) -> list[tuple[str, str]]:
        """The heading and the name of every column."""
        return [(heading, name) for heading, names in self.headings for name in names]


def as_text(sheet: Sheet) -> str:
    """The sheet in a fixed width for each column. A question runs across them."""
    rows = [["", *(name for _, name in sheet.columns)]]
    for line in sheet.lines:
        cells = [" ".join(pair).strip() for pair in zip(line.texts(), line.marks, strict=True)]
        rows.append([f"  {shortened(line.label)}", *cells] if cells else [line.label])
    first, *widths = (max(map(len, own)) for own in zip(*(r for r in rows if r[1:]), strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    top, left = [" " * first], iter(widths)
    for heading, names in sheet.headings:
        room = sum(next(left) + 2 for _ in names) - 2
        top.append(_cut(heading, room).center(room))
    notes = [textwrap.fill(note, 80) for note in sheet.footnotes]
    return "\n".join(line.rstrip() for line in ["  ".join(top), *lines, *notes])


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room - 1]}…"


def as_html(sheet: Sheet) -> str:
    """The sheet as an escaped table with inline styles, which an untrusted notebook keeps."""
    edges = [
        f";border-left:{_RULE}" * (not i) for _, own in sheet.headings for i in range(len(own))
    ]

    def cell(tag: str, html: str, style: str, span: int = 1) -> str:
        return f'<{tag} colspan="{span}" style="{_CELL}{style}">{html}</{tag}>'

    def row(cells: Sequence[str], style: str = "background:none") -> str:
        return f'<tr style="{style}">{"".join(cells)}</tr>'

    top = f"center;border-left:{_RULE};border-bottom:{_RULE}"
    names = zip(sheet.columns, edges, strict=True)
    head = [
        [cell("th", escape(heading), top, len(own)) for heading, own in sheet.headings],
        [cell("th", escape(name), f"center;font-weight:400{edge}") for (_, name), edge in names],
    ]
    body = []
    for line in sheet.lines:
        is_question = line.kind == "question"
        span, style = (1 + len(edges), "left") if is_question else (1, "left;min-width:11em")
        cells = [cell("td", escape(line.label), style, span)]
        for text, mark, edge in zip(line.texts(), line.marks, edges, strict=False):
            html = (
                text
                + f'<br><b style="font-size:.8em">{mark}</b>' * mark.isalpha()
                + "*" * (mark == "*")
            )
            cells.append(cell("td", html, f"center;vertical-align:top{edge}"))
        body.append(row(cells, _ROWS.get(line.kind, f"background:none;border-top:{_RULE}")))
    header = "".join(row([cell("th", "", "left"), *cells]) for cells in head)
    notes = "".join(f'<div style="opacity:.75">{escape(note)}</div>' for note in sheet.footnotes)
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
        '<table style="border-collapse:collapse;table-layout:auto;color:inherit;margin:.3em 0">'
        f"<thead>{header}</thead><tbody>{''.join(body)}</tbody></table>{notes}</div>"
    )


def write_excel(sheet: Sheet, path: str | os.PathLike[str]) -> None:
    """Write the sheet, with a narrow column of marks after each column of values."""
    require("openpyxl", package="openpyxl", extra="excel", what="to_excel")
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    rows: list[list[Any]] = [[None], [None]]
    for heading, names in sheet.headings:
        rows[0] += [heading, *[None] * (2 * len(names) - 1)]
        rows[1] += [item for name in names for item in (name, None)]
    for line in sheet.lines:
        pairs = zip(np.asarray(line.values).tolist(), map(str, line.marks), strict=True)
        rows.append([line.label, *(item for pair in pairs for item in pair)])
    rows += [[None], *([note] for note in sheet.footnotes)]
    frame = pd.DataFrame([row + [None] * (len(rows[0]) - len(row)) for row in rows], dtype=object)
    frame = frame.map(lambda v: ILLEGAL_CHARACTERS_RE.sub(" ", v) if isinstance(v, str) else v)
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.to_excel(writer, sheet_name="Banner", header=False, index=False)
        _lay_out(writer.sheets["Banner"], sheet)


def _lay_out(page: Any, sheet: Sheet) -> None:
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter

    def span(row: int, first: int, count: int, width: float, side: str, **font: bool) -> None:
        """Merge some cells, and give their row the height that their text needs."""
        cell, size = page.cell(row, first), page.row_dimensions[row]
        cell.alignment, cell.font = Alignment(side, "top", wrap_text=True), Font(**font)
        lines = len(textwrap.wrap(str(cell.value or ""), int(0.9 * width)))
        size.height = max(size.height or 0, 15 * max(lines, 1))
        if count > 1:
            page.merge_cells(None, row, first, row, first + count - 1)

    for cell in (cell for row in page.iter_rows() for cell in row):
        if isinstance(cell.value, str):
            cell.value, cell.data_type = cell.value or None, "s"  # never a formula or an error
    marks = np.array([[*map(len, line.marks)] for line in sheet.lines if len(line.marks)], ndmin=2)
    texts = [text for line in sheet.lines for text in line.texts()]
    room = max([VALUE_WIDTH, *(len(text) + 2 for text in texts)])
    widths: list[float] = [LABEL_WIDTH]
    for longest in marks.max(axis=0).tolist() or [0] * len(sheet.columns):
        widths += [room, 2 + 1.3 * longest]
    for number, width in enumerate(widths, 1):
        page.column_dimensions[get_column_letter(number)].width = width
    column = 2
    for _, names in sheet.headings:
        span(1, column, 2 * len(names), (VALUE_WIDTH + 2) * len(names), "center", bold=True)
        for _ in names:
            span(2, column, 2, VALUE_WIDTH + 2, "center")
            column += 2
    across = min(len(widths), 11)  # so that a long text fits on a screen
    for row, line in enumerate(sheet.lines, 3):
        if line.kind == "question":
            for cell in page[row]:
                cell.fill = PatternFill("solid", fgColor="E7E7E7")
            span(row, 1, across, sum(widths[:across]), "left", bold=True)
            continue
        span(row, 1, 1, LABEL_WIDTH, "left", italic=line.kind == "base")
        decimals = max(len(text.partition(".")[2]) for text in line.texts())
        pattern = "0%" if line.kind == "share" else f"#,##0.{'0' * decimals}".rstrip(".")
        if "e" in "".join(line.texts()):
            pattern = "0.00E+00"
        for cell in page[row][1:]:
            cell.alignment, cell.font = Alignment(vertical="top"), Font(italic=line.kind == "base")
            cell.number_format = pattern
    for row in range(len(sheet.lines) + 4, page.max_row + 1):
        span(row, 1, across, sum(widths[:across]), "left", italic=True)
    page.freeze_panes = "B3"
