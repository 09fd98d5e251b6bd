"""Share the explained variance among columns, as Lindeman, Merenda and Gold (1980) do.

A column's part is what it adds by least squares to the columns before it, on average over all
their orders. That is its Shapley value (Grömping 2007).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import comb

import numpy as np

from pdcat._effects.model import JITTER, Quadratic
from pdcat._levels.codes import Array
from pdcat._progress import counted
from pdcat._stats.tables import ratio

EXACT_COLUMNS = 12  # with more that have groups, the orders are sampled
MOST_STACKED_CELLS = 30_000_000  # likewise; it takes hundreds of groups
ORDERS = 200  # each is also taken in reverse


def shapley_shares(null: Quadratic, groups: Sequence[Array]) -> Array:
    """Each column's share, given its groups and the loss near the overall mean."""
    terms, members = null.model.terms.grouped(groups)
    # Every score has the same products but for a factor, and their sums of squares add up.
    entries, terms = terms.positions, replace(terms, scores=1)
    products = (members.T @ null.hessian @ members)[entries[0]][:, entries[0]].toarray()
    scale = np.sqrt(products.diagonal())
    products -= np.outer(products[0], products[0]) / products[0, 0]
    # Without each column's first group, and scaled so that one jitter suits all the terms.
    used = np.setdiff1d(np.arange(1, len(terms)), [span.start for span in terms.spans])
    gram = (products / np.outer(scale, scale))[np.ix_(used, used)] + JITTER * np.eye(len(used))
    right = ((members.T @ null.gradient)[entries] / scale).T[used]
    sizes, parts = np.array([own.max() for own in groups]), np.zeros(len(groups))
    if (split := np.flatnonzero(sizes)).size:
        cells = 2.0 ** np.arange(len(split)) * sizes[split][::-1].cumsum()[::-1] ** 2
        is_small = len(split) <= EXACT_COLUMNS and cells.max() <= MOST_STACKED_CELLS
        method = _over_subsets if is_small else _over_orders
        parts[split] = method(gram, right, sizes[split])
    return ratio(parts, parts.sum())


def _over_subsets(gram: Array, right: Array, sizes: Array) -> Array:
    """Σ (R(S + j) - R(S)) / (p C(p - 1, |S|)) over the subsets S that lack column j."""
    p = len(sizes)
    explained = _explained(gram, right, sizes).reshape((2,) * p).T
    weights = np.array([1 / (p * comb(p - 1, size)) for size in range(p)])
    weights = weights[np.indices((2,) * (p - 1)).sum(axis=0, dtype=int)]
    return np.array([(np.diff(explained, axis=j).squeeze(j) * weights).sum() for j in range(p)])


def _explained(gram: Array, right: Array, sizes: Array) -> Array:
    """The sum of squares R of every subset: those without the last column, then those with it.

    Each column doubles a stack of what the subsets so far leave of the later columns' equations.
    """
    scores, explained = right.shape[1], np.zeros(1)
    left = np.hstack([gram, right])[None]
    for k in sizes:
        counted()
        solved = np.linalg.solve(left[:, :k, :k], left[:, :k, k:])
        added = (left[:, :k, -scores:] * solved[:, :, -scores:]).sum(axis=(1, 2))
        explained = np.append(explained, explained + np.maximum(added, 0))
        left = np.vstack([left[:, k:, k:], left[:, k:, k:] - left[:, k:, :k] @ solved])
    return explained


def _over_orders(gram: Array, right: Array, sizes: Array) -> Array:
    """The same from a sample of orders. In each, the terms add (L⁻¹ right)², with L Lᵀ = gram."""
    from scipy.linalg.lapack import dtrtrs

    owner, rng = np.arange(len(sizes)).repeat(sizes), np.random.default_rng(0)
    added = np.zeros(right.shape)
    for ranks in (rng.permutation(len(sizes)) for _ in range(ORDERS)):
        counted()
        for order in (forward := np.argsort(ranks[owner]), forward[::-1]):
            factor = np.linalg.cholesky(gram.take(order, 0).take(order, 1))
            added[order] += dtrtrs(factor, right[order], lower=True)[0] ** 2
    parts = np.bincount(owner, added.sum(axis=1))
    twins = _twins(gram, owner)
    return twins @ parts / twins.sum(axis=1) / (2 * ORDERS)


def _twins(gram: Array, owner: Array) -> Array:
    """Which columns have the same groups, so that all their canonical correlations are 1."""
    whitening = np.linalg.inv(np.linalg.cholesky(gram * (owner[:, None] == owner)))
    members = np.eye(owner.max() + 1)[owner]
    overlap = members.T @ (whitening @ gram @ whitening.T) ** 2 @ members
    return np.isclose(overlap, np.maximum.outer(*[overlap.diagonal()] * 2), rtol=1e-6)
