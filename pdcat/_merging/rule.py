"""Choose among the three ways to merge."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdcat._errors import check_choice, check_number, check_whole
from pdcat._levels.codes import UNSEEN, Array
from pdcat._merging.constraints import Limits, absorb_small_groups
from pdcat._merging.default import validated_groups
from pdcat._merging.engine import best_groups
from pdcat._merging.table import CountTable, renumber
from pdcat._merging.threshold import Linkage


@dataclass(frozen=True)
class MergeRule:
    """The arguments of ``merge``, checked."""

    threshold: float | None = None
    groups: int | None = None
    ordered: bool | None = None
    min_size: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.threshold is not None and self.groups is not None:
            raise ValueError("Give threshold= or groups=, not both; with neither, the data decide.")
        check_number("threshold", self.threshold)
        check_whole("groups", self.groups)
        check_choice("ordered", self.ordered, [None, True, False])
        check_whole("min_size", self.min_size, least=0)
        check_whole("seed", self.seed, least=0, optional=False)

    @property
    def validated(self) -> bool:
        """Whether held-out rows choose the groups."""
        return self.threshold is None and self.groups is None

    def apply(self, table: CountTable) -> tuple[Array, int]:
        """Return each level's group, and the group of the pool of rare levels or UNSEEN."""
        min_size, pooled_level = self.min_size or 0, UNSEEN
        if table.sizes.sum() < min_size:
            raise ValueError(
                f"min_size={min_size} is more than the {table.sizes.sum():,.0f} rows of "
                f"{table.name!r}. Lower it."
            )
        if self.groups is not None:
            groups = best_groups(table, Limits(self.groups, min_size))
        elif self.threshold is not None:
            groups = Linkage.of(table).cut(self.threshold)
        elif is_identifier(table):
            groups = np.zeros(len(table), np.intp)
        else:
            groups, pooled_level = validated_groups(table, self.seed)
        if min_size:
            groups = absorb_small_groups(table, groups, min_size)
        groups = renumber(groups)
        return groups, UNSEEN if pooled_level == UNSEEN else int(groups[pooled_level])


def is_identifier(table: CountTable) -> bool:
    """Whether the levels name rows, not kinds of rows. An order makes them measurements."""
    missing = np.array([len(table) - 1 if table.missing else UNSEEN])
    return not table.ordered and bool(table.tables().identifiers(missing)[0])
