"""Grow a small tree: by beam search on all rows, to a size chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pdcat._errors import check_whole
from pdcat._levels.codes import Array
from pdcat._merging.constraints import check_min_size
from pdcat._merging.engine import MOST_SEGMENTS
from pdcat._progress import stage
from pdcat._search.problem import Problem, critical_value, number_of_groups
from pdcat._search.tree.splits import Node, Split, Splitter
from pdcat._sources.source import FOLDS, Folds, Source
from pdcat._stats.criteria import held_out_score
from pdcat._stats.families import Family
from pdcat._stats.tally import Tally

LEAF_ROWS, LEAF_SHARE = 20, 0.1  # the default `min_size`: so many rows, or that share of a few
BEAM_LEAVES = 320  # in all the trees of a size: 40 trees of eight leaves, and fewer of larger ones
ENOUGH_HELD_OUT = 20_000  # rows outside the commonest class: further folds would only cost time

MOST_TREE_CELLS = 4_000_000  # levels × classes of all candidates: under a minute for eight segments
MOST_BEAM_CELLS, MOST_BEAM_VALUES = 10**6, 10**8  # the width times those; and times rows × columns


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
    size, tau = _cross_validate(problem.source.family, by_size[1:])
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


def _cross_validate(family: Family, by_fold: Sequence[Sequence[Tree]]) -> tuple[int, float]:
    """The number of leaves that does best on held-out rows, if any beats noise; and its tau."""
    losses, evidence = [], []
    for trees in zip(*by_fold, strict=True):
        leaves = [leaf for tree in trees for leaf in tree.leaves]
        before = np.column_stack([tree.root.shares for tree in trees for _ in tree.leaves])
        after = np.column_stack([leaf.shares for leaf in leaves])
        held_out = Tally.join(np.column_stack, [leaf.held_out for leaf in leaves])
        losses.append(family.deviance(after, held_out).sum())
        evidence.append(family.evidence(before, after, held_out, np.zeros(len(leaves), np.intp))[0])
    size, saved = 1, losses[0] - np.array(losses)
    if max(evidence) > critical_value(1):
        size = number_of_groups(saved, losses[0], held_out.mass.sum())
    return size, float(held_out_score(saved[size - 1], losses[0]))
