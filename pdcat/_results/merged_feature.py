"""One feature's groups."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook, State, codebook_from, codebook_state
from pdcat._levels.codes import UNSEEN, Array, Link
from pdcat._levels.text import (
    NAMED_LEVELS,
    level_text,
    made_distinct,
    run_text,
    set_text,
    told_apart,
)
from pdcat._merging.count_table import CountTable, count_tables, shares_of
from pdcat._merging.rule import Merged, MergeRule, merge_levels
from pdcat._results.evaluation import Predictor
from pdcat._results.group_tables import information, members_of, weight_of_evidence
from pdcat._results.recoder import Recoded, Stage, recode
from pdcat._results.saving import tally_from, tally_state
from pdcat._sources.batches import allowing_for_clusters
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.new_rows import count_population
from pdcat._sources.source import Source
from pdcat._stats.association import trade_off
from pdcat._stats.families import Family
from pdcat._stats.shrinkage import PRIOR_ROWS, shrink
from pdcat._stats.tally import Tally

# By the directions in which the event's rate moves from group to group.
_TRENDS = {(1,): "rising", (-1,): "falling", (1, -1): "peak", (-1, 1): "valley"}


@dataclass(frozen=True, eq=False)
class MergedFeature:
    """The group of every level in a count table, with all that it takes to recode new rows."""

    codebook: AnyCodebook
    table: CountTable
    groups: Array
    labels: list[str]
    pool: int  # the group that takes unseen levels, or UNSEEN
    skip_gaps: bool  # under dropna=True, missing stays missing
    event: int = 1  # its place among two classes
    renamed: tuple[str, ...] = ()  # the labels that the user gave, which outlast a move
    # Where some fitted rows had no target: the mass of all the rows in each level, then in none.
    population: Array | None = None
    design_effects: Array | None = None  # of each level, for an amount under clusters

    @classmethod
    def of(cls, merged: Merged, skip_gaps: bool = False) -> MergedFeature:
        """Name the groups of a merge."""
        codebook, table, groups, pool, event = merged
        return cls(
            codebook, table, groups, group_labels(codebook, table, groups), pool, skip_gaps, event
        )

    @cached_property
    def levels(self) -> pd.Index:
        """The observed levels."""
        return self.codebook.levels[self.table.codes]

    @property
    def index(self) -> pd.Index:
        """The labels of the groups, under the feature's name."""
        return pd.Index(self.labels, name=self.codebook.name)

    @property
    def members(self) -> list[list[Any]]:
        """The levels in each group."""
        return members_of(self.groups, self.levels.tolist(), len(self.labels))

    @cached_property
    def merged(self) -> CountTable:
        """The count table of the groups."""
        return self.table.grouped(self.groups)

    @cached_property
    def lookup(self) -> Array:
        """The group of every code of the codebook, or UNSEEN."""
        lookup = np.full(len(self.codebook), UNSEEN)
        lookup[self.table.codes] = self.groups
        return lookup

    @cached_property
    def stage(self) -> Stage:
        """The feature as a recoder takes it."""
        link = Link(len(self.codebook), self.table.codes, self.groups)
        return Stage(self.codebook, link, self.pool, self.skip_gaps)

    @property
    def clustered(self) -> Tally:
        """The sums of the levels, with the variances that any clusters give them."""
        effects, tally = self.design_effects, self.table.tally
        return tally if effects is None else tally.inflated(effects[:, None])

    def unseen_texts(self, recoded: Recoded) -> list[str]:
        """What to say of unseen levels. A pool takes them in silence, unless they are a mistake."""
        changes = recoded.changed_types()
        if self.pool == UNSEEN:
            return [*changes, recoded.examples()]
        new = recoded.column_of(self.codebook.parts[0].name)[recoded.is_new]
        if new.astype(object).isin(self.labels).all():
            changes.append(f"{self.codebook.name!r} already holds groups")
        return changes

    @property
    def in_runs(self) -> bool:
        """Whether the groups are runs of an ordered feature."""
        steps = np.diff(self.groups[: self.table.in_sequence])
        return self.table.ordered and bool((steps >= 0).all())

    def categorical(self, groups: Array) -> pd.Categorical:
        """Groups by their labels; ordered if they are runs."""
        return pd.Categorical.from_codes(groups, self.labels, self.in_runs)

    def scores(self, output: str) -> Array:
        """Each group's "woe", "rate" or "mean"."""
        counts = self.merged.mass
        if output == "woe":
            self.table.family.check_classes('output="woe"', 'Use output="mean".')
        if counts.shape[1] != 2:
            raise ValueError(
                f"output={output!r} needs a target of two classes, and {self.codebook.name!r} was "
                f'merged against {counts.shape[1]:,}. Use output="group", or a yes/no target.'
            )
        return weight_of_evidence(counts, self.event) if output == "woe" else self.mean(counts.T)

    def mean(self, mass: Array) -> Array:
        """An amount's mean, or the event's rate, from (2, ...) masses."""
        return self.table.family.mean(mass, self.event)

    def output(self, groups: Array, output: str, *, neutral: bool = False) -> Any:
        """What rows in these groups are given. With `neutral`, no group scores as all rows do."""
        if output == "group":
            return self.categorical(groups)
        scores = self.scores(output)
        overall = 0.0 if output == "woe" else self.mean(self.table.mass.sum(axis=0))
        return np.append(scores, overall if neutral else np.nan)[groups]

    def summary(self) -> dict[str, Any]:
        """The feature's row in ``Grouping.summary``."""
        family = self.table.family
        before, after = (trade_off(t.tables(), family.measures) for t in (self.table, self.merged))
        row: dict[str, Any] = {"levels": len(self.table), "groups": len(self.merged)}
        for name in (name for name in before if name != "lam"):
            row |= {f"{name}_before": before[name][0], f"{name}_after": after[name][0]}
        if family.has_event(len(self.table.classes)):
            row["iv"] = information(self.merged.mass, self.event).sum()
        if len(self.table.classes) == 2:
            row["trend"] = self._trend()
        return row

    def _trend(self) -> str | None:
        """The shape of the rate or mean along the order. It is read off the groups, as edited."""
        along = [group for group, _ in groupby(self.groups[: self.table.in_sequence].tolist())]
        if not self.table.ordered or len(along) < 2:
            return None
        shares = shares_of(self.merged.mass)[along, self.event]
        steps = np.sign(np.diff(shares / (shares.max() or 1)).round(12))
        turns = tuple(int(step) for step, _ in groupby(steps[steps != 0]))
        return _TRENDS.get(turns, "irregular") if turns else None

    def place(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        """Each row's group as its key, and whether its level is new."""
        [recoded] = recode([self.stage], frame)
        return recoded.groups[:, None], recoded.is_new

    def predictor(self) -> Predictor:
        """The feature as `evaluate` takes it."""
        counts = self.merged.mass
        shares = shrink(counts.T, self.table.prior[:, None], PRIOR_ROWS).T
        population = None
        if self.population is not None:
            # Under `skip_gaps`, a level with no group is not measured.
            last = len(counts) if self.pool == UNSEEN else self.pool
            population = np.bincount([*self.groups, last], self.population, len(counts) + 1)
            population[-1] *= not self.skip_gaps
        fitted, classes = self.merged.tally, self.table.classes
        return Predictor.of_groups(
            self.place,
            shares,
            fitted,
            classes,
            grouped_only=self.skip_gaps,
            population=population,
            event=self.event,
        )

    def state(self) -> State:
        """The feature as plain values."""
        return {
            "variable": codebook_state(self.codebook),
            "labels": self.labels,
            "groups": self.lookup.tolist(),
            "renamed": list(self.renamed),
            "event": self.event,
            "pool": self.pool,
            "ordered": self.table.ordered,
            "skip_gaps": self.skip_gaps,
            "population": None if self.population is None else self.population.tolist(),
            "design_effects": None if self.design_effects is None else self.design_effects.tolist(),
            "classes": self.table.classes.tolist(),
            **tally_state(self.table.tally),
        }

    @classmethod
    def from_state(cls, state: State, family: Family) -> MergedFeature:
        """Undo `state`."""
        codebook, lookup = codebook_from(state["variable"]), np.array(state["groups"])
        codes, classes = np.flatnonzero(lookup != UNSEEN), np.array(state["classes"])
        table = CountTable.by_codebook(
            tally_from(state), codebook, codes, classes, state["ordered"], family
        )
        fields = {name: state[name] for name in ("labels", "pool", "skip_gaps", "event")}
        for name in ("population", "design_effects"):
            fields[name] = state[name] and np.array(state[name], float)
        return cls(codebook, table, lookup[codes], **fields, renamed=tuple(state["renamed"]))


def group_labels(codebook: AnyCodebook, table: CountTable, groups: Array) -> list[str]:
    """Name a group of an ordered feature by its few runs, and any other by its largest levels."""
    values, sizes, labels = told_apart(codebook.levels[table.codes].tolist()), table.sizes, []
    for members in members_of(groups, range(len(groups)), int(groups.max()) + 1):
        along = [level for level in members if level < table.in_sequence] if table.ordered else []
        runs = np.split(along, np.flatnonzero(np.diff(along) > 1) + 1) if along else []
        if not 0 < len(runs) <= NAMED_LEVELS:
            labels.append(set_text([values[level] for level in members], sizes[members]))
            continue
        texts = [_run_text(codebook, [values[level] for level in run]) for run in runs]
        texts += [level_text(values[level]) for level in members[len(along) :]]
        labels.append(" | ".join(texts))
    return made_distinct(labels)


def _run_text(codebook: AnyCodebook, levels: list[Any]) -> str:
    """On a scale even two values make a range, since it takes all that lies between them."""
    return run_text([levels[0], *levels] if codebook.nearest and len(levels) == 2 else levels)


def with_populations(
    features: list[MergedFeature], reading: FittedTarget, data: Dataset
) -> list[MergedFeature]:
    """The features, each with the levels of all the fitted rows, labelled or not."""
    unmerged = [replace(f, groups=np.arange(len(f.groups)), pool=len(f.groups)) for f in features]
    counted = count_population(
        [f.place for f in unmerged], [f.codebook for f in features], reading, data
    )
    return [
        replace(
            feature,
            population=rows.take(rows.group != UNSEEN).weights_by_group(len(feature.groups)),
        )
        for feature, rows in zip(features, counted, strict=True)
    ]


def merge_features(source: Source, rule: MergeRule) -> list[MergedFeature]:
    """Merge each feature on its own, and name its groups."""
    features = [
        MergedFeature.of(each, source.dropna is True) for each in merge_levels(source, rule)
    ]
    if source.family.has_classes or source.design is None or not source.design.clustered:
        return features
    tables = count_tables(allowing_for_clusters(source))
    return [
        replace(feature, design_effects=feature.table.design_effects(clustered))
        for feature, (_, clustered) in zip(features, tables, strict=True)
    ]
