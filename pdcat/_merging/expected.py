"""The counts that as many new rows should have, to judge the cuts of a table on.

Held-out rows judge a cut fairly, but which rows are held out then decides close cases. These are
closed forms of the same idea: each level's shares are estimated from the other rows' evidence.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.runs import running_totals
from pdcat._merging.settings import (
    BAND_LEVELS,
    BLEND_ROWS,
    MOST_FLATTERY,
    MOST_STRENGTH,
    POOL_SIZES,
    PRIOR_ROWS,
    RUN_STRENGTHS,
    STIFFNESSES,
    USUAL_JUMPS,
)
from pdcat._merging.table import CountTable, renumber, shares_of, sum_rows
from pdcat._stats.criteria import BRIER, LEAST_SHARE
from pdcat._stats.shrinkage import shrink
from pdcat._stats.tables import ratio


def expected_of_sets(table: CountTable) -> Array:
    """Shrink each level's shares, as far as predicts best when each row is left out in turn."""
    mass = table.mass.sum(axis=1)
    # Rare levels often differ from common ones, so each is shrunk toward the levels of its size.
    band = renumber(np.searchsorted(POOL_SIZES, table.effective_sizes, side="right"))
    usual = np.bincount(band, mass**2) / np.bincount(band, mass)
    centres = shrink(sum_rows(table.mass, band).T, table.prior[:, None], BAND_LEVELS * usual)
    together = np.zeros(len(table), np.intp)
    shares = table.family.shrink(table.by_class, centres[:, band], together, MOST_STRENGTH)
    return (shares * mass).T


class Smoothed(NamedTuple):
    """One model's class shares for each level."""

    shares: Array
    flattery: Array  # how many times farther off they would be for a row of a cell, without it


def expected_of_runs(table: CountTable) -> Array:
    """Smooth the shares along the order. Rates drift or jump, so this blends a model of each."""
    counts = shares_of(table.mass) * table.effective_sizes[:, None]
    shares = shrink(counts.T, table.prior[:, None], PRIOR_ROWS).T
    if (n := table.in_sequence) > 1:
        row_error = table.variance
        shares[:n] = _blend(counts[:n], _drifting(counts[:n]), _jumping(counts[:n]), row_error)
    return shares * table.mass.sum(axis=1, keepdims=True)


def _blend(counts: Array, first: Smoothed, second: Smoothed, row_error: float) -> Array:
    """The mixture that predicts best when each row is left out, pulled toward half of each."""

    def product(a: Smoothed, b: Smoothed) -> float:
        residuals = 1 - a.shares - b.shares + (a.shares * b.shares).sum(axis=1, keepdims=True)
        return float((counts * residuals * a.flattery * b.flattery).sum())

    between, pull = product(first, second), BLEND_ROWS * row_error
    gaps = np.array([product(second, second), product(first, first)]) - between + pull / 2
    weight = np.clip(ratio(gaps[0], gaps.sum(), 0.5), 0, 1)
    return weight * first.shares + (1 - weight) * second.shares


def _drifting(counts: Array) -> Smoothed:
    """Whittaker's smoother, as stiff as predicts best when each row is left out in turn."""
    from scipy.linalg import eigh_tridiagonal

    rows = counts.sum(axis=1)
    gaps = (rows[1:] + rows[:-1]) / 2
    ties = np.sqrt(gaps.mean() / gaps)  # neighbours with many rows between them may differ more
    diagonal = (np.append(ties, 0) + np.append(0, ties)) / rows
    roughness, waves = eigh_tridiagonal(diagonal, -ties / np.sqrt(rows[1:] * rows[:-1]))
    waves /= np.sqrt(rows)[:, None]
    parts = waves.T @ counts

    def fit(stiffness: float) -> Smoothed:
        damping = 1 / (1 + stiffness * rows.mean() * np.maximum(roughness, 0))
        leverage = waves**2 @ damping  # one row's pull on the shares of its own level
        flattery = 1 / np.maximum(1 - leverage, 1 / MOST_FLATTERY)
        return Smoothed(waves @ (damping[:, None] * parts), flattery[:, None])

    def left_out_error(fitted: Smoothed) -> float:
        return float(BRIER.error(fitted.shares.T, (counts * fitted.flattery**2).T).sum())

    return min(map(fit, STIFFNESSES), key=left_out_error)


def _jumping(counts: Array) -> Smoothed:
    """The mean shares over all ways to cut the levels into runs, weighted by their evidence.

    It is Barry and Hartigan's (1992) product partition model. A run's evidence is how well each of
    its rows is predicted from those before it, and sums over all cuts go forward, then backward.
    """
    from scipy.special import gammaln

    n, prior = len(counts), shares_of(counts.sum(axis=0, keepdims=True) + 0.5)[0]
    start, end = np.triu_indices(n + 1, 1)
    totals = running_totals(counts)
    sums = totals[end] - totals[start]
    rows = sums.sum(axis=1)
    strengths, chances = np.array(RUN_STRENGTHS), np.minimum(np.array(USUAL_JUMPS) / n, 0.5)
    fits = [
        (gammaln(sums + s * prior) - gammaln(s * prior)).sum(axis=1)
        + gammaln(s)
        - gammaln(rows + s)
        for s in strengths
    ]
    lengths = np.log(chances)[:, None] + np.log1p(-chances)[:, None] * (end - start - 1)
    evidence = np.full((len(strengths), len(chances), n + 1, n + 1), -np.inf)
    evidence[..., start, end] = np.array(fits)[:, None] + lengths
    forward, backward = np.zeros((2, *evidence.shape[:-1]))
    for k in range(1, n + 1):
        forward[..., k] = _log_sum(forward[..., :k] + evidence[..., :k, k])
        backward[..., -k - 1] = _log_sum(backward[..., -k:] + evidence[..., -k - 1, -k:])
    # The last run ends without a jump.
    belief = forward[..., start] + evidence[..., start, end] + backward[..., end]
    belief -= np.log(chances)[:, None]
    belief = np.exp(belief - belief.max()).sum(axis=1)

    def by_level(of_runs: Iterable[Array]) -> Array:
        """Sum a value of each run, for each strength, over the runs that hold each level."""
        weighted: Any = sum(b[:, None] * values for b, values in zip(belief, of_runs, strict=True))
        changes = sum_rows(weighted, start, n + 1) - sum_rows(weighted, end, n + 1)
        return np.maximum(changes.cumsum(axis=0)[:-1], LEAST_SHARE)

    totals = by_level((sums + s * prior) / (rows + s)[:, None] for s in strengths)
    # Without one of its rows, a class's share is the harmonic mean of the runs' shares without it.
    inverses = ((rows + s - 1)[:, None] / (np.maximum(sums - 1, 0) + s * prior) for s in strengths)
    shares, left_out = shares_of(totals), totals.sum(axis=1, keepdims=True) / by_level(inverses)
    return Smoothed(shares, np.clip(ratio(1 - left_out, 1 - shares), 1, MOST_FLATTERY))


def _log_sum(logs: Array) -> Array:
    """Several times as fast as SciPy's, on the small arrays of a recursion."""
    top = logs.max(axis=-1)
    return top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))
