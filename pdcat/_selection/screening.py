"""Cheap looks at very many candidates, or pairs of them, to find the few worth a trial."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pdcat._levels.codes import Array, split
from pdcat._measures.shrinkage import held_out_saving
from pdcat._measures.tables import Tables
from pdcat._sources.source import Context, Source

MOST_CANDIDATES = 500
MOST_PAIRED_COLUMNS = 64  # 2,016 pairs
MOST_PAIRED_LEVELS = 32
MOST_PAIRED_CELLS = 20_000_000


def promising(source: Source, context: Context, candidates: Array) -> Array:
    """The candidates that add most within the groups so far, if there are too many to try all."""
    if len(candidates) <= MOST_CANDIDATES:
        return candidates
    groups, classes, savings = context.groups, context.classes(source.sizes), []
    for batch in source.batches(candidates, groups * classes):
        tables = Tables.by_group(source.count_once(batch, context), len(batch), groups, classes)
        savings.append(held_out_saving(tables, groups))
    best = np.argsort(-np.concatenate(savings), kind="stable")[:MOST_CANDIDATES]
    return candidates[np.sort(best)]


def promising_pairs(source: Source, context: Context, candidates: Array, rows: float) -> Array:
    """Pairs of the first candidates, a row each, by what they add together; best first."""
    groups, classes = context.groups, context.classes(source.sizes)
    candidates = candidates[source.sizes[candidates] <= MOST_PAIRED_LEVELS][:MOST_PAIRED_COLUMNS]
    sizes = source.sizes[candidates]
    cells = np.minimum(np.outer(sizes, sizes) * groups * classes, rows)
    candidates = candidates[np.tril(cells, -1).sum(axis=1).cumsum() <= MOST_PAIRED_CELLS]
    if len(candidates) < 2:
        return np.zeros((0, 2), np.intp)
    contexts = [
        replace(context, path=(*context.path, source.unmerged(first, groups)))
        for first in candidates[:-1]
    ]
    savings = []
    for place, counted in enumerate(source.count(candidates[1:], contexts)):
        later = counted.where(counted.table >= place)
        rest, code = split(later.column, classes)
        group, level = split(rest, sizes[place])
        joint = replace(later, row=later.row * sizes[place] + level, column=group * classes + code)
        tables = Tables.by_group(joint, len(candidates) - 1, groups, classes)
        savings.append(held_out_saving(tables, groups)[place:])
    pairs = candidates[np.column_stack(np.triu_indices(len(candidates), 1))]
    return pairs[np.argsort(-np.concatenate(savings), kind="stable")]
