"""The variables that one call reads, and how."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from pdcat._errors import listing, warn
from pdcat._levels.bins import BinRule
from pdcat._levels.joint import Joint
from pdcat._sources.naming import (
    Column,
    Everything,
    Given,
    check_features,
    columns_of,
    locate,
    name_of,
    read_features,
    read_targets,
)
from pdcat._sources.options import Options


@dataclass(frozen=True, eq=False)
class Plan:
    """The variables that one call reads."""

    features: list[Column | Joint]
    targets: list[Column | Joint]
    weighting: Column | None
    options: Options
    optional: frozenset[Column]  # columns not asked for by name: skipped if unreadable
    named_target: bool

    @classmethod
    def of(
        cls, columns: pd.Index, index: Any, features: Any, target: Any, options: Options
    ) -> Plan:
        """Resolve a call's arguments. `target` is None for none, or `Everything`."""
        [weighting] = read_targets(options.weighting, index, "weights") or [None]
        targets = [] if target is Everything else read_targets(target, index, "target")
        used = [c for v in [*targets, weighting] for c in columns_of(v)]
        taken = {name_of(c) for c in used if not isinstance(c, Given) or c.named}
        others = [column for column in columns.tolist() if column not in taken]
        chosen = others if features is None else read_features(features)
        asked_for = targets if features is None else [*chosen, *targets]
        named = [column for variable in asked_for for column in columns_of(variable)]
        plan = cls(
            chosen,
            others if target is Everything else targets,
            weighting,
            options,
            frozenset(others).difference(named),
            named_target=target is not Everything,
        )
        wanted = [*plan.columns, *([] if weighting is None else [weighting])]
        wanted += list(options.bins) if isinstance(options.bins, Mapping) else []
        locate(columns, [column for column in wanted if not isinstance(column, Given)])
        check_features(chosen)
        return plan

    def without(self, unreadable: Sequence[Column]) -> Plan:
        """Leave out, with a warning, the columns that cannot be read."""
        if not unreadable:
            return self
        warn(
            f"Skipped {listing(unreadable)}: lists or dicts cannot be levels. "
            "Use df.explode, or turn each cell into a tuple or a string."
        )
        features = [feature for feature in self.features if feature not in unreadable]
        if not features:
            raise ValueError(f"There are no features besides {listing(unreadable)}.")
        targets = [target for target in self.targets if target not in unreadable]
        return replace(self, features=features, targets=targets)

    @cached_property
    def variables(self) -> list[Column | Joint]:
        """The features and targets, each once: their places are their numbers in the source."""
        return list(dict.fromkeys([*self.features, *self.targets]))

    @cached_property
    def columns(self) -> list[Column]:
        """Every column that a feature or a target reads, once."""
        return list(dict.fromkeys(column for v in self.variables for column in columns_of(v)))

    @cached_property
    def target_columns(self) -> frozenset[Column]:
        """The columns that were named as a target, and not as a feature too."""
        named = frozenset(c for v in self.targets if self.named_target for c in columns_of(v))
        return named.difference(self.features)

    @property
    def required(self) -> tuple[Column, ...]:
        """The columns in which a gap leaves the whole row out."""
        single = self.named_target and len(self.targets) == 1
        return columns_of(self.targets[0]) if single and self.options.dropna else ()

    def bin_rule(self, column: Column) -> BinRule:
        """What the `bins` option says of a column."""
        is_target = column in self.target_columns
        rule = BinRule.of(self.options.bins, name_of(column), is_target=is_target)
        return replace(rule, may_be_derived=isinstance(column, Given))
