"""The settings of a forward search."""

from __future__ import annotations

from dataclasses import dataclass

from pdcat._errors import check_choice, check_number, check_whole
from pdcat._measures.scores import LOSSES

MOST_GROUPS = 256


@dataclass(frozen=True)
class SelectRule:
    """The arguments of ``forward_select``, checked."""

    measure: str = "tau"
    threshold: float | None = None
    merge: bool = True
    max_features: int | None = None
    max_groups: int = 32
    max_gini: float | None = None
    folds: int | None = 5
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, LOSSES)
        check_number("threshold", self.threshold)
        check_choice("merge", self.merge, [True, False])
        check_whole("max_features", self.max_features)
        check_whole("max_groups", self.max_groups, least=2, optional=False)
        check_number("max_gini", self.max_gini, most=1)
        check_whole("folds", self.folds, least=2)
        check_whole("seed", self.seed, least=0, optional=False)
        if self.threshold is not None and not self.merge:
            raise ValueError("threshold= says how to merge, so it cannot go with merge=False.")
        if self.max_groups > MOST_GROUPS:
            raise ValueError(
                f"max_groups can be {MOST_GROUPS} at most; got {self.max_groups}. "
                "To keep every combination apart, use merge=False."
            )

    @property
    def merges_by_ward(self) -> bool:
        """Whether joints are merged the default way, by Ward's tree."""
        return self.merge and self.threshold is None
