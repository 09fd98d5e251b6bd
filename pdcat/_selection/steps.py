"""Try candidates as the next step of every chain, and score them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pdcat._levels.codes import UNSEEN, Array, Link
from pdcat._measures.scores import LOSSES, surprise
from pdcat._measures.tables import ratio
from pdcat._merging.table import check_table_size
from pdcat._selection import joint_merging
from pdcat._selection.joints import Chain, Joints
from pdcat._selection.rule import SelectRule
from pdcat._sources.cells import Cells, sum_by
from pdcat._sources.source import Source

BATCH_CELLS = 2**17
MOST_COMPLETED_CELLS = 5_000_000

# A kept column enters whatever it adds; a waiting one is the first of a pair.
Role = Literal["candidate", "kept", "waiting"]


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
class Step:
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
            joints = self._joints(self._cells(places)[judged], self.chains[judged])
            shares = self._shares(joints, self.candidates[places])
            gains.append(joints.gains(LOSSES[self.rule.measure], shares))
            evidence.append(joints.gains(surprise, shares, as_evidence=True))
        return np.concatenate(gains), np.concatenate(evidence)

    def trials(self, places: Array, role: Role = "candidate") -> Iterator[Trial]:
        """Join and merge the candidates at these places, which must rise."""
        rule = self.rule
        for batch in self._batches(places):
            variables, counted = self.candidates[batch], self._cells(batch)
            if rule.threshold is not None or (rule.merges_by_ward and rule.folds is not None):
                counted[0] = self._completed(counted[0])
            joints = self._joints(counted, self.chains)
            shares = self._shares(joints, variables)
            groups = self._merge(variables, joints, shares, role)
            if rule.max_gini is not None:
                groups = joint_merging.within_gini(joints, shares, groups, rule.max_gini)
            yield from self._finish(variables, joints, shares, groups)

    def trial(self, variable: int, role: Role = "candidate") -> Trial:
        """Join and merge one of the candidates."""
        [trial] = self.trials(np.flatnonzero(self.candidates == variable), role)
        return trial

    def _merge(self, variables: Array, joints: Joints, shares: Array, role: Role) -> Array:
        rule = self.rule
        if rule.threshold is not None:
            books = [self.source.codebook(variable) for variable in variables]
            return joint_merging.by_threshold(joints, books, rule.threshold)
        if not rule.merge:
            return joint_merging.apart(joints)
        if role == "candidate":
            return joint_merging.by_ward(joints, shares, rule.max_groups)
        return joint_merging.finely(joints, shares, rule.max_groups, levels_apart=role == "waiting")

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

    def _joints(self, counted: Sequence[Cells], chains: Sequence[Chain]) -> Joints:
        joints = Joints.of(counted, chains, self.class_of)
        return replace(joints, held_out=joints.fitted) if self.rule.folds is None else joints

    def _shares(self, joints: Joints, variables: Array) -> Array:
        if self.rule.folds is None:
            return joints.observed_shares()
        books = map(self.source.codebook, variables)
        return joints.estimated_shares(np.array([b.ordered * (len(b) - b.missing) for b in books]))

    def _finish(
        self, variables: Array, joints: Joints, shares: Array, groups: Array
    ) -> Iterator[Trial]:
        """Give each group the mean shares of its pairs, and score those."""
        merged, chains, tallies = joints.before.copy(), [], []
        for owner, pairs in enumerate(joints.each_owner()):
            candidate, chain = divmod(owner, len(self.chains))
            placed = pairs.start + np.flatnonzero(groups[pairs] != UNSEEN)
            group, size = groups[placed], int(groups[pairs].max(initial=0)) + 1
            sums = sum_by(group, shares[:, placed] * joints.mass[placed], size)
            group_shares = ratio(sums, sums.sum(axis=0))
            order = np.lexsort([group_shares.max(axis=0), group_shares.argmax(axis=0)])
            if len(sums) == 2:
                order = np.argsort(group_shares[1], kind="stable")
            group, group_shares = np.argsort(order)[group], group_shares[:, order]
            merged[:, placed] = group_shares[:, group]
            variable = int(variables[candidate])
            levels = int(self.source.sizes[variable])
            link = Link(levels, joints.group[placed] * levels + joints.level[placed], group)
            chains.append(self.chains[chain].extended(variable, link, group_shares))
            if chain == 0:
                layers = [sum_by(group, layer[:, placed], size).T for layer in joints.fitted.layers]
                tallies.append((np.array(layers), joints.mass[placed] > 0))
        gains = joints.gains(LOSSES[self.rule.measure], merged)
        tau_gains = joints.gains(LOSSES["tau"], merged)
        evidence = joints.gains(surprise, shares, as_evidence=True)
        for i, variable in enumerate(variables.tolist()):
            own = chains[i * len(self.chains) : (i + 1) * len(self.chains)]
            yield Trial(variable, own, *tallies[i], gains[i], tau_gains[i], evidence[i])
