"""The tree of ``segment``: grown by beam search on all rows, to a size chosen by cross-validation.

The best splits of each node come from count tables. One pass over the rows counts every node that
any tree wants.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdcat._errors import check_whole
from pdcat._levels.codes import Array, Link, split
from pdcat._merging.constraints import check_min_size
from pdcat._merging.engine import MOST_SEGMENTS
from pdcat._progress import stage
from pdcat._search.halves import Levels, best_halves
from pdcat._search.problem import Problem, critical_value, number_of_groups
from pdcat._sources.source import FOLDS, Context, Folds, Source
from pdcat._stats.bounds import student
from pdcat._stats.criteria import held_out_score
from pdcat._stats.families import Family
from pdcat._stats.shrinkage import PRIOR_ROWS, shrink
from pdcat._stats.tables import ratio
from pdcat._stats.tally import Cells, Tally

OFFERED_COLUMNS = 5  # a node offers a beam the best split of so many columns
MOST_PARTS = 128  # that one table tells apart; more nodes are counted in several tables
NODE_BATCH_CELLS = 2**22  # in the dense tables of one node

LEAF_ROWS, LEAF_SHARE = 20, 0.1  # the default `min_size`: so many rows, or that share of a few
BEAM_LEAVES = 320  # in all the trees of a size: 40 trees of eight leaves, and fewer of larger ones
ENOUGH_HELD_OUT = 20_000  # rows outside the commonest class: further folds would only cost time

MOST_TREE_CELLS = 4_000_000  # levels × classes of all candidates: under a minute for eight segments
MOST_BEAM_CELLS, MOST_BEAM_VALUES = 10**6, 10**8  # the width times those; and times rows × columns


@dataclass(eq=False)
class Node:
    """The rows that meet some conditions, in the fit of one fold or of all rows."""

    allowed: Mapping[int, Array]  # for each variable that it asks about, a mask of the codes
    fitted: Tally  # (classes,)
    held_out: Tally
    shares: Array  # that it predicts
    depth: int = 0
    bias: Array | float = 0  # of its counted shares, since its sets were chosen on those rows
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
    sides: Tally  # (fitted and held out, classes, children)
    gain: float  # on the fitted rows, net of optimism
    bias: float  # the part of the children's difference that new rows would not show

    @property
    def width(self) -> int:
        """The number of children."""
        return self.sides.mass.shape[-1]

    @cached_property
    def children(self) -> list[Node]:
        """Each predicts its counted shares less their bias, with its parent as the prior."""
        node, children = self.node, []
        before = node.fitted.mass / node.fitted.mass.sum()
        for child in range(self.width):
            fitted, held_out = (self.sides.at(np.s_[side, :, child]) for side in (0, 1))
            counted = fitted.mass / fitted.mass.sum()
            bias = node.bias + self.bias * (counted - before)
            unbiased = np.maximum(counted - bias, 0)
            effective_rows = fitted.mass.sum() ** 2 / fitted.squares.sum()
            shares = shrink(effective_rows * unbiased / unbiased.sum(), node.shares, PRIOR_ROWS)
            mask = (self.child_of == child) & node.allowed.get(self.variable, True)
            allowed = {**node.allowed, self.variable: mask}
            children.append(Node(allowed, fitted, held_out, shares, node.depth + 1, bias))
        return children


class _Batch(NamedTuple):
    """Candidates that are counted together, with their codes laid end to end."""

    variables: Array
    levels: Levels
    is_special: Array  # of each code


class Splitter:
    """Counts nodes, and finds the best splits of each."""

    def __init__(self, problem: Problem, candidates: Array, min_size: int):
        self.problem, self.min_size, self.batches = problem, min_size, []
        source, classes = problem.source, len(problem.overall.classes)
        batch = np.cumsum(source.sizes[candidates]) * classes // NODE_BATCH_CELLS
        for variables in (candidates[batch == number] for number in np.unique(batch)):
            codebooks = [*map(source.codebook, variables)]
            is_special = np.concatenate(
                [np.isin(range(len(codebook)), codebook.special_codes) for codebook in codebooks]
            )
            self.batches.append(_Batch(variables, Levels.of(codebooks), is_special))

    def split(self, wanted: Sequence[Sequence[Node]], widths: Sequence[int]) -> None:
        """Give the wanted nodes of each fit their splits, for a beam of that fit's width."""
        problem, family = self.problem, self.problem.source.family
        jobs = [
            (some, replace(start.context, path=path), members, min(width, OFFERED_COLUMNS))
            for nodes, start, width in zip(wanted, problem.starts, widths, strict=True)
            for some, path, members in _parts(nodes)
        ]
        found: dict[Node, list[Split]] = {node: [] for nodes in wanted for node in nodes}
        for batch in self.batches:
            counted = problem.source.count(batch.variables, [job[1] for job in jobs], problem.folds)
            for (nodes, context, members, most), cells in zip(jobs, counted, strict=True):
                min_size = int(self.min_size * problem.fitted_part(context))
                tables = self._tables(cells, context, batch.levels, members)
                for node, sides in zip(nodes, tables, strict=True):
                    found[node] += _best_splits(family, node, batch, sides, min_size, most)
        for node, splits in found.items():
            node.splits = splits

    def _tables(
        self, cells: Cells, context: Context, levels: Levels, members: Array
    ) -> Iterator[Tally]:
        """Each node's rows: (fitted and held out, classes, the levels of all tables)."""
        from scipy import sparse

        class_of, classes = self.problem.class_of, len(self.problem.overall.classes)
        rest, code = split(cells.column, len(class_of))
        part, side = split(rest, context.sides)
        slot = (side * classes + class_of[code]) * len(levels.table)
        slot += levels.starts[cells.table] + cells.row
        shape = (2 * classes * len(levels.table), len(members))
        by_part = {
            name: sparse.csc_array((v, (slot, part)), shape) for name, v in cells.tally.items()
        }
        for own in members.T.astype(float):
            yield Tally({name: (v @ own).reshape(2, classes, -1) for name, v in by_part.items()})


def _best_splits(
    family: Family, node: Node, batch: _Batch, sides: Tally, min_size: int, most: int
) -> Iterator[Split]:
    """The splits of the `most` variables that gain most.

    A split sets a variable's special values apart, and may or may not cut its other levels too.
    """
    levels, fitted = batch.levels, sides.at(0)
    ordinary = fitted.map(lambda values: values * ~batch.is_special)
    halves = best_halves(family, ordinary, levels, min_size)
    special_gain, has_special = _gain_of_special(family, fitted, ordinary, batch, min_size)
    ranked = np.argsort(-special_gain - np.maximum(halves.gain, 0), kind="stable")
    # A tree may have no room for special values, so the best variables without any are offered too.
    for table in dict.fromkeys([*ranked[:most], *ranked[~has_special[ranked]][:most]]):
        own = slice(*np.searchsorted(levels.table, [table, table + 1]))
        options = [(halves.upper[own], halves.gain[table], halves.bias[table])]
        options *= bool(halves.gain[table] > 0)
        options += [(np.zeros(own.stop - own.start, bool), 0.0, 0.0)] * bool(has_special[table])
        for upper, gain, bias in options:
            if (total := gain + special_gain[table]) > 0:
                rows = fitted.rows[:, own].sum(axis=0)
                child_of, larger = _children_of(upper, batch, own, rows)
                members = child_of[:, None] == np.arange(child_of.max() + 1)
                tally = Tally({name: v[..., own] @ members for name, v in sides.items()})
                variable = int(batch.variables[table])
                yield Split(node, variable, child_of, rows, larger, tally, total, bias)


def _gain_of_special(
    family: Family, fitted: Tally, ordinary: Tally, batch: _Batch, min_size: int
) -> tuple[Array, Array]:
    """For each variable, the gain of setting its special values apart; and whether it has any.

    The gain is net of twice what noise would gain: Σ scatter / n (1 - n / N) over the groups.
    """
    levels, nothing = batch.levels, np.zeros(len(batch.variables))
    if not batch.is_special.any():
        return nothing, nothing > 0
    table = np.append(levels.table[batch.is_special], np.arange(len(nothing)))
    special = fitted.at(np.s_[:, batch.is_special])
    groups = Tally.join(np.hstack, [special, ordinary.map(levels.total)])
    overall, mass = levels.total(fitted.mass)[:, table], groups.mass.sum(axis=0)
    before = overall / overall.sum(axis=0)
    saved = family.criterion.saving(before, ratio(groups.mass, mass), groups.mass)
    noise = ratio(family.scatter(before, groups), mass) * (1 - mass / overall.sum(axis=0))
    gain, has_special = np.bincount(table, saved - 2 * noise), np.bincount(table, mass > 0) > 1
    rest = levels.total(ordinary.rows.sum(axis=0))
    gain[(rest > 0) & (rest < min_size)] = -np.inf
    return np.where(has_special, gain, 0), has_special


def _children_of(upper: Array, batch: _Batch, own: slice, rows: Array) -> tuple[Array, int]:
    """Each code's child, and that for codes with no rows: the larger half, if either has rows."""
    key = np.where(batch.is_special[own], 2 + np.arange(len(rows)), upper)
    sizes = np.bincount(key, rows, 2)
    number = (sizes > 0).cumsum() - 1
    larger = int(number[(sizes[:2] if sizes[:2].any() else sizes).argmax()])
    follows_order = batch.levels.in_sequence[own] & (sizes[key] > 0)
    return np.where((rows > 0) | follows_order, number[key], larger).astype(np.int16), larger


def _parts(
    nodes: Sequence[Node],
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
        if len(members) > MOST_PARTS:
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


@dataclass(frozen=True, eq=False)
class Tree:
    """Some splits, from the root down."""

    root: Node
    leaves: tuple[Node, ...]
    splits: Mapping[Node, Split] = field(default_factory=dict)
    gain: float = 0.0

    def extended(self, position: int, by: Split) -> Tree:
        """The tree with the leaf at this place split."""
        leaves = (*self.leaves[:position], *by.children, *self.leaves[position + 1 :])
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
    cap_note: str  # if `max_segments` rules out the best first split


def find_segments(source: Source, rule: SegmentRule) -> Grown:
    """Grow the tree of ``segment``."""
    problem = Problem.of(source, Folds(FOLDS, rule.seed), "fine")
    candidates, mass = problem.candidates, problem.overall.mass[0]
    if problem.source.design is None:  # clusters may be few, however many the rows
        folds = int(np.ceil(FOLDS * ENOUGH_HELD_OUT / np.sort(mass)[:-1].sum()))
        problem = replace(problem, starts=problem.starts[: 1 + folds])
    if (cells := problem.cells(candidates)) > MOST_TREE_CELLS:
        largest = problem.source.codebook(candidates[problem.source.sizes[candidates].argmax()])
        raise ValueError(
            f"The features have {cells // len(mass):,} levels in all against {len(mass):,} "
            f"classes, and the limit is {MOST_TREE_CELLS:,} levels × classes. {largest.name!r} has "
            f"{len(largest):,}. Pool the rare levels or classes first, or name fewer features."
        )
    width = min(
        BEAM_LEAVES // rule.max_segments,
        MOST_BEAM_CELLS // (cells + 1),
        MOST_BEAM_VALUES // int(problem.rows * len(candidates) + 1),
    )
    grown = grow_trees(problem, candidates, rule, max(width, 1))
    problem.check_for_customers(grown.trees[0].variables)
    return grown


def grow_trees(problem: Problem, candidates: Array, rule: SegmentRule, width: int = 1) -> Grown:
    """Search with a beam this wide on all rows, and greedily on each fold to choose the size."""
    min_size = min(LEAF_ROWS, int(LEAF_SHARE * problem.rows))
    if rule.min_size is not None:
        min_size = problem.least_rows(rule.min_size)
    splitter = Splitter(problem, candidates, min_size)
    roots = [Node({}, start.fitted, start.held_out, start.shares) for start in problem.starts]
    widths = [width] + [1] * (len(roots) - 1)
    with stage("Growing the tree", "layers") as advance:
        while True:  # nodes that are not counted yet stay leaves, so each pass goes a level deeper
            fits = zip(roots, widths, strict=True)
            searches = [_beam_search(*fit, rule.max_segments, rule.max_depth) for fit in fits]
            by_size, wanted = zip(*searches, strict=True)
            if not any(wanted):
                break
            splitter.split(wanted, widths)
            advance()
    size, tau = _cross_validate(problem.source, by_size[1:])
    note = _cap_note(problem.source, roots[0], rule.max_segments)
    return Grown(problem, [trees[size - 1] for trees in by_size], tau, note)


def _cap_note(source: Source, root: Node, max_segments: int) -> str:
    if max_segments == 1:
        return "max_segments=1 allows no split"
    best = max(root.splits or (), key=lambda by: by.gain, default=None)
    if best is None or best.width <= max_segments:
        return ""
    return (
        f"max_segments={max_segments} is too few to split {source.codebook(best.variable).name!r}, "
        f"which takes {best.width} since each special value stands alone"
    )


def _beam_search(
    root: Node, width: int, most_leaves: int, max_depth: int | None
) -> tuple[list[Tree], list[Node]]:
    """The best tree within each number of leaves, and the nodes whose splits could improve it."""
    offers: dict[int, list[tuple[float, Tree, int, Split]]] = {}
    wanted: dict[Node, None] = {}
    best, beam = [Tree(root, (root,))], [Tree(root, (root,))]
    for size in range(1, most_leaves):
        for tree in beam:
            for position, leaf in enumerate(tree.leaves):
                if leaf.splits is None and leaf.depth != max_depth:
                    wanted[leaf] = None
                for by in leaf.splits or ():
                    offer = (tree.gain + by.gain, tree, position, by)
                    offers.setdefault(size + by.width - 1, []).append(offer)
        distinct: dict[frozenset[object], Tree] = {}
        for _, tree, position, by in sorted(offers.pop(size + 1, []), key=lambda offer: -offer[0]):
            larger = tree.extended(position, by)
            distinct.setdefault(frozenset(leaf.key for leaf in larger.leaves), larger)
            if len(distinct) == width:
                break
        beam = list(distinct.values())
        best.append(max([best[-1], *beam], key=lambda tree: tree.gain))
    return best, list(wanted)


def _cross_validate(source: Source, by_fold: Sequence[Sequence[Tree]]) -> tuple[int, float]:
    """The number of leaves that does best on held-out rows, if any beats noise; and its tau."""
    family, losses, evidence = source.family, [], []
    for trees in zip(*by_fold, strict=True):
        leaves = [leaf for tree in trees for leaf in tree.leaves]
        before = np.column_stack([tree.root.shares for tree in trees for _ in tree.leaves])
        after = np.column_stack([leaf.shares for leaf in leaves])
        held_out = Tally.join(np.column_stack, [leaf.held_out for leaf in leaves])
        losses.append(family.deviance(after, held_out).sum())
        evidence.append(family.evidence(before, after, held_out, np.zeros(len(leaves), np.intp))[0])
    size, saved = 1, losses[0] - np.array(losses)
    # The evidence is a squared z-score, whose variance few clusters estimate poorly.
    doubt = (student(0.95, source.freedom) / student(0.95, np.inf)) ** 2
    if max(evidence) > critical_value(1) * doubt:
        size = number_of_groups(saved, losses[0], held_out.mass.sum())
    return size, float(held_out_score(saved[size - 1], losses[0]))
