"""Put features in order, against one target or against each of several labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import check_choice, check_whole
from pdcat._explore.summary import is_nearly_constant
from pdcat._findings.catalogue import Kind
from pdcat._findings.checks import by_reason
from pdcat._findings.log import record
from pdcat._levels.codes import Array, code_type
from pdcat._levels.values import in_order
from pdcat._sources.batches import each_batch
from pdcat._sources.request import Needs
from pdcat._sources.source import Context, Source
from pdcat._stats.association import ASSOCIATIONS, Measure, mutual_info
from pdcat._stats.tables import Margin, Tables, largest_by, ratio
from pdcat._stats.tally import Cells, Tally

Aggregate = str | Callable[[pd.Series], float] | None
MOST_CMIM_PICKS = 2_000
FIRST_CONTENDERS = 512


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
        """The scores, features × labels; which features have support; which are nearly constant."""
        scores, support, constant = [], [], []
        for batch, each_target in each_batch(self.source, self.source.targets.tolist()):
            columns: list[Array] = []
            for tables in each_target:
                if not columns:
                    support.append(tables.supported(min_support))
                    constant.append(self._nearly_constant(batch, tables))
                columns.extend(measure(label) for label in self._split(tables))
            scores.append(np.column_stack(columns))
        scored = np.where(
            self.source.unmeasured[self.source.features, None], np.nan, np.vstack(scores)
        )
        return scored, np.concatenate(support), np.concatenate(constant)

    def _nearly_constant(self, features: Array, tables: Tables) -> Array:
        """As `summary` has it, of neither a tick box nor a sparse column."""
        found = ~self.source.sparse[features]
        if found.any():
            rows = tables.x.sum_cells(tables.cells.rows)
            commonest = largest_by(tables.x.table, rows, tables.count)
            found &= is_nearly_constant(commonest, tables.x.sum_by_table(rows))
            found[found] = [not self.source.codebook(f).is_tick_box for f in features[found]]
        return found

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
        totals = cells.tally.sum_by(levels.of_cell, len(levels.mass))
        order = np.argsort(cells.column, kind="stable")
        bounds = np.searchsorted(cells.column[order], [self.classes, self.classes + 1])
        table, row = np.tile(levels.table, 2), np.tile(levels.code, 2)
        column = np.repeat([0, 1], len(levels.mass))
        for start, stop in bounds.T:
            own = order[start:stop]
            inside = cells.tally.at(own).sum_by(levels.of_cell[own], len(levels.mass))
            both = Tally({name: np.append(totals[name] - v, v) for name, v in inside.items()})
            yield Tables(Cells(both, table, row, column).where(both.filled), tables.count)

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
    codebook, own = source.codebook(source.targets[label]), levels.table == label
    if codebook.tick:
        return float(levels.mass[own & (levels.code == 1)].sum())
    answered = own & (levels.code != source.missing[source.targets[label]])
    answers = codebook.levels[levels.code[answered]]
    if len(answers) > 2:
        raise ValueError(
            f"Several targets must each be yes or no, but {codebook.name!r} has {len(answers)} "
            "classes. Pass it alone, or split it with pd.get_dummies."
        )
    if len(answers) == 1 and codebook.missing_code >= 0 and source.dropna:
        raise ValueError(
            f"The label {codebook.name!r} is either {answers.tolist()[0]!r} or missing. If missing "
            "means no, use .notna() or dropna=False; otherwise leave the label out."
        )
    return (
        float(levels.mass[answered][answers == in_order(answers)[-1]].sum()) if len(answers) else 0
    )


def check_aggregate(aggregate: Any) -> None:
    """Refuse an `aggregate` that is neither a known name nor a function."""
    if not callable(aggregate):
        check_choice("aggregate", aggregate, [None, "mean", "max", "weighted"])


@dataclass(frozen=True)
class RankRule:
    """The arguments of ``rank``, checked."""

    by: str | None = None
    top: int | None = None
    aggregate: Aggregate = None
    min_support: int = 1

    def __post_init__(self) -> None:
        check_choice("by", self.by, [None, *ASSOCIATIONS, "cmim"])
        check_whole("top", self.top)
        check_aggregate(self.aggregate)
        check_whole("min_support", self.min_support, least=0, optional=False)

    @property
    def needs(self) -> Needs:
        """Only tau takes an amount."""
        return Needs().refusing_amounts(self.by not in (None, "tau") or self.aggregate is not None)

    def apply(self, source: Source, *, multilabel: bool) -> pd.Series:
        """Rank the features of a source."""
        by = self.by or ("uc" if "uc" in source.family.measures else "tau")
        if by != "tau":
            source.family.check_classes(f"by={by!r}", 'Pass by="tau".')
        if self.aggregate is not None:
            source.family.check_classes("aggregate=", "Leave it out.")
        labels = Labels.whole(source)
        if multilabel or self.aggregate is not None:
            labels = Labels.each(source, multilabel=multilabel)
        measure = source.family.measures["mutual_info" if by == "cmim" else by]
        per_label, is_supported, is_constant = labels.scores(measure, self.min_support)
        is_identifier = source.identifiers[source.features]
        scores = labels.combine(per_label, self.aggregate)
        order = _best_first(scores)
        order = order[is_supported[order]]
        constant = order[(is_constant & ~is_identifier)[order]]
        identifiers = order[is_identifier[order]]
        order, last = order[~(is_identifier | is_constant)[order]], np.append(constant, identifiers)
        if len(named := identifiers[~source.by_default[source.features[identifiers]]]):
            reasons = by_reason(map(source.codebook, source.features[named]))
            record(Kind.RANKED_LAST(name, reasons=reasons) for name in source.feature_names[named])
        if self.by == "cmim":
            picks, added = self._conditional(labels, source.features[order], per_label[order])
            order = order[picks]
            scores[order] = added
        order = np.append(order, last)[: self.top]
        return pd.Series(scores[order], source.feature_names.take(order), name=by, copy=False)

    def _conditional(self, labels: Labels, features: Array, bounds: Array) -> tuple[Array, Array]:
        """Fleuret's CMIM, on features sorted by `bounds`, their information about each label.

        A score only falls as picks are made. So only the first features, the contenders, are kept
        up to date, and more are let in when the next one's stale score could win.
        """
        wanted = min(self.top or len(features), len(features))
        if wanted > MOST_CMIM_PICKS:
            raise ValueError(
                f'by="cmim" ranks up to {MOST_CMIM_PICKS:,} features, each with a pass over the '
                f"data; this call asks for {wanted:,}. Say how many to keep with top=."
            )
        scores = labels.combine(bounds, self.aggregate).copy()
        picks: list[int] = []
        added: list[float] = []

        def update(positions: Array, given: list[int]) -> None:
            positions = positions[scores[positions] > -np.inf]
            if len(positions) and given:
                information = labels.least_information(
                    features[positions], features[given].tolist()
                )
                bounds[positions] = np.minimum(bounds[positions], information)
                scores[positions] = labels.combine(bounds[positions], self.aggregate)

        # A user's own aggregate might rise as scores fall, so no feature may wait.
        contenders = len(features) if callable(self.aggregate) else FIRST_CONTENDERS
        while len(picks) < wanted:
            best = int(np.round(scores, 12).argmax())
            if best >= contenders:
                update(np.arange(contenders, min(2 * contenders, len(features))), picks)
                contenders *= 2
                continue
            picks.append(best)
            added.append(scores[best])
            scores[best] = -np.inf
            if len(picks) < wanted:
                update(np.arange(min(contenders, len(features))), [best])
        return np.array(picks, np.intp), np.array(added)


def _best_first(scores: Array) -> Array:
    """Scores equal to 12 decimals keep the order of their columns; NaN comes last."""
    # A stable sort of narrow integers is a radix sort, several times faster than one of floats.
    distinct, positions = np.unique(-np.round(scores, 12), return_inverse=True)
    return np.argsort(positions.astype(code_type(len(distinct))), kind="stable")


def label_scores(source: Source, by: str, *, multilabel: bool) -> pd.DataFrame:
    """Features × labels, each label against the rest."""
    source.family.check_classes("A score for each label", 'Use rank(by="tau").')
    labels = Labels.each(source, multilabel=multilabel)
    scores = labels.scores(ASSOCIATIONS[by])[0]
    return pd.DataFrame(scores, source.feature_names, labels.names)
