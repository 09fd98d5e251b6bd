"""Fit results to a source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from pdcat._errors import listing, warn
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.values import index_of
from pdcat._merging.rule import MergeRule, is_identifier
from pdcat._merging.table import CountTable, check_varies
from pdcat._results.evaluation import Reading
from pdcat._results.grouping import Grouping
from pdcat._results.merged_feature import MergedFeature, group_labels
from pdcat._results.selected_step import SelectedStep
from pdcat._results.selection import Selection
from pdcat._selection.forward import Search
from pdcat._sources.cells import Tally
from pdcat._sources.matrix import Matrix
from pdcat._sources.naming import is_label
from pdcat._sources.options import Options
from pdcat._sources.source import Context, Source


def count_tables(
    source: Source, ordered: bool | None = None
) -> Iterator[tuple[AnyCodebook, CountTable]]:
    """Each feature's table against the target, from one pass."""
    cells = source.count_once(source.features, Context(source.target))
    order = np.argsort(cells.table, kind="stable")
    bounds = np.searchsorted(cells.table[order], np.arange(1, len(source.features)))
    for feature, own in zip(source.features, np.split(order, bounds), strict=True):
        book = source.codebook(feature)
        if ordered and len(book.parts) > 1:
            raise ValueError(f"ordered=True cannot apply to {book.name!r}: a joint has no order.")
        yield book, CountTable.of(cells.take(own), book, ordered)


def merge_features(source: Source, rule: MergeRule) -> list[MergedFeature]:
    """Merge each feature on its own, and warn once of those left with one group by default."""
    features = []
    for book, table in count_tables(source, rule.ordered):
        check_varies(table, source.codebook(source.target))
        groups, pool = rule.apply(table)
        labels = group_labels(book.levels[table.codes], table, groups)
        features.append(MergedFeature(book, table, groups, labels, pool, source.dropna is True))
    single = [f for f in features if rule.validated and len(f.labels) == 1]
    if single:
        identifiers = [f.book.name for f in single if is_identifier(f.table)]
        warn(
            f"Merged into one group: {listing((f.book.name for f in single), 20)}. No split held "
            f"on held-out rows{f' (identifiers: {listing(identifiers)})' if identifiers else ''}. "
            "To merge regardless, pass groups= or threshold=."
        )
    return features


def fit_grouping(source: Source, rule: MergeRule, options: Options, suffix: Any) -> Grouping:
    """Merge the features of a source."""
    label = options.weighting if is_label(options.weighting) else None
    reading = Reading(
        source.codebook(source.target), label, options.survey, options.dropna is False
    )
    return Grouping(merge_features(source, rule), reading, suffix)


def selection_of(search: Search, data: Any) -> Selection:
    """Keep what a finished search found on all the rows."""
    source, steps = search.source, []
    for trial, held_out in zip(search.taken, search.tau_held_out().tolist(), strict=True):
        chain, book = trial.chains[0], source.codebook(trial.variable)
        link = chain.context.path[-1][1]
        steps.append(
            SelectedStep(book, link, trial.seen, chain.shares.T, Tally(trial.layers), held_out)
        )
    target = source.codebook(source.target)
    classes = index_of(target.levels[search.overall.classes].tolist(), target.name)
    columns = [part.name for step in steps for part in step.book.parts]
    layout = data.layout(columns) if isinstance(data, Matrix) else None
    return Selection(steps, classes, search.overall.prior, search.stop_reason, layout)
