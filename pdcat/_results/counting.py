"""Count new rows in the groups of a fit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdcat._errors import listing, quoted
from pdcat._findings.catalogue import Kind
from pdcat._findings.checks import gaps_as_answers
from pdcat._findings.log import gathering, record
from pdcat._levels.amount import Amount
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._levels.folders import as_fitted
from pdcat._levels.joint import joint
from pdcat._levels.marks import Marks
from pdcat._results.target import FittedTarget
from pdcat._sources.amounts import read_numbers
from pdcat._sources.dispatch import (
    derive,
    from_paths,
    from_polars,
    is_parquet,
    open_source,
    resolve,
)
from pdcat._sources.labels import locate
from pdcat._sources.request import Given, columns_of, name_of, read_targets
from pdcat._sources.row_checks import gap_codes
from pdcat._sources.source import Context
from pdcat._stats.amounts import Amounts
from pdcat._stats.tally import Tallied, Tally

# Gives each row of a frame its line, or UNSEEN, and says whether the fit never saw its level.
Place: TypeAlias = Callable[[pd.DataFrame], tuple[Array, Array]]

MOST_BLOCKS = 5_000
# Columns of the coded frame; those of the fits are numbered from 0.
_CLASS, _WEIGHT, _BLOCK, _GAPS = "class", "weight", "block", "gaps"
_AMOUNT, _EXPOSURE = "amount", "exposure"
_ONE = "pdcat: per=1"  # stands for the column of a constant exposure
NO_CLASS, _UNEXPOSED = -2, -3  # the second marks a row with an amount and an exposure of 0


@dataclass(frozen=True, eq=False)
class Counted(Tallied):
    """The non-empty cells into which one fit put some rows."""

    block: Array
    line: Array
    is_new: Array
    code: Array  # of the class: UNSEEN for a new one, or NO_CLASS
    has_weights: bool  # the rows had the fit's column of counts or weights

    def take(self, cells: Any) -> Counted:
        """Some cells, by position or by mask."""
        fields = {name: getattr(self, name)[cells] for name in ("block", "line", "is_new", "code")}
        return replace(self, tally=self.tally.at(cells), **fields)

    def columns(self, classes: Array) -> Array:
        """Each cell's place among the fitted classes; any other class comes after them."""
        place = pd.Index(classes).get_indexer(self.code)
        return np.where(place < 0, len(classes), place)

    def by_group(self, groups: int) -> Array:
        """The weight in each of the first lines, and then in all the others or none."""
        group = np.where((self.line == UNSEEN) | (self.line >= groups), groups, self.line)
        return np.bincount(group, self.tally.weights, groups + 1)

    def by_line(self, lines: int, classes: Array) -> Tally:
        """Lines × classes, of the rows that have both."""
        known = self.take((self.line != UNSEEN) & np.isin(self.code, classes))
        cell = known.line * len(classes) + known.columns(classes)
        tally = known.tally.sum_by(cell, lines * len(classes))
        if self.weighted and len(known.line):
            # As in a fit, the weights add up to the effective number of the rows with a target.
            labelled = self.take(self.code != NO_CLASS)
            tally = tally.rescaled(labelled.mass.sum() / labelled.squares.sum())
        return tally.map(lambda values: values.reshape(lines, -1))

    def has_strays(self, classes: Array) -> bool:
        """Whether `by_line` leaves out rows for a level or a class that the fit never saw."""
        lost = (self.is_new & (self.line == UNSEEN)) | ~np.isin(self.code, classes)
        return bool((lost & (self.code != NO_CLASS)).any())


def count_rows(
    places: Sequence[Place],
    books: Sequence[AnyCodebook],
    reading: FittedTarget,
    data: Any,
    target: Any = None,
    by: Any = None,
    *,
    target_needed: bool = False,
    joints: Sequence[Sequence[int]] = (),
) -> tuple[list[Counted], pd.Index]:
    """Recode the rows and count them once. Returns each fit's cells, and the values of `by`.

    `books` are those that the fits read, so that a large table need give no other columns.
    Each of `joints` lists some of the fits, and adds one whose lines are their combinations.
    """
    data = from_paths(from_polars(data))
    targets, given = _targets_named(data, target, reading)
    blocks, given_blocks = _columns_named(data, by, "by", 1)
    columns = [part.name for book in [*books, reading.target] for part in book.parts]
    columns += [*targets, *map(name_of, targets), *blocks, reading.weighting]
    columns += [] if reading.exposure is None else [reading.exposure.name]
    labels = data.in_folders if is_parquet(data) else ()
    in_folders = {p.name: p for book in [reading.target, *books] for p in book.parts}
    in_folders = {label: part for label, part in in_folders.items() if label in labels}
    recode = partial(_coded, places, reading, targets, blocks, list(in_folders.values()))
    coded = derive(data, columns, given | given_blocks, recode)
    options = reading.options(_WEIGHT if _WEIGHT in coded.columns else None)
    counted_against: Any = _CLASS
    splits = [_BLOCK]
    if isinstance(reading.family, Amounts):  # _CLASS then only says which rows have an amount
        counted_against = Amount(_AMOUNT, _EXPOSURE if reading.family.has_exposure else None)
        options, splits = replace(options, family=reading.family), [_BLOCK, _CLASS]
    with gathering():  # these columns are not the user's
        features = [*range(len(places)), *(joint(*fits) for fits in joints), *splits]
        beside = [_GAPS] * (_GAPS in coded.columns)
        source = open_source(coded, features, counted_against, options, beside)
    for variable in source.beside:
        gaps = source.count_once([variable], Context())
        rows = np.bincount(source.codebook(variable).levels[gaps.row] + 1, gaps.rows, 6)[1:]
        record(gaps_as_answers([(name_of(targets[0]), reading.target.parts[0].marks, rows)]))
    fits, (block, *marker) = np.split(source.features, [-len(splits)])
    if source.sizes[block] > MOST_BLOCKS:
        raise ValueError(
            f"by has {source.sizes[block]:,} values, and the limit is {MOST_BLOCKS:,}. "
            'Cut it into periods first, as with .dt.to_period("M").'
        )
    path = source.unmerged(block), *(source.unmerged(m, int(source.sizes[block])) for m in marker)
    cells = source.count_once(fits, Context(source.target, path))
    block_codes, codes = np.divmod(cells.column, source.sizes[source.target])
    if marker:
        block_codes, marks = np.divmod(block_codes, source.sizes[marker[0]])
        marks = source.codebook(marker[0]).levels.to_numpy()[marks]
        codes = np.where(marks < 0, NO_CLASS, codes)
        if unexposed := round(cells.rows[(marks == _UNEXPOSED) & (cells.table == 0)].sum()):
            names = [*map(name_of, _amount_columns(reading, targets))]
            record([Kind.UNEXPOSED(names[-1], rows=unexposed, amount=quoted(names[0]))])
    else:
        codes = source.codebook(source.target).levels.to_numpy()[codes]
    seen_blocks, block_of = np.unique(block_codes, return_inverse=True)
    _check_classes(reading, codes, cells.mass, needed=target_needed, given=bool(targets))
    counted = []
    for place, fit in enumerate(fits):
        own = cells.table == place
        line, is_new = cells.row[own], np.zeros(own.sum())
        if place < len(places):
            line, is_new = np.divmod(source.codebook(fit).levels.to_numpy()[line], 2)
        fields = block_of[own], line, is_new > 0, codes[own]
        counted.append(Counted(cells.tally.at(own), *fields, options.weighting is not None))
    values = source.codebook(block).levels[seen_blocks]
    return counted, values.rename(name_of(blocks[0]) if blocks else None)


def count_population(
    places: Sequence[Place], books: Sequence[AnyCodebook], reading: FittedTarget, data: Any
) -> list[Counted]:
    """Count the rows of a fit as `evaluate` will, with a target or without."""
    no_target = Codebook("pdcat: no such column", pd.Index([]))
    return count_rows(places, books, replace(reading, target=no_target), data)[0]


def _targets_named(data: Any, target: Any, reading: FittedTarget) -> tuple[list[Any], Any]:
    """The same as `_columns_named`, of a target, which must be of the fit's kind."""
    if not isinstance(target, Amount):
        return _columns_named(data, target, "target", len(reading.target.parts))
    if not isinstance(reading.family, Amounts):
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
    columns, given = _columns_named(data, target, "target", len(target.parts))
    return columns + [_ONE] * (reading.family.has_exposure and len(columns) == 1), given


def _columns_named(data: Any, value: Any, argument: str, parts: int) -> tuple[list[Any], Any]:
    """The columns that an argument names or holds, if any, and the Dask Series among them."""
    value, given = resolve(data, value, argument)
    variables = read_targets(value, getattr(data, "index", None), argument)
    if variables and [len(columns_of(variable)) for variable in variables] != [parts]:
        shape = "one column" if parts == 1 else f"a joint of {parts} columns, as in the fit"
        raise ValueError(f"{argument} must be {shape}.")
    return list(columns_of(variables[0])) if variables else [], given


def _coded(
    places: Sequence[Place],
    reading: FittedTarget,
    targets: list[Any],
    blocks: list[Any],
    in_folders: Sequence[Codebook],
    frame: pd.DataFrame,
) -> pd.DataFrame:
    """A column for each fit, which holds twice the row's line plus whether its level is new."""
    block = _read(blocks[0], frame).array if blocks else np.zeros(len(frame), bool)
    columns: dict[Hashable, Any] = {_BLOCK: block}
    frame = frame.copy(deep=False)
    for book in in_folders:
        frame[book.name] = as_fitted(frame[book.name], book)
    for number, place in enumerate(places):
        lines, is_new = place(frame)
        columns[number] = 2 * lines.astype(np.int32) + is_new
    if isinstance(reading.family, Amounts):
        columns |= _amounts(reading, reading.family, targets, frame)
    else:
        columns[_CLASS] = _classes(reading, targets, frame)
    if len(targets) == 1 and isinstance(given := targets[0], Given) and given.name in frame.columns:
        marks = reading.target.parts[0].marks
        columns[_GAPS] = gap_codes(given.read(frame), _read(given.name, frame), marks)
    if reading.weighting is not None and reading.weighting in frame.columns:
        name = reading.weighting
        columns[_WEIGHT] = reading.options(name).read_weighting(frame[name], name)
    return pd.DataFrame(columns)


def _read(column: Any, frame: pd.DataFrame) -> pd.Series:
    if isinstance(column, str) and column == _ONE:
        return pd.Series(1.0, frame.index)
    if isinstance(column, Given):
        return column.read(frame)
    return frame.iloc[:, locate(frame.columns, [column])[0]]


def _classes(reading: FittedTarget, targets: list[Any], frame: pd.DataFrame) -> Array:
    """The fit's code for each row's class: UNSEEN for a new class, or NO_CLASS."""
    book = reading.target
    labels = [part.name for part in book.parts]
    if not targets and not all(label in frame.columns for label in labels):
        return np.full(len(frame), NO_CLASS)
    columns = [_read(column, frame) for column in targets or labels]
    parts = zip(columns, book.parts, strict=True)
    columns = [as_fitted(column, part) if part.from_folders else column for column, part in parts]
    codes = book.encode(dict(zip(labels, columns, strict=True)).__getitem__).astype(np.int64)
    for part, column in () if reading.missing_is_class else zip(book.parts, columns, strict=True):
        codes[part.is_missing(column)] = NO_CLASS
    return codes


def _amount_columns(reading: FittedTarget, targets: list[Any]) -> list[Any]:
    """The column of the amount and any of the exposure: as given, or else the fit's."""
    fitted = [book.name for book in (reading.target, reading.exposure) if book is not None]
    return targets + fitted[len(targets) :]


def _amounts(
    reading: FittedTarget, family: Amounts, targets: list[Any], frame: pd.DataFrame
) -> dict[Hashable, Array]:
    """Each row's amount and exposure. A row that lacks one is marked, and gets stand-ins."""
    columns, count = _amount_columns(reading, targets), len(frame)
    numbers, is_known = np.array([np.full(count, family.low), np.ones(count)]), np.ones(count, bool)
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
    series = [_read(column, frame) for column in columns]
    for values, book in zip(series, [reading.target, reading.exposure], strict=False):
        marks = Marks() if book is None else book.parts[0].marks
        is_known &= ~marks.suited_to(values).gaps(values)
    for own, values, column in zip(numbers, series, columns, strict=False):
        own[is_known] = read_numbers(
            values[is_known], name_of(column), signed=not reading.family.has_exposure
        )
    amounts, exposures = numbers
    codes = np.select([~is_known, exposures > 0, amounts > 0], [NO_CLASS, 0, _UNEXPOSED], NO_CLASS)
    return {_CLASS: codes, _AMOUNT: amounts, _EXPOSURE: np.where(exposures > 0, exposures, 1)}


def _check_classes(
    reading: FittedTarget, codes: Array, mass: Array, *, needed: bool, given: bool
) -> None:
    """Refuse a target that cannot be the fit's, and doubt one that is mostly something else."""
    name, labelled, new = reading.target.name, codes != NO_CLASS, codes == UNSEEN
    if needed and not labelled.any():
        raise ValueError(f"data has no values of the target {name!r}. Add them, or pass target=.")
    advice = (
        f"the classes that {name!r} had in the fit: {listing(reading.target.levels, 4)}. "
        "Code it the same way, or pass target= as you did to fit."
    )
    if new.any() and (new == labelled).all():
        raise ValueError(f"The target has none of {advice}")
    if new.any() and mass[new].sum() > mass[labelled].sum() / 2:
        record([Kind.OTHER_CLASSES(name, classes=listing(reading.target.levels, 4))])
    elif reading.derived and not given and labelled.any():
        columns = _amount_columns(reading, [])
        record([Kind.UNDERIVED_TARGET(origins=listing(columns, separator=" or "))])
