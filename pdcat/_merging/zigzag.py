"""Whether the order of a column's values says anything of the target."""

from __future__ import annotations

import numpy as np

from pdcat._levels.codebook import AnyCodebook
from pdcat._merging.runs import RUN_BLOCKS, in_few_blocks
from pdcat._merging.table import CountTable, shares_of
from pdcat._stats.tables import ratio

CODES_EVIDENCE = 5  # standard errors: numbers are read as codes only on clear evidence
CODES_GAIN = 1.5  # or when many values predict this much better apart than in blocks


def has_false_order(book: AnyCodebook, table: CountTable) -> bool:
    """Whether a Categorical is marked as ordered, though its levels zigzag as codes do."""
    return book.ordered and not book.binned and looks_like_codes(table)


def looks_like_codes(table: CountTable) -> bool:
    """Whether the levels' shares zigzag along their order, as those of arbitrary codes do.

    With y the shares and v their sampling variance, (yᵢ - yᵢ₋₁)·(yᵢ - yᵢ₊₁) - vᵢ has a mean of 0
    or less along a monotone scale, and among codes that of |yᵢ - ȳ|² - vᵢ. Both are standardised
    and summed over the inner levels, less the sharpest turn, which a scale may have as its peak.
    The first sum must be significant, and over half of the second.
    """
    n = table.in_sequence
    if n < 4:  # with one peak allowed, fewer levels can show nothing
        return False
    table = table.take(np.arange(n))
    if n > RUN_BLOCKS:  # levels too small to judge one by one: do blocks of them predict as well?
        apart, joined = (
            table.family.held_out_saving(each.tables())[0]
            for each in (table, in_few_blocks(table)[0])
        )
        if apart > CODES_GAIN * joined + CODES_EVIDENCE * table.variance:
            return True
    y, v = shares_of(table.mass), table.sampling_variances
    own, before, after = slice(1, -1), slice(None, -2), slice(2, None)
    error = np.sqrt((v[own] + v[before]) * (v[own] + v[after]) + v[own] ** 2)
    turn = ratio(((y[own] - y[before]) * (y[own] - y[after])).sum(axis=1) - v[own], error)
    spread = ratio(((y[own] - table.prior) ** 2).sum(axis=1) - v[own], error)
    others = np.arange(n - 2) != turn.argmax()
    return bool(turn[others].sum() > max(CODES_EVIDENCE * np.sqrt(n - 3), spread[others].sum() / 2))
