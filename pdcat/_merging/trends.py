"""The best runs whose event rates follow a trend, by dynamic programming.

Whether a run may follow another depends on both their rates, so a state is the last run itself:
its start and its end. With the runs that end at each place sorted by rate, the best one that a
new run may follow is a running maximum, and each further group costs the square of the levels.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from pdcat._levels.codes import Array
from pdcat._merging.constraints import Limits
from pdcat._merging.runs import RUN_BLOCKS, join_neighbours, run_columns, run_gains, running_totals
from pdcat._merging.table import CountTable
from pdcat._stats.tables import ratio

RISE, FALL = 1, -1
# The directions that the rates may take, in turn. A peak at either end is monotone.
SHAPES = {"rising": (RISE,), "falling": (FALL,), "peak": (RISE, FALL), "valley": (FALL, RISE)}
LEAST_STEP = 1e-10  # rates closer than this are equal, and so no step of a trend

# Where the missing level is, seen from the last run, and what it may have been one run earlier.
NOT_YET, HERE, EARLIER = range(3)
_BEFORE = {NOT_YET: [NOT_YET], HERE: [NOT_YET], EARLIER: [HERE, EARLIER]}


class Progress(NamedTuple):
    """What a chain of runs has used up."""

    turns: int
    gap: int


def best_trending_runs(table: CountTable, limits: Limits) -> Iterator[Array | None]:
    """For 1, 2, 3 ... groups, the runs that keep the most tau within the limits, or None.

    The missing level may join any run, whose rate then includes it, or stand outside the trend.
    """
    table, row = table.in_blocks(join_neighbours(table, RUN_BLOCKS))
    search = _Search(table, limits)
    return (None if groups is None else groups[row] for groups in search.run())


class _Search:
    """Every matrix is indexed [end, start], as in `run_gains`."""

    def __init__(self, table: CountTable, limits: Limits):
        assert limits.trend is not None
        self.table, self.limits, self.directions = table, limits, SHAPES[limits.trend]
        gaps = [NOT_YET, HERE, EARLIER] if table.missing else [NOT_YET]
        self.states = [Progress(*state) for state in product(range(len(self.directions)), gaps)]
        levels = run_columns(table)
        counts = np.column_stack([table.mass[:, limits.event], table.mass.sum(axis=1)])
        totals, sums = (running_totals(v[: table.in_sequence]) for v in (levels, counts))
        # Of every run, without the missing level and with it.
        self.gains, self.rates = [], []
        for has_gap in range(1 + table.missing):
            self.gains.append(
                run_gains(table, totals, levels[-1] * has_gap, limits.min_size, shortest=1)
            )
            within = sums[:, None] - sums + counts[-1] * has_gap
            self.rates.append(np.clip(ratio(within[..., 0], within[..., 1]), 0, 1))
        alone = run_gains(table, totals[:1], levels[-1], limits.min_size, shortest=0)
        self.alone = alone[0, 0] if table.missing else -np.inf
        self._orders: dict[tuple[bool, bool, int], tuple[Array, Array]] = {}

    def run(self) -> Iterator[Array | None]:
        """Add one run after another, and yield the best chain that covers all the levels."""
        is_first = np.arange(self.table.in_sequence + 1) == 0
        # best[k][state][end, start]: the most that k + 1 runs keep, if that is the last.
        best = [
            {
                state: np.where(is_first, self.gains[state.gap == HERE], -np.inf)
                for state in self.states
                if state.turns == 0 and state.gap != EARLIER
            }
        ]
        for count in range(1, min(self.limits.max_groups, len(self.table)) + 1):
            if count > 1:
                best.append(self._extended(best[-1]))
            covered = [s for s in best[-1] if s.gap != NOT_YET or not self.table.missing]
            endings = [(best[-1][state][-1].max(), count, state) for state in covered]
            if count > 1:  # or the missing level is a group of its own
                apart = [state for state in best[-2] if state.gap == NOT_YET]
                endings += [(best[-2][s][-1].max() + self.alone, count - 1, s) for s in apart]
            kept, runs, state = max(endings, key=lambda ending: ending[0])
            yield self._trace(best[:runs], state) if np.isfinite(kept) else None

    def _before(self, state: Progress, known: Iterable[Progress]) -> list[Progress]:
        return [s for s in known if s.turns <= state.turns and s.gap in _BEFORE[state.gap]]

    def _extended(self, best: dict[Progress, Array]) -> dict[Progress, Array]:
        extended = {}
        for state in self.states:
            kept = np.full_like(self.gains[0], -np.inf)
            for earlier in self._before(state, best):
                order, allowed = self._order(earlier, state)
                running = np.maximum.accumulate(np.take_along_axis(best[earlier], order, 1), axis=1)
                running = np.pad(running, ((0, 0), (1, 0)), constant_values=-np.inf)
                kept = np.maximum(kept, np.take_along_axis(running, allowed, 1).T)
            extended[state] = kept + self.gains[state.gap == HERE]
        return extended

    def _order(self, earlier: Progress, state: Progress) -> tuple[Array, Array]:
        """The runs that end at each place, by rate; and how many each run from there may follow."""
        key = (earlier.gap == HERE, state.gap == HERE, self.directions[state.turns])
        if key not in self._orders:
            before, after = key[2] * self.rates[key[0]], key[2] * self.rates[key[1]].T
            order = np.argsort(before, axis=1)
            rising = np.take_along_axis(before, order, 1)
            allowed = [
                np.searchsorted(*pair) for pair in zip(rising, after - LEAST_STEP, strict=True)
            ]
            self._orders[key] = order, np.array(allowed)
        return self._orders[key]

    def _trace(self, best: list[dict[Progress, Array]], state: Progress) -> Array:
        """Follow a chain back from its last run."""
        groups = np.full(len(self.table), len(best))
        end, start = self.table.in_sequence, int(best[-1][state][-1].argmax())
        for run in reversed(range(len(best))):
            groups[start:end] = run
            if state.gap == HERE:
                groups[-1] = run
            options = []
            for earlier in self._before(state, best[run - 1]) if run else ():
                order, allowed = self._order(earlier, state)
                if len(starts := order[start, : allowed[start, end]]):
                    kept = best[run - 1][earlier][start, starts]
                    options.append((kept.max(), earlier, int(starts[kept.argmax()])))
            if options:
                end, (_, state, start) = start, max(options)
        return groups
