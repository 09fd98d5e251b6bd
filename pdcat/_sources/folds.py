"""Deal rows into folds by their places in the table, however that is cut into partitions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pdcat._levels.codes import Array, code_type
from pdcat._sources.source import Folds

SHUFFLED_ROWS = 2**17  # at a time; a partition shuffles only the blocks that it touches
MOST_EXACT_FREQUENCY = 256  # a larger one is shared out by the normal approximation


class RowRange(NamedTuple):
    """Some consecutive rows, among all those that a call counts."""

    start: int
    stop: int
    total: int

    def _blocks(self, seed: int) -> Iterator[tuple[np.random.Generator, int, slice]]:
        """Each block's generator and length, and the part of it that is in this range."""
        for block in range(
            self.start // SHUFFLED_ROWS, max(self.stop - 1, self.start) // SHUFFLED_ROWS + 1
        ):
            first = block * SHUFFLED_ROWS
            own = slice(max(self.start - first, 0), self.stop - first)
            yield np.random.default_rng([seed, block]), min(SHUFFLED_ROWS, self.total - first), own

    def deal(self, folds: Folds) -> Array:
        """Give every row a fold. The folds of a block differ in size by one row at most."""
        parts = []
        for rng, length, own in self._blocks(folds.seed):
            order = rng.permutation(folds.count).astype(code_type(folds.count))
            shuffled = np.tile(order, length // folds.count + 1)[:length]
            rng.shuffle(shuffled)
            parts.append(shuffled[own])
        return np.concatenate(parts)

    def share_out(self, frequencies: Array, folds: Folds) -> tuple[Array, Array, Array]:
        """Split each frequency among the folds at random: each piece's row, fold and frequency."""
        blocks, left = list(self._blocks(folds.seed)), frequencies.copy()
        pieces = []
        for fold in range(folds.count):
            taken = left
            if fold < folds.count - 1:
                draws = np.concatenate([rng.random(length)[own] for rng, length, own in blocks])
                taken = _binomial(draws, left, 1 / (folds.count - fold))
            rows = np.flatnonzero(taken)
            pieces.append((rows, np.full(len(rows), fold, code_type(folds.count)), taken[rows]))
            left = left - taken
        rows, fold_of_piece, amounts = map(np.concatenate, zip(*pieces, strict=True))
        return rows, fold_of_piece, amounts


def _binomial(draws: Array, trials: Array, chance: float) -> Array:
    """Invert the distribution. NumPy's sampler would tie each result to the trials before it."""
    from scipy.special import bdtr, ndtri

    is_large = trials > MOST_EXACT_FREQUENCY
    few, many = np.where(is_large, 0, trials), trials[is_large]
    counts = np.arange(int(few.max(initial=0)) + 1)
    # The distribution function of n trials is raised by n, so that one sorted list holds them all.
    steps = counts[:, None] + bdtr(np.minimum(counts, counts[:, None]), counts[:, None], chance)
    successes = steps.ravel().searchsorted(few + draws, side="right") - few * len(counts)
    spread = np.sqrt(many * chance * (1 - chance))
    successes[is_large] = np.rint(many * chance + spread * ndtri(draws[is_large]))
    return successes.clip(0, trials)
