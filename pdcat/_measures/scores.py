"""Losses of predicted class shares. A measure is the part of a loss that a feature removes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdcat._levels.codes import Array


def squared_error(shares: Array) -> Array:
    """The Brier score of a row of each class, with the classes on the first axis."""
    return 1 - 2 * shares + (shares**2).sum(axis=0)


def miss(shares: Array) -> Array:
    """Whether guessing the likeliest class misses a row of each class; ties split the guess."""
    is_guess = shares == shares.max(axis=0)
    return 1 - is_guess / is_guess.sum(axis=0)


def surprise(shares: Array) -> Array:
    """The log loss of a row of each class, in nats."""
    return -np.log(np.maximum(shares, 1e-12))


LOSSES: dict[str, Callable[[Array], Array]] = {
    "tau": squared_error,
    "lam": miss,
    "theils_u": surprise,
}
