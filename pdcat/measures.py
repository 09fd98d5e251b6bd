"""The measures on ready count tables, such as ``pd.crosstab(feature, target)``."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdcat._levels.codes import Array
from pdcat._stats import association as measures
from pdcat._stats.tables import Tables

__all__ = [
    "concentration",
    "conditional_entropy",
    "cramers_v",
    "entropy",
    "gini_reliability",
    "lam",
    "mutual_info",
    "omega",
    "phi",
    "tau",
    "theils_u",
    "uc",
]


def tau(table: ArrayLike) -> Any:
    """Goodman and Kruskal's tau: the error removed from proportional guesses at the target.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.tau([[30, 10], [10, 30]]), 3)
    0.25
    """
    return _apply(measures.tau, table)


def lam(table: ArrayLike) -> Any:
    """Goodman and Kruskal's lambda: the error removed from modal guesses at the target.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.lam([[30, 10], [10, 30]]), 3)
    0.5
    """
    return _apply(measures.lam, table)


def omega(table: ArrayLike) -> Any:
    """Omega, ΣΣ p(x,y)²/p(x): how often a proportional guess is right, given the feature.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.omega([[30, 10], [10, 30]]), 3)
    0.625
    """
    return _apply(measures.omega, table)


def gini_reliability(table: ArrayLike) -> Any:
    """E(Gini(X|Y)). Smaller is more reliable.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.gini_reliability([[30, 10], [10, 30]]), 3)
    0.375
    """
    return _apply(measures.gini_reliability, table)


def mutual_info(table: ArrayLike) -> Any:
    """The mutual information I(X;Y), in bits.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.mutual_info([[30, 10], [10, 30]]), 3)
    0.189
    """
    return _apply(measures.mutual_info, table)


def conditional_entropy(table: ArrayLike) -> Any:
    """The entropy H(Y|X) that the feature leaves in the target, in bits.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.conditional_entropy([[30, 10], [10, 30]]), 3)
    0.811
    """
    return _apply(measures.conditional_entropy, table)


def uc(table: ArrayLike) -> Any:
    """The uncertainty coefficient I(X;Y) / H(X), over the entropy of the feature.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.uc([[30, 10], [10, 30]]), 3)
    0.189
    """
    return _apply(measures.uc, table)


def theils_u(table: ArrayLike) -> Any:
    """Theil's U, I(X;Y) / H(Y), over the entropy of the target.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.theils_u([[30, 10], [10, 30]]), 3)
    0.189
    """
    return _apply(measures.theils_u, table)


def cramers_v(table: ArrayLike, *, corrected: bool = False) -> Any:
    """Cramér's V, with no continuity correction.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with the feature down and the target across; or a stack of such tables.
    corrected : bool
        Use Bergsma's correction for the bias of small samples.

    Returns
    -------
    float, or an array for a stack

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.cramers_v([[30, 10], [10, 30]]), 3)
    0.5
    """
    return _apply(partial(measures.cramers_v, corrected=corrected), table)


def entropy(table: ArrayLike) -> Any:
    """The entropy H(X) of the feature, in bits.

    Parameters
    ----------
    table : array or DataFrame
        Counts of the levels, or a table with the levels down.

    Returns
    -------
    float

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.entropy([2, 1, 1]), 3)
    1.5
    """
    return _apply(measures.entropy, table, margin=True)


def concentration(table: ArrayLike) -> Any:
    """The sum of the squared shares of the feature's levels.

    Parameters
    ----------
    table : array or DataFrame
        Counts of the levels, or a table with the levels down.

    Returns
    -------
    float

    Examples
    --------
    >>> from pdcat import measures
    >>> round(measures.concentration([2, 1, 1]), 3)
    0.375
    """
    return _apply(measures.concentration, table, margin=True)


def phi(table: ArrayLike) -> Any:
    """The distance phi between the class shares of every two levels. Not the phi coefficient.

    Parameters
    ----------
    table : array or DataFrame
        Counts, with up to 10,000 levels down and the target across.

    Returns
    -------
    array or DataFrame
        Levels × levels, of the same kind as `table`. A level with no rows has NaN.

    Examples
    --------
    >>> from pdcat import measures
    >>> measures.phi([[30, 10], [10, 30]]).round(3)
    array([[0.  , 0.25],
           [0.25, 0.  ]])
    """
    counts = _counts(table, dimensions=(2,))
    measures.check_phi_size(len(counts), "table")
    with np.errstate(invalid="ignore"):
        matrix = measures.phi(counts)
    if isinstance(table, pd.DataFrame):
        return pd.DataFrame(matrix, table.index, table.index, copy=False)
    return matrix


def _apply(measure: measures.Measure, table: ArrayLike, *, margin: bool = False) -> Any:
    counts = _counts(table, dimensions=(1, 2) if margin else (2, 3))
    if counts.ndim == 3:
        return measure(Tables.of_array(counts))
    return float(measure(Tables.of_array(counts.reshape(1, len(counts), -1)))[0])


def _counts(table: Any, dimensions: tuple[int, ...]) -> Array:
    try:
        counts = np.asarray(table, float)
    except (TypeError, ValueError) as error:
        raise TypeError(
            "table must hold counts, as from pd.crosstab. For rows of data, use df.catassoc."
        ) from error
    if counts.ndim not in dimensions:
        allowed = " or ".join(map(str, dimensions))
        raise ValueError(f"table must have {allowed} dimensions; its shape is {counts.shape}.")
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise ValueError("table must hold counts, 0 or more. For empty cells, use .fillna(0).")
    if not counts.any():
        raise ValueError("table is empty: it needs a count above 0.")
    if isinstance(table, pd.DataFrame) and _has_totals(table, counts):
        raise ValueError(
            f"table ends in a row and a column of totals, {table.index[-1]!r}. "
            "Build it with margins=False."
        )
    return counts


def _has_totals(table: pd.DataFrame, counts: Array) -> bool:
    return (
        min(counts.shape) > 2
        and isinstance(table.index[-1], str)
        and table.index[-1] == table.columns[-1]
        and np.allclose(counts[:-1].sum(axis=0), counts[-1])
        and np.allclose(counts[:, :-1].sum(axis=1), counts[:, -1])
    )
