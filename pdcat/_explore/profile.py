"""The notes that a column earns by its own values, whatever the target."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pdcat._explore.notes import Kind, Note
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import Array
from pdcat._levels.hints import sentinels
from pdcat._stats.tables import IDENTIFIER_LEAST_LEVELS, Tables

# Texts that stand for no answer. "None" and "other" are left out: they are usually real answers.
PLACEHOLDER = re.compile(
    r"[\s?.\-–_]*|#?n/?a|n\.a\.|nan|null|missing|unk|dk|iap|unknown(/\w+)?|undisclosed|unspecified"
    r"|refused|declined|no (answer|response|data)|(i )?(don.?t|do not) know"
    r"|not (applicable|available|answered|asked|known|given|stated|specified|reported|recorded)"
    r"|(doesn.?t|does not) apply|prefer not to \w+",
    re.IGNORECASE,
)
CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|code|nbr|key|zip|zipcode|postcode))$|[a-z](ID|Id|Code)$")
NONE_OPTION = re.compile(r"- (None|N/A|NA)$")  # a tick box whose text pandas reads as missing
SEARCHED_LEVELS = 100  # the commonest, for placeholders
ROWS_IN_SMALL_LEVEL = 20  # rows
LEAST_SMALL_LEVELS = 30
FEW_OTHERS = 10  # rows outside the commonest level, of a hundred times as many
LEAST_REPEATS = 3  # rows to a value, before its frequency says anything


@dataclass(frozen=True, eq=False)
class Profile:
    """A column's observed levels, with the rows and the weighted share of each."""

    book: Codebook
    codes: Array
    rows: Array
    shares: Array

    @classmethod
    def of(cls, book: Codebook, tables: Tables) -> Profile:
        """From a batch of one table, with the column's levels down."""
        return cls(book, tables.x.code, tables.x.sum_cells(tables.cells.rows), tables.x.share)

    @property
    def ordinary(self) -> Array:
        """Which levels are neither missing nor special."""
        return self.codes < self.book.in_sequence

    @property
    def gaps(self) -> float:
        """The share of the rows that have no value."""
        return float(self.shares[self.codes == self.book.missing_code].sum())

    def notes(self, *, is_identifier: bool) -> Iterator[Note]:
        """All that the column's own values show."""
        book = self.book
        if book.stored_as_text:
            kind = Kind.TEXT_NUMBERS if book.stored_as_text == "numbers" else Kind.TEXT_DATES
            yield Note(kind, distinct=book.in_sequence)
        elif book.is_tick_box:
            yield Note(Kind.TICK_BOX, 1 - self.gaps)
        elif is_identifier or is_key(book, self.rows.sum()):
            yield Note(Kind.IDENTIFIER)
        elif self._is_free_text():
            yield Note(Kind.FREE_TEXT, 1 - self.gaps)
        else:
            yield from self._hidden_gaps()
            yield from self._small_levels()
            yield from self._codes()
            if book.spellings:
                yield Note(Kind.SPELLINGS)
        others = self.rows.sum() - self.rows.max()
        if others < min(FEW_OTHERS, self.rows.sum() / 100) and not book.is_tick_box:
            yield Note(Kind.NEARLY_CONSTANT, self.shares.max())

    def _is_free_text(self) -> bool:
        rows = self.rows[self.ordinary]
        is_varied = len(rows) > IDENTIFIER_LEAST_LEVELS and 2 * len(rows) > rows.sum()
        return is_varied and self.gaps > 0.5 and self.book.values.inferred_type == "string"

    def _hidden_gaps(self) -> Iterator[Note]:
        """Values that stand for no answer, but are read as one."""
        book, ordinary = self.book, self.ordinary
        codes, shares = self.codes[ordinary], self.shares[ordinary]
        if book.binned:
            found = book.hints.sentinels
        elif book.values.dtype.kind in "iuf":
            numbers = book.values.to_numpy(float)[codes]
            found = sentinels(numbers, self.rows[ordinary])
        else:
            commonest = np.argsort(-shares, kind="stable")[:SEARCHED_LEVELS]
            texts = book.values[codes[commonest]].tolist()
            is_blank = [
                isinstance(t, str) and bool(PLACEHOLDER.fullmatch(t.strip())) for t in texts
            ]
            if any(is_blank):
                blanks = tuple(text for text, flag in zip(texts, is_blank, strict=True) if flag)
                yield Note(Kind.PLACEHOLDER, shares[commonest[is_blank]].sum(), blanks)
            return
        if found:
            values, parts = zip(*found, strict=True)
            yield Note(Kind.SENTINEL, sum(parts) * shares.sum(), values)

    def _small_levels(self) -> Iterator[Note]:
        """Levels that name customers or households, and not kinds of them."""
        rows, hints = self.rows[self.ordinary], self.book.hints
        if self.book.binned:
            levels = hints.distinct
            is_small = rows.sum() <= ROWS_IN_SMALL_LEVEL * levels and (
                hints.even or _named_as_code(self.book)
            )
        else:
            levels, is_small = len(rows), 2 * rows[rows <= ROWS_IN_SMALL_LEVEL].sum() > rows.sum()
        if (is_small or self.book.ids) and levels >= LEAST_SMALL_LEVELS:
            yield Note(Kind.SMALL_LEVELS, distinct=levels, rows=rows.sum() / levels)

    def _codes(self) -> Iterator[Note]:
        hints = self.book.hints
        repeats = self.rows[self.ordinary].sum() >= LEAST_REPEATS * hints.distinct
        if self.book.binned and ((hints.spiky and repeats) or _named_as_code(self.book)):
            yield Note(Kind.CODES, distinct=hints.distinct)


def is_key(book: Codebook, rows: float) -> bool:
    """Keys drawn from a wide range would not repeat as amounts either, so the name decides."""
    return _named_as_code(book) and book.hints.distinct >= rows


def _named_as_code(book: Codebook) -> bool:
    return book.hints.whole and bool(CODE_NAME.search(str(book.name)))
