"""Score features for each label, and combine the scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import check_choice
from pdcat._levels.codes import Array
from pdcat._levels.values import in_order
from pdcat._measures.association import Measure, mutual_info
from pdcat._measures.tables import Margin, Tables, ratio
from pdcat._selection.measuring import each_batch, identifiers
from pdcat._sources.cells import Cells, sum_by
from pdcat._sources.source import Context, Source

Aggregate = str | Callable[[pd.Series], float] | None


@dataclass(frozen=True, eq=False)
class Labels:
    """What features are scored against: whole target columns, or each class against the rest."""

    source: Source
    names: pd.Index | None
    frequencies: Array
    classes: Array | None  # the codes to set against the rest, if the one target is split

    @classmethod
    def whole(cls, source: Source) -> Labels:
        """The target as it is."""
        return cls(source, None, np.ones(1), None)

    @classmethod
    def each(cls, source: Source, *, multilabel: bool) -> Labels:
        """Each of several yes/no columns, or each class of one target."""
        tables = Tables(source.count_once(source.targets, Context()), len(source.targets))
        levels = tables.x
        if multilabel:
            yes = [_yes_mass(source, i, levels) for i in range(len(source.targets))]
            return cls(source, source.names(source.targets).rename("label"), np.array(yes), None)
        known = (levels.code != source.missing[source.target]) | (source.dropna is False)
        names = source.codebook(source.target).levels[levels.code[known]]
        return cls(source, names, levels.mass[known], levels.code[known])

    def scores(self, measure: Measure, min_support: int = 0) -> tuple[Array, Array, Array]:
        """Return the scores, features × labels, and which have support and are identifiers."""
        scores, support, flags = [], [], []
        for batch, each_target in each_batch(self.source, self.source.targets.tolist()):
            columns: list[Array] = []
            for tables in each_target:
                if not columns:
                    support.append(tables.supported(min_support))
                    flags.append(identifiers(self.source, batch, tables))
                columns.extend(measure(label) for label in self._split(tables))
            scores.append(np.column_stack(columns))
        return np.vstack(scores), np.concatenate(support), np.concatenate(flags)

    def least_information(self, features: Array, given: Sequence[int]) -> Array:
        """The least that each feature tells of each label beside any one `given` feature."""
        source = self.source
        contexts = [Context(t, (source.unmerged(g),)) for g in given for t in source.targets]
        width = max(context.width(source.sizes) for context in contexts)
        parts = []
        for batch in source.batches(features, width):
            information = []
            for context, cells in zip(contexts, source.count(batch, contexts), strict=True):
                groups, classes = context.groups, context.classes(source.sizes)
                if source.dropna is True:
                    cells = cells.where(
                        cells.column // classes != source.missing[context.path[0][0]]
                    )
                for tables in self._split(Tables.by_group(cells, len(batch), groups, classes)):
                    mass = tables.x.total.reshape(-1, groups)
                    bits = np.nan_to_num(mutual_info(tables)).reshape(-1, groups)
                    information.append(ratio((mass * bits).sum(axis=1), mass.sum(axis=1)))
            parts.append(np.reshape(information, (len(given), -1, len(batch))).min(axis=0).T)
        return np.vstack(parts)

    def _split(self, tables: Tables) -> Iterator[Tables]:
        """The tables of each label."""
        if self.classes is None:
            yield tables
            return
        cells, levels = tables.cells, tables.x
        totals = sum_by(levels.of_cell, cells.layers, len(levels.mass))
        order = np.argsort(cells.column, kind="stable")
        bounds = np.searchsorted(cells.column[order], [self.classes, self.classes + 1])
        table, row = np.tile(levels.table, 2), np.tile(levels.code, 2)
        column = np.repeat([0, 1], len(levels.mass))
        for start, stop in bounds.T:
            inside = np.zeros_like(totals)
            inside[:, levels.of_cell[order[start:stop]]] = cells.layers[:, order[start:stop]]
            both = Cells(np.hstack([totals - inside, inside]), table, row, column)
            yield Tables(both.where(both.layers.min(axis=0) > 0), tables.count)

    def combine(self, scores: Array, aggregate: Aggregate) -> Array:
        """One score for each feature. Labels that never vary, and so score NaN, are left out."""
        if aggregate is None and scores.shape[1] == 1:
            return scores[:, 0]
        if callable(aggregate):
            table = pd.DataFrame(scores, columns=self.names).dropna(axis=1, how="all")
            return np.array(table.apply(aggregate, axis=1), float)
        if aggregate == "max":
            return np.fmax.reduce(scores, axis=1)
        weights = ~np.isnan(scores) * (self.frequencies if aggregate == "weighted" else 1.0)
        return ratio(np.nansum(scores * weights, axis=1), weights.sum(axis=1), np.nan)


def _yes_mass(source: Source, label: int, levels: Margin) -> float:
    """Check that one of several targets is yes or no, and weigh its yes: True, 1 or "yes"."""
    book, own = source.codebook(source.targets[label]), levels.table == label
    answered = own & (levels.code != source.missing[source.targets[label]])
    answers = book.levels[levels.code[answered]]
    if len(answers) > 2:
        raise ValueError(
            f"Several targets must each be yes or no, but {book.name!r} has {len(answers)} "
            "classes. Pass it alone, or split it with pd.get_dummies."
        )
    if len(answers) == 1 and own.sum() == 2 and source.dropna:
        raise ValueError(
            f"The label {book.name!r} is either {answers.tolist()[0]!r} or missing. If missing "
            "means no, use .notna() or dropna=False; otherwise leave the label out."
        )
    return (
        float(levels.mass[answered][answers == in_order(answers)[-1]].sum()) if len(answers) else 0
    )


def check_aggregate(aggregate: Any) -> None:
    """Refuse an `aggregate` that is neither a known name nor a function."""
    if not callable(aggregate):
        check_choice("aggregate", aggregate, [None, "mean", "max", "weighted"])
