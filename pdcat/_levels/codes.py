"""Arithmetic on integer codes, in memory that follows the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

UNSEEN = -1
BLOCK = 2**16  # rows at a time: they stay in the cache, and memory stays flat


def blocks(rows: int, size: int = BLOCK) -> Iterator[slice]:
    """Cover the rows with slices."""
    return (slice(start, start + size) for start in range(0, rows, size))


def code_type(size: int) -> np.dtype:
    """The narrowest type that holds the codes of `size` levels, and UNSEEN."""
    return np.min_scalar_type(-size - 1)


def fits_dense(slots: int, items: int) -> bool:
    """Whether a table with a slot for every possible key is cheaper than sorting the keys."""
    return slots <= max(4 * items, 2**16)


def compact(keys: Array, bound: int) -> tuple[Array, Array]:
    """Return the sorted distinct keys, all below `bound`, and each key's place among them."""
    if not fits_dense(bound, len(keys)):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(bound, bool)
    present[keys] = True
    distinct = np.flatnonzero(present)
    if len(distinct) == bound:
        return distinct, keys
    positions = np.empty(bound, np.intp)
    positions[distinct] = np.arange(len(distinct))
    return distinct, positions[keys]


def split(keys: Array, width: int) -> tuple[Array, Array]:
    """Undo ``first * width + second``, several times faster than ``np.divmod``."""
    first = keys // width
    return first, keys - first * width


def combine(columns: Sequence[Array]) -> tuple[Array, Array]:
    """Number the observed combinations of some columns of codes, in lexical order.

    Returns the combinations, one a row, and each input row's number.
    """
    codes, size = np.zeros(len(columns[0]), np.intp), 1
    for column in columns:
        # Renumbering after every column keeps the keys far from overflow.
        width = int(column.max(initial=0)) + 2
        distinct, codes = compact(codes * width + column + 1, size * width)
        size = len(distinct)
    example = np.empty(size, np.intp)
    example[codes] = np.arange(len(codes))
    return np.column_stack([column[example] for column in columns]), codes


def translate(codes: Array, lookup: Array, fallback: int = UNSEEN) -> Array:
    """Look each code up; -1 becomes `fallback`, never the last entry."""
    table = np.append(lookup, [fallback])
    return table.astype(code_type(int(table.max()) + 1))[codes]


@dataclass(frozen=True, eq=False)
class Link:
    """One step of a merged variable: (group so far, level) -> new group.

    `keys` are the known pairs as ``group * levels + level``, sorted; `groups` is where each goes.
    """

    levels: int
    keys: Array
    groups: Array

    @classmethod
    def unmerged(cls, levels: int, groups_so_far: int = 1) -> Link:
        """Give every pair a group of its own."""
        keys = np.arange(groups_so_far * levels)
        return cls(levels, keys, keys)

    @cached_property
    def size(self) -> int:
        """The number of new groups."""
        return int(self.groups.max(initial=0)) + 1

    @cached_property
    def _merges_nothing(self) -> bool:
        every = np.arange(len(self.keys))
        return np.array_equal(self.keys, every) and np.array_equal(self.groups, every)

    def follow(self, groups: Array, codes: Array) -> Array:
        """Each row's new group, or UNSEEN where its pair is not known."""
        keys = groups.astype(np.intp) * self.levels + codes
        if min(groups.min(initial=0), codes.min(initial=0)) < 0:
            keys[(groups < 0) | (codes < 0)] = UNSEEN
        if not fits_dense(len(self.keys), len(keys)) and self._merges_nothing:
            return np.where(keys < len(self.keys), keys, UNSEEN)  # as for a million clusters
        bound = max(int(keys.max(initial=0)), int(self.keys.max(initial=0))) + 1
        if fits_dense(bound, len(keys)):
            lookup = np.full(bound + 1, UNSEEN, code_type(self.size))
            lookup[self.keys] = self.groups
            return lookup[keys]
        positions = np.searchsorted(self.keys, keys)
        found = np.append(self.keys, [bound])[positions] == keys
        return translate(np.where(found, positions, UNSEEN), self.groups)
