"""From the arguments of ``merge`` to the groups of every feature of a source."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pdcat._errors import check_choice, check_number, check_whole, listing
from pdcat._findings.catalogue import Kind
from pdcat._findings.checks import alphabetical, by_reason
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._levels.values import identity, index_of
from pdcat._merging.constraints import (
    DEFAULT_GROUPS,
    Limits,
    absorb_small_groups,
    check_min_size,
    least_rows,
)
from pdcat._merging.count_table import CountTable, check_varies, renumber
from pdcat._merging.default import (
    Cut,
    Evidence,
    best_groups_of_any_trend,
    coarse_grid,
    default_cut,
    gather_evidence,
)
from pdcat._merging.engine import best_groups
from pdcat._merging.runs import SHAPES, has_false_order, looks_like_codes
from pdcat._merging.threshold import Linkage
from pdcat._progress import tracked
from pdcat._sources.batches import possible_customers
from pdcat._sources.labels import locate
from pdcat._sources.request import NOTHING_MORE, Needs, name_of
from pdcat._sources.source import Source

ALPHA = 0.025  # the test's default level: half of 5%, as the test is approximate
MOST_COPIES = 200  # of a customer's row; so many would multiply the tau of noise by as much
TRENDS = [None, "auto", "monotone", *SHAPES]
BY_COLUMN = ("groups", "max_groups", "min_size", "ordered", "trend")


@dataclass(frozen=True, kw_only=True)
class MergeRule:
    """The arguments of ``merge``, checked. Those in BY_COLUMN may be dicts."""

    threshold: float | None = None
    groups: Any = None
    ordered: Any = None
    min_size: Any = None
    max_groups: Any = None
    trend: Any = None
    event: Any = None
    alpha: float = ALPHA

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
            for column, value in self.by_column(name).items():
                check(f"{name}[{column!r}]", value)
        check_number("threshold", self.threshold)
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

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> MergeRule:
        """From the arguments of a method that takes all of them, among others."""
        return cls(**{each.name: arguments[each.name] for each in fields(cls)})

    def by_column(self, argument: str) -> dict[Hashable, Any]:
        given = getattr(self, argument)
        return {name_of(k): v for k, v in given.items()} if isinstance(given, Mapping) else {}

    def of_feature(self, name: Hashable) -> MergeRule:
        """The rule for one feature: what the dicts say of it, or else the defaults."""
        dicts = [each for each in BY_COLUMN if isinstance(getattr(self, each), Mapping)]
        own: dict[str, Any] = {each: self.by_column(each).get(name) for each in dicts}
        return replace(self, **own) if own else self

    @property
    def is_default(self) -> bool:
        """Whether the data choose the number of groups, for some feature at least."""
        return self.threshold is None and (self.groups is None or isinstance(self.groups, Mapping))

    def needs(self, features: Any) -> Needs:
        """How to read the table: only the default merge cuts numbers finely."""
        if not self.is_default:
            return NOTHING_MORE.refusing_amounts(self.threshold is not None)
        coarse = [name for name, count in self.by_column("groups").items() if count is not None]
        coarse += [
            name for name, is_ordered in self.by_column("ordered").items() if is_ordered is False
        ]
        needs = Needs(evidence=True, copies_later=True).refusing_amounts(self.event is not None)
        return needs if self.ordered is False else needs.with_fine_bins(features, coarse)

    def limits(self, table: CountTable, event: int = 1) -> Limits:
        """What the rule for one feature asks of the groups of its table."""
        rows = table.sizes.sum()
        if rows < (min_size := least_rows(self.min_size, rows)) and self.max_groups is None:
            raise ValueError(
                f"min_size={min_size} is more than the {rows:,.0f} rows of {table.name!r}. "
                "Lower it."
            )
        most = self.groups or self.max_groups or DEFAULT_GROUPS
        return Limits(most, min_size, self.trend if table.ordered else None, event)

    def event_of(self, target: AnyCodebook, codes: Array) -> int:
        """The event's position among the target's observed classes, given their codes."""
        if self.event is None:
            return 1
        classes, [event] = target.levels[codes], target.parts[0].text.read(index_of([self.event]))
        positions = [
            i for i, each in enumerate(classes.tolist()) if identity(each) == identity(event)
        ]
        if len(classes) != 2 or not positions:
            raise ValueError(
                f"event must be a class of a target that has just two; got {self.event!r}, and its "
                f"classes are {listing(classes)}."
            )
        return positions[0]


class Merged(NamedTuple):
    """One feature's table, and the group of each of its levels."""

    codebook: AnyCodebook
    table: CountTable
    groups: Array
    pool: int  # the group that takes unseen levels, or UNSEEN
    event: int

    @classmethod
    def of(cls, evidence: Evidence, groups: Array, pool: int, event: int) -> Merged:
        """Of fine bins, keep only the cuts between the groups and the usual quantiles."""
        codebook, table = evidence.codebook, evidence.table
        if isinstance(codebook, Codebook) and codebook.refinable:
            grid = coarse_grid(table, groups)
            codebook, (table, row) = codebook.coarsened(grid), table.in_blocks(grid)
            groups = groups[np.unique(row, return_index=True)[1]]
        return cls(codebook, table, groups, pool, event)


def without_identifiers(source: Source, rule: MergeRule) -> Source:
    """Leave out those that nobody named. ``groups=`` and ``threshold=`` take any Categorical."""
    left_out = source.unmeasured[source.features]
    for position in np.flatnonzero(left_out).tolist():
        codebook = source.codebook(source.features[position])
        is_fixed = not rule.of_feature(codebook.name).is_default
        left_out[position] = not (is_fixed and codebook.diagnosis.categorical)
    return source.with_features(~left_out)


def merge_levels(source: Source, rule: MergeRule) -> list[Merged]:
    """Merge each feature on its own, and give each kind of warning once."""

    def merged(evidence: Evidence) -> Merged:
        own = rule.of_feature(evidence.codebook.name)
        event = rule.event_of(source.codebook(source.target), evidence.table.classes)
        return Merged.of(evidence, *find_groups(evidence, own, event), event)

    if not len(source.features):
        return []
    results = tracked(weigh_features(source, rule), "Merging", "columns", merged)
    _check_results(
        [r for r in results if rule.of_feature(r.codebook.name).is_default], rule, source
    )
    return results


def weigh_features(source: Source, rule: MergeRule) -> list[Evidence]:
    """Count and test each feature, and decide whether it has an order."""
    for argument in BY_COLUMN:
        locate(source.feature_names, rule.by_column(argument), f"{argument}= feature")
    if rule.threshold is not None:
        source.family.check_classes("threshold=", "Leave it out, or pass groups=.")
    if rule.event is not None:
        source.family.check_classes("event=", "Leave it out: a trend follows the mean.")
    rules = [rule.of_feature(name) for name in source.feature_names]
    orders, adjust = [own.ordered for own in rules], rule.is_default or rule.trend is not None
    counted = list(gather_evidence(source, orders, adjust=adjust, test=rule.is_default))
    results = []
    for (codebook, table, adjusted, p), own in zip(counted, rules, strict=True):
        check_varies(table, source.codebook(source.target))
        if own.ordered is None and own.trend is None and has_false_order(codebook, adjusted):
            codebook = replace(codebook.parts[0], ordered=not own.is_default)
        codebook, ordered = _with_order(
            codebook, adjusted, own, named=isinstance(rule.trend, Mapping)
        )
        table, adjusted = (replace(each, ordered=ordered) for each in (table, adjusted))
        results.append(Evidence(codebook, table, adjusted, p))
    if not all(_is_beyond_copies(each.table) for each in counted):
        record(source.copies())
    record(alphabetical(e.codebook for e in counted if rule.of_feature(e.codebook.name).ordered))
    return results


def _is_beyond_copies(table: CountTable) -> bool:
    """Whether repeated rows could not make noise look so strong, and so need not be looked for."""
    tau = table.family.measures["tau"](table.tables())[0]  # noise has about (levels - 1) / rows
    return bool(tau * table.effective_sizes.sum() > MOST_COPIES * (len(table) - 1))


def _with_order(
    codebook: AnyCodebook, table: CountTable, rule: MergeRule, *, named: bool
) -> tuple[AnyCodebook, bool]:
    """Decide whether only neighbours may merge. Numbers that do are put on a scale."""
    if rule.ordered and len(codebook.parts) > 1:
        raise ValueError(f"ordered=True cannot apply to {codebook.name!r}: a joint has no order.")
    if rule.trend is not None and len(table.classes) != 2:
        raise ValueError(
            f"trend= follows the rate of one of two classes, and the target has "
            f"{len(table.classes):,}. Leave it out, or pass a yes/no target."
        )
    ordered = codebook.ordered if rule.ordered is None else rule.ordered
    if isinstance(codebook, Codebook) and codebook.is_number and (rule.is_default or rule.trend):
        if rule.ordered is None:
            ordered = rule.trend is not None or not looks_like_codes(table)
        codebook = codebook.on_scale() if ordered else codebook
    if named and rule.trend is not None and not ordered:
        raise ValueError(
            f"trend names {codebook.name!r}, whose levels have no order. Make it an ordered "
            "Categorical, name a number in bins=, or take it out of trend."
        )
    return codebook, ordered


def find_groups(evidence: Evidence, rule: MergeRule, event: int) -> tuple[Array, int]:
    """The group of each level, and the group that takes unseen levels or UNSEEN."""
    codebook, table, adjusted, p = evidence
    limits = rule.limits(table, event)
    groups = np.arange(len(table)) + len(table)  # special values stay apart
    free = np.flatnonzero(~np.isin(table.codes, codebook.special_codes))
    is_noise = rule.alpha < 1 and not p < rule.alpha
    is_too_small = len(free) < 2 or table.sizes[free].sum() < limits.min_size  # most may be special
    if is_too_small or (rule.is_default and (is_noise or names_rows(codebook, table, rule))):
        cut = Cut(np.zeros(len(free), np.intp))
    else:
        cut = _cut(adjusted.take(free), rule, limits, fine=codebook.refinable)
    groups[free] = cut.groups
    groups = renumber(groups)
    return groups, UNSEEN if cut.pooled == UNSEEN else int(groups[free[cut.pooled]])


def _cut(table: CountTable, rule: MergeRule, limits: Limits, *, fine: bool) -> Cut:
    """Choose among the three ways to merge."""
    if rule.threshold is not None:
        groups = Linkage.of(table).cut(rule.threshold)
        return Cut(
            absorb_small_groups(table, groups, limits.min_size) if limits.min_size else groups
        )
    if rule.groups is not None:
        search = best_groups_of_any_trend if limits.trend == "auto" else best_groups
        return Cut(search(table, limits))
    return default_cut(table, limits, fine=fine)


def names_rows(codebook: AnyCodebook, table: CountTable, rule: MergeRule) -> bool:
    """Whether a column is an identifier, with no scale along which to cut it."""
    found = codebook.diagnosis
    return found.identifier and not rule.ordered and (found.serial or not table.ordered)


def _check_results(results: Sequence[Merged], rule: MergeRule, source: Source) -> None:
    named = set(source.feature_names[~source.by_default[source.features]].tolist())
    if whole := [r for r in results if not r.groups.any() and r.codebook.name in named]:
        codebooks = [each.codebook for each in whole]
        untried = by_reason(
            r.codebook
            for r in whole
            if names_rows(r.codebook, r.table, rule.of_feature(r.codebook.name))
        )
        limits = [f"{name}=" for name in ("trend", "min_size") if getattr(rule, name)]
        limits += ["max_groups=1"] * (rule.max_groups == 1)
        within = f" within {' and '.join(limits)}" * bool(limits)
        cure = (
            "Loosen the limits, or leave those columns out"
            if limits
            else "To merge regardless, pass groups=" + " or threshold=" * source.family.has_classes
        )
        names = listing((codebook.name for codebook in codebooks), 20)
        facts = {"within": within, "untried": f" (not tried, {untried})" * bool(untried)}
        record(
            Kind.ONE_GROUP(codebook.name, names=names, cure=cure, **facts) for codebook in codebooks
        )
    used = [
        r.codebook for r in results if r.groups.any() and (r.codebook.binned or not r.table.ordered)
    ]
    record(possible_customers(source, used))
