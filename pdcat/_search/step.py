"""Try candidates as the next step of every chain, and score them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from pdcat._errors import check_choice, check_number, check_whole
from pdcat._levels.codes import UNSEEN, Array, Link
from pdcat._merging.constraints import DEFAULT_GROUPS, check_min_size
from pdcat._merging.engine import MOST_SEGMENTS
from pdcat._search.joints import (
    Chain,
    JointLevels,
    all_apart,
    by_threshold,
    cross_validated,
    finely,
    in_ranges,
    special_kinds,
    within_gini,
    within_limits,
)
from pdcat._search.problem import Problem, order_of_segments
from pdcat._sources.source import FOLDS
from pdcat._stats.criteria import CRITERIA, LOG_LOSS, Criterion
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Cells, Tally, sum_by

# Mutual information is the log loss saved, and Theil's U its share: they rank candidates alike.
MEASURES = CRITERIA | {"mutual_info": LOG_LOSS}
MOST_FOLDS = 1_000
JOINT_BATCH_CELLS = 2**17
DENSE_PER_CELL = 32  # a batch's dense arrays may be this much larger than its observed cells
MOST_COMPLETED_CELLS = 5_000_000

# A kept column enters whatever it adds; a waiting one is the first of two that interact.
Role = Literal["candidate", "kept", "waiting"]


@dataclass(frozen=True)
class SelectRule:
    """The arguments of ``forward_select``, checked."""

    measure: str = "tau"
    threshold: float | None = None
    merge: bool = True
    max_features: int | None = None
    max_groups: int = DEFAULT_GROUPS
    max_gini: float | None = None
    folds: int | None = FOLDS
    seed: int = 0
    min_size: float | None = None

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, MEASURES)
        check_number("threshold", self.threshold)
        check_choice("merge", self.merge, [True, False])
        check_whole("max_features", self.max_features)
        check_whole("max_groups", self.max_groups, least=2, optional=False)
        check_number("max_gini", self.max_gini, most=1)
        check_whole("folds", self.folds, least=2)
        check_whole("seed", self.seed, least=0, optional=False)
        check_min_size("min_size", self.min_size)
        if self.threshold is not None and not self.merge:
            raise ValueError("threshold= says how to merge, so it cannot go with merge=False.")
        if self.min_size and not self.merge:
            raise ValueError("min_size= merges small segments, so it cannot go with merge=False.")
        if (self.folds or 0) > MOST_FOLDS:
            raise ValueError(
                f"folds can be {MOST_FOLDS:,} at most; got {self.folds:,}. Each repeats the whole "
                "search, and 5 or 10 are enough."
            )
        if self.max_groups > MOST_SEGMENTS:
            raise ValueError(
                f"max_groups can be {MOST_SEGMENTS} at most; got {self.max_groups}. "
                "To keep every combination apart, use merge=False."
            )

    @property
    def is_default(self) -> bool:
        """Whether joints are merged by Ward's tree, cut where held-out rows say."""
        return self.merge and self.threshold is None and self.folds is not None


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate joined to every chain and merged. The first chain is fitted on all rows."""

    variable: int
    chains: list[Chain]
    tally: Tally  # of the first chain: groups × classes
    seen: Array  # which of the first chain's pairs have rows
    gain: float  # the loss saved on held-out rows, by the chosen measure
    tau_gain: float  # the same, by the family's loss
    evidence: float  # the held-out log-likelihood ratio, before merging

    @property
    def splits(self) -> bool:
        """Whether more than one group is left."""
        return len(self.tally.mass) > 1


@dataclass(frozen=True, eq=False)
class StepTables:
    """The counts of some candidates against every chain, from which each can be tried."""

    problem: Problem
    rule: SelectRule
    chains: Sequence[Chain]
    candidates: Array
    counted: Sequence[Cells]  # for each chain

    @classmethod
    def count(
        cls, problem: Problem, rule: SelectRule, chains: Sequence[Chain], variables: Sequence[int]
    ) -> StepTables:
        """Count some variables, in one pass."""
        candidates, contexts = np.array(variables), [chain.context for chain in chains]
        counted = list(problem.source.count(candidates, contexts, problem.folds))
        return cls(problem, rule, chains, candidates, counted)

    def screen(self, positions: Array) -> tuple[Array, Array]:
        """The gain and the evidence of the candidates at these places, before merging."""
        gains, evidence = [], []
        judged = slice(None) if self.rule.folds is None else slice(1, None)
        for batch in self._batches(positions):
            pairs = self._pairs(self._cells(batch)[judged], self.chains[judged])
            shares = self._shares(pairs, self.candidates[batch])
            gains.append(pairs.gains(self._criterion, shares))
            evidence.append(pairs.evidence(shares))
        return np.concatenate(gains), np.concatenate(evidence)

    def trials(self, positions: Array, role: Role = "candidate") -> Iterator[Trial]:
        """Join and merge the candidates at these places, which must rise."""
        for batch in self._batches(positions):
            variables, (pairs, shares) = self.candidates[batch], self.joined(batch)
            yield from self.finish(
                variables, pairs, shares, self.merge(variables, pairs, shares, role)
            )

    def trial(self, variable: int, role: Role = "candidate") -> Trial:
        """Join and merge one of the candidates."""
        [trial] = self.trials(np.flatnonzero(self.candidates == variable), role)
        return trial

    def by_group(self, position: int) -> Cells:
        """The rows of one candidate's levels in each group of the first chain."""
        cells = self.counted[0].where(self.counted[0].table == position)
        return cells.summed(column=cells.column // len(self.problem.class_of))

    def joined(self, positions: Array) -> tuple[JointLevels, Array]:
        """The pairs of some candidates with every chain, and their estimated shares."""
        counted = self._cells(positions)
        if self.rule.threshold is not None or self.rule.is_default:
            counted[0] = self._completed(counted[0])
        pairs = self._pairs(counted, self.chains)
        return pairs, self._shares(pairs, self.candidates[positions])

    def merge(self, variables: Array, pairs: JointLevels, shares: Array, role: Role) -> Array:
        """Give each pair its group, in the way that the rule asks for."""
        rule, codebooks = self.rule, [*map(self.problem.source.codebook, variables)]
        if rule.threshold is not None:
            groups = by_threshold(pairs, codebooks, rule.threshold)
        elif not rule.merge:
            groups = all_apart(pairs)
        elif role == "candidate":
            groups = cross_validated(pairs, shares, rule.max_groups)
        else:
            groups = finely(pairs, shares, rule.max_groups, levels_apart=role == "waiting")
        for position, codebook in enumerate(codebooks):
            if rule.is_default and codebook.ordered and self._is_first:
                joints = pairs.each_joint()[position * pairs.chains : (position + 1) * pairs.chains]
                groups[joints[0].start : joints[-1].stop] = in_ranges(
                    pairs,
                    shares,
                    joints,
                    codebook,
                    rule.max_groups,
                    rule.max_gini,
                    validated=role == "candidate",
                )
        if rule.max_gini is not None:
            groups = within_gini(pairs, shares, groups, rule.max_gini)
        return groups

    def finish(
        self, variables: Array, pairs: JointLevels, shares: Array, groups: Array
    ) -> Iterator[Trial]:
        """Bring the groups within the limits, give each its pairs' mean shares, and score those."""
        merged, chains, tallies = pairs.before.copy(), [], []
        for joint, own in enumerate(pairs.each_joint()):
            candidate, number = divmod(joint, len(self.chains))
            variable, chain = int(variables[candidate]), self.chains[number]
            group, kinds = self._within_limits(variable, chain, pairs, shares, own, groups[own])
            is_placed = group != UNSEEN
            placed, group = own.start + np.flatnonzero(is_placed), group[is_placed]
            size = int(group.max(initial=0)) + 1
            sums = sum_by(group, shares[:, placed] * pairs.mass[placed], size)
            group_shares = ratio(sums, sums.sum(axis=0))
            order = order_of_segments(group_shares)
            group, group_shares = np.argsort(order)[group], group_shares[:, order]
            merged[:, placed] = group_shares[:, group]
            group_kinds = np.zeros(size, np.intp)
            group_kinds[group] = kinds[is_placed]
            levels = int(self.problem.source.sizes[variable])
            link = Link(levels, pairs.group[placed] * levels + pairs.level[placed], group)
            chains.append(chain.extended(variable, link, group_shares, group_kinds))
            if number == 0:
                tally = pairs.fitted.at(np.s_[:, placed]).sum_by(group, size)
                tallies.append((tally.map(np.transpose), pairs.mass[placed] > 0))
        gains, tau_gains = (
            pairs.gains(c, merged) for c in (self._criterion, pairs.family.criterion)
        )
        evidence = pairs.evidence(shares)
        for i, variable in enumerate(variables.tolist()):
            its_chains = chains[i * len(self.chains) : (i + 1) * len(self.chains)]
            yield Trial(variable, its_chains, *tallies[i], gains[i], tau_gains[i], evidence[i])

    @property
    def _criterion(self) -> Criterion:
        """The loss that candidates are judged by."""
        is_own = self.rule.measure == "tau"
        return self.problem.source.family.criterion if is_own else MEASURES[self.rule.measure]

    @property
    def _is_first(self) -> bool:
        return not self.chains[0].context.path

    def _within_limits(
        self,
        variable: int,
        chain: Chain,
        pairs: JointLevels,
        shares: Array,
        own: slice,
        groups: Array,
    ) -> tuple[Array, Array]:
        """One joint's groups with special values apart and none too small; and each pair's kind."""
        problem, rule, codebook = self.problem, self.rule, self.problem.source.codebook(variable)
        kinds = special_kinds(chain.kinds[pairs.group[own]], pairs.level[own], codebook)
        min_size = int(problem.least_rows(rule.min_size) * problem.fitted_part(chain.context))
        if min_size or kinds.any():
            has_runs = (
                codebook.ordered
                and self._is_first
                and (rule.is_default or rule.threshold is not None)
            )
            ranges_of = codebook if has_runs else None
            groups = within_limits(pairs, shares, own, groups, kinds, min_size, ranges_of)
        return groups, kinds

    def _batches(self, positions: Array) -> list[Array]:
        """Split the candidates, so that the arrays of a batch stay a modest size."""
        classes, groups = self.chains[0].shares.shape
        cells = np.bincount(self.counted[0].table, minlength=len(self.candidates))[positions]
        dense = (
            np.minimum(cells, self.problem.source.sizes[self.candidates[positions]] * groups)
            * classes
        )
        batch = (
            np.cumsum(np.maximum(cells, dense // DENSE_PER_CELL))
            * len(self.chains)
            // JOINT_BATCH_CELLS
        )
        return np.split(positions, np.flatnonzero(np.diff(batch)) + 1)

    def _cells(self, positions: Array) -> list[Cells]:
        if len(positions) == len(self.candidates):
            return list(self.counted)
        number = np.full(len(self.candidates), -1)
        number[positions] = np.arange(len(positions))
        parts = [cells.where(number[cells.table] >= 0) for cells in self.counted]
        return [replace(part, table=number[part.table]) for part in parts]

    def _completed(self, cells: Cells) -> Cells:
        """Add empty cells, so that known levels get a group beside groups that they never met."""
        _, table, level = cells.number_within_tables(cells.row)
        classes, groups = self.chains[0].shares.shape
        if len(level) * groups * classes > MOST_COMPLETED_CELLS:
            return cells
        column = np.arange(groups) * len(self.problem.class_of) + self.problem.class_of.argmax()
        empty = cells.tally.map(lambda _: np.zeros(len(level) * groups))
        spare = Cells(
            empty, table.repeat(groups), level.repeat(groups), np.tile(column, len(level))
        )
        return Cells.concatenate([cells, spare]).summed()

    def _pairs(self, counted: Sequence[Cells], chains: Sequence[Chain]) -> JointLevels:
        pairs = JointLevels.of(counted, chains, self.problem.class_of, self.problem.source.family)
        return replace(pairs, held_out=pairs.fitted) if self.rule.folds is None else pairs

    def _shares(self, pairs: JointLevels, variables: Array) -> Array:
        if self.rule.folds is None:
            return pairs.observed_shares()
        codebooks = map(self.problem.source.codebook, variables)
        return pairs.estimated_shares(
            np.array([codebook.ordered * codebook.in_sequence for codebook in codebooks])
        )
