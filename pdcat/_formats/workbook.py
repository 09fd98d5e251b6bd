"""A sheet as a workbook that prints on A4."""

from __future__ import annotations

import io
import math
import unicodedata
from functools import cache
from typing import Any

from pdcat._errors import require
from pdcat._formats.sheets import Sheet

PAGE_WIDTH, LABEL_WIDTH, VALUE_WIDTH, MARKS_WIDTH = 152, 36, 6, 4.5  # in characters
FONT = {"font_name": "Arial", "font_size": 10}  # every spreadsheet has one of the same widths
LINE_HEIGHT, MOST_HEIGHT = 13.5, 409  # in points
PRINT_SCALE = 80  # percent, which leaves the type 8 points
A4 = 9
_STYLES: dict[str, dict[str, Any]] = {
    "question": {"bold": True, "bg_color": "#E7E7E7"},
    "heading": {"bold": True, "align": "center", "left": 1, "bottom": 4},
    "name": {"align": "center", "bottom": 1},
    "base": {"italic": True},
    "net": {"bold": True},
}


def as_workbook(sheet: Sheet) -> bytes:
    """The sheet, with a narrow column of marks after each column of values."""
    require("xlsxwriter", package="XlsxWriter", extra="excel", what="A workbook")
    from xlsxwriter import Workbook

    with Workbook(
        file := io.BytesIO(), {"in_memory": True, "default_format_properties": FONT}
    ) as book:
        _fill(book, book.add_worksheet("Banner"), sheet)
    return file.getvalue()


def _fill(book: Any, page: Any, sheet: Sheet) -> None:
    heights: dict[int, float] = {}

    @cache
    def style(kind: str, number: str = "General") -> Any:
        usual = {"valign": "top", "text_wrap": True, "num_format": number}
        return book.add_format(
            usual | {"align": "left" if number == "General" else "right"} | _STYLES.get(kind, {})
        )

    def write(row: int, column: int, text: str, kind: str, span: int = 1) -> None:
        """Write text as text, in a row that is high enough for it."""
        if span > 1:
            page.merge_range(row, column, row, column + span - 1, "", style(kind))
        if text:
            page.write_string(row, column, text.encode(errors="replace").decode(), style(kind))
        else:
            page.write_blank(row, column, None, style(kind))
        lines = _lines(text, sum(widths[column : column + span]))
        heights[row] = min(max(heights.get(row, 0), LINE_HEIGHT * lines), MOST_HEIGHT)

    figures = [line for line in sheet.lines if line.kind != "question"]
    room = max([VALUE_WIDTH, *(len(text) + 1 for line in figures for text in line.texts())])
    widths = [LABEL_WIDTH, *[room, MARKS_WIDTH] * len(sheet.columns)]  # many letters wrap
    pages = sheet.pages(max(int((PAGE_WIDTH - LABEL_WIDTH) / (room + MARKS_WIDTH)), 1))
    for heading, own in sheet.headings_of(range(len(sheet.columns))):
        for part in filter(None, ([c for c in own if c in columns] for columns in pages)):
            write(0, 1 + 2 * part[0], heading, "heading", 2 * len(part))
    for column, (_, name) in enumerate(sheet.columns):
        write(1, 1 + 2 * column, name, "name", 2)
    for row, line in enumerate(sheet.lines, 2):
        write(row, 0, line.label, line.kind)
        if line.kind == "question":
            page.write_row(row, 1, [None] * (len(widths) - 1), style(line.kind))
        for column, (value, text) in enumerate(zip(line.values, line.texts(), strict=True)):
            if not math.isnan(value):
                page.write_number(row, 1 + 2 * column, value, style(line.kind, _pattern(text)))
            write(row, 2 + 2 * column, str(line.marks[column]), line.kind)
    for row, note in enumerate(sheet.footnotes, len(sheet.lines) + 3):
        write(row, 1, note, "base", 2 * len(pages[0]))  # the labels' column repeats
    for column, width in enumerate(widths):
        page.set_column(column, column, width)
    for row, height in heights.items():
        page.set_row(row, height)
    page.freeze_panes(2, 1)
    page.repeat_rows(0, 1)
    page.repeat_columns(0)
    page.set_landscape()
    page.set_paper(A4)
    page.set_margins(0.3, 0.3, 0.4, 0.4)
    page.set_print_scale(PRINT_SCALE)
    page.set_v_pagebreaks([1 + 2 * columns.start for columns in pages[1:]])


def _pattern(text: str) -> str:
    """The number format that shows a value as this text does."""
    if text.endswith("%"):
        return f'"{text}"' if text[0] in "<>" else "0%"
    return "0.00E+00" if "e" in text else f"#,##0.{'0' * len(text.partition('.')[2])}".rstrip(".")


def _lines(text: str, width: float) -> int:
    """How many a text fills. A wide character takes two places, and words leave some unused."""
    sizes = (
        sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in own) for own in text.split("\n")
    )
    return sum(max(math.ceil(size / (0.9 * width)), 1) for size in sizes)
