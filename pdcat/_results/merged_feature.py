"""One feature's groups."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import listing, warn
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array, Link
from pdcat._levels.state import State, codebook_from, codebook_state
from pdcat._levels.text import MISSING, made_distinct, run_text, set_text
from pdcat._merging.rule import MergeRule, is_identifier
from pdcat._merging.table import CountTable, check_varies, count_tables, renumber
from pdcat._results.io import layers_from, layers_state
from pdcat._results.recoder import Recoded, Stage
from pdcat._results.tables import members_of
from pdcat._sources.source import Source


@dataclass(frozen=True, eq=False)
class MergedFeature:
    """The group of every level in a count table, with all that it takes to recode new rows."""

    book: AnyCodebook
    table: CountTable
    groups: Array
    labels: list[str]
    pool: int  # the group that takes unseen levels, or UNSEEN
    skip_gaps: bool  # under dropna=True, missing stays missing

    @cached_property
    def levels(self) -> pd.Index:
        """The observed levels."""
        return self.book.levels[self.table.codes]

    @cached_property
    def merged(self) -> CountTable:
        """The count table of the groups."""
        return self.table.grouped(self.groups)

    @cached_property
    def lookup(self) -> Array:
        """The group of every code of the codebook, or UNSEEN."""
        lookup = np.full(len(self.book), UNSEEN)
        lookup[self.table.codes] = self.groups
        return lookup

    @cached_property
    def stage(self) -> Stage:
        """The feature as a recoder takes it."""
        link = Link(len(self.book), self.table.codes, self.groups)
        return Stage(self.book, link, self.pool, self.skip_gaps)

    def doubts(self, recoded: Recoded) -> list[str]:
        """What to say of unseen levels. A pool takes them in silence, unless they are a mistake."""
        changes = recoded.changed_types()
        if self.pool == UNSEEN:
            return [recoded.examples(), *changes]
        new = recoded.column_of(self.book.parts[0].name)[recoded.is_new]
        if new.astype(object).isin(self.labels).all():
            changes.append(f"{self.book.name!r} already holds groups")
        return changes

    def categorical(self, groups: Array) -> pd.Categorical:
        """Groups by their labels; ordered if they are runs of an ordered feature."""
        in_order = (np.diff(self.groups[: self.table.in_sequence]) >= 0).all()
        return pd.Categorical.from_codes(groups, self.labels, self.table.ordered and bool(in_order))

    def moved(self, level: Any, to: Any) -> MergedFeature:
        """A copy in which one level has joined the group of another, or a group by its label."""
        place, groups = self._place(level), self.groups.copy()
        is_label = isinstance(to, str) and to in self.labels and to not in self.levels.tolist()
        groups[place] = self.labels.index(to) if is_label else groups[self._place(to)]
        pool = self.pool if self.pool == UNSEEN or self.pool in groups else groups[place]
        renumbered = renumber(groups)
        if pool != UNSEEN:
            pool = int(renumbered[np.argmax(groups == pool)])
        labels = group_labels(self.levels, self.table, renumbered)
        return replace(self, groups=renumbered, labels=labels, pool=pool)

    def _place(self, level: Any) -> int:
        """A level's row in the table. A binned column also takes a value inside the bin."""
        parts = self.book.parts
        values = level if len(parts) > 1 else (level,)
        if isinstance(values, tuple) and len(values) == len(parts):
            row = {
                part.name: pd.Series([v.right if part.binned and isinstance(v, pd.Interval) else v])
                for part, v in zip(parts, values, strict=True)
            }
            places = np.flatnonzero(self.table.codes == self.book.encode(row.__getitem__)[0])
            if len(places):
                return int(places[0])
        raise KeyError(
            f"{self.book.name!r} has no level {level!r}. Its levels are {listing(self.levels)}."
        )

    def state(self) -> State:
        """The feature as plain values."""
        return {
            "variable": codebook_state(self.book),
            "labels": self.labels,
            "groups": self.lookup.tolist(),
            "pool": self.pool,
            "ordered": self.table.ordered,
            "skip_gaps": self.skip_gaps,
            "classes": self.table.classes.tolist(),
            **layers_state(self.table.layers),
        }

    @classmethod
    def from_state(cls, state: State) -> MergedFeature:
        """Undo `state`."""
        book, lookup = codebook_from(state["variable"]), np.array(state["groups"])
        codes, classes = np.flatnonzero(lookup != UNSEEN), np.array(state["classes"])
        missing = book.missing and bool(lookup[-1] != UNSEEN)
        table = CountTable(layers_from(state), book.name, codes, classes, state["ordered"], missing)
        return cls(book, table, lookup[codes], state["labels"], state["pool"], state["skip_gaps"])


def group_labels(levels: pd.Index, table: CountTable, groups: Array) -> list[str]:
    """Name a run of an ordered feature by its ends, and any other group by its largest levels."""
    values, sizes, labels = levels.tolist(), table.sizes, []
    for members in members_of(groups, range(len(groups)), int(groups.max()) + 1):
        run = [level for level in members if level < table.in_sequence]
        if table.ordered and run and run[-1] - run[0] == len(run) - 1:
            text = run_text([values[level] for level in run])
            labels.append(text if len(run) == len(members) else f"{text} | {MISSING}")
        else:
            labels.append(set_text([values[level] for level in members], sizes[members]))
    return made_distinct(labels)


def merge_features(source: Source, rule: MergeRule) -> list[MergedFeature]:
    """Merge each feature on its own, and warn once of those left with one group by default."""
    features = []
    for book, table in count_tables(source, rule.ordered):
        check_varies(table, source.codebook(source.target))
        groups, pool = rule.apply(table)
        labels = group_labels(book.levels[table.codes], table, groups)
        features.append(MergedFeature(book, table, groups, labels, pool, source.dropna is True))
    single = [f for f in features if rule.validated and len(f.labels) == 1]
    if single:
        identifiers = [f.book.name for f in single if is_identifier(f.table)]
        warn(
            f"Merged into one group: {listing((f.book.name for f in single), 20)}. No split held "
            f"on held-out rows{f' (identifiers: {listing(identifiers)})' if identifiers else ''}. "
            "To merge regardless, pass groups= or threshold=."
        )
    return features
