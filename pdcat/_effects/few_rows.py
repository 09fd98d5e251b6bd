"""Judge a table of few rows, such as an actuary's rating cells, by all its columns at once.

The test of one column counts what the others explain as noise, and its statistic cannot exceed the
number of rows. So it misses effects that are plain once all the columns are fitted.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdcat._effects.derivatives import Losses
from pdcat._effects.model import Model, Quadratic
from pdcat._effects.projection import project
from pdcat._levels.codes import Array

FEW_ROWS = 100  # effective ones, allowing for uneven exposures
SATURABLE_ROWS = 10  # in so few, every level stays apart in the test, even if no residual is left
ORDERED_BLOCKS = 5  # in more, an ordered column has up to so many
LEAST_FREEDOM = 5  # with fewer residual degrees, whole counts are Poisson's unless that is rejected
POISSON_ALPHA = 0.001


class JointFit(NamedTuple):
    """All the columns, fitted by maximum likelihood."""

    loss: Quadratic  # near that fit; its model holds any known dispersion
    p_value: float  # NaN if the rows allow no test


def has_few_rows(model: Model) -> bool:
    """Whether the target is an amount or a rate in a few independent rows."""
    source, sums = model.source, model.overall.tally
    if source.family.has_classes or source.design is not None or not model.columns:
        return False
    return bool(sums.mass.sum() ** 2 / sums["scatter_mass"].sum() <= FEW_ROWS)


def fit_all_columns(null: Quadratic) -> JointFit:
    """Fit all the columns, and test them against none by the analysis of deviance.

    With k effects and n rows, the statistic (D₀ - D) / (k φ) is F(k, n - k - 1), or χ² / k if the
    dispersion φ is Poisson's. Otherwise φ is the larger of the estimates from the deviance D, which
    is too low for rare events, and from the squared residuals, which is too low for uneven rows.
    """
    from scipy.special import chdtrc, fdtrc

    model = null.model
    free = [c._replace(limits=replace(c.limits, trend=None)) for c in model.columns]
    blocks, members = replace(model, columns=free).grouped(_blocks(model))
    if not len(model.columns) + 1 < len(blocks.terms) <= 4 * FEW_ROWS:
        return JointFit(null, 1.0)
    effects = project(blocks, blocks.null_effects, np.zeros(len(blocks.terms))).effects
    both = np.column_stack([blocks.null_effects, effects])[None]
    total, deviance = blocks.add_up(Losses, both)[0]["loss"]
    rank = np.linalg.matrix_rank((members.T @ null.hessian @ members).toarray())
    left, explained = model.rows - rank, (total - deviance) / (rank - 1)
    if poisson := _poissons_dispersion(model, deviance, left):
        loss = replace(model, known_dispersion=poisson).expand(members @ effects)
        return JointFit(loss, float(chdtrc(rank - 1, (total - deviance) / poisson)))
    if left < 1:
        return JointFit(null, np.nan)
    loss = model.expand(members @ effects, rank / model.rows)
    dispersion = max(deviance / left, loss.dispersion)
    return JointFit(loss, float(fdtrc(rank - 1, left, explained / dispersion)))


def _poissons_dispersion(model: Model, deviance: float, left: float) -> float | None:
    """That of independent events, if the amounts may count them and too few residuals are left."""
    from scipy.special import chdtrc

    dispersion = model.source.family.dispersion_of_counts
    if dispersion is None or left >= LEAST_FREEDOM:
        return None
    dispersion *= model.overall.squares.sum() / model.mass[0]
    if left >= 1:
        return dispersion if chdtrc(left, deviance / dispersion) > POISSON_ALPHA else None
    # Many columns of noise would saturate any small table.
    return dispersion if model.rows <= SATURABLE_ROWS or len(model.columns) == 1 else None


def _blocks(model: Model) -> list[Array]:
    """Each column's levels in the test. Ordered ones are joined to leave half the rows free."""
    tables = [column.table for column in model.columns]
    if model.rows <= SATURABLE_ROWS:
        return model.ungrouped
    spare = model.rows / 2 - sum(len(table) - 1 for table in tables if not table.ordered)
    count = int(np.clip(1 + spare / max(sum(t.ordered for t in tables), 1), 2, ORDERED_BLOCKS))
    return [
        table.in_blocks(table.quantile_blocks(count))[1] if table.ordered else apart
        for table, apart in zip(tables, model.ungrouped, strict=True)
    ]
