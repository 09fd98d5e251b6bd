"""The rows of a frame or a partition that a call counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdcat._levels.census import Census
from pdcat._levels.codes import Array
from pdcat._sources.naming import Column, Given, name_of
from pdcat._sources.plan import Plan
from pdcat._sources.weights import Weights


@dataclass(frozen=True, eq=False)
class UsedRows:
    """The rows of a frame that a call counts: those with a target and some weight."""

    series: Mapping[Column, pd.Series]
    positions: Array | None  # None for all
    length: int
    weights: Weights

    @classmethod
    def of(cls, frame: pd.DataFrame, plan: Plan) -> UsedRows:
        """Find the rows, and check their weights."""
        wanted = dict.fromkeys([*plan.columns, plan.weighting])
        series = {label: column for label, column in frame.items() if label in wanted}
        series |= {column: column.read(frame) for column in wanted if isinstance(column, Given)}
        return cls.among(series, len(frame), plan)

    @classmethod
    def among(cls, series: Mapping[Column, pd.Series], length: int, plan: Plan) -> UsedRows:
        """The same, given the plan's columns."""
        used, weights = np.ones(length, bool), Weights()
        for column in plan.required:
            used &= ~np.asarray(series[column].array.isna())
        if plan.weighting is not None:
            values = plan.options.read_weighting(series[plan.weighting], name_of(plan.weighting))
            used &= values > 0
            weights = Weights(values, plan.options.survey)
        if used.all():
            return cls(series, None, len(used), weights)
        positions = np.flatnonzero(used)
        return cls(series, positions, len(positions), weights.take(positions))

    def column(self, column: Column) -> pd.Series:
        """A column's values in these rows."""
        values = self.series[column]
        if self.positions is None:
            return values
        return pd.Series(values.array.take(self.positions), dtype=values.dtype, copy=False)

    def census(self, column: Column, plan: Plan) -> tuple[Census, Array | None]:
        """Take stock of a column."""
        frequencies = None if self.weights.survey else self.weights.values
        repeated = frequencies is not None and bool(frequencies.max(initial=0) > 1)
        rule = plan.bin_rule(column)
        return Census.take(self.column(column), rule, self.weights.values, repeated=repeated)


def check_some_rows(rows: int, plan: Plan) -> None:
    """Refuse to measure nothing."""
    if not rows:
        needs = [f"a value for {name_of(column)!r}" for column in plan.required]
        needs += [] if plan.weighting is None else [f"{name_of(plan.weighting)!r} above 0"]
        reason = f", or none has {' and '.join(needs)}" if needs else ""
        raise ValueError(f"There are no rows to count: the data is empty{reason}.")
