"""The notes that a column earns by its own values, whatever the target."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pdcat._findings.catalogue import Finding, Kind
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import Array
from pdcat._levels.diagnosis import LEAST_IDENTIFIER_LEVELS, sentinels
from pdcat._stats.tables import Tables

# Texts that stand for no answer. "None" and "other" are left out: they are usually real answers.
_NO_ANSWER = (
    r"[\s?.\-–_]*|#?n/?a|n\.a\.|nan|null|missing|unk|dk|iap|unknown(/\w+)?|undisclosed|unspecified"
    r"|refused|declined|no (answer|response|data)|(i )?(don.?t|do not) know"
    r"|not (applicable|available|answered|asked|known|given|stated|specified|reported|recorded)"
    r"|(doesn.?t|does not) apply|(i.?d )?(prefer|rather) not (to )?\w+"
    r"|refusal|not sure|unsure|no opinion|can.?t (say|choose)"
)
# Exports put a code before the text, or join two of them: "8. Don't know/Refused".
PLACEHOLDER = re.compile(
    rf"(\W?\d+\W+(?=[a-z]))?({_NO_ANSWER})((\s?[/,]\s?| or )({_NO_ANSWER}))?\.?", re.IGNORECASE
)
NONE_OPTION = re.compile(r"- (None|N/A|NA)$")  # a tick box whose text pandas reads as missing
SEARCHED_LEVELS = 100  # the commonest, for placeholders
FEW_OTHERS = 10  # rows outside the commonest level, of a hundred times as many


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

    def notes(self) -> Iterator[Finding]:
        """All that the column's own values show."""
        book, found = self.book, self.book.diagnosis
        if found.header_rows:
            yield Finding(Kind.HEADER)
        if found.misread:
            separator = json.dumps(found.separator)
            yield Kind[found.misread.name](distinct=found.distinct, separator=separator)
        elif book.is_tick_box:
            yield Finding(Kind.TICK_BOX, 1 - self.gaps)
        elif found.identifier:
            yield Finding(Kind.IDENTIFIER)
        elif self._is_free_text():
            yield Finding(Kind.FREE_TEXT, 1 - self.gaps)
        else:
            yield from self.hidden_gaps()
            if found.small_levels:
                rows = self.rows[self.ordinary].sum() / found.distinct
                yield Finding(Kind.SMALL_LEVELS, distinct=found.distinct, rows=rows)
            if found.codes:
                yield Finding(Kind.CODES, distinct=found.distinct)
            if found.spellings:
                yield Finding(Kind.SPELLINGS)
        others = self.rows.sum() - self.rows.max()
        if others < min(FEW_OTHERS, self.rows.sum() / 100) and not book.is_tick_box:
            yield Finding(Kind.NEARLY_CONSTANT, self.shares.max())

    def _is_free_text(self) -> bool:
        rows = self.rows[self.ordinary]
        is_varied = len(rows) > LEAST_IDENTIFIER_LEVELS and 2 * len(rows) > rows.sum()
        return is_varied and self.gaps > 0.5 and self.book.values.inferred_type == "string"

    def hidden_gaps(self) -> Iterator[Finding]:
        """Values that stand for no answer, but are read as one."""
        book, ordinary = self.book, self.ordinary
        codes, shares = self.codes[ordinary], self.shares[ordinary]
        if book.binned:
            found = book.diagnosis.sentinels
        elif book.values.dtype.kind in "iuf":
            numbers = book.values.to_numpy(float)[codes]
            found = sentinels(numbers, self.rows[ordinary], shares)
        else:
            commonest = np.argsort(-shares, kind="stable")[:SEARCHED_LEVELS]
            texts = book.values[codes[commonest]].tolist()
            is_blank = [
                isinstance(t, str) and bool(PLACEHOLDER.fullmatch(t.strip())) for t in texts
            ]
            if any(is_blank):
                blanks = tuple(text for text, flag in zip(texts, is_blank, strict=True) if flag)
                yield Finding(Kind.PLACEHOLDER, shares[commonest[is_blank]].sum(), blanks)
            return
        if found:
            values, parts = zip(*found, strict=True)
            yield Finding(Kind.SENTINEL, sum(parts) * shares.sum(), values)
