"""What an accessor remembers of ``with_merged``, so that its figures allow for the merge."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdcat._accessor.base import Reader
from pdcat._explore.summary import summary
from pdcat._findings.log import gathering
from pdcat._merging.rule import MergeRule
from pdcat._merging.validation import held_out_taus_of_merge
from pdcat._results.grouping import Grouping, suffixed
from pdcat._sources.request import ERRORS
from pdcat._sources.source import Source


@dataclass(frozen=True, eq=False)
class RememberedMerge:
    """A `PastMerge`, with the rows and the arguments that it takes to merge again."""

    reader: Reader
    features: Any
    given_target: Any
    rule: MergeRule
    grouping: Grouping

    @property
    def target(self) -> Hashable:
        """The label of the target's column, or None if it was given as values."""
        name = self.grouping._reading.target.name
        return name if name in self.reader._data.columns.tolist() else None

    @cached_property
    def columns(self) -> list[Hashable]:
        """The labels of the merged columns."""
        return [suffixed(name, self.grouping._suffix) for name in self.grouping.features]

    def evidence(self, column: Hashable, tau: float, source: Source) -> tuple[float, float]:
        """A column's true held-out tau and p-value; NaN unless it is read as it was merged.

        Its `tau` shows whether the target and the weights are the same.
        """
        position = self.columns.index(column)
        is_clustered = source.design and source.design.clustered
        is_new_design = bool(is_clustered) != (self.reader._options.clusters is not None)
        if is_new_design or not np.isclose(
            tau, self.grouping._features[position].summary()["tau_after"]
        ):
            return np.nan, np.nan
        return tuple(self._evidence.loc[[self.grouping.features[position]]].iloc[0])

    @cached_property
    def _evidence(self) -> pd.DataFrame:
        arguments = self.features, self.given_target
        with gathering():  # the merge has given its warnings
            source = self.reader._open_to_fit(*arguments, self.rule.needs(self.features))
            taus = pd.Series(held_out_taus_of_merge(source, self.rule), source.feature_names)
            unmerged = summary(self.reader._open_to_fit(*arguments, ERRORS))
        return unmerged.assign(tau_held_out=taus)[["tau_held_out", "p_value"]]
