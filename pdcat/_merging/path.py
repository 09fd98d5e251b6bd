"""Association and reliability along the cuts of the complete-linkage tree."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import pandas as pd

from pdcat._levels.codes import Array
from pdcat._merging.settings import PATH_CUTS, PATH_FOLDS, PRIOR_ROWS
from pdcat._merging.table import CountTable, sum_rows
from pdcat._merging.threshold import Linkage
from pdcat._stats.criteria import BRIER, held_out_score
from pdcat._stats.measures import trade_off
from pdcat._stats.shrinkage import shrink


def merge_path(table: CountTable, thresholds: Iterable[float] | None) -> pd.DataFrame:
    """A row for each threshold; by default, for each at which groups join."""
    tree = Linkage.of(table)
    cuts = _joining_points(tree) if thresholds is None else np.array(list(thresholds), float)
    rows = []
    for threshold in cuts:
        groups = tree.cut(threshold)
        measures = {k: v[0] for k, v in trade_off(table.grouped(groups).tables()).items()}
        rows.append({"threshold": threshold, "groups": int(groups.max()) + 1, **measures})
    path = pd.DataFrame(rows)
    if thresholds is None:
        path = path.drop_duplicates("groups", ignore_index=True)
    return path.assign(tau_held_out=_tau_held_out(table, path["groups"].tolist()))


def _joining_points(tree: Linkage) -> Array:
    heights = np.unique(np.append(tree.heights, 0))
    if len(heights) <= PATH_CUTS:
        return heights
    # Keep every cut near the root, where the choice lies, and ever fewer toward the leaves.
    return heights[np.unique(-np.geomspace(1, len(heights), PATH_CUTS).round().astype(int))]


def _tau_held_out(table: CountTable, counts: list[int]) -> Array:
    """Merge each fold's training rows into each number of groups, and score its other rows."""
    gains, total = np.zeros(len(counts)), 0.0
    for fitted, held_out in table.folds(PATH_FOLDS, np.random.default_rng(0)):
        seen = np.flatnonzero(fitted.mass.sum(axis=1) > 0)
        if not len(seen):
            continue
        tree, prior = Linkage.of(fitted.take(seen)), fitted.prior[:, None]
        total += BRIER.error(prior, held_out.T).sum()
        training, judging = fitted.mass[seen], held_out[seen]
        for cut, groups in enumerate(_cuts_into(tree, counts)):
            shares = shrink(sum_rows(training, groups).T, prior, PRIOR_ROWS)
            gains[cut] += BRIER.saving(prior, shares, sum_rows(judging, groups).T).sum()
    return held_out_score(gains, total)


def _cuts_into(tree: Linkage, counts: list[int]) -> Iterator[Array]:
    """For each count, the lowest cut that leaves no more groups than that."""
    heights = np.unique(np.append(tree.heights, 0)).tolist()
    fewer_groups = cache(lambda height: -int(tree.cut(height).max()) - 1)
    return (tree.cut(heights[bisect_left(heights, -k, key=fewer_groups)]) for k in counts)
