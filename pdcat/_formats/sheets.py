"""A table with grouped headings, sections and footnotes: as text and as HTML."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from pdcat._formats.views import shortened
from pdcat._levels.text import digits_to_tell_apart, number_text

PRINTED_COLUMNS = 11  # of values, on one sheet of A4
HALF_UP = 1 + 1e-12  # a spreadsheet rounds a half away from zero, and Python to the even digit

# Colours are inherited, or a translucent grey, so that any notebook theme suits them.
_RULE = "1px solid rgba(128,128,128,.4)"
_CELL = "padding:.2em .5em;color:inherit;font-size:inherit;text-align:"
_PAPER = "background:var(--jp-layout-color0,var(--vscode-editor-background,Canvas))"
_STUCK = "position:sticky;left:0"
_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ margin: 16px; font: 14px/1.35 system-ui, sans-serif; overflow-wrap: break-word }}
h1 {{ font-size: 1.4em; margin: 0 0 .5em }}
.printed {{ display: none }}
@page {{ size: A4 landscape; margin: 12mm }}
@media print {{
  body {{ margin: 0; font-size: 8.5pt; line-height: 1.15; print-color-adjust: exact }}
  .screen {{ display: none }}
  .printed {{ display: block }}
  .printed + .printed {{ break-before: page }}
  .printed * {{ position: static !important; max-width: none !important }}
  table {{ width: 100%; table-layout: fixed !important }}
  thead tr:first-child th:first-child {{ width: 22% }}
  tr {{ break-inside: avoid }}
  .question, .base {{ break-after: avoid }}
}}
</style></head>
<body><h1>{title}</h1><div class="screen">{screen}</div>{printed}</body></html>
"""
_ROWS = {
    "net": f"background:none;border-top:{_RULE};font-weight:600",
    "question": "background:rgba(128,128,128,.18);font-weight:600",
    "base": "background:none;font-style:italic",
}


class Line(NamedTuple):
    """One row of a sheet."""

    kind: str  # "question", which has no values; or "base", "share", "net", "mean"
    label: str
    values: Any = ()
    marks: Any = ()  # a few characters beside each value

    def texts(self) -> list[str]:
        """The values in print."""
        values = HALF_UP * np.asarray(self.values, float)
        if self.kind == "mean":
            return [number_text(value, digits_to_tell_apart(values)) or "–" for value in values]
        return [f"{value:,.0f}" if self.kind == "base" else _share_text(value) for value in values]


def _share_text(share: float) -> str:
    """Never rounded to none or to all."""
    text = "–" if np.isnan(share) else f"{share:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < share < 1 else text


class Sheet(NamedTuple):
    """The whole table."""

    headings: list[tuple[str, list[str]]]  # each with the names of the columns under it
    lines: list[Line]
    footnotes: list[str]

    @property
    def columns(self) -> list[tuple[str, str]]:
        """The heading and the name of every column."""
        return [(heading, name) for heading, names in self.headings for name in names]

    def pages(self, most: int) -> list[range]:
        """The columns of each printed sheet. A heading is split only if no sheet can hold it."""
        starts, stop = [0], 0
        for _, names in self.headings:
            start, stop = stop, stop + len(names)
            if stop - starts[-1] > most and start > 1:  # the total never stands alone
                starts.append(start)
            starts += range(starts[-1] + most, stop, most)
        return list(map(range, starts, [*starts[1:], stop]))

    def headings_of(self, columns: Iterable[int]) -> list[tuple[str, list[int]]]:
        """Some columns, by their heading."""
        owners = [i for i, (_, names) in enumerate(self.headings) for _ in names]
        return [(self.headings[i][0], list(own)) for i, own in groupby(columns, owners.__getitem__)]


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
    return (
        '<div class="tex2jax_ignore mathjax_ignore"><div style="overflow:auto;max-height:85vh">'
        f"{_table(sheet, range(len(sheet.columns)))}</div>{_notes(sheet)}</div>"
    )


def as_page(sheet: Sheet, title: str) -> str:
    """The same as a whole page. In print, each sheet of columns follows the total."""
    tables = (_table(sheet, sorted({0, *columns})) for columns in sheet.pages(PRINTED_COLUMNS))
    printed = "".join(f'<div class="printed">{table}{_notes(sheet)}</div>' for table in tables)
    return _PAGE.format(title=escape(title), screen=as_html(sheet), printed=printed)


def _notes(sheet: Sheet) -> str:
    return "".join(f'<div style="opacity:.75">{escape(note)}</div>' for note in sheet.footnotes)


def _table(sheet: Sheet, columns: Sequence[int]) -> str:
    """Some columns, whose headings and labels stay in view."""
    headings, names = sheet.headings_of(columns), sheet.columns
    edges = {c: f";border-left:{_RULE}" * (c == own[0]) for _, own in headings for c in own}

    def cell(tag: str, html: str, style: str, span: int = 1) -> str:
        return f'<{tag} colspan="{span}" style="{_CELL}{style}">{html}</{tag}>'

    def apart(text: str, style: str = "") -> str:
        """So that text from right to left stays beside its own figures."""
        return (
            f'<bdi style="{style}">{escape(text)}</bdi>' if style else f"<bdi>{escape(text)}</bdi>"
        )

    def row(cells: Sequence[str], kind: str = "heading") -> str:
        style = _ROWS.get(kind, f"background:none;border-top:{_RULE}")
        return f'<tr class="{kind}" style="{style}">{"".join(cells)}</tr>'

    top, stuck = f"center;border-left:{_RULE};border-bottom:{_RULE}", f"left;{_STUCK};{_PAPER}"
    head = [
        [cell("th", apart(heading), top, len(own)) for heading, own in headings],
        [cell("th", apart(names[c][1]), f"center;font-weight:400{edges[c]}") for c in columns],
    ]
    body = []
    for line in sheet.lines:
        if line.kind == "question":
            label = apart(line.label, f"{_STUCK};display:inline-block;max-width:min(60em,80vw)")
            body.append(row([cell("td", label, "left", 1 + len(columns))], line.kind))
            continue
        cells, texts = [cell("td", apart(line.label), f"{stuck};min-width:11em")], line.texts()
        for c in columns:
            mark = f"<br><b>{line.marks[c]}</b>" if line.marks[c].isalpha() else line.marks[c]
            cells.append(
                cell("td", escape(texts[c]) + mark, f"center;vertical-align:top{edges[c]}")
            )
        body.append(row(cells, line.kind))
    header = "".join(row([cell("th", "", stuck), *cells]) for cells in head)
    return (
        '<table style="border-collapse:collapse;table-layout:auto;color:inherit;margin:0 0 .3em">'
        f'<thead style="position:sticky;top:0;z-index:1;{_PAPER}">{header}</thead>'
        f"<tbody>{''.join(body)}</tbody></table>"
    )
