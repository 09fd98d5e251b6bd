"""Try candidates as the next step of every chain, and score them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pdcat._errors import check_choice, check_number, check_whole
from pdcat._levels.codes import UNSEEN, Array, Link
from pdcat._merging.engine import MOST_SEGMENTS
from pdcat._merging.table import check_table_size
from pdcat._selection.pairs import (
    Chain,
    Pairs,
    apart,
    by_threshold,
    finely,
    where_they_hold,
    within_gini,
)
from pdcat._sources.source import Cells, Source, sum_by
from pdcat._stats.criteria import BRIER, CRITERIA, LOG_LOSS
from pdcat._stats.tables import ratio

BATCH_CELLS = 2**17
MOST_COMPLETED_CELLS = 5_000_000

# A kept column enters whatever it adds; a waiting one is the first of a pair.
Role = Literal["candidate", "kept", "waiting"]


@dataclass(frozen=True)
class SelectRule:
    """The arguments of ``forward_select``, checked."""

    measure: str = "tau"
    threshold: float | None = None
    merge: bool = True
    max_features: int | None = None
    max_groups: int = 32
    max_gini: float | None = None
    folds: int | None = 5
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, CRITERIA)
        check_number("threshold", self.threshold)
        check_choice("merge", self.merge, [True, False])
        check_whole("max_features", self.max_features)
        check_whole("max_groups", self.max_groups, least=2, optional=False)
        check_number("max_gini", self.max_gini, most=1)
        check_whole("folds", self.folds, least=2)
        check_whole("seed", self.seed, least=0, optional=False)
        if self.threshold is not None and not self.merge:
            raise ValueError("threshold= says how to merge, so it cannot go with merge=False.")
        if self.max_groups > MOST_SEGMENTS:
            raise ValueError(
                f"max_groups can be {MOST_SEGMENTS} at most; got {self.max_groups}. "
                "To keep every combination apart, use merge=False."
            )

    @property
    def merges_by_ward(self) -> bool:
        """Whether joints are merged the default way, by Ward's tree."""
        return self.merge and self.threshold is None


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate joined to every chain and merged. The first chain is fitted on all rows."""

    variable: int
    chains: list[Chain]
    layers: Array  # the first chain's tally: layers × groups × classes
    seen: Array  # which of the first chain's pairs have rows
    gain: float  # the loss saved on held-out rows, by the chosen measure
    tau_gain: float  # the same, by squared error
    evidence: float  # the same, by log-likelihood, before merging

    @property
    def splits(self) -> bool:
        """Whether more than one group is left."""
        return self.layers.shape[1] > 1


@dataclass(frozen=True, eq=False)
class Contest:
    """The counts of some candidates against every chain."""

    source: Source
    rule: SelectRule
    class_of: Array
    chains: Sequence[Chain]
    candidates: Array
    counted: Sequence[Cells]

    def screen(self) -> tuple[Array, Array]:
        """The gain and the evidence of every candidate, before merging."""
        gains, evidence = [], []
        judged = slice(None) if self.rule.folds is None else slice(1, None)
        for places in self._batches(np.arange(len(self.candidates))):
            pairs = self._pairs(self._cells(places)[judged], self.chains[judged])
            shares = self._shares(pairs, self.candidates[places])
            gains.append(pairs.gains(CRITERIA[self.rule.measure], shares))
            evidence.append(pairs.gains(LOG_LOSS, shares, as_evidence=True))
        return np.concatenate(gains), np.concatenate(evidence)

    def trials(self, places: Array, role: Role = "candidate") -> Iterator[Trial]:
        """Join and merge the candidates at these places, which must rise."""
        rule = self.rule
        for batch in self._batches(places):
            variables, counted = self.candidates[batch], self._cells(batch)
            if rule.threshold is not None or (rule.merges_by_ward and rule.folds is not None):
                counted[0] = self._completed(counted[0])
            pairs = self._pairs(counted, self.chains)
            shares = self._shares(pairs, variables)
            groups = self._merge(variables, pairs, shares, role)
            if rule.max_gini is not None:
                groups = within_gini(pairs, shares, groups, rule.max_gini)
            yield from self._finish(variables, pairs, shares, groups)

    def trial(self, variable: int, role: Role = "candidate") -> Trial:
        """Join and merge one of the candidates."""
        [trial] = self.trials(np.flatnonzero(self.candidates == variable), role)
        return trial

    def _merge(self, variables: Array, pairs: Pairs, shares: Array, role: Role) -> Array:
        rule = self.rule
        if rule.threshold is not None:
            books = [self.source.codebook(variable) for variable in variables]
            return by_threshold(pairs, books, rule.threshold)
        if not rule.merge:
            return apart(pairs)
        if role == "candidate":
            return where_they_hold(pairs, shares, rule.max_groups)
        return finely(pairs, shares, rule.max_groups, levels_apart=role == "waiting")

    def _batches(self, places: Array) -> list[Array]:
        """Split the candidates, so that the arrays of a batch stay a modest size."""
        classes = len(self.chains[0].shares)
        sizes = np.bincount(self.counted[0].table, minlength=len(self.candidates))[places]
        largest = self.candidates[places[sizes.argmax()]]
        pairs = min(sizes.max(), self.source.sizes[largest] * self.chains[0].context.groups)
        check_table_size(int(pairs), classes, self.source.codebook(largest).name)
        batch = np.cumsum(sizes) * len(self.chains) // BATCH_CELLS
        return np.split(places, np.flatnonzero(np.diff(batch)) + 1)

    def _cells(self, places: Array) -> list[Cells]:
        if len(places) == len(self.candidates):
            return list(self.counted)
        number = np.full(len(self.candidates), -1)
        number[places] = np.arange(len(places))
        parts = [cells.where(number[cells.table] >= 0) for cells in self.counted]
        return [replace(part, table=number[part.table]) for part in parts]

    def _completed(self, cells: Cells) -> Cells:
        """Add empty cells, so that known levels get a group beside groups that they never met."""
        _, table, level = cells.number_within_tables(cells.row)
        classes, groups = self.chains[0].shares.shape
        if len(level) * groups * classes > MOST_COMPLETED_CELLS:
            return cells
        column = np.arange(groups) * len(self.class_of) + self.class_of.argmax()
        empty = np.zeros((len(cells.layers), len(level) * groups))
        spare = Cells(
            empty, table.repeat(groups), level.repeat(groups), np.tile(column, len(level))
        )
        return Cells.concatenate([cells, spare]).summed()

    def _pairs(self, counted: Sequence[Cells], chains: Sequence[Chain]) -> Pairs:
        pairs = Pairs.of(counted, chains, self.class_of)
        return replace(pairs, held_out=pairs.fitted) if self.rule.folds is None else pairs

    def _shares(self, pairs: Pairs, variables: Array) -> Array:
        if self.rule.folds is None:
            return pairs.observed_shares()
        books = map(self.source.codebook, variables)
        return pairs.estimated_shares(np.array([b.ordered * (len(b) - b.missing) for b in books]))

    def _finish(
        self, variables: Array, pairs: Pairs, shares: Array, groups: Array
    ) -> Iterator[Trial]:
        """Give each group the mean shares of its pairs, and score those."""
        merged, chains, tallies = pairs.before.copy(), [], []
        for joint, own in enumerate(pairs.each_joint()):
            candidate, chain = divmod(joint, len(self.chains))
            placed = own.start + np.flatnonzero(groups[own] != UNSEEN)
            group, size = groups[placed], int(groups[own].max(initial=0)) + 1
            sums = sum_by(group, shares[:, placed] * pairs.mass[placed], size)
            group_shares = ratio(sums, sums.sum(axis=0))
            order = np.lexsort([group_shares.max(axis=0), group_shares.argmax(axis=0)])
            if len(sums) == 2:
                order = np.argsort(group_shares[1], kind="stable")
            group, group_shares = np.argsort(order)[group], group_shares[:, order]
            merged[:, placed] = group_shares[:, group]
            variable = int(variables[candidate])
            levels = int(self.source.sizes[variable])
            link = Link(levels, pairs.group[placed] * levels + pairs.level[placed], group)
            chains.append(self.chains[chain].extended(variable, link, group_shares))
            if chain == 0:
                layers = [sum_by(group, layer[:, placed], size).T for layer in pairs.fitted.layers]
                tallies.append((np.array(layers), pairs.mass[placed] > 0))
        gains = pairs.gains(CRITERIA[self.rule.measure], merged)
        tau_gains = pairs.gains(BRIER, merged)
        evidence = pairs.gains(LOG_LOSS, shares, as_evidence=True)
        for i, variable in enumerate(variables.tolist()):
            its_chains = chains[i * len(self.chains) : (i + 1) * len(self.chains)]
            yield Trial(variable, its_chains, *tallies[i], gains[i], tau_gains[i], evidence[i])
