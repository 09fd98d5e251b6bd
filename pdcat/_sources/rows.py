"""The rows that a call counts in one piece of a table: their columns, weights and amounts."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from pdcat._levels.amount import Amount
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import Array, blocks, code_type, combine, translate
from pdcat._levels.marks import among
from pdcat._levels.value_counts import FirstValues, ValueCounts
from pdcat._levels.values import UnhashableCellsError, decoded
from pdcat._sources.amount_rows import AmountRows, Extent, parsed_amounts, read_numbers
from pdcat._sources.presence import Presence
from pdcat._sources.request import Column, Given, Plan, columns_of, name_of
from pdcat._sources.source import Weights
from pdcat._sources.units import UnitLabels, check_labels


@dataclass(frozen=True, eq=False)
class UsedRows:
    """The rows of a frame that a call counts: those with a target and some weight."""

    series: Mapping[Column, pd.Series]
    positions: Array | None  # None for all
    length: int
    weights: Weights
    unlabelled: bool = False  # other rows were left out for want of a target
    unexposed: int = 0  # rows with an amount that were left out for having no exposure
    # Columns that were factorized to count their values, and need not be again.
    factorized: dict[Column, tuple[Array, pd.Index]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, piece: pd.DataFrame, columns: Iterable[Column], plan: Plan) -> UsedRows:
        """Read some columns, find the rows, and check their weights."""
        wanted, length = dict.fromkeys(columns), len(piece)
        series = {label: column for label, column in piece.items() if label in wanted}
        series |= {column: column.read(piece) for column in wanted if isinstance(column, Given)}
        series = {column: decoded(values) for column, values in series.items()}
        for column in columns_of(plan.amount) if plan.amount else ():
            series[column] = parsed_amounts(series[column], plan.marks(column))
        used, weights = np.ones(length, bool), Weights()
        for column in plan.required:
            used &= ~plan.marks(column).suited_to(series[column]).gaps(series[column])
        unlabelled = not used.all()
        if plan.weighting is not None:
            values = plan.options.read_weighting(series[plan.weighting], name_of(plan.weighting))
            used &= values > 0
            weights = Weights(values, plan.options.survey)
        rows = cls(series, None, length, weights, unlabelled).where(used)
        return rows if plan.amount is None else rows.with_amounts(plan.amount)

    def where(self, keep: Array) -> UsedRows:
        """The rows that a mask picks."""
        if keep.all():
            return self
        places = np.flatnonzero(keep)
        positions = places if self.positions is None else self.positions[places]
        return replace(
            self, positions=positions, length=len(places), weights=self.weights.take(places)
        )

    def with_amounts(self, amount: Amount) -> UsedRows:
        """Read and check the target's numbers, and leave out the rows of no exposure."""
        amounts, *per = (
            read_numbers(self.column(column), name_of(column), signed=amount.per is None)
            for column in columns_of(amount)
        )
        exposures = None if amount.per is None else per[0] if per else np.ones(self.length)
        rows = replace(self, weights=replace(self.weights, amounts=AmountRows(amounts, exposures)))
        if exposures is None:
            return rows
        unexposed = np.count_nonzero(amounts[exposures == 0])
        unlabelled = self.unlabelled or not exposures.all()
        return replace(rows.where(exposures > 0), unlabelled=unlabelled, unexposed=int(unexposed))

    def extent(self, plan: Plan) -> Extent | None:
        """What it takes to scale the target, if it is a number."""
        if (rows := self.weights.amounts) is None:
            return None
        sums, special = np.zeros(3), plan.marks(plan.required[0]).special
        if rows.exposures is not None:
            weights = np.ones(self.length) if self.weights.values is None else self.weights.values
            sums = np.array([weights.sum(), weights @ rows.exposures, weights @ rows.amounts])
        marked = rows.amounts[among(pd.Index(rows.amounts), special)] if special else np.zeros(0)
        low, high = float(rows.values.min(initial=np.inf)), float(rows.values.max(initial=-np.inf))
        whole = rows.exposures is not None and not (rows.amounts % 1).any()
        highest = self.label(plan.required[0], int(rows.values.argmax())) if self.length else None
        special = tuple(np.unique(marked).tolist())
        return Extent(low, high, sums, self.unexposed, special, whole, highest)

    def label(self, column: Column, row: int) -> Hashable:
        """The index label of one of these rows."""
        position = row if self.positions is None else self.positions[row]
        return self.series[column].index[[position]].tolist()[0]

    def scaled(self, plan: Plan, moments: Array) -> Weights:
        """The weights and any amounts as they are counted, once all the rows have been seen."""
        weights = self.weights.scaled(moments)
        if weights.amounts is None:
            return weights
        variable, with_errors = plan.variables.index(plan.amount), plan.needs.with_errors
        amounts = replace(
            weights.amounts, variable=variable, family=plan.family, with_errors=with_errors
        )
        return replace(weights, amounts=amounts)

    def column(self, column: Column) -> pd.Series:
        """A column's values in these rows."""
        values = self.series[column]
        if self.positions is None:
            return values
        return pd.Series(values.array.take(self.positions), dtype=values.dtype, copy=False)

    def value_counts(self, column: Column, plan: Plan) -> ValueCounts:
        """Count a column's values."""
        rule, marks = plan.bin_rule(column), plan.marks(column)
        values = self.column(column)
        is_text = column in plan.coded_text and isinstance(values.dtype, pd.CategoricalDtype)
        values = _observed(values) if is_text else values
        weights = self.weights
        counts, places = ValueCounts.of(values, rule, marks, weights.values, survey=weights.survey)
        if places is not None:
            narrow = places.astype(code_type(len(counts.values)), copy=False)
            self.factorized[column] = narrow, counts.values
        return replace(counts, categorical=False, marks=marks) if is_text else counts

    def encode(self, column: Column, codebook: Codebook) -> Array:
        """The code of every row, or UNSEEN."""
        if column in self.factorized:
            return codebook.recode(*self.factorized[column])
        return codebook.encode_column(self.column(column))

    def combinations(self, parts: Sequence[Array]) -> tuple[Array, Array]:
        """The observed combinations of some columns of codes, and the rows of each."""
        distinct, places = combine(parts)
        return distinct, np.bincount(places, None if self.weights.survey else self.weights.values)

    def presence(self, sparse: Mapping[int, Column], variables: int) -> Presence | None:
        """Where some sparse columns, given by variable, are present in these rows."""
        if not sparse:
            return None
        columns = {variable: self.series[column] for variable, column in sparse.items()}
        presence = Presence.of_columns(columns, len(next(iter(columns.values()))), variables)
        return presence if self.positions is None else presence.take(self.positions)

    def units(self, plan: Plan) -> UnitLabels:
        """The clusters and strata of all the rows, used or not."""
        labels = {"strata": plan.strata, "clusters": plan.clusters}
        columns = {name: self.series[c] for name, c in labels.items() if c is not None}
        used = np.zeros(len(next(iter(columns.values()))), bool)
        used[slice(None) if self.positions is None else self.positions] = True
        counts = None
        if plan.options.counts is not None:
            counts = plan.options.read_weighting(self.series[plan.weighting], plan.weighting)
            exists = counts > 0  # unlike a weight of 0, a count of 0 is no row at all
            columns = {name: column[exists] for name, column in columns.items()}
            counts, used = counts[exists], used[exists]
        for name, column in columns.items():
            check_labels(column, name, name_of(labels[name]))
        return UnitLabels.of(columns.get("strata"), columns.get("clusters"), counts, used)[0]


def _observed(column: pd.Series) -> pd.Series:
    """A Categorical less its unused categories, found without the sort that pandas makes."""
    codes, categories = column.array.codes, column.dtype.categories
    seen = np.zeros(len(categories) + 1, bool)
    for rows in blocks(len(codes)):
        seen[codes[rows].astype(np.intp)] = True
        if seen[:-1].all():
            return column
    codes = translate(codes, np.cumsum(seen[:-1]) - 1)
    return pd.Series(pd.Categorical.from_codes(codes, categories[seen[:-1]], validate=False))


def first_values_of_targets(
    series: Mapping[Column, pd.Series], plan: Plan
) -> dict[Column, FirstValues]:
    """Look at the whole of each column that could be a tick box."""
    first_values = {}
    for column in plan.possible_ticks:
        first_values[column] = FirstValues((), gaps=False)
        if not reads_as_presence(series[column], column, plan):
            with suppress(UnhashableCellsError):  # counting its values will raise this again
                first_values[column] = FirstValues.of(series[column], plan.marks(column))
    return first_values


def reads_as_presence(values: pd.Series, column: Column, plan: Plan) -> bool:
    """Whether a feature is sparse numbers or booleans, of which only the non-zeros are stored."""
    dtype = values.dtype
    return (
        isinstance(dtype, pd.SparseDtype)
        and column not in plan.target_columns
        and dtype.subtype.kind in "biuf"
        and (pd.isna(dtype.fill_value) or not dtype.fill_value)
    )
