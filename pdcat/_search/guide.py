"""Redo the steps of a search, once its columns are known, so that no merge loses what is needed.

A step merges pairs whose shares are alike. That is a loss where two such pairs differ in what a
later column does to them. A tree on the chosen columns knows that: here pairs merge only if the
tree predicts alike for them whatever the later columns hold, as the states of an automaton do.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.constraints import DEFAULT_GROUPS
from pdcat._merging.count_table import sum_rows
from pdcat._search.joints import Chain, finest_groups
from pdcat._search.problem import Problem
from pdcat._search.step import SelectRule, StepTables, Trial
from pdcat._search.tree import SegmentRule, Tree, grow_trees
from pdcat._sources.source import Context
from pdcat._stats.families import Family
from pdcat._stats.tables import ratio


def guided_trials(
    problem: Problem,
    rule: SelectRule,
    chains: Sequence[Chain],
    chosen: Sequence[int],
    keep: Sequence[int],
) -> list[Trial]:
    """The chosen columns, less any that the tree never asks about, joined again in their order.

    Each chain follows a tree grown on its own rows, so held-out rows still judge the result.
    """
    # With more leaves than groups, the steps between would have more states than they may keep.
    leaves = min(rule.max_groups, DEFAULT_GROUPS)
    trees = grow_trees(problem, np.array(chosen), SegmentRule(leaves, min_size=0)).trees
    variables = [variable for variable in chosen if variable in {*keep, *trees[0].variables}]
    if len(trees[0].variables) < 2:
        return []
    cells = problem.source.count_once(chosen, Context())
    frequencies = {
        variable: np.bincount(cells.row, cells.mass * (cells.table == position))[
            : problem.source.sizes[variable]
        ]
        for position, variable in enumerate(chosen)
    }
    guides = [_Guide(problem.source.family, tree, variables, frequencies) for tree in trees]
    trials: list[Trial] = []
    for variable in variables:
        step = StepTables.count(problem, rule, chains, [variable])
        pairs, shares = step.joined(np.zeros(1, np.intp))
        joints = list(zip(guides, pairs.each_joint(), strict=True))
        reaches = [g.reach(variable, pairs.group[own], pairs.level[own]) for g, own in joints]
        if variable == variables[-1]:
            shares = np.hstack([g.predict(r) for g, r in zip(guides, reaches, strict=True)])
            groups = step.merge(step.candidates, pairs, shares, "candidate")
        else:
            groups = np.concatenate([
                guide.states(variable, reach, pairs.mass[own], rule.max_groups)
                for (guide, own), reach in zip(joints, reaches, strict=True)
            ])  # fmt: skip
            groups[~pairs.level_is_known] = UNSEEN
        [trial] = step.finish(step.candidates, pairs, shares, groups)
        for (guide, own), reach, chain in zip(joints, reaches, trial.chains, strict=True):
            link = chain.context.path[-1][1]
            guide.advance(link.follow(pairs.group[own], pairs.level[own]), reach, pairs.mass[own])
        chains = trial.chains
        trials.append(trial)
    return trials


class _Guide:
    """Follows one chain through its tree, by the leaves that each group can still reach."""

    def __init__(
        self, family: Family, tree: Tree, variables: list[int], frequencies: dict[int, Array]
    ):
        self.variables = variables
        self.shares = np.array([leaf.shares for leaf in tree.leaves])
        self.points = family.points(self.shares.T).T
        self.allowed = {}  # for each variable: levels × leaves
        self.overlap = {}  # and the share of the rows that two leaves both allow
        for variable, mass in frequencies.items():
            masks = [leaf.allowed.get(variable, np.ones(len(mass))) for leaf in tree.leaves]
            self.allowed[variable] = allowed = np.array(masks, float).T
            self.overlap[variable] = allowed.T * (mass / mass.sum()) @ allowed
        # A fold's tree may ask about a column that is left out: it counts by its frequencies.
        self.weight = np.ones(len(tree.leaves))
        for variable in set(frequencies) - set(variables):
            self.weight *= self.overlap[variable].diagonal()
        self.reached = np.ones((1, len(tree.leaves)))  # groups × leaves

    def reach(self, variable: int, group: Array, level: Array) -> Array:
        """How far each pair meets each leaf's conditions on the variables so far."""
        return self.reached[group] * self.allowed[variable][level]

    def predict(self, reach: Array) -> Array:
        """The tree's shares for the pairs of the last step: classes × pairs."""
        sums = (reach * self.weight @ self.shares).T
        return ratio(sums, sums.sum(axis=0))

    def states(self, variable: int, reach: Array, mass: Array, most_groups: int) -> Array:
        """Merge the pairs that reach the same leaves, and then those that differ least."""
        # The squared distance between two points is the mean squared difference of the tree's
        # predictions for them, if the later variables were drawn independently.
        later = self.variables[self.variables.index(variable) + 1 :]
        gram = self.points @ self.points.T * np.outer(self.weight, self.weight)
        values, vectors = np.linalg.eigh(gram * np.prod([self.overlap[v] for v in later], axis=0))
        distinct, state = np.unique(reach.round(9), axis=0, return_inverse=True)
        points = distinct @ (vectors * np.sqrt(np.maximum(values, 0)))
        state = state.ravel()
        return finest_groups(points.T, np.bincount(state, mass), most_groups)[state]

    def advance(self, groups: Array, reach: Array, mass: Array) -> None:
        """Move on to the groups that the pairs were given."""
        placed = groups != UNSEEN
        groups, mass = groups[placed], mass[placed, None]
        self.reached = ratio(sum_rows(reach[placed] * mass, groups), sum_rows(mass, groups))
