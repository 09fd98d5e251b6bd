"""Cross-validate a merge, whose groups have seen the target."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.count_table import sum_rows
from pdcat._merging.default import Evidence
from pdcat._merging.rule import MergeRule, find_groups, weigh_features
from pdcat._sources.source import FOLDS, Context, Folds, Source
from pdcat._stats.criteria import held_out_score
from pdcat._stats.shrinkage import PRIOR_ROWS, shrink
from pdcat._stats.tally import Tally

MOST_FOLDS = 40
MOST_PESSIMISM = 0.0025  # to fit without one of k folds costs about levels / (rows × k) of tau


def held_out_taus_of_merge(source: Source, rule: MergeRule) -> Array:
    """Each feature's tau on held-out rows, when it is merged again without them: (features,)."""
    features, design = weigh_features(source, rule), source.design
    sparsity = max(len(each.table) / each.table.sizes.sum() for each in features)
    most = min(MOST_FOLDS, design.used.sum()) if design and design.clustered else MOST_FOLDS
    count = int(np.clip(sparsity / MOST_PESSIMISM, FOLDS, most))
    contexts = [Context(source.target, fold=fold) for fold in range(count)]
    losses = np.zeros((2, len(features)))
    for cells in source.count(source.features, contexts, Folds(count, 0)):
        for position, evidence in enumerate(features):
            own, table = cells.where(cells.table == position), evidence.table
            side, code = np.divmod(own.column, source.sizes[source.target])
            at = side, table.codes.searchsorted(own.row), table.classes.searchsorted(code)
            sides = own.tally.laid_out(at, (2, *table.mass.shape))
            event = rule.event_of(source.codebook(source.target), table.classes)
            losses[:, position] += _saved_and_whole(evidence, sides, rule, event)
    return held_out_score(*losses)


def _saved_and_whole(evidence: Evidence, sides: Tally, rule: MergeRule, event: int) -> Array:
    """The loss that one fold's merge saves on its held-out rows, and the loss with no groups."""
    codebook, whole, adjusted, p_value = evidence
    seen, held_out = np.flatnonzero(sides.mass[0].any(axis=1)), sides.at(1).map(np.transpose)
    if not len(seen):
        return np.zeros(2)
    table = replace(whole, tally=sides.at(0)).take(seen)
    effects = (adjusted.squares.sum(axis=1) / whole.squares.sum(axis=1))[seen, None]
    inflated = (
        table if (effects == 1).all() else replace(table, tally=table.tally.inflated(effects))
    )
    own = rule.of_feature(codebook.name)
    groups, pool = find_groups(Evidence(codebook, table, inflated, p_value), own, event)
    prior, family = table.prior[:, None], table.family
    shares = np.hstack([shrink(sum_rows(table.mass, groups).T, prior, PRIOR_ROWS), prior])
    group = np.full(len(whole), -1 if pool == UNSEEN else pool)
    group[seen] = groups
    saved = family.criterion.saving(prior, shares[:, group], held_out.mass).sum()
    return np.array([saved, family.deviance(prior, held_out).sum()])
