"""Open a pandas frame as a source. Other back ends read their partitions with these steps."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.log import record
from pdcat._levels.amount import Amount
from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.codes import Array, blocks, combine, translate
from pdcat._levels.diagnosis import Diagnosis
from pdcat._levels.joint import Joint
from pdcat._levels.marks import Marks, among
from pdcat._levels.reading import codebook_of
from pdcat._levels.value_counts import FirstValues, ValueCounts
from pdcat._levels.values import BOOLEANS, UnhashableCellsError, decoded, index_of
from pdcat._sources.amounts import AmountRows, Extent, read_numbers
from pdcat._sources.design import UnitLabels, check_labels
from pdcat._sources.kernel import CodedRows
from pdcat._sources.presence import Presence, holds_values
from pdcat._sources.repeats import copied_rows
from pdcat._sources.request import Column, Given, Options, Plan, columns_of, name_of
from pdcat._sources.row_checks import RowChecks
from pdcat._sources.source import Counter, Source, Weights
from pdcat._stats.families import CLASSES
from pdcat._stats.sampling import Design

LEAST_EFFECTIVE_SHARE = 1 / 20


@dataclass(frozen=True, eq=False)
class UsedRows:
    """The rows of a frame that a call counts: those with a target and some weight."""

    series: Mapping[Column, pd.Series]
    positions: Array | None  # None for all
    length: int
    weights: Weights
    unlabelled: bool = False  # other rows were left out for want of a target
    unexposed: int = 0  # rows with an amount that were left out for having no exposure

    @classmethod
    def among(cls, series: Mapping[Column, pd.Series], length: int, plan: Plan) -> UsedRows:
        """Find the rows, and check their weights."""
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
        weights, options = self.weights.scaled(moments), plan.options
        if weights.amounts is None:
            return weights
        variable = plan.variables.index(plan.amount)
        amounts = replace(
            weights.amounts,
            variable=variable,
            family=options.family,
            with_errors=options.with_errors,
        )
        return replace(weights, amounts=amounts)

    def column(self, column: Column) -> pd.Series:
        """A column's values in these rows."""
        values = self.series[column]
        if self.positions is None:
            return values
        return pd.Series(values.array.take(self.positions), dtype=values.dtype, copy=False)

    def value_counts(self, column: Column, plan: Plan) -> tuple[ValueCounts, Array | None]:
        """Count a column's values; see `ValueCounts.of`."""
        rule, marks = plan.bin_rule(column), plan.marks(column)
        values = self.column(column)
        is_text = column in plan.coded_text and isinstance(values.dtype, pd.CategoricalDtype)
        values = _observed(values) if is_text else values
        weights = self.weights
        counts, places = ValueCounts.of(values, rule, marks, weights.values, survey=weights.survey)
        return replace(counts, categorical=False, marks=marks) if is_text else counts, places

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

    def units(self, plan: Plan) -> tuple[UnitLabels, Array]:
        """Return the clusters and strata of all the rows, used or not, and each used row's unit."""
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
        units, unit_of_row = UnitLabels.of(
            columns.get("strata"), columns.get("clusters"), counts, used
        )
        return units, unit_of_row[used]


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


def read_columns(frame: pd.DataFrame, columns: Iterable[Column]) -> dict[Column, pd.Series]:
    """The whole of some columns."""
    wanted = dict.fromkeys(columns)
    series = {label: column for label, column in frame.items() if label in wanted}
    series |= {column: column.read(frame) for column in wanted if isinstance(column, Given)}
    return {column: decoded(values) for column, values in series.items()}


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


def with_ticks(plan: Plan, first_values: Mapping[Column, FirstValues]) -> Plan:
    """The plan, once it is known which targets are tick boxes."""
    ticks = {column: first.values[0] for column, first in first_values.items() if first.is_tick_box}
    return replace(plan, ticks=ticks) if ticks else plan


def column_codebook(counts: ValueCounts, column: Column, plan: Plan) -> Codebook:
    """A column's levels, or a tick box's two classes."""
    if column in plan.ticks:
        book = Codebook.of_tick_box(name_of(column), plan.ticks[column], counts.marks)
    else:
        book = codebook_of(counts)
    if (fitted := plan.options.books.get(column)) is not None:
        values = fitted.values if fitted.binned else book.values
        book = replace(book, values=values, binned=fitted.binned, diagnosis=Diagnosis())
    return replace(book, single=counts.single, from_folders=column in plan.in_folders)


def with_family(plan: Plan, extent: Extent | None) -> Plan:
    """The plan, once the scale of an amount is known."""
    if plan.amount is None or extent is None or plan.options.family is not None:
        return plan
    names = [*map(name_of, columns_of(plan.amount))]
    if plan.weighting is not None and name_of(plan.weighting) in names[1:]:
        record([Kind.EXPOSURE_AS_WEIGHT(names[1])])
    family = extent.family(names, is_rate=plan.amount.per is not None)
    return replace(plan, options=replace(plan.options, family=family))


def amount_codebook(plan: Plan) -> Codebook:
    """An amount has a code for each of its two columns: the ends of its scale."""
    family = plan.options.family
    assert family is not None
    ends = pd.Index([family.low, family.low + family.span])
    return replace(_amount_columns(plan)[0], values=ends)


def _amount_columns(plan: Plan) -> list[Codebook]:
    """The name and the marks for gaps of an amount's column, and of any exposure's."""
    return [
        Codebook(name_of(column), pd.Index([]), marks=Marks(plan.marks(column).missing))
        for column in (columns_of(plan.amount) if plan.amount else ())
    ]


def check_some_rows(rows: int, plan: Plan) -> None:
    """Refuse to measure nothing."""
    if not rows:
        exposures = columns_of(plan.amount)[1:] if plan.amount else ()
        needs = [f"a value for {name_of(c)!r}" for c in plan.required if c not in exposures]
        needs += [f"{name_of(c)!r} above 0" for c in (*exposures, plan.weighting) if c is not None]
        reason = f", or none has {' and '.join(needs)}" if needs else ""
        raise ValueError(f"There are no rows to count: the data is empty{reason}.")


def uneven_weights(rows: int, moments: Array, options: Options) -> Iterator[Finding]:
    """For a call that weighs evidence: whether a few rows carry most of the survey weight."""
    effective = moments[0] ** 2 / moments[1]  # Kish's sample size
    if options.evidence and options.survey and effective < LEAST_EFFECTIVE_SHARE * rows:
        yield Kind.UNEVEN_WEIGHTS(rows=rows, effective=effective)


def presence_codebook(name: Any) -> Codebook:
    """The two levels of a sparse column."""
    return Codebook(name, BOOLEANS, presence=True)


def open_frame(
    frame: pd.DataFrame, features: Any, target: Any, options: Options, beside: Sequence[Any] = ()
) -> Source:
    """Encode the columns that a call names, each once."""
    plan = Plan.of(frame.columns, frame.index, features, target, options, beside)
    return read_frame(frame, plan, excluded=options.excluded(frame.columns))


def read_frame(frame: pd.DataFrame, plan: Plan, excluded: Collection[Hashable] = ()) -> Source:
    """The same, given the plan. Rows that differ only in the `excluded` columns are copies."""
    source = read_rows(*find_rows(read_columns(frame, plan.all_columns), len(frame), plan))
    if not plan.options.watches_for_copies:
        return source
    if plan.options.copies_later:
        return replace(source, copies=partial(copied_rows, frame, excluded))
    record(copied_rows(frame, excluded))
    return source


def find_rows(series: Mapping[Column, pd.Series], length: int, plan: Plan) -> tuple[UsedRows, Plan]:
    """Return the rows that count, and the plan with its tick boxes, whose gaps count too."""
    plan = with_ticks(plan, first_values_of_targets(series, plan))
    return UsedRows.among(series, length, plan), plan


def read_rows(rows: UsedRows, plan: Plan) -> Source:
    """Encode the used rows."""
    check_some_rows(rows.length, plan)
    books, codes, unreadable = _encode_columns(rows, plan)
    plan = with_family(plan.without(unreadable), rows.extent(plan))
    codebooks: list[AnyCodebook] = []
    columns, sparse = {}, {}
    for number, variable in enumerate(plan.variables):
        if variable is plan.amount:
            codebooks.append(amount_codebook(plan))
            columns[number] = np.zeros(rows.length, np.int8)
            continue
        if isinstance(variable, Joint):
            parts = [
                codes[c] if c in codes else books[c].encode(rows.column) for c in variable.columns
            ]
            joint = joint_codebook(variable, books, *rows.combinations(parts), plan)
            codebooks.append(joint)
            columns[number] = joint.join(parts)
            continue
        codebooks.append(books[variable])
        if variable in codes:
            columns[number] = codes[variable]
        else:
            sparse[number] = variable
    design = None
    if plan.has_design:
        units, columns[len(codebooks)] = rows.units(plan)
        design = units.design(unit=len(codebooks))
    presence = rows.presence(sparse, len(codebooks) + plan.has_design)
    record(
        map(
            Kind.SPARSE_VALUES,
            [name_of(c) for c in sparse.values() if holds_values(rows.series[c])],
        )
    )
    moments = rows.weights.moments()
    record(uneven_weights(rows.length, moments, plan.options))
    weights = rows.scaled(plan, moments)
    return assemble(
        plan,
        codebooks,
        lambda sizes: CodedRows(rows.length, columns, sizes, weights, presence, design=design),
        design,
        unlabelled=rows.unlabelled,
    )


def _encode_columns(
    rows: UsedRows, plan: Plan
) -> tuple[dict[Column, Codebook], dict[Column, Array], list[Column]]:
    """Return the codebooks, the codes of all but sparse columns, and the unreadable columns."""
    books, codes, unreadable = {}, {}, []
    for column in plan.columns:
        if reads_as_presence(rows.series[column], column, plan):
            books[column] = presence_codebook(column)
            continue
        try:
            counts, places = rows.value_counts(column, plan)
        except UnhashableCellsError:
            if column not in plan.optional:
                raise
            unreadable.append(column)
            continue
        book = books[column] = column_codebook(counts, column, plan)
        if places is None:
            codes[column] = book.encode_column(rows.column(column))
        else:
            codes[column] = book.recode(places, counts.values)
    return RowChecks.of(rows.series, plan, is_first=True).applied(books, plan), codes, unreadable


def reads_as_presence(values: pd.Series, column: Column, plan: Plan) -> bool:
    """Whether a feature is sparse numbers or booleans, of which only the non-zeros are stored."""
    dtype = values.dtype
    return (
        isinstance(dtype, pd.SparseDtype)
        and column not in plan.target_columns
        and dtype.subtype.kind in "biuf"
        and (pd.isna(dtype.fill_value) or not dtype.fill_value)
    )


def joint_codebook(
    joint: Joint, books: Mapping[Column, Codebook], combinations: Array, rows: Array, plan: Plan
) -> JointCodebook:
    """The codebook of a joint given its observed combinations and the rows of each."""
    dropna = plan.dropna
    whole_only = dropna is True or (bool(dropna) and joint in plan.targets)
    parts = [books[column] for column in joint.columns]
    return JointCodebook.of(joint.name, parts, combinations, rows, whole_only=whole_only)


def assemble(
    plan: Plan,
    books: Sequence[AnyCodebook],
    counter: Callable[[Array], Counter],
    design: Design | None = None,
    *,
    unlabelled: bool,
) -> Source:
    """Describe the variables. `counter` makes the back end, given their numbers of codes."""
    number = {variable: i for i, variable in enumerate(plan.variables)}
    if design is not None:
        books = [*books, Codebook("unit", pd.RangeIndex(len(design.stratum)))]
    sizes = np.array([max(len(book), 1) for book in books])
    return Source(
        counter(sizes),
        codebook=books.__getitem__,
        sizes=sizes,
        missing=np.array([book.missing_code for book in books]),
        identifiers=np.array([book.diagnosis.identifier for book in books]),
        features=np.array([number[feature] for feature in plan.features], np.intp),
        feature_names=index_of(map(name_of, plan.features), name="feature"),
        targets=np.array([number[target] for target in plan.targets], np.intp),
        dropna=plan.dropna,
        beside=np.array([number[variable] for variable in plan.beside], np.intp),
        design=design,
        derived_target=bool(plan.options.derived),
        unlabelled=unlabelled,
        exposure=next(iter(_amount_columns(plan)[1:]), None),
        derived_exposure=plan.has_derived_exposure,
        survey=plan.options.survey,
        tallied=plan.options.counts is not None,
        family=plan.options.family or CLASSES,
    )
