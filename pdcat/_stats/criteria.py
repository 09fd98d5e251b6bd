"""What a prediction of class shares is judged by. Arrays have the classes on the first axis.

A measure is the part of a loss that a feature removes: tau of squared error, lambda of misses, and
Theil's U of log loss.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdcat._levels.codes import Array
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Tally

LEAST_SHARE = 1e-12  # keeps a logarithm finite, and a product of shares above zero


@dataclass(frozen=True)
class Criterion:
    """A loss, for a row of each class, of predicting some class shares."""

    loss: Callable[[Array], Array]

    def error(self, shares: Array, counts: Array) -> Array:
        """The loss of each column of shares on its counted rows."""
        return (self.loss(shares) * counts).sum(axis=0)

    def saving(self, before: Array, after: Array, counts: Array) -> Array:
        """How much less the shares `after` lose on those rows than the shares `before`."""
        return ((self.loss(before) - self.loss(after)) * counts).sum(axis=0)


def _miss(shares: Array) -> Array:
    is_guess = shares == shares.max(axis=0)
    return 1 - is_guess / is_guess.sum(axis=0)  # tied classes split the guess


BRIER = Criterion(lambda shares: 1 - 2 * shares + (shares**2).sum(axis=0))
LOG_LOSS = Criterion(lambda shares: -np.log(np.maximum(shares, LEAST_SHARE)))
CRITERIA = {"tau": BRIER, "lam": Criterion(_miss), "theils_u": LOG_LOSS}


def scatter(shares: Array, tally: Tally) -> Array:
    """Σ w² |y - shares|² over the rows, from (columns, ...) arrays."""
    return beyond(BRIER.error(shares, tally["scatter_mass"]), tally["scatter_saturated"])


def beyond(error: Array, saturated: Array) -> Array:
    """An error less the (columns, ...) part that no prediction removes, and less rounding."""
    rest = error - saturated.sum(axis=0)
    return np.where(rest > 1e-13 * np.abs(error), rest, 0)


def held_out_score(saved: Any, baseline: Any) -> Array:
    """`tau_held_out`: the share of the fitted overall shares' Brier error that a fit saves.

    Both are sums over rows that the fit never saw; each caller holds rows out in its own way.
    """
    return ratio(saved, baseline, np.nan)


def ward_cost(size: Array, other: Array, distance: Array) -> Array:
    """Ward's (1963) n m / (n + m) d², for groups of these sizes and this squared distance apart.

    It is the squared error that joining them adds: exactly what the numerator of tau loses.
    """
    return size * other / (size + other + np.finfo(float).tiny) * distance


def stability_index(then: Array, now: Array) -> float:
    """The population stability index, Σ (now − then) ln(now / then). Half a row fills a gap."""
    used = (then > 0) | (now > 0)
    then, now = (np.where(v > 0, v, 0.5)[used] / max(v.sum(), 0.5) for v in (then, now))
    return float((now - then) @ np.log(now / then))
