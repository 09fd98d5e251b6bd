"""From the arguments of ``merge`` to the groups of every feature of a source."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import check_choice, check_number, check_whole, listing, warn
from pdcat._levels.advice import warn_of_sorted_text
from pdcat._levels.bins import DEFAULT_BINS
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._levels.values import identity
from pdcat._merging.constraints import Limits, absorb_small_groups, check_min_size, least_rows
from pdcat._merging.default import (
    Cut,
    chance_of,
    default_cut,
    fixed_cut_with_any_trend,
    looks_like_codes,
)
from pdcat._merging.engine import best_groups
from pdcat._merging.settings import DEFAULT_GROUPS, FALSE_ALARMS, MOST_COPIES
from pdcat._merging.table import CountTable, check_varies, count_tables, renumber
from pdcat._merging.threshold import Linkage
from pdcat._merging.trends import SHAPES
from pdcat._sources.batches import each_batch, ordered_levels
from pdcat._sources.clusters import (
    allowing_for_clusters,
    check_enough_clusters,
    warn_of_small_levels,
)
from pdcat._sources.repeats import warn_of_copies
from pdcat._sources.request import Options, locate, name_of
from pdcat._sources.source import Source
from pdcat._stats.measures import mean_square_contingency

TRENDS = [None, "auto", "monotone", *SHAPES]
BY_COLUMN = ("groups", "max_groups", "min_size", "ordered", "trend")


@dataclass(frozen=True)
class MergeRule:
    """The arguments of ``merge``, checked. Those in BY_COLUMN may be dicts."""

    threshold: float | None = None
    groups: Any = None
    ordered: Any = None
    min_size: Any = None
    seed: int = 0
    max_groups: Any = None
    trend: Any = None
    event: Any = None
    alpha: float = FALSE_ALARMS

    def __post_init__(self) -> None:
        checks: dict[str, Callable[[str, Any], None]] = {
            "groups": check_whole,
            "max_groups": check_whole,
            "min_size": check_min_size,
            "ordered": partial(check_choice, choices=[None, True, False]),
            "trend": partial(check_choice, choices=TRENDS),
        }
        for name, check in checks.items():
            if not isinstance(getattr(self, name), Mapping):
                check(name, getattr(self, name))
            for column, value in self._by_column(name).items():
                check(f"{name}[{column!r}]", value)
        check_number("threshold", self.threshold)
        check_whole("seed", self.seed, least=0, optional=False)
        if self.alpha is None or self.alpha == 0:
            raise ValueError(f"alpha must be above 0, as 0.025; got {self.alpha!r}.")
        check_number("alpha", self.alpha, most=1)
        for other in ("groups", "max_groups", "trend"):
            if self.threshold is not None and getattr(self, other) is not None:
                raise ValueError(
                    f"Give threshold= or {other}=, not both; by default, the data decide."
                )
        given = [self.groups, self.max_groups]
        if not any(value is None or isinstance(value, Mapping) for value in given):
            raise ValueError(
                "Give groups= (exactly so many) or max_groups= (as many as hold, up to that) for "
                "a column, not both."
            )

    def _by_column(self, argument: str) -> dict[Hashable, Any]:
        given = getattr(self, argument)
        return {name_of(k): v for k, v in given.items()} if isinstance(given, Mapping) else {}

    def of_feature(self, name: Hashable) -> MergeRule:
        """The rule for one feature: what the dicts say of it, or else the defaults."""
        dicts = [each for each in BY_COLUMN if isinstance(getattr(self, each), Mapping)]
        own: dict[str, Any] = {each: self._by_column(each).get(name) for each in dicts}
        return replace(self, **own)

    @property
    def is_default(self) -> bool:
        """Whether the data choose the number of groups, for some feature at least."""
        return self.threshold is None and (self.groups is None or isinstance(self.groups, Mapping))

    def reading(self, options: Options, features: Any) -> Options:
        """The options to open a source with: only the default merge cuts numbers finely."""
        if not self.is_default:
            return options
        coarse = [name for name, count in self._by_column("groups").items() if count is not None]
        coarse += [
            name for name, is_ordered in self._by_column("ordered").items() if is_ordered is False
        ]
        options = replace(options, evidence=True, copies_later=True)
        return options if self.ordered is False else options.with_fine_bins(features, coarse)

    def event_of(self, classes: pd.Index) -> int:
        """The event's place among the target's observed classes."""
        if self.event is None:
            return 1
        places = [
            i for i, each in enumerate(classes.tolist()) if identity(each) == identity(self.event)
        ]
        if len(classes) != 2 or not places:
            raise ValueError(
                f"event must be a class of a target that has just two; got {self.event!r}, and its "
                f"classes are {listing(classes)}."
            )
        return places[0]


class Merged(NamedTuple):
    """One feature's table, and the group of each of its levels."""

    book: AnyCodebook
    table: CountTable
    groups: Array
    pool: int  # the group that takes unseen levels, or UNSEEN
    event: int


def merge_levels(source: Source, rule: MergeRule) -> list[Merged]:
    """Merge each feature on its own, and warn once of each kind of doubt."""
    for argument in BY_COLUMN:
        locate(source.feature_names, rule._by_column(argument), f"{argument}= feature")
    tables = weighed = list(count_tables(source))
    if rule.is_default or rule.trend is not None:
        check_enough_clusters(source)
        if (clustered := allowing_for_clusters(source)) is not source:
            weighed = list(count_tables(clustered))
    target, freedom, results = source.codebook(source.target), source.freedom, []
    design_ps = _design_ps(source) if rule.is_default else [None] * len(tables)
    for (book, table), (_, evidence), design_p in zip(tables, weighed, design_ps, strict=True):
        check_varies(table, target)
        own, event = rule.of_feature(book.name), rule.event_of(target.levels[table.classes])
        book, ordered = _with_order(book, evidence, own, named=isinstance(rule.trend, Mapping))
        if ordered != table.ordered:
            table, evidence = (replace(each, ordered=ordered) for each in (table, evidence))
        results.append(_merge_one(book, table, evidence, own, event, freedom, design_p))
    if not all(_is_beyond_copies(table) for _, table in tables):
        warn_of_copies(source.copied())
    warn_of_sorted_text(book for book, _ in tables if rule.of_feature(book.name).ordered)
    _warn_of_doubts([r for r in results if rule.of_feature(r.book.name).is_default], rule, source)
    return results


def _is_beyond_copies(table: CountTable) -> bool:
    """Whether repeated rows could not make noise look so strong, and so need not be looked for."""
    tables = table.tables()
    chi_square = mean_square_contingency(tables)[0] * table.mass.sum()
    return bool(chi_square > MOST_COPIES * (len(table) - 1) * (len(table.classes) - 1))


def _design_ps(source: Source) -> Sequence[float | None]:
    """Under clusters or strata, each feature's p-value as `summary` gives it."""
    if source.design is None:
        return [None] * len(source.features)
    batches = each_batch(source, [source.target], by_unit=True)
    return [
        p
        for batch, [tables] in batches
        for p in source.family.p_value(tables, ordered_levels(source, batch))
    ]


def _with_order(
    book: AnyCodebook, table: CountTable, rule: MergeRule, *, named: bool
) -> tuple[AnyCodebook, bool]:
    """Decide whether only neighbours may merge. Numbers that do are put on a scale."""
    if rule.ordered and len(book.parts) > 1:
        raise ValueError(f"ordered=True cannot apply to {book.name!r}: a joint has no order.")
    if rule.trend is not None and len(table.classes) != 2:
        raise ValueError(
            f"trend= follows the rate of one of two classes, and the target has "
            f"{len(table.classes):,}. Leave it out, or pass a yes/no target."
        )
    ordered = book.ordered if rule.ordered is None else rule.ordered
    if isinstance(book, Codebook) and book.is_number and (rule.is_default or rule.trend):
        if rule.ordered is None:
            ordered = rule.trend is not None or not looks_like_codes(table)
        book = book.on_scale() if ordered else book
    if named and rule.trend is not None and not ordered:
        raise ValueError(
            f"trend names {book.name!r}, whose levels have no order. Make it an ordered "
            "Categorical, or take it out of trend."
        )
    return book, ordered


def _merge_one(
    book: AnyCodebook,
    table: CountTable,
    evidence: CountTable,
    rule: MergeRule,
    event: int,
    freedom: float,
    design_p: float | None,
) -> Merged:
    """Merge the ordinary levels; `evidence` is the same table, allowing for any clusters."""
    rows = table.sizes.sum()
    if rows < (min_size := least_rows(rule.min_size, rows)) and rule.max_groups is None:
        raise ValueError(
            f"min_size={min_size} is more than the {rows:,.0f} rows of {table.name!r}. Lower it."
        )
    groups = np.arange(len(table)) + len(table)  # special values stay apart
    free = np.flatnonzero(~np.isin(table.codes, book.apart))
    cut, usual = Cut(np.zeros(0, np.intp)), None
    if isinstance(book, Codebook) and book.refinable:
        usual = table.stretches(DEFAULT_BINS)
    if rule.is_default and _names_rows(book, table, rule):
        cut = Cut(np.zeros(len(free), np.intp))
    elif len(free):
        most = rule.groups or rule.max_groups or DEFAULT_GROUPS
        limits = Limits(most, min_size, rule.trend if table.ordered else None, event)
        if usual is not None or len(free) < len(table):  # that p-value is of another table
            design_p = None
        cut = _cut(evidence.take(free), rule, limits, freedom, design_p, usual)
    groups[free] = cut.groups
    groups = renumber(groups)
    pool = UNSEEN if cut.pooled == UNSEEN else int(groups[free[cut.pooled]])
    if isinstance(book, Codebook) and usual is not None:
        grid = usual if cut.grid is None else cut.grid
        book, (table, row) = book.coarsened(grid), table.in_blocks(grid)
        groups = groups[np.unique(row, return_index=True)[1]]
    return Merged(book, table, groups, pool, event)


def _cut(
    table: CountTable,
    rule: MergeRule,
    limits: Limits,
    freedom: float,
    design_p: float | None,
    usual: Array | None,
) -> Cut:
    """Choose among the three ways to merge."""
    whole = Cut(np.zeros(len(table), np.intp))
    if len(table) == 1 or table.sizes.sum() < limits.min_size:  # most rows may be special
        return whole
    if rule.threshold is not None:
        groups = Linkage.of(table).cut(rule.threshold)
        return Cut(
            absorb_small_groups(table, groups, limits.min_size) if limits.min_size else groups
        )
    if rule.groups is not None:
        return Cut(
            (fixed_cut_with_any_trend if limits.trend == "auto" else best_groups)(table, limits)
        )
    p = chance_of(table, freedom, usual) if design_p is None else design_p
    return default_cut(table, limits, rule.alpha, p, usual)


def _names_rows(book: AnyCodebook, table: CountTable, rule: MergeRule) -> bool:
    """Whether a column is an identifier, with no scale along which to cut it."""
    found = book.diagnosis
    return found.identifier and not rule.ordered and (found.serial or not table.ordered)


def _warn_of_doubts(results: Sequence[Merged], rule: MergeRule, source: Source) -> None:
    if whole := [each for each in results if not each.groups.any()]:
        books = [each.book for each in whole]
        keys = [b.name for b in books if b.diagnosis.identifier and not b.diagnosis.misread]
        limits = [f"{name}=" for name in ("trend", "min_size") if getattr(rule, name)]
        limits += ["max_groups=1"] * (rule.max_groups == 1)
        within = f" within {' and '.join(limits)}" * bool(limits)
        cure = (
            "Loosen the limits, or leave those columns out"
            if limits
            else "To merge regardless, pass groups= or threshold="
        )
        warn(
            f"Merged into one group: {listing((book.name for book in books), 20)}. No split"
            f"{within} held on held-out rows"
            f"{f' (identifiers: {listing(keys, room=60)})' * bool(keys)}. {cure}."
        )
    used = [r.book for r in results if r.groups.any() and (r.book.binned or not r.table.ordered)]
    warn_of_small_levels(source, used)
