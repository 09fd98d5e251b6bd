"""Count in the pass that finds the levels, so that most calls need no other.

A partition does not know the levels yet, so it counts by its own distinct values. Its tables are
pooled by value, and coded once the codebooks are written.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array, code_type
from pdcat._levels.values import factorize
from pdcat._sources.kernel import CodedRows, context_codes
from pdcat._sources.request import Plan
from pdcat._sources.source import Context, Unmerged, Weights
from pdcat._stats.tally import Cells

# Larger columns, and the largest of a call whose tables could outgrow this, wait for a second pass.
MOST_VALUES = 2**14
MOST_FLOATS = 2**11  # so many are measurements, which would outgrow the limit above in the end
MOST_CELLS = 2**21

Across: TypeAlias = tuple[int, ...]  # the variables whose combinations are a table's columns


@dataclass(frozen=True, eq=False)
class EarlyTables:
    """Every variable against each target, within any variables beside them."""

    values: dict[int, pd.Index]  # by variable; code 0 is missing, and these follow
    tables: dict[Across, Cells]  # a cell's `table` is its variable

    @classmethod
    def count(
        cls, plan: Plan, coded: Mapping[int, tuple[Array, pd.Index]], weights: Weights
    ) -> EarlyTables:
        """Count a partition, given its variables as `factorize` returns them."""
        number = {variable: i for i, variable in enumerate(plan.variables)}
        conditioning = tuple(number[variable] for variable in plan.conditioning)
        wanted = [
            tuple(dict.fromkeys([*conditioning, number[target]])) for target in plan.targets
        ] or [()]
        values, wanted = _within_limits({v: found for v, (_, found) in coded.items()}, wanted)
        if not wanted:
            return cls({}, {})
        sizes, variables = _sizes(values), np.array(list(values))
        columns = {
            v: np.add(coded[v][0], 1, dtype=code_type(sizes[v]), casting="unsafe") for v in values
        }
        rows = CodedRows(len(next(iter(columns.values()))), columns, sizes, weights)
        counted = rows.count(variables, [_context(across, sizes) for across in wanted], None)
        tables = [replace(cells, table=variables[cells.table]) for cells in counted]
        return cls(values, dict(zip(wanted, tables, strict=True)))

    @classmethod
    def pooled(cls, parts: Sequence[EarlyTables]) -> EarlyTables:
        """The tables that all the partitions have, added up."""
        values, lookups = {}, {}
        for v in parts[0].values:
            if all(v in part.values for part in parts):
                values[v], lookups[v] = _united([part.values[v] for part in parts])
        shared = [across for across in parts[0].tables if all(across in p.tables for p in parts)]
        values, shared = _within_limits(values, shared)
        sizes = _sizes(values)
        moved = [
            replace(part, tables={across: part.tables[across] for across in shared})._moved(
                {v: lookups[v][i] for v in values}, sizes
            )
            for i, part in enumerate(parts)
        ]
        return cls(
            values, {a: Cells.concatenate([own[a] for own in moved]).summed() for a in shared}
        )

    def _moved(self, lookups: Mapping[int, Array], sizes: Array) -> dict[Across, Cells]:
        """The cells of some variables in other codes, given the new code of each old one."""
        old_sizes = _sizes(self.values)
        starts = old_sizes.cumsum() - old_sizes
        new_code = np.full(old_sizes.sum(), -1)
        is_kept = np.zeros(len(old_sizes), bool)
        for v, lookup in lookups.items():
            new_code[starts[v] : starts[v] + len(lookup)], is_kept[v] = lookup, True
        moved = {}
        for across, cells in self.tables.items():
            cells = cells.where(is_kept[cells.table])
            column = np.zeros_like(cells.column)
            for v, codes in _parted(cells.column, across, old_sizes).items():
                column = column * sizes[v] + lookups[v][codes]
            row = new_code[starts[cells.table] + cells.row]
            moved[across] = Cells(cells.tally, cells.table, row, column)
        return moved

    def renumbered(self, number: Mapping[int, int]) -> EarlyTables:
        """The tables of some of the variables, under new numbers."""
        lookup = np.full(len(_sizes(self.values)), -1)
        kept = [v for v in self.values if v in number]
        lookup[kept] = [number[v] for v in kept]
        tables = {}
        for across, cells in self.tables.items():
            if all(v in number for v in across):
                cells = replace(cells, table=lookup[cells.table])
                tables[tuple(number[v] for v in across)] = cells.where(cells.table >= 0)
        return EarlyTables({number[v]: self.values[v] for v in kept}, tables)

    def coded(self, codebooks: Sequence[AnyCodebook], sizes: Array, scale: float) -> KnownTables:
        """The tables by level, with survey weights multiplied by `scale`."""
        lookups = {
            v: codebooks[v].parts[0].recode(np.arange(-1, len(found)), found).astype(np.intp)
            for v, found in self.values.items()
        }
        tables = {
            across: replace(cells, tally=cells.tally.rescaled(scale))
            for across, cells in self._moved(lookups, sizes).items()
        }
        return KnownTables(np.isin(np.arange(len(sizes)), list(self.values)), tables, sizes)


@dataclass(frozen=True, eq=False)
class KnownTables:
    """Answers the requests that follow from the early tables, with no pass."""

    has: Array  # whether each variable is in them
    tables: dict[Across, Cells]
    sizes: Array

    def serving(self, context: Context) -> Across | None:
        """Which of the tables hold all that a context asks for, if any do."""
        needed = set(context.variables)
        return next((across for across in self.tables if needed.issubset(across)), None)

    def count(self, features: Array, context: Context) -> Cells:
        """Count those of the features that are here, against a context that is served."""
        across = self.serving(context)
        assert across is not None
        position = np.full(len(self.sizes), -1)
        position[features] = np.arange(len(features))
        cells = self.tables[across]
        cells = cells.where(position[cells.table] >= 0)
        codes = _parted(cells.column, across, self.sizes)
        column = context_codes(context, codes.__getitem__, self.sizes, len(cells.column))
        cells = Cells(cells.tally, position[cells.table], cells.row, column.astype(np.intp))
        return cells.where(column < context.width(self.sizes)).summed()


def are_few(values: pd.Index) -> bool:
    """Whether a column with these distinct values is worth counting before its levels are known."""
    return len(values) <= (MOST_FLOATS if values.dtype.kind == "f" else MOST_VALUES)


def _sizes(values: Mapping[int, pd.Index]) -> Array:
    sizes = np.ones(max(values, default=0) + 1, np.intp)
    sizes[list(values)] = [len(found) + 1 for found in values.values()]
    return sizes


def _within_limits(
    values: Mapping[int, pd.Index], wanted: Sequence[Across]
) -> tuple[dict[int, pd.Index], list[Across]]:
    """The variables and the tables to keep: the smallest."""
    values = {v: found for v, found in values.items() if are_few(found)}
    sizes, needed = _sizes(values), {v for across in wanted for v in across}
    wanted = [across for across in wanted if all(v in values for v in across)]
    width = sum(float(np.prod(sizes[list(across)], dtype=float)) for across in wanted)
    order = sorted(values, key=lambda v: (v not in needed, sizes[v]))
    fitting = np.count_nonzero(sizes[order].cumsum() * width <= MOST_CELLS)
    kept = {v: values[v] for v in order[:fitting]}
    if not (kept and wanted) or not all(v in kept for across in wanted for v in across):
        return {}, []
    return kept, wanted


def _context(across: Across, sizes: Array) -> Context:
    path: list[tuple[int, Unmerged]] = []
    for variable in across[:-1]:
        path.append((variable, Unmerged(int(sizes[variable]), path[-1][1].size if path else 1)))
    return Context(across[-1], tuple(path)) if across else Context()


def _parted(columns: Array, across: Across, sizes: Array) -> dict[int, Array]:
    """Each variable's code in some columns of a table."""
    if not across:
        return {}
    return dict(zip(across, np.unravel_index(columns, sizes[list(across)].tolist()), strict=True))


def _united(parts: Sequence[pd.Index]) -> tuple[pd.Index, list[Array]]:
    """The values of all the partitions, and for each the new code of every old one."""
    first, *others = [part for part in parts if len(part)] or parts[:1]
    listed = first.append(others)
    codes, values = factorize(pd.Series(listed, dtype=listed.dtype), None)
    ends = np.cumsum([len(part) for part in parts])
    return values, [np.append(0, own + np.intp(1)) for own in np.split(codes, ends[:-1])]
