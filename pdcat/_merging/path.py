"""Association and reliability along a path of merges: the threshold's, or that of ``groups=``."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits
from pdcat._merging.count_table import CountTable, check_varies, count_tables, shares_of, sum_rows
from pdcat._merging.engine import best_cuts, best_groups_of_each_number
from pdcat._merging.runs import EXACT_LEVELS
from pdcat._merging.threshold import Linkage
from pdcat._merging.ward import reassign
from pdcat._sources.batches import allowing_for_clusters, check_enough_clusters
from pdcat._sources.source import FOLDS, Context, Folds, Source
from pdcat._stats.association import trade_off
from pdcat._stats.criteria import held_out_score
from pdcat._stats.shrinkage import PRIOR_ROWS, shrink
from pdcat._stats.tables import Tables
from pdcat._stats.tally import Tally

PATH_CUTS = 100  # more rows than a plot can show apart
BEST_PATH_GROUPS = 40  # each number of groups is a search of its own

# Given the levels to merge: the block that each stays in throughout, and cuts of those blocks.
Cuts = tuple[Array, Iterable[Array]]


def merge_path(
    source: Source, thresholds: Iterable[float] | None, method: str | None
) -> pd.DataFrame:
    """A row for each cut of a source's one feature. Special values stay apart, uncounted."""
    method = method or ("threshold" if source.family.has_classes else "best")
    if method == "threshold":
        source.family.check_classes("The path of threshold=", 'Pass method="best".')
    check_enough_clusters(source)
    [(codebook, table)] = count_tables(allowing_for_clusters(source))
    check_varies(table, source.codebook(source.target))
    is_free = ~np.isin(table.codes, codebook.special_codes)
    if not is_free.any():
        raise ValueError(f"Every value of {codebook.name!r} is special, so none can merge.")
    free, path = table.take(np.flatnonzero(is_free)), {}
    cuts: Iterable[Array]
    if method == "best":
        blocks, block = _equal_levels_joined(free)
        cuts = best_groups_of_each_number(blocks, BEST_PATH_GROUPS)[::-1]
    else:
        tree = Linkage.of(free)
        path["threshold"] = (
            _joining_points(tree) if thresholds is None else np.array(thresholds, float)
        )
        block, cuts = _of_profiles(tree, path["threshold"])
    grouped = _grouper(table.tally, is_free, block)
    rows = []
    for groups in cuts:
        measures = trade_off(Tables.of_tally(grouped(groups).at(None)), table.family.measures)
        rows.append({"groups": int(groups.max()) + 1, **{k: v[0] for k, v in measures.items()}})
    frame = pd.DataFrame(path | pd.DataFrame(rows).to_dict("series"))
    if thresholds is None:
        frame = frame.drop_duplicates("groups", ignore_index=True)
    merge_again = partial(
        _best_cuts_into if method == "best" else _cuts_into, frame["groups"].tolist()
    )
    return frame.assign(tau_held_out=_tau_held_out(_folds(source, table), is_free, merge_again))


def _grouper(tally: Tally, is_free: Array, block: Array) -> Callable[[Array], Tally]:
    """A function from a cut of the blocks to the sums of its groups, then of the other levels."""
    blocks, others = tally.map(lambda sums: sum_rows(sums[is_free], block)), tally.at(~is_free)
    return lambda cut: Tally.join(np.vstack, [blocks.map(lambda v: sum_rows(v, cut)), others])


def _joining_points(tree: Linkage) -> Array:
    heights = np.unique(np.append(tree.heights, 0))
    if len(heights) <= PATH_CUTS:
        return heights
    # Keep every cut near the root, where the choice lies, and ever fewer toward the leaves.
    return heights[np.unique(-np.geomspace(1, len(heights), PATH_CUTS).round().astype(int))]


def _of_profiles(tree: Linkage, thresholds: Iterable[float]) -> Cuts:
    """Levels with one profile never part, so even an identifier has few blocks."""
    first = np.unique(tree.profile, return_index=True)[1]
    return tree.profile, (tree.cut(threshold)[first] for threshold in thresholds)


def _cuts_into(counts: list[int], table: CountTable) -> Cuts:
    """For each count, the lowest cut that leaves no more groups than that."""
    tree = Linkage.of(table)
    heights = np.unique(np.append(tree.heights, 0)).tolist()
    fewer_groups = cache(lambda height: -int(tree.cut(height).max()) - 1)
    return _of_profiles(tree, (heights[bisect_left(heights, -k, key=fewer_groups)] for k in counts))


def _equal_levels_joined(table: CountTable) -> tuple[CountTable, Array]:
    """Of very many nominal levels, take those of equal shares as one; and each level's new row."""
    if table.ordered or len(table) <= EXACT_LEVELS:
        return table, np.arange(len(table))
    profile = np.unique(shares_of(table.mass).round(12), axis=0, return_inverse=True)[1].ravel()
    return table.grouped(profile), profile


def _best_cuts_into(counts: list[int], table: CountTable) -> Cuts:
    blocks, block = _equal_levels_joined(table)
    cuts = [cut for cut in best_cuts(blocks, Limits(max(counts))) if cut is not None]
    if not table.ordered:
        cuts = [reassign(blocks, cut) for cut in cuts]
    return block, (cuts[min(count, len(cuts)) - 1] for count in counts)


def _folds(source: Source, table: CountTable) -> Iterator[tuple[CountTable, Tally]]:
    """Each fold's training table, and its held-out sums.

    The rows of a class are alike, so its counts can be dealt. Amounts must be counted again.
    """
    if table.family.has_classes:
        for fitted, held_out in table.folds(FOLDS, np.random.default_rng(0)):
            yield fitted, Tally(mass=held_out)
        return
    contexts = [Context(source.target, fold=fold) for fold in range(FOLDS)]
    for cells in source.count(source.features, contexts, Folds(FOLDS, 0)):
        side, column = np.divmod(cells.column, 2)
        positions = side, np.searchsorted(table.codes, cells.row), column
        sides = cells.tally.laid_out(positions, (2, *table.mass.shape))
        yield replace(table, tally=sides.at(0)), sides.at(1)


def _tau_held_out(
    folds: Iterable[tuple[CountTable, Tally]], is_free: Array, merge: Callable[[CountTable], Cuts]
) -> Array:
    """Merge each fold's training rows again, and score its other rows."""
    saved, baseline = [], 0.0
    for fitted, held_out in folds:
        seen, family, prior = fitted.mass.any(axis=1), fitted.family, fitted.prior[:, None]
        if not (seen & is_free).any():
            continue
        block, cuts = merge(fitted.take(np.flatnonzero(seen & is_free)))
        baseline += family.deviance(prior, held_out.map(np.transpose)).sum()
        training, judging = (
            _grouper(Tally(mass=v.mass[seen]), is_free[seen], block) for v in (fitted, held_out)
        )
        shares = ((shrink(training(cut).mass.T, prior, PRIOR_ROWS), cut) for cut in cuts)
        saved.append(
            [family.criterion.saving(prior, s, judging(c).mass.T).sum() for s, c in shares]
        )
    return held_out_score(np.sum(saved, axis=0), baseline).round(14) + 0.0  # one group gives 0
