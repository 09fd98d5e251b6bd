"""The counts that as many new rows should have, to judge the cuts of a table on.

Held-out rows judge a cut fairly, but which rows are held out then decides close cases. These are
closed forms of the same idea: each level's shares are estimated from the other rows' evidence.
"""

from __future__ import annotations

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.runs import running_totals
from pdcat._merging.settings import (
    BAND_LEVELS,
    MOST_STRENGTH,
    POOL_SIZES,
    PRIOR_ROWS,
    RUN_STRENGTHS,
    STIFFNESSES,
    USUAL_JUMPS,
)
from pdcat._merging.table import CountTable, renumber, shares_of, sum_rows
from pdcat._stats.criteria import BRIER, LEAST_SHARE
from pdcat._stats.shrinkage import shrink, shrink_to_fit


def expected_of_sets(table: CountTable) -> Array:
    """Shrink each level's shares, as far as predicts best when each row is left out in turn."""
    counts, mass = table.mass.T, table.mass.sum(axis=1)
    # Rare levels often differ from common ones, so each is shrunk toward the levels of its size.
    band = renumber(np.searchsorted(POOL_SIZES, table.effective_sizes, side="right"))
    usual = np.bincount(band, mass**2) / np.bincount(band, mass)
    centres = shrink(sum_rows(table.mass, band).T, table.prior[:, None], BAND_LEVELS * usual)
    together = np.zeros(len(table), np.intp)
    shares = shrink_to_fit(counts, table.squares.T, centres[:, band], together, MOST_STRENGTH)
    return (shares * mass).T


def expected_of_runs(table: CountTable) -> Array:
    """Smooth the shares along the order. Rates drift or jump, so this averages a model of each."""
    counts = shares_of(table.mass) * table.effective_sizes[:, None]
    shares = shrink(counts.T, table.prior[:, None], PRIOR_ROWS).T  # for the missing level
    if n := table.in_sequence:
        shares[:n] = (_drifting(counts[:n]) + _jumping(counts[:n])) / 2
    return shares * table.mass.sum(axis=1, keepdims=True)


def _drifting(counts: Array) -> Array:
    """Whittaker's smoother, as stiff as predicts best when each level is left out in turn."""
    from scipy.linalg import eigh_tridiagonal

    rows = counts.sum(axis=1)
    if len(rows) == 1:
        return shares_of(counts)
    gaps = (rows[1:] + rows[:-1]) / 2
    ties = np.sqrt(gaps.mean() / gaps)  # neighbours with many rows between them may differ more
    diagonal = (np.append(ties, 0) + np.append(0, ties)) / rows
    roughness, waves = eigh_tridiagonal(diagonal, -ties / np.sqrt(rows[1:] * rows[:-1]))
    waves /= np.sqrt(rows)[:, None]
    parts = waves.T @ counts

    def fit(stiffness: float) -> tuple[float, Array]:
        damping = 1 / (1 + stiffness * rows.mean() * np.maximum(roughness, 0))
        shares, leverage = waves @ (damping[:, None] * parts), waves**2 @ damping
        # `leverage` is one row's pull on its own level, which leaving it out undoes.
        errors = BRIER.error(shares.T, counts.T) / np.maximum(1 - leverage, LEAST_SHARE) ** 2
        return errors.sum(), shares

    return min(map(fit, STIFFNESSES), key=lambda fitted: fitted[0])[1]


def _jumping(counts: Array) -> Array:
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
    belief = np.exp(belief - belief.max()).sum(axis=1) / (rows + strengths[:, None])
    weighted = belief.sum(axis=0)[:, None] * sums + (strengths @ belief)[:, None] * prior
    changes = sum_rows(weighted, start, n + 1) - sum_rows(weighted, end, n + 1)
    return shares_of(np.maximum(changes.cumsum(axis=0)[:-1], 0))


def _log_sum(logs: Array) -> Array:
    """Several times as fast as SciPy's, on the small arrays of a recursion."""
    top = logs.max(axis=-1)
    return top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))
