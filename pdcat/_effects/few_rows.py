"""Judge a table of few rows, such as an actuary's rating cells, by all its columns at once.

The test of one column counts what the others explain as noise, and its statistic cannot exceed the
number of rows. So it misses effects that are plain once all the columns are fitted.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdcat._effects.model import Column, Model, Quadratic
from pdcat._effects.projection import project
from pdcat._levels.codes import Array
from pdcat._sources.linear import Losses
from pdcat._stats.amounts import Amounts

FEW_ROWS = 100  # effective ones, allowing for uneven exposures
TOO_FEW_FOR_DISPERSION = 10  # rows
ORDERED_BLOCKS = 5  # of an ordered column in the test, so that some residuals are left


class JointFit(NamedTuple):
    """All the columns, fitted by maximum likelihood."""

    loss: Quadratic  # near that fit
    p_value: float


def has_few_rows(model: Model) -> bool:
    """Whether the target is an amount or a rate in a few independent rows."""
    source, sums = model.source, model.overall.tally
    if not isinstance(source.family, Amounts) or source.design is not None or not model.columns:
        return False
    return bool(sums.mass.sum() ** 2 / sums["scatter_mass"].sum() <= FEW_ROWS)


def known_dispersion(model: Model) -> float | None:
    """Poisson's, for whole counts in so few rows that their residuals cannot estimate it."""
    dispersion = model.source.family.dispersion_of_counts
    if dispersion is None or model.rows > TOO_FEW_FOR_DISPERSION or model.source.design:
        return None
    return float(dispersion * model.overall.squares.sum() / model.mass[0])


def fit_all_columns(model: Model) -> JointFit:
    """Fit all the columns, and test them against none by the analysis of deviance.

    With k effects and n rows, the statistic (D₀ - D) / (k φ) is F(k, n - k - 1), or χ² / k if the
    dispersion φ is known. Otherwise φ is the larger of the estimates from the deviance D, which is
    too low for rare events, and from the squared residuals, which is too low for uneven rows.
    """
    from scipy.special import chdtrc, fdtrc

    free = [c._replace(limits=replace(c.limits, trend=None)) for c in model.columns]
    blocks, members = replace(model, columns=free).grouped([*map(_blocks, free)])
    if len(blocks.terms) > 2 * FEW_ROWS:  # no residual would be left
        return JointFit(model.expand(model.null_effects), 1.0)
    effects = project(blocks, blocks.null_effects, np.zeros(len(blocks.terms))).effects
    both = np.column_stack([blocks.null_effects, effects])[None]
    null, deviance = blocks.add_up(Losses, both)[0]["loss"]
    rank = np.linalg.matrix_rank(blocks.expand(blocks.null_effects).hessian.toarray())
    left = model.rows - rank
    loss = model.expand(members @ effects, rank / model.rows if left > 0 else 0)
    if model.known_dispersion is not None:
        return JointFit(loss, float(chdtrc(rank - 1, (null - deviance) / loss.dispersion)))
    if left < 1:
        return JointFit(loss, 1.0)
    dispersion = max(deviance / left, loss.dispersion)
    return JointFit(loss, float(fdtrc(rank - 1, left, (null - deviance) / (rank - 1) / dispersion)))


def _blocks(column: Column) -> Array:
    table = column.table
    if not table.ordered:
        return np.arange(len(table))
    return table.in_blocks(table.quantile_blocks(ORDERED_BLOCKS))[1]
