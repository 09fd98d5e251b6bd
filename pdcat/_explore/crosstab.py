"""One feature against one target: cell by cell, or for an amount level by level."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pdcat._levels.codes import Array
from pdcat._sources.batches import each_batch
from pdcat._sources.source import Source
from pdcat._stats.families import Family
from pdcat._stats.inference import residuals
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

VIEWS = ("counts", "shares", "lift", "residuals", "tau")
MOST_CROSSTAB_CELLS = 20_000_000
CONFIDENCE = 0.95


def crosstab(source: Source, show: str) -> pd.DataFrame:
    """One of the VIEWS of a source's one feature; against an amount, its `means`."""
    if show != "shares":
        source.family.check_classes(f"show={show!r}", "Leave it out, to see each level's mean.")
    table = Crosstab.of(source)
    return table.means(source.family) if not source.family.has_classes else table.frame(show)


@dataclass(frozen=True, eq=False)
class Crosstab:
    """A count table over the observed levels and classes."""

    tables: Tables  # a batch of one
    levels: pd.Index
    classes: pd.Index

    @classmethod
    def of(cls, source: Source) -> Crosstab:
        """Count a source's one feature against its target."""
        [(batch, [tables])] = each_batch(source, [source.target], by_unit=True)
        return cls.of_table(source, batch[0], tables)

    @classmethod
    def of_table(cls, source: Source, feature: int, tables: Tables) -> Crosstab:
        """Label the table of a feature that is already counted."""
        codebook, target = source.codebook(feature), source.codebook(source.target)
        levels, classes = len(tables.x.code), len(tables.y.code)
        if not levels:
            raise ValueError(
                f"No row has a value for both {codebook.name!r} and {target.name!r}. "
                "With dropna=False, missing is a level."
            )
        if levels * classes > MOST_CROSSTAB_CELLS:
            raise ValueError(
                f"{codebook.name!r} has {levels:,} levels and {target.name!r} {classes:,} "
                f"classes, and a crosstab holds up to {MOST_CROSSTAB_CELLS:,} cells. Pool the rare "
                "ones, or use summary."
            )
        return cls(tables, codebook.levels[tables.x.code], target.levels[tables.y.code])

    def titled(self, title: Hashable) -> Crosstab:
        """The same, with another name for the target, unless that is a joint."""
        return (
            self if self.classes.nlevels > 1 else replace(self, classes=self.classes.rename(title))
        )

    @property
    def rows(self) -> Array:
        """The number of rows in each level."""
        return self.tables.x.sum_cells(self.tables.cells.rows)

    @property
    def sizes(self) -> Array:
        """The number of equally weighted rows that each level is worth."""
        return self.tables.x.mass**2 / self.tables.x.sum_cells(self.tables.cells.squares)

    @cached_property
    def tally(self) -> Tally:
        """Levels × classes."""
        positions = self.tables.x.of_cell, self.tables.y.of_cell
        return self.tables.cells.tally.laid_out(positions, (len(self.levels), len(self.classes)))

    @property
    def mass(self) -> Array:
        """Its sums of weights."""
        return self.tally.mass

    def means(self, family: Family) -> pd.DataFrame:
        """Each level's rows, any exposure, and its mean with the bounds of its interval."""
        cells, (low, high) = self.tables.cells, family.level_intervals(self.tables, CONFIDENCE)
        columns = {"rows": np.rint(self.rows).astype(np.int64)}
        if "exposure" in cells.tally:
            columns["exposure"] = self.tables.x.sum_cells(cells.tally["exposure"])
        columns |= {"mean": family.mean(self.mass.T), "low": low, "high": high}
        return pd.DataFrame(columns, self.levels)

    def frame(self, show: str) -> pd.DataFrame:
        """One of the VIEWS, with its labels."""
        return pd.DataFrame(self.view(show), self.levels, self.classes, copy=False)

    def view(self, show: str) -> Array:
        """One of the VIEWS."""
        x, overall = self.tables.x, self.tables.y.share
        if show == "residuals":
            return residuals(self.tables)
        if show == "counts":
            if self.tables.cells.weighted:
                return self.mass * (self.rows.sum() / x.total)
            return np.rint(self.mass).astype(np.int64)
        shares = self.mass / x.mass[:, None]
        if show == "tau":
            # Tau is the variance of the shares between levels, over the variance of the target.
            variance = (1 - overall @ overall) * (len(overall) > 1)
            return ratio(x.share[:, None] * (shares - overall) ** 2, variance, np.nan)
        return shares / overall if show == "lift" else shares
