"""Deal rows into folds by their places in the table, however that is cut into partitions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pdcat._levels.codes import Array, code_type
from pdcat._sources.source import Folds

DECK = 2**17  # rows that are shuffled together; a partition shuffles only the decks that it touches
MOST_EXACT_FREQUENCY = 256  # a larger one is shared out by the normal approximation


class Stretch(NamedTuple):
    """Some consecutive rows, among all those that a call counts."""

    start: int
    stop: int
    total: int

    def _decks(self, seed: int) -> Iterator[tuple[np.random.Generator, int, slice]]:
        """Each deck's generator and length, and the part of it that is in this stretch."""
        for deck in range(self.start // DECK, max(self.stop - 1, self.start) // DECK + 1):
            first = deck * DECK
            own = slice(max(self.start - first, 0), self.stop - first)
            yield np.random.default_rng([seed, deck]), min(DECK, self.total - first), own

    def deal(self, folds: Folds) -> Array:
        """Give every row a fold. The folds of a deck differ in size by one row at most."""
        hands = []
        for rng, length, own in self._decks(folds.seed):
            order = rng.permutation(folds.count).astype(code_type(folds.count))
            deck = np.tile(order, length // folds.count + 1)[:length]
            rng.shuffle(deck)
            hands.append(deck[own])
        return np.concatenate(hands)

    def share_out(self, frequencies: Array, folds: Folds) -> tuple[Array, Array, Array]:
        """Split each frequency among the folds at random: each piece's row, fold and frequency."""
        decks, left = list(self._decks(folds.seed)), frequencies.copy()
        pieces = []
        for fold in range(folds.count):
            taken = left
            if fold < folds.count - 1:
                draws = np.concatenate([rng.random(length)[own] for rng, length, own in decks])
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
