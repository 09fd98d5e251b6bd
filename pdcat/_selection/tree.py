"""Grow a small tree: a beam of trees on all rows, and a greedy one on each fold to choose its size.

A node's splits come from its count tables, and one pass counts every node that any tree wants.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdcat._errors import check_whole
from pdcat._levels.codes import Array, Link, split
from pdcat._merging.constraints import Limits, check_min_size
from pdcat._merging.engine import MOST_SEGMENTS, fewest_groups
from pdcat._selection.halves import OPTIMISM, Levels, best_halves
from pdcat._selection.problem import Problem, levels_of
from pdcat._sources.source import Context, Folds, Source
from pdcat._stats.criteria import held_out_score
from pdcat._stats.families import Family
from pdcat._stats.shrinkage import shrink
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Cells, Tally

FALSE_TREE = 0.02  # about how often noise may be split; the folds share rows, so it is no bound
TREE_FOLDS = 5  # as in the forward search
ENOUGH_HELD_OUT = 20_000  # rows outside the commonest class: further folds would only cost time
LEAF_ROWS, LEAF_SHARE = 20, 0.1  # the default `min_size`: so many rows, or that share of a few
PARENT_ROWS = 2  # a node's shares are pulled toward its parent's, so that none is 0 or 1
TREE_TOLERANCE = 0.001  # of the held-out gain, given up for fewer: the user's cap does the rest
BEAM_LEAVES = 320  # in all the trees of a size: 40 trees of eight leaves, and fewer of larger ones
BEAM_CELLS = 10**6  # in the tables of all those trees' new nodes, which narrows the beam likewise
BEAM_CODES = 10**8  # read for them, likewise
BEAM_LEAD = 1  # standard errors by which the beam must beat the greedy tree, as in CART's pruning
LEAST_BEAM = 4  # trees share their nodes, so a beam this wide reads little more than one tree
BEAM_VARIABLES, BEAM_CUTS = 5, 3  # a node of a beam offers its best variables, each cut some ways

MOST_TREE_CELLS = 10_000_000  # levels × classes of all candidates: a minute for eight segments
MOST_PARTS = 128  # that one table tells apart; more nodes are counted in several tables
BATCH_CELLS = 2**22  # in the dense tables of one node


@dataclass(frozen=True)
class SegmentRule:
    """The arguments of ``segment``, checked."""

    max_segments: int = 8
    max_depth: int | None = None
    min_size: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole("max_segments", self.max_segments, optional=False)
        check_whole("max_depth", self.max_depth)
        check_min_size("min_size", self.min_size)
        check_whole("seed", self.seed, least=0, optional=False)
        if self.max_segments > MOST_SEGMENTS:
            raise ValueError(
                f"max_segments can be {MOST_SEGMENTS} at most; got {self.max_segments:,}."
            )


@dataclass(eq=False)
class Node:
    """The rows that meet some conditions, in the fit of one fold or of all rows."""

    allowed: Mapping[int, Array]  # for each variable that it asks about, a mask of the codes
    fitted: Tally  # of each class
    held_out: Tally
    shares: Array
    depth: int = 0
    flattery: Array | float = 0  # of its counted shares, since its sets were chosen on those rows
    splits: list[Split] | None = None  # the best few; None until the node has been counted

    @cached_property
    def key(self) -> frozenset[tuple[int, bytes]]:
        """Equal for nodes that ask the same, in whatever order."""
        return frozenset((variable, mask.tobytes()) for variable, mask in self.allowed.items())


@dataclass(frozen=True, eq=False)
class Split:
    """A node's levels of one variable in two groups, and each special value in one more."""

    node: Node
    variable: int
    child_of: Array  # of each code
    rows: Array  # of each code in the node
    larger: int  # the child that takes what the node never saw
    sides: Tally  # (fitted, held out) × classes × children
    gain: float  # on the fitted rows, net of optimism
    luck: float  # the part of the children's difference that new rows would not show

    @property
    def width(self) -> int:
        """The number of children."""
        return self.sides.mass.shape[-1]

    @cached_property
    def children(self) -> list[Node]:
        """The nodes that it leads to."""
        node, children = self.node, []
        before = node.fitted.mass / node.fitted.mass.sum()
        for child in range(self.width):
            fitted, held_out = (self.sides.at(np.s_[side, :, child]) for side in (0, 1))
            mask = (self.child_of == child) & node.allowed.get(self.variable, True)
            counted = fitted.mass / fitted.mass.sum()
            flattery = node.flattery + self.luck * (counted - before)
            fair = np.maximum(counted - flattery, 0)
            rows = fitted.mass.sum() ** 2 / fitted.squares.sum()  # few, if a few weights are heavy
            shares = shrink(rows * fair / fair.sum(), node.shares, PARENT_ROWS)
            allowed = {**node.allowed, self.variable: mask}
            children.append(Node(allowed, fitted, held_out, shares, node.depth + 1, flattery))
        return children


@dataclass(frozen=True, eq=False)
class Tree:
    """Some splits, from the root down."""

    root: Node
    leaves: tuple[Node, ...]
    splits: Mapping[Node, Split] = field(default_factory=dict)
    gain: float = 0.0

    def extended(self, place: int, by: Split) -> Tree:
        """The tree with the leaf at this place split."""
        leaves = (*self.leaves[:place], *by.children, *self.leaves[place + 1 :])
        return Tree(self.root, leaves, {**self.splits, by.node: by}, self.gain + by.gain)

    @property
    def variables(self) -> list[int]:
        """Those that it splits by."""
        return list(dict.fromkeys(by.variable for by in self.splits.values()))


class Grown(NamedTuple):
    """The trees of the size that held-out rows chose. The first is fitted on all rows."""

    problem: Problem
    trees: list[Tree]
    tau_held_out: float


def find_segments(source: Source, rule: SegmentRule) -> Grown:
    """Grow the tree of ``segment``."""
    problem = Problem.of(source, Folds(TREE_FOLDS, rule.seed), "fine")
    min_size = min(LEAF_ROWS, int(LEAF_SHARE * problem.rows))
    if rule.min_size is not None:
        min_size = problem.least_rows(rule.min_size)
    mass = problem.overall.mass[0]
    folds = int(np.ceil(TREE_FOLDS * ENOUGH_HELD_OUT / np.sort(mass)[:-1].sum()))
    if problem.source.design is None:  # clusters may be few, however many the rows
        problem = replace(problem, starts=problem.starts[: 1 + folds])
    candidates, limits = problem.candidates, Limits(rule.max_segments, min_size)
    if (cells := problem.cells(candidates)) > MOST_TREE_CELLS:
        largest = problem.source.codebook(candidates[problem.source.sizes[candidates].argmax()])
        raise ValueError(
            f"The features have {cells // len(mass):,} levels in all against {len(mass):,} "
            f"classes, and the limit is {MOST_TREE_CELLS:,} levels × classes. {largest.name!r} has "
            f"{len(largest):,}. Pool the rare levels or classes first, or name fewer features."
        )
    by_time = max(BEAM_CODES // (problem.rows * len(candidates) + 1), LEAST_BEAM)
    width = int(max(min(BEAM_LEAVES // rule.max_segments, BEAM_CELLS // (cells + 1), by_time), 1))
    grown = grow_trees(problem, candidates, limits, rule.max_depth, width)
    problem.warn_of_ids(grown.trees[0].variables)
    return grown


def grow_trees(
    problem: Problem, candidates: Array, limits: Limits, max_depth: int | None, width: int
) -> Grown:
    """Grow a beam this wide on all rows and a tree on each fold; cut where held-out rows say."""
    splitter = _Splitter(problem, candidates, limits)
    roots = [Node({}, start.fitted, start.held_out, start.shares) for start in problem.starts]
    widths = [width] + [1] * (len(roots) - 1)
    # A narrow beam shares its passes with the folds. A wide one waits to learn its size from them.
    sizes = [limits.max_groups if each <= LEAST_BEAM else 1 for each in widths]
    by_size = splitter.grow(roots, widths, sizes, max_depth)
    size, tau = _size_that_holds(problem.source.family, by_size[1:])
    best, greedy = (splitter.grow(roots[:1], [w], [size], max_depth)[0][-1] for w in (width, 1))
    if best.gain <= greedy.gain or not _is_clearly_better(best, greedy, problem):
        best = greedy
    return Grown(problem, [best, *(trees[size - 1] for trees in by_size[1:])], tau)


def _is_clearly_better(tree: Tree, rival: Tree, problem: Problem) -> bool:
    """Whether a tree's lead on the fitted rows is more than its standard error.

    The best of many trees leads the greedy one by a little even where it is no better.
    """
    leaves = [*tree.leaves, *rival.leaves]
    [(_, path, members)] = _parts(leaves, most=np.inf)
    cells = problem.source.count_once(problem.source.targets, Context(path=path))
    cells = cells.where(problem.class_of[cells.row] >= 0)
    losses = problem.source.family.criterion.loss(np.array([leaf.shares for leaf in leaves]).T)
    losses[:, : len(tree.leaves)] *= -1
    lead = (losses @ members.T)[problem.class_of[cells.row], cells.column]
    return bool(cells.mass @ lead > BEAM_LEAD * np.sqrt(cells.squares @ lead**2))


def _beam(
    root: Node, width: int, most_leaves: int, max_depth: int | None
) -> tuple[list[Tree], list[Node]]:
    """The best tree within each number of leaves, and the nodes whose splits could improve it."""
    offers: dict[int, list[tuple[float, Tree, int, Split]]] = {}
    wanted: dict[Node, None] = {}
    best, beam = [Tree(root, (root,))], [Tree(root, (root,))]
    for size in range(1, most_leaves):
        for tree in beam:
            for place, leaf in enumerate(tree.leaves):
                if leaf.splits is None and leaf.depth != max_depth:
                    wanted[leaf] = None
                for by in leaf.splits or ():
                    offer = (tree.gain + by.gain, tree, place, by)
                    offers.setdefault(size + by.width - 1, []).append(offer)
        distinct: dict[frozenset[object], Tree] = {}
        for _, tree, place, by in sorted(offers.pop(size + 1, []), key=lambda offer: -offer[0]):
            larger = tree.extended(place, by)
            distinct.setdefault(frozenset(leaf.key for leaf in larger.leaves), larger)
            if len(distinct) == width:
                break
        beam = list(distinct.values())
        best.append(max([best[-1], *beam], key=lambda tree: tree.gain))
    return best, list(wanted)


def _size_that_holds(family: Family, by_fold: Sequence[Sequence[Tree]]) -> tuple[int, float]:
    """The number of leaves that does best on the folds, if it beats noise; and its tau there."""
    errors, evidence = [], []
    for trees in zip(*by_fold, strict=True):
        leaves = [leaf for tree in trees for leaf in tree.leaves]
        before = np.column_stack([tree.root.shares for tree in trees for _ in tree.leaves])
        after = np.column_stack([leaf.shares for leaf in leaves])
        held_out = Tally.join(np.column_stack, [leaf.held_out for leaf in leaves])
        errors.append(family.deviance(after, held_out).sum())
        evidence.append(family.evidence(before, after, held_out, np.zeros(len(leaves), np.intp))[0])
    size = 1
    if max(evidence) > -np.log(FALSE_TREE):  # by Markov's inequality, as in the forward search
        size = fewest_groups(
            np.array(errors), family.variance(by_fold[0][0].root.fitted), TREE_TOLERANCE
        )
    return size, float(held_out_score(errors[0] - errors[size - 1], errors[0]))


class _Batch(NamedTuple):
    """Candidates that are counted together, with their codes laid end to end."""

    variables: Array
    levels: Levels
    apart: Array  # whether each code is a special value


class _Splitter:
    """Counts nodes, and finds the best splits of each."""

    def __init__(self, problem: Problem, candidates: Array, limits: Limits):
        self.problem, self.min_size = problem, limits.min_size
        source, classes = problem.source, len(problem.overall.classes)
        batch = np.cumsum(source.sizes[candidates]) * classes // BATCH_CELLS
        self.batches = [
            _Batch(variables, *levels_of(map(source.codebook, variables)))
            for variables in np.split(candidates, np.flatnonzero(np.diff(batch)) + 1)
            if len(variables)
        ]

    def grow(
        self, roots: Sequence[Node], widths: list[int], sizes: list[int], max_depth: int | None
    ) -> list[list[Tree]]:
        """For each fit, its best tree within each number of leaves up to its size."""
        while True:
            # Nodes that are not counted yet stay leaves, so each pass lets every tree go deeper.
            searches = [_beam(*fit, max_depth) for fit in zip(roots, widths, sizes, strict=True)]
            if not any(wanted for _, wanted in searches):
                return [trees for trees, _ in searches]
            self._find_splits([wanted for _, wanted in searches], widths)

    def _find_splits(self, wanted: Sequence[Sequence[Node]], widths: Sequence[int]) -> None:
        """Give splits to the wanted nodes of each fit, in one pass for each batch."""
        problem = self.problem
        jobs = [
            (some, replace(start.context, path=path), members, width)
            for nodes, start, width in zip(wanted, problem.starts, widths, strict=False)
            for some, path, members in _parts(nodes)
        ]
        found: dict[Node, list[Split]] = {node: [] for nodes in wanted for node in nodes}
        for batch in self.batches:
            counted = problem.source.count(batch.variables, [job[1] for job in jobs], problem.folds)
            for (nodes, context, members, width), cells in zip(jobs, counted, strict=True):
                limits = Limits(2, int(self.min_size * problem.fitted_part(context)))
                tables = self._tables(cells, context, batch.levels, members)
                for node, sides in zip(nodes, tables, strict=True):
                    found[node] += _best_splits(
                        problem.source.family, node, batch, sides, limits, is_beam=width > 1
                    )
        for node, splits in found.items():
            node.splits = splits

    def _tables(
        self, cells: Cells, context: Context, levels: Levels, members: Array
    ) -> Iterator[Tally]:
        """Each node's rows: (fitted, held out) × classes × the levels of all tables."""
        from scipy import sparse

        class_of, classes = self.problem.class_of, len(self.problem.overall.classes)
        rest, code = split(cells.column, len(class_of))
        part, side = split(rest, context.sides)
        slot = (side * classes + class_of[code]) * len(levels.table)
        slot += levels.starts[cells.table] + cells.row
        shape = (2 * classes * len(levels.table), len(members))
        by_part = {
            name: sparse.csr_array((v, (slot, part)), shape) for name, v in cells.tally.items()
        }
        for own in members.T.astype(float):
            yield Tally({name: (v @ own).reshape(2, classes, -1) for name, v in by_part.items()})


def _best_splits(
    family: Family, node: Node, batch: _Batch, sides: Tally, limits: Limits, *, is_beam: bool
) -> Iterator[Split]:
    """The splits that gain most: several for a beam to try, or else one."""
    levels, fitted = batch.levels, sides.at(0)
    ordinary = fitted.map(lambda values: values * ~batch.apart)
    choices = best_halves(family, ordinary, levels, limits, BEAM_CUTS if is_beam else 1)
    # A split sets a variable's special values apart, and may or may not cut the other levels too.
    apart_gain, has_special = _gain_of_special(family, fitted, ordinary, batch, limits)
    best = apart_gain + np.maximum(choices[0].gain, 0)
    for table in np.argsort(-best, kind="stable")[: BEAM_VARIABLES if is_beam else 1]:
        own = slice(*np.searchsorted(levels.table, [table, table + 1]))
        gaining = [halves for halves in choices if halves.gain[table] > 0]
        options = [(each.upper[own], each.gain[table], each.luck[table]) for each in gaining]
        options += [(np.zeros(own.stop - own.start, bool), 0.0, 0.0)] * bool(has_special[table])
        for upper, gain, luck in options:
            if (total := gain + apart_gain[table]) > 0:
                parts = _children_of(upper, batch, own, fitted.rows[:, own].sum(axis=0))
                members = parts[0][:, None] == np.arange(parts[0].max() + 1)
                tallies = Tally({name: v[..., own] @ members for name, v in sides.items()})
                yield Split(node, int(batch.variables[table]), *parts, tallies, total, luck)


def _gain_of_special(
    family: Family, fitted: Tally, ordinary: Tally, batch: _Batch, limits: Limits
) -> tuple[Array, Array]:
    """For each variable, the net gain of setting its special values apart; and if it has any."""
    levels, nothing = batch.levels, np.zeros(len(batch.variables))
    if not batch.apart.any():
        return nothing, nothing > 0
    table = np.append(levels.table[batch.apart], np.arange(len(nothing)))
    groups = Tally.join(np.hstack, [fitted.at(np.s_[:, batch.apart]), ordinary.map(levels.total)])
    overall = levels.total(fitted.mass)
    mass, prior = groups.mass.sum(axis=0), (overall / overall.sum(axis=0))[:, table]
    excess = ((groups.mass - mass * prior) ** 2).sum(axis=0)
    noise = family.scatter(prior, groups) * (1 - mass / overall[:, 0].sum())
    has_special = np.bincount(table, mass > 0) > 1
    gain = np.bincount(table, ratio(excess - OPTIMISM * noise, mass))
    rest = levels.total(ordinary.rows.sum(axis=0))
    gain[(rest > 0) & (rest < limits.min_size)] = -np.inf
    return np.where(has_special, gain, 0), has_special


def _children_of(upper: Array, batch: _Batch, own: slice, rows: Array) -> tuple[Array, Array, int]:
    """Each code's child and rows, and the child for those that have none."""
    key = np.where(batch.apart[own], 2 + np.arange(len(rows)), upper)
    sizes = np.bincount(key, rows, 2)
    number = (sizes > 0).cumsum() - 1
    larger = int(number[(sizes[:2] if sizes[:2].any() else sizes).argmax()])  # special at a pinch
    follows_order = batch.levels.in_sequence[own] & (sizes[key] > 0)
    return np.where((rows > 0) | follows_order, number[key], larger).astype(np.int16), rows, larger


def _parts(
    nodes: Sequence[Node], most: float = MOST_PARTS
) -> Iterator[tuple[Sequence[Node], tuple[tuple[int, Link], ...], Array]]:
    """A path that sorts the rows by which of the nodes they are in, since nodes may overlap.

    Yields some of the nodes, their path, and its groups' membership of them: groups × nodes.
    """
    if not nodes:
        return
    members, path = np.ones((1, len(nodes)), bool), []
    sizes = {variable: len(mask) for node in nodes for variable, mask in node.allowed.items()}
    for variable, size in sizes.items():
        masks = np.array([node.allowed.get(variable, np.ones(size, bool)) for node in nodes])
        kinds, kind_of = _distinct_rows(masks.T)
        both = (members[:, None] & kinds).reshape(-1, len(nodes))
        members, group = _distinct_rows(both)
        if len(members) > most:
            yield from _parts(nodes[: len(nodes) // 2])
            yield from _parts(nodes[len(nodes) // 2 :])
            return
        groups = group.reshape(-1, len(kinds))[:, kind_of].ravel()
        path.append((variable, Link(size, np.arange(len(groups)), groups)))
    yield nodes, tuple(path), members


def _distinct_rows(flags: Array) -> tuple[Array, Array]:
    """``np.unique`` of rows of booleans, which is many times faster on their packed bits."""
    packed = np.ascontiguousarray(np.packbits(flags, axis=1))
    rows = packed.view(f"V{packed.shape[1]}").ravel()
    _, first, numbers = np.unique(rows, return_index=True, return_inverse=True)
    return flags[first], numbers
