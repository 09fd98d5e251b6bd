"""The features that are offered to an additive model: each alone, and as the model's terms."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pdcat._effects.model import Column, Model
from pdcat._errors import listing
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.bins import DEFAULT_BINS, BinRule
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.count_table import renumber
from pdcat._merging.default import Evidence, coarse_grid
from pdcat._merging.rule import MergeRule, find_groups, names_rows
from pdcat._merging.runs import RUN_BLOCKS
from pdcat._sources.source import Context, Source

# Time and memory are quadratic in the features, since every two have a cross-table.
MOST_FEATURES, MOST_CROSSED_CELLS = 200, 30_000_000
MOST_CLASSES = 30
MOST_GROUPS = 5_000  # in all, and times any many classes: their Hessian is dense
ORDERED_LEVELS = 2_048  # in all, which the ordered features share
MOST_BLOCKS = 128  # of one, beside its own cuts: more take longer, and predict no better


class GivenGroups(NamedTuple):
    """The groups that the user has settled for a feature."""

    lookup: Array  # the group of every code, or UNSEEN
    in_runs: bool


class Offered(NamedTuple):
    """One feature."""

    evidence: Evidence
    column: Column
    alone: Array  # the group of each of the column's levels, when it is merged on its own
    is_candidate: bool  # it is neither constant nor an identifier, or must be kept
    tau_alone: float  # held out


def offer(
    source: Source,
    features: Sequence[Evidence],
    rule: MergeRule,
    keep: Collection[Hashable],
    given: Sequence[GivenGroups] | None,
) -> list[Offered]:
    """Give each feature its terms: its levels, blocks of them, or its given groups."""
    fine = sum(each.table.ordered and len(each.table) > DEFAULT_BINS for each in features)
    scores = max(len(features[0].table.classes) - 1, 1)
    blocks = int(np.clip(ORDERED_LEVELS // max(fine * scores, 1), DEFAULT_BINS, MOST_BLOCKS))
    offered = []
    for position, (variable, evidence) in enumerate(zip(source.features, features, strict=True)):
        codebook, table, adjusted, _ = evidence
        own, alone = rule.of_feature(codebook.name), find_groups(evidence, MergeRule(), 1)[0]
        lookup = np.zeros(len(codebook), np.intp)
        lookup[table.codes] = np.arange(len(table))
        design_effect = float((adjusted.squares.sum(axis=1) / table.squares.sum(axis=1)).mean())
        is_special, forced = (
            np.isin(table.codes, codebook.special_codes),
            given is not None or codebook.name in keep,
        )
        column = Column(
            variable, lookup, table, is_special, design_effect, own.limits(table), forced
        )
        if given is not None:
            column = _in_given_groups(column, given[position])
            alone = np.arange(len(column.table))
        elif table.ordered:
            # The cuts of the column alone are kept, so that a sharp step stays where it is.
            is_first = np.diff(alone, prepend=-1) != 0
            is_first[:: max(math.ceil(table.in_sequence / blocks), 1)] = True
            is_first[table.in_sequence :] = True
            column, alone = column.grouped(is_first.cumsum() - 1), alone[is_first]
        names_cells = _names_rating_cells(source, codebook)
        is_useless = len(table) < 2 or (names_rows(codebook, table, own) and not names_cells)
        tau = 0.0 if codebook.diagnosis.serial and not names_cells else _tau_alone(evidence)
        offered.append(Offered(evidence, column, alone, forced or not is_useless, tau))
    return offered


def _names_rating_cells(source: Source, codebook: AnyCodebook) -> bool:
    """Whether a column that never repeats labels a table of rates: a scale, or its only column."""
    found = codebook.diagnosis
    is_small_table = source.family.has_exposure and found.distinct <= RUN_BLOCKS
    is_named = BinRule(codebook.name).is_named_as_code
    return is_small_table and not is_named and (found.serial or len(source.features) == 1)


def _tau_alone(evidence: Evidence) -> float:
    """A column's held-out tau, as in `summary`; or by fine bins, if those predict better."""
    codebook, table = evidence.codebook, evidence.table
    tables = [table, table.in_blocks(coarse_grid(table))[0]] if codebook.refinable else [table]
    return max(float(table.family.tau_held_out(each.tables())[0]) for each in tables)


def _in_given_groups(column: Column, given: GivenGroups) -> Column:
    table = replace(column.table, ordered=given.in_runs)
    groups = given.lookup[table.codes]
    is_unseen = groups == UNSEEN
    if (trend := column.limits.trend) and not given.in_runs:
        trend = None
        record([Kind.TREND_WITHOUT_RANGES(table.name)])
    return column._replace(
        table=table,
        is_special=column.is_special | is_unseen,
        limits=replace(column.limits, max_groups=len(table), trend=trend),
        unseen=int(table.codes[is_unseen.argmax()]) if is_unseen.any() else None,
    ).grouped(renumber(groups))


def check_feature_count(count: int) -> None:
    """Refuse more features than the model can cross."""
    if count > MOST_FEATURES:
        raise ValueError(
            f"fit_effects takes up to {MOST_FEATURES} features, and got {count:,}. Pass the best "
            f"ones, as with features=df.catassoc.summary(target=...).index[:{MOST_FEATURES // 2}]."
        )


def check_class_count(source: Source) -> None:
    """Refuse more classes than the model can hold, or than anyone could read."""
    target = source.codebook(source.target)
    if len(target) <= 2:
        return
    seen = len(np.unique(source.count_once(source.features[:1], Context(source.target)).column))
    if seen > MOST_CLASSES:
        raise ValueError(
            f"fit_effects takes up to {MOST_CLASSES} classes, and {target.name!r} has {seen:,}. "
            'Pool the rare ones, as with y.where(y.isin(y.value_counts().index[:10]), "other"); or '
            "number a scale, and pass pdcat.amount."
        )
    if seen > 2 and 2 * seen * len(source.features) > MOST_GROUPS:
        raise ValueError(
            f"fit_effects takes up to {MOST_GROUPS // 2:,} features × classes, and got "
            f"{len(source.features):,} × {seen}. Pool the rare classes, or name fewer features."
        )


def check_size(model: Model, *, merge: bool) -> None:
    """Refuse columns whose cross-tables, or whose groups, would fill the memory."""
    levels, scores = np.array([len(column.table) for column in model.columns]), model.terms.scores
    largest = listing((model.columns[i].table.name for i in np.argsort(-levels)[:3].tolist()), 3)
    times, pool = " × classes" * (scores > 1), " Or pool the rare classes." * (scores > 1)
    cells = scores * np.minimum(np.outer(levels, levels), model.rows).sum()
    if cells > MOST_CROSSED_CELLS:
        raise ValueError(
            f"The features' cross-tables may fill {cells:,.0f} cells, and the limit is "
            f"{MOST_CROSSED_CELLS:,}. Leave out or merge those with the most levels: "
            f"{largest}.{pool}"
        )
    if not merge and scores * levels.sum() > MOST_GROUPS:
        raise ValueError(
            f"There are {scores * levels.sum():,} groups{times}, and the limit is {MOST_GROUPS:,}. "
            f"Merge further the features with the most: {largest}.{pool}"
        )
