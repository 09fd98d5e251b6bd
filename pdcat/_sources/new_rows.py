"""Count new rows in the groups of a fit."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import pandas as pd

from pdcat._errors import listing, quoted
from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.checks import gaps_as_answers
from pdcat._findings.log import gathering, record
from pdcat._levels.amount import Amount
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import UNSEEN, Array, combine
from pdcat._levels.folders import as_fitted
from pdcat._levels.marks import Marks
from pdcat._sources.amount_rows import AmountRows, in_two_columns, parsed_amounts, read_numbers
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.labels import locate
from pdcat._sources.opening import attached, computed, open_source
from pdcat._sources.request import Column, Given, Options, columns_of, name_of, read_targets
from pdcat._sources.row_checks import header_rows, rows_by_gap
from pdcat._sources.source import Weights
from pdcat._stats.amounts import Amounts
from pdcat._stats.tally import Cells, Tallied, Tally

# Gives the rows of a piece their keys, (rows, k) whole numbers that settle what a fit predicts of
# them, and says which have a level that the fit never saw.
Placer: TypeAlias = Callable[[pd.DataFrame], tuple[Array, Array]]

MOST_PERIODS = 5_000
NO_CLASS = -2
_ONE = "pdcat: per=1"  # stands for the column of a constant exposure


@dataclass(frozen=True, eq=False)
class Counted(Tallied):
    """The non-empty cells into which one fit put some rows."""

    period: Array  # the place of their value of `by`
    code: Array  # of the class: UNSEEN for a new one, or NO_CLASS
    is_new: Array
    keys: Array  # (cells, k)
    has_weights: bool  # the rows had the fit's column of counts or weights

    @property
    def group(self) -> Array:
        """The first key, which for most fits is the row's group, or UNSEEN."""
        return self.keys[:, 0]

    def take(self, cells: Any) -> Counted:
        """Some cells, by position or by mask."""
        fields = {name: getattr(self, name)[cells] for name in ("period", "code", "is_new", "keys")}
        return replace(self, tally=self.tally.at(cells), **fields)

    def columns(self, classes: Array) -> Array:
        """Each cell's place among the fitted classes; any other class comes after them."""
        place = pd.Index(classes).get_indexer(self.code)
        return np.where(place < 0, len(classes), place)

    def weights_by_group(self, groups: int) -> Array:
        """The weight in each of the first groups, and then in all the others or none."""
        group = np.where((self.group == UNSEEN) | (self.group >= groups), groups, self.group)
        return np.bincount(group, self.tally.weights, groups + 1)

    def by_group(self, groups: int, classes: Array) -> Tally:
        """Groups × classes, of the rows that have both."""
        known = self.take((self.group != UNSEEN) & np.isin(self.code, classes))
        cell = known.group * len(classes) + known.columns(classes)
        tally = known.tally.sum_by(cell, groups * len(classes))
        if self.weighted and len(known.group):
            # As in a fit, the weights add up to the effective number of the rows with a target.
            labelled = self.take(self.code != NO_CLASS)
            tally = tally.rescaled(labelled.mass.sum() / labelled.squares.sum())
        return tally.map(lambda values: values.reshape(groups, -1))

    def has_uncounted(self, classes: Array) -> bool:
        """Whether `by_group` leaves out rows for a level or a class that the fit never saw."""
        lost = (self.is_new & (self.group == UNSEEN)) | ~np.isin(self.code, classes)
        return bool((lost & (self.code != NO_CLASS)).any())


def count_rows(
    placers: Sequence[Placer],
    codebooks: Sequence[AnyCodebook],
    reading: FittedTarget,
    data: Dataset,
    target: Any = None,
    by: Any = None,
    *,
    target_needed: bool = False,
    cuts_by: bool = False,
) -> tuple[list[Counted], pd.Index]:
    """Place the rows and count them, in one pass. Returns each fit's cells, and the values of `by`.

    `codebooks` are those that the fits read, so that a large table need give no other columns.
    With `cuts_by`, many numbers in `by` are cut into bins.
    """
    if not placers:
        return [], pd.Index([False])
    data = data.laid_out(None)
    data, targets = _targets_named(data, target, reading)
    data, by_columns = _columns_named(data, by, "by", 1)
    parts = [part for codebook in [reading.target, *codebooks] for part in codebook.parts]
    periods = {column: _periods(data, column, parts, cuts=cuts_by) for column in by_columns}
    wanted = [*(part.name for part in parts), *targets, *map(name_of, targets), *periods]
    wanted += [reading.weighting, *_amount_columns(reading, targets)]
    labels = set(data.columns.tolist())
    columns = [c for c in dict.fromkeys(wanted) if isinstance(c, Given) or c in labels]
    in_folders = [part for part in parts if part.name in data.in_folders]

    counter = _PieceCounter(placers, reading, targets, periods, in_folders)
    found = data.reduce(columns, counter.count, _pooled)
    has_weights = reading.weighting is not None and reading.weighting in labels
    if not found.moments[0]:
        reason = f", or none has {reading.weighting!r} above 0" * has_weights
        raise ValueError(f"There are no rows to count: the data is empty{reason}.")
    counted = [_in_cells(own, reading, found.moments, has_weights) for own in found.cells]
    _check_classes(reading, counted[0], needed=target_needed, given=bool(targets))
    record([*found.findings, *_row_findings(found, reading, targets)])

    seen = np.unique(counted[0].period)
    values = periods[by_columns[0]].levels[seen] if periods else pd.Index([False])
    return [replace(own, period=seen.searchsorted(own.period)) for own in counted], values


def count_population(
    placers: Sequence[Placer],
    codebooks: Sequence[AnyCodebook],
    reading: FittedTarget,
    data: Dataset,
) -> list[Counted]:
    """Count the rows of a fit as `evaluate` will, with a target or without."""
    no_target = Codebook("pdcat: no such column", pd.Index([]))
    data = data.laid_out(
        data.layout([part.name for codebook in codebooks for part in codebook.parts])
    )
    return count_rows(placers, codebooks, replace(reading, target=no_target), data)[0]


class _Found(NamedTuple):
    """What some pieces hold."""

    cells: list[tuple[Array, Tally]]  # of each fit: (period, class, is new, keys…), and their sums
    moments: Array  # the sum of the weights, and of their squares
    unexposed: int  # rows with an amount and no exposure
    gaps: Array  # see `rows_by_gap`, for a target that was made from a column
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class _PieceCounter:
    """All that a worker needs to count one piece of the new rows."""

    placers: Sequence[Placer]
    reading: FittedTarget
    targets: list[Column]  # as given; none for the fit's own columns
    periods: Mapping[Column, Codebook]
    in_folders: Sequence[Codebook]

    def count(self, piece: pd.DataFrame, number: int) -> _Found:
        """Count the rows by period, class and each fit's keys."""
        if self.reading.had_header and not number:
            piece = piece.iloc[header_rows(piece, piece.columns) :]
        period = np.zeros(len(piece), np.int8)
        for column, codebook in self.periods.items():
            period = codebook.encode_column(_read(column, piece))
        piece = piece.copy(deep=False)
        for codebook in self.in_folders:
            piece[codebook.name] = as_fitted(piece[codebook.name], codebook)
        codes, weights, unexposed = self._outcomes(piece)
        rows = np.ones(len(piece)) if weights.values is None else weights.values
        rows = np.sign(rows) if weights.survey else rows  # that each stands for
        used = np.flatnonzero(rows)
        weights, cells = weights.take(used), []
        contexts, context = combine([period[used], codes[used] - NO_CLASS])
        with gathering() as findings:
            for keys, is_new in (place(piece) for place in self.placers):
                distinct, cell = combine([context, is_new[used], *keys[used].T])
                labels = np.column_stack([contexts[distinct[:, 0]], distinct[:, 1:]])
                cells.append((labels, weights.tally(cell, len(distinct))[1]))
        findings += self._new_classes(piece, used[codes[used] == UNSEEN])
        moments = weights.moments() if weights.survey else np.full(2, len(used))
        return _Found(cells, moments, int(rows @ unexposed), self._gaps(piece, rows), findings)

    def _new_classes(self, piece: pd.DataFrame, rows: Array) -> list[Finding]:
        """Name the classes of some rows, which the fit never saw."""
        if not len(rows):
            return []
        target = self.reading.target
        columns = [
            _read(c, piece).iloc[rows] for c in self.targets or [p.name for p in target.parts]
        ]
        new = columns[0] if len(columns) == 1 else pd.Series(zip(*columns, strict=True))
        facts = {"new": listing(new.drop_duplicates(), 4), "classes": listing(target.levels, 4)}
        return [Kind.OTHER_CLASSES(target.name, **facts)]

    def _outcomes(self, piece: pd.DataFrame) -> tuple[Array, Weights, Array]:
        """Each row's class, what it adds to the sums, and whether it lacks only its exposure."""
        weights = self._weights(piece)
        if self.reading.family.has_classes:
            return _classes(self.reading, self.targets, piece), weights, np.zeros(len(piece), bool)
        codes, amounts, unexposed = _amounts(self.reading, self.targets, piece)
        return codes, replace(weights, amounts=amounts), unexposed

    def _weights(self, piece: pd.DataFrame) -> Weights:
        if (name := self.reading.weighting) is None or name not in piece.columns:
            return Weights()
        return Weights(
            self.reading.options(name).read_weighting(piece[name], name), self.reading.survey
        )

    def _gaps(self, piece: pd.DataFrame, rows: Array) -> Array:
        [given] = self.targets if len(self.targets) == 1 else [None]
        if not isinstance(given, Given) or given.name not in piece.columns:
            return np.zeros(5)
        marks = self.reading.target.parts[0].marks
        return rows_by_gap(given.read(piece), _read(given.name, piece), marks, rows)


def _pooled(*parts: _Found) -> _Found:
    cells = []
    for own in zip(*(part.cells for part in parts), strict=True):
        distinct, cell = combine(list(np.vstack([labels for labels, _ in own]).T))
        tally = Tally.join(np.concatenate, [tally for _, tally in own])
        cells.append((distinct, tally.sum_by(cell, len(distinct))))
    return _Found(
        cells,
        np.sum([part.moments for part in parts], axis=0),
        sum(part.unexposed for part in parts),
        np.sum([part.gaps for part in parts], axis=0),
        [*{each.kind: each for part in parts for each in part.findings}.values()],
    )


def _in_cells(
    counted: tuple[Array, Tally], reading: FittedTarget, moments: Array, has_weights: bool
) -> Counted:
    """Scale any survey weights, and share each cell of an amount between its two columns."""
    labels, tally = counted
    cell, code = np.arange(len(labels)), labels[:, 1] + NO_CLASS
    if not reading.family.has_classes:
        halves = in_two_columns(Cells(tally, 0 * cell, cell, 0 * cell))
        tally, cell = halves.tally, halves.row
        code = np.where(code[cell] == NO_CLASS, NO_CLASS, halves.column)
    if reading.survey and has_weights and moments[1]:
        tally = tally.rescaled(moments[0] / moments[1])
    labels = labels[cell]
    return Counted(tally, labels[:, 0], code, labels[:, 2] > 0, labels[:, 3:], has_weights)


def _row_findings(found: _Found, reading: FittedTarget, targets: list[Any]) -> Iterator[Finding]:
    names = [*map(name_of, _amount_columns(reading, targets))]
    yield from gaps_as_answers([(names[0], reading.target.parts[0].marks, found.gaps)])
    if found.unexposed:
        yield Kind.UNEXPOSED(names[-1], rows=found.unexposed, amount=quoted(names[0]))


def _periods(data: Dataset, by: Column, fitted: Sequence[Codebook], *, cuts: bool) -> Codebook:
    """The values of `by`, in their order. Without `cuts`, text comes as it first appears."""
    with gathering():  # it only labels the rows of the result
        options = Options(dropna=False, bins={name_of(by): None})
        if cuts:
            own = next((p for p in fitted if p.name == by), Codebook(by, pd.Index([])))
            bins: Any = {by: own.cuts} if own.binned and len(own.cuts) else "auto"
            options = Options(None, None, False, bins, [*own.marks.missing], [*own.marks.special])
        codebook = open_source(data, [by], None, options).codebook(0)
    if len(codebook) > MOST_PERIODS:
        raise ValueError(
            f"by has {len(codebook):,} values, and the limit is {MOST_PERIODS:,}. "
            'Cut it into periods first, as with .dt.to_period("M").'
        )
    [own] = codebook.parts
    if cuts or own.ordered or own.values.inferred_type != "string" or _sorts_in_time(own.values):
        return own
    is_text = hasattr(data, "text_among") and by in data.text_among([by])  # Parquet's comes coded
    codes = data.reduce([by], partial(_codes_in_turn, by, own, is_text), _joined)
    order = pd.unique(np.append(codes, np.arange(own.in_sequence)))
    return replace(own, values=own.values[order[(order >= 0) & (order < own.in_sequence)]])


def _sorts_in_time(texts: pd.Index) -> bool:
    """Whether texts differ only in the digits of one number, or of a date with its year first."""
    shape, *others = {re.sub(r"\d", "0", text) for text in texts}
    return not others and bool(re.fullmatch(r"\D*(0+\D*|0000\D.*)", shape))


def _codes_in_turn(by: Column, own: Codebook, is_text: bool, piece: pd.DataFrame, _: int) -> Array:
    """The codes as they first appear; none of a Categorical, which has its own order."""
    column = _read(by, piece)
    codes = pd.unique(own.encode_column(column))
    return codes if is_text or column.dtype != "category" else codes[:0]


def _joined(*parts: Array) -> Array:
    return pd.unique(np.concatenate(parts))


def _targets_named(data: Dataset, target: Any, reading: FittedTarget) -> tuple[Dataset, list[Any]]:
    """The same as `_columns_named`, of a target, which must be of the fit's kind."""
    if not isinstance(target, Amount):
        return _columns_named(data, target, "target", len(reading.target.parts))
    if reading.family.has_classes:
        raise ValueError(
            f"target is an amount, but the fit read {reading.target.name!r} as classes. Pass the "
            "column itself, or fit again with pdcat.amount."
        )
    if (target.per is not None) != reading.family.has_exposure:
        cure = "Give per= too" if reading.family.has_exposure else "Leave per= out"
        kind = "a rate" if reading.family.has_exposure else "a mean"
        raise ValueError(
            f"The fit predicts {kind} of {reading.target.name!r}. {cure}, as for the fit."
        )
    data, columns = _columns_named(data, target, "target", len(target.parts))
    return data, columns + [_ONE] * (reading.family.has_exposure and len(columns) == 1)


def _columns_named(
    data: Dataset, value: Any, argument: str, parts: int
) -> tuple[Dataset, list[Any]]:
    """The table with any values of an argument, and the columns that it names or holds."""
    data, value = attached(data, computed(data, value, argument), argument)
    variables = read_targets(value, data.index, argument)
    if variables and [len(columns_of(variable)) for variable in variables] != [parts]:
        shape = "one column" if parts == 1 else f"a joint of {parts} columns, as in the fit"
        raise ValueError(f"{argument} must be {shape}.")
    return data, list(columns_of(variables[0])) if variables else []


def _read(column: Any, frame: pd.DataFrame) -> pd.Series:
    if isinstance(column, str) and column == _ONE:
        return pd.Series(1.0, frame.index)
    if isinstance(column, Given):
        return column.read(frame)
    return frame.iloc[:, locate(frame.columns, [column])[0]]


def _classes(reading: FittedTarget, targets: list[Any], frame: pd.DataFrame) -> Array:
    """The fit's code for each row's class: UNSEEN for a new class, or NO_CLASS."""
    codebook = reading.target
    labels = [part.name for part in codebook.parts]
    if not targets and not all(label in frame.columns for label in labels):
        return np.full(len(frame), NO_CLASS)
    columns = [_read(column, frame) for column in targets or labels]
    parts = zip(columns, codebook.parts, strict=True)
    columns = [as_fitted(column, part) if part.from_folders else column for column, part in parts]
    codes = codebook.encode(dict(zip(labels, columns, strict=True)).__getitem__).astype(np.int64)
    for part, column in (
        () if reading.missing_is_class else zip(codebook.parts, columns, strict=True)
    ):
        codes[part.is_missing(column)] = NO_CLASS
    return codes


def _amount_columns(reading: FittedTarget, targets: list[Any]) -> list[Any]:
    """The column of the amount and any of the exposure: as given, or else the fit's."""
    fitted = [
        codebook.name for codebook in (reading.target, reading.exposure) if codebook is not None
    ]
    return targets + fitted[len(targets) :]


def _amounts(
    reading: FittedTarget, targets: list[Any], frame: pd.DataFrame
) -> tuple[Array, AmountRows, Array]:
    """Which rows are NO_CLASS, the amounts with stand-ins for those, and which lack exposure."""
    columns, count, family = _amount_columns(reading, targets), len(frame), reading.family
    least = reading.target.levels[0] if len(reading.target) else 0
    numbers = np.array([np.full(count, float(least)), np.ones(count)])
    is_known = np.ones(count, bool)
    if not targets and columns[0] not in frame.columns:
        columns, is_known = [], ~is_known
    elif reading.derived_exposure and len(targets) < 2:
        raise ValueError(
            "The fit's exposure was computed, so the rows have no column of it. Pass "
            "target=pdcat.amount(..., per=...) as you did to fit."
        )
    elif len(columns) > max(len(targets), 1) and columns[1] not in frame.columns:
        raise KeyError(
            f"The rows have no column {columns[1]!r}, the fit's exposure. Add it, or pass "
            "target=pdcat.amount(..., per=...)."
        )
    series = []
    for column, codebook in zip(columns, [reading.target, reading.exposure], strict=False):
        marks = Marks() if codebook is None else codebook.parts[0].marks
        series.append(values := parsed_amounts(_read(column, frame), marks))
        is_known &= ~marks.suited_to(values).gaps(values)
    for own, values, column in zip(numbers, series, columns, strict=False):
        own[is_known] = read_numbers(
            values[is_known], name_of(column), signed=not reading.family.has_exposure
        )
    amounts, exposures = numbers
    divisors = np.where(exposures > 0, exposures, 1) if family.has_exposure else None
    rows = AmountRows(amounts, divisors, family=cast(Amounts, family))
    is_known &= exposures > 0
    return np.where(is_known, 0, NO_CLASS), rows, (exposures == 0) & (amounts > 0)


def _check_classes(reading: FittedTarget, rows: Counted, *, needed: bool, given: bool) -> None:
    """Refuse a target that cannot be the fit's, and doubt one that the fit derived."""
    name = reading.target.name
    labelled, new = rows.code != NO_CLASS, rows.code == UNSEEN
    if needed and not labelled.any():
        raise ValueError(f"data has no values of the target {name!r}. Add them, or pass target=.")
    advice = (
        f"the classes that {name!r} had in the fit: {listing(reading.target.levels, 4)}. "
        "Code it the same way, or pass target= as you did to fit."
    )
    if new.any() and (new == labelled).all():
        raise ValueError(f"The target has none of {advice}")
    if not new.any() and reading.derived and not given and labelled.any():
        columns = _amount_columns(reading, [])
        record([Kind.UNDERIVED_TARGET(origins=listing(columns, separator=" or "))])
