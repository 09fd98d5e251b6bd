"""Changes by hand to one feature's groups. Each error begins with the argument at fault."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import Verbatim, listing
from pdcat._levels.codebook import Codebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._levels.text import level_text, made_distinct
from pdcat._levels.values import as_measurements, index_of, readings
from pdcat._merging.count_table import renumber
from pdcat._results.merged_feature import MergedFeature, group_labels
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.labels import locate
from pdcat._sources.new_rows import count_rows
from pdcat._sources.opening import as_dataset
from pdcat._stats.tally import Tally


def moved(feature: MergedFeature, level: Any, to: Any) -> MergedFeature:
    """Some levels join the group of another level, or a group by its label."""
    places, groups = _places(feature, level, "level"), feature.groups.copy()
    is_level = _is_level(feature, to)
    groups[places] = groups[_place(feature, to, "to")] if is_level else _group(feature, to, "to")
    return _regrouped(feature, groups)


def isolated(feature: MergedFeature, levels: Any) -> MergedFeature:
    """Some levels form a new group."""
    places, groups = _places(feature, levels, "levels"), feature.groups.copy()
    if set(places) == set(np.flatnonzero(groups == groups[places[0]])):
        return feature
    groups[places] = len(feature.labels)
    return _regrouped(feature, groups)


def combined(feature: MergedFeature, named: Any) -> MergedFeature:
    """Some groups become one."""
    items = list(named) if isinstance(named, tuple) else _as_list(named, "groups")
    chosen = {_group(feature, item, "groups") for item in items}
    if len(chosen) < 2:
        raise ValueError(
            f"groups must name two or more different groups of {feature.codebook.name!r}; got "
            f"[{listing(items)}]. Its groups are {listing(feature.labels)}."
        )
    is_chosen = np.isin(feature.groups, list(chosen))
    return _regrouped(feature, np.where(is_chosen, len(feature.labels), feature.groups))


def renamed(feature: MergedFeature, mapping: Any) -> MergedFeature:
    """Some groups get new labels."""
    if not isinstance(mapping, Mapping | pd.Series):
        raise TypeError(f"mapping must be a dict from old labels to new ones; got {mapping!r}.")
    mapping = dict(mapping)
    for old, new in mapping.items():
        if old not in feature.labels:
            raise KeyError(
                f"mapping: {feature.codebook.name!r} has no group {old!r}. "
                f"Its groups are {listing(feature.labels)}."
            )
        if not isinstance(new, str) or not new or "\0" in new:
            raise ValueError(f"mapping must give each group some text as its label; got {new!r}.")
    labels = pd.Index([str(mapping.get(label, label)) for label in feature.labels])
    if labels.has_duplicates:
        raise ValueError(
            f"mapping gives two groups the label {labels[labels.duplicated()][0]!r}. "
            "To join them, use combine."
        )
    given = labels[[old in mapping or old in feature.renamed for old in feature.labels]]
    return replace(feature, labels=labels.tolist(), renamed=tuple(given))


class FittedRows(NamedTuple):
    """The rows that a feature was fitted on, to be counted again in other bins."""

    reading: FittedTarget
    data: Any
    target: Any

    def tally(self, codebook: Codebook, classes: Array) -> Tally:
        """Layers × the codebook's codes × classes."""

        def place(frame: pd.DataFrame) -> tuple[Array, Array]:
            [column] = locate(frame.columns, [codebook.name])
            return codebook.encode_column(frame.iloc[:, column])[:, None], np.zeros(
                len(frame), bool
            )

        [rows], _ = count_rows(
            [place],
            [codebook],
            self.reading,
            as_dataset(self.data),
            self.target,
            target_needed=True,
        )
        return rows.by_group(len(codebook), classes)


def split(feature: MergedFeature, at: Any, rows: FittedRows | None) -> MergedFeature:
    """Cut a group in two after each of some values."""
    if not feature.table.ordered:
        raise ValueError(
            f"feature {feature.codebook.name!r} has no order, so it cannot be split at a value. "
            "Use isolate or move, or fit it with ordered=True."
        )
    for value in _as_list(at, "at"):
        if feature.codebook.binned:
            feature, last = _with_edge(feature, value, rows)
        else:
            last = _last_up_to(feature, value)
        feature = _cut_after(feature, last, value)
    return feature


def _cut_after(feature: MergedFeature, last: int, at: Any) -> MergedFeature:
    groups, table = feature.groups.copy(), feature.table
    if not 0 <= last < table.in_sequence - 1 or groups[last] != groups[last + 1]:
        raise _nothing_to_cut(feature, at)
    members, places = groups == groups[last], np.arange(len(groups))
    lower = members & (places <= last)
    upper = members & (places > last) & (places < table.in_sequence)
    smaller = min(upper, lower, key=lambda side: table.sizes[side].sum())
    groups[smaller] = len(feature.labels)
    given = tuple(
        label for label in feature.renamed if label != feature.labels[feature.groups[last]]
    )
    return _regrouped(replace(feature, renamed=given), groups)


def _nothing_to_cut(feature: MergedFeature, at: Any) -> ValueError:
    return ValueError(
        f"at={at!r} does not cut a group of {feature.codebook.name!r} into two parts with rows. "
        f"Its groups are {listing(feature.labels)}."
    )


def _last_up_to(feature: MergedFeature, at: Any) -> int:
    """The last ordinary level that is not past `at`, which between numbers need not be a level."""
    values = feature.levels[: feature.table.in_sequence].tolist()
    points = as_measurements(index_of(values)) if values else None
    if points is None or not points.is_monotonic_increasing:
        return _place(feature, at, "at")
    return int(points.searchsorted(_as_edge(feature, at, points), side="right")) - 1


def _as_edge(feature: MergedFeature, at: Any, edges: pd.Index) -> Any:
    """`at` as a value of the kind of the edges."""
    problem = f"at must be a value on the scale of {feature.codebook.name!r}; got {at!r}."
    try:
        at = _as_date(at, edges)
        points = as_measurements(index_of([at.right if isinstance(at, pd.Interval) else at]))
        if points is None or points.hasnans:
            raise ValueError(problem)
        _ = edges < points[0]
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    if feature.codebook.parts[0].single:  # float32's 0.1 is not past 0.1, however it is stored
        return max(readings(points[0]))
    zone = getattr(edges, "tz", None)
    return points[0] if zone is None else points[0].tz_convert(zone)


def _as_date(value: Any, scale: pd.Index) -> Any:
    """Text as a date or a duration, on a scale of those. Anything else stays as it is."""
    is_text = isinstance(value, str) and scale.dtype.kind in "mM"
    return pd.Index([value]).astype(scale.dtype)[0] if is_text else value


def _with_edge(
    feature: MergedFeature, at: Any, rows: FittedRows | None
) -> tuple[MergedFeature, int]:
    """The same groups on bins of which one ends at `at`, and that bin's row in the table."""
    codebook, table = feature.codebook.parts[0], feature.table
    breaks = codebook.values.left[:1].append(codebook.values.right)
    edge = _as_edge(feature, at, breaks)
    code = int((breaks < edge).sum()) - 1
    if code not in table.codes[: table.in_sequence]:
        raise _nothing_to_cut(feature, at)
    place = int(np.searchsorted(table.codes, code))
    if edge == breaks[code + 1]:
        return feature, place
    if rows is None:
        raise ValueError(
            f"data is needed: at={at!r} falls inside the bin {level_text(codebook.values[code])} "
            f"of {codebook.name!r}, whose rows must be counted again. Pass the rows of the fit as "
            "data=."
        )
    breaks = breaks.insert(code + 1, edge)
    finer = replace(codebook, values=pd.IntervalIndex.from_breaks(breaks))
    sides = _sides(feature, rows.tally(finer, table.classes), code)
    below, above = sides.rows.sum(axis=1) > 0
    if not (below and above):  # no row lies between `at` and an old edge, which gives way to it
        old, last = (code + 2, place) if below else (code, place - 1)
        if not 0 < old < len(breaks) - 1:
            raise _nothing_to_cut(feature, at)
        bins = pd.IntervalIndex.from_breaks(breaks.delete(old))
        return replace(feature, codebook=replace(codebook, values=bins)), last
    parts = [table.tally.at(slice(place)), sides, table.tally.at(slice(place + 1, None))]
    codes = np.insert(table.codes + (table.codes > code), place + 1, code + 1)
    groups = np.insert(feature.groups, place, feature.groups[place])
    table = replace(table, tally=Tally.join(np.vstack, parts), codes=codes)
    population = feature.population
    if population is not None:  # the rows without a target are shared out as the others are
        shared = population[place] * sides.weights.sum(axis=1) / sides.weights.sum()
        population = np.concatenate([population[:place], shared, population[place + 1 :]])
    if (effects := feature.design_effects) is not None:
        feature = replace(feature, design_effects=np.insert(effects, place, effects[place]))
    feature = replace(feature, codebook=finer, table=table, groups=groups, population=population)
    return feature, place


def _sides(feature: MergedFeature, counted: Tally, code: int) -> Tally:
    """Share the fitted counts of a bin between its two sides, which were counted apart."""
    table, sides = feature.table, counted.at(slice(code, code + 2))
    firsts = np.delete(np.arange(len(counted.mass)), code + 1)
    again = counted.map(lambda values: np.add.reduceat(values, firsts)[table.codes])
    if not np.allclose(again.mass / again.mass.sum(), table.mass / table.mass.sum(), atol=0) or (
        not np.array_equal(again.rows, table.rows)
    ):
        raise ValueError(
            f"data must be the {table.sizes.sum():,.0f} rows that {table.name!r} was fitted on, "
            "with the same target, and any counts or weights in the column that the fit named. "
            "Its counts differ."
        )
    fitted = table.tally.at(table.codes == code)
    wholes = sides.map(lambda own: np.where(own.sum(axis=0) == 0, 1, own.sum(axis=0)))
    return Tally({name: fitted[name] * own / wholes[name] for name, own in sides.items()})


def _regrouped(feature: MergedFeature, groups: Array) -> MergedFeature:
    """Number and label new groups. A number that an old group had means that group, changed."""
    old, numbers = feature.groups, renumber(groups)
    labels = group_labels(feature.codebook, feature.table, numbers)
    new_number = dict(zip(groups.tolist(), numbers.tolist(), strict=True))
    changed = {*old[old != groups].tolist(), *groups[old != groups].tolist()}
    kept = {
        new_number[group]: label
        for group, label in enumerate(feature.labels)
        if group in new_number and (group not in changed or label in feature.renamed)
    }
    # The labels that are kept go first, so that any clash numbers a new one.
    order = [*kept, *(group for group in range(len(labels)) if group not in kept)]
    distinct = made_distinct(kept.get(group, labels[group]) for group in order)
    labels = [distinct[place] for place in np.argsort(order)]
    pool = feature.pool
    if pool != UNSEEN:  # if its group is gone, it follows the levels
        pool = new_number.get(pool, int(numbers[np.argmax(old == pool)]))
    given = tuple(label for label in feature.renamed if label in kept.values())
    return replace(feature, groups=numbers, labels=labels, pool=pool, renamed=given)


def _as_list(items: Any, argument: str) -> list[Any]:
    if isinstance(items, tuple) or not pd.api.types.is_list_like(items):
        return [items]
    if not (listed := list(items)):
        raise ValueError(f"{argument} is empty. Name at least one.")
    return listed


def _places(feature: MergedFeature, levels: Any, argument: str) -> list[int]:
    """The rows of some levels. Text that is no level may be a group's label, for all of its own."""
    places = []
    for level in _as_list(levels, argument):
        if isinstance(level, str) and level in feature.labels and not _is_level(feature, level):
            places += np.flatnonzero(feature.groups == feature.labels.index(level)).tolist()
        else:
            places.append(_place(feature, level, argument))
    return places


def _is_level(feature: MergedFeature, text: Any) -> bool:
    return isinstance(text, str) and text in feature.levels.tolist()


def _group(feature: MergedFeature, name: Any, argument: str) -> int:
    """A group, by its label or by one of its levels."""
    if isinstance(name, str) and name in feature.labels:
        return feature.labels.index(name)
    if (place := _find(feature, name)) is None:
        raise KeyError(
            f"{argument}: {feature.codebook.name!r} has no level {name!r}, and no such group. "
            f"Its groups are {listing(feature.labels)}."
        )
    return int(feature.groups[place])


def _place(feature: MergedFeature, level: Any, argument: str) -> int:
    if (place := _find(feature, level)) is None:
        levels = (
            Verbatim(level_text(v)) if isinstance(v, pd.Interval) else v for v in feature.levels
        )
        raise KeyError(
            f"{argument}: {feature.codebook.name!r} has no level {level!r}. "
            f"Its levels are {listing(levels)}."
        )
    return place


def _find(feature: MergedFeature, level: Any) -> int | None:
    """A level's row in the table. A binned column also takes a value inside the bin."""
    parts = feature.codebook.parts
    values = level if len(parts) > 1 else (level,)
    if not isinstance(values, tuple) or len(values) != len(parts):
        return None
    try:
        row = {part.name: _as_cell(part, value) for part, value in zip(parts, values, strict=True)}
        code = feature.codebook.encode(row.__getitem__)[0]
    except (TypeError, ValueError):  # such as text, among bins of numbers
        return None
    places = np.flatnonzero(feature.table.codes == code)
    if feature.codebook.nearest and 0 <= code < feature.codebook.in_sequence:
        exact = replace(parts[0], nearest=False).encode(row.__getitem__)[0]
        places = places if exact == code else places[:0]  # the nearest value is another level
    return int(places[0]) if len(places) else None


def _as_cell(codebook: Codebook, level: Any) -> pd.Series:
    """A column of one row, which has this level."""
    if codebook.binned and isinstance(level, pd.Interval) and level in codebook.values.tolist():
        return pd.Series([level.right])
    scale = codebook.values.right if codebook.binned else codebook.values
    is_marked = isinstance(level, str) and level in (*codebook.marks.missing, *codebook.special)
    return pd.Series([level if is_marked else _as_date(level, scale)])
