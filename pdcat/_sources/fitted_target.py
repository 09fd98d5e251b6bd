"""How a fit read its target."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from pdcat._levels.codebook import AnyCodebook, Codebook, State, codebook_from, codebook_state
from pdcat._levels.text import level_text
from pdcat._sources.dataset import Dataset
from pdcat._sources.request import Options, is_label
from pdcat._sources.source import Source, title_of_target
from pdcat._stats.amounts import family_from
from pdcat._stats.families import CLASSES, Family

_OUTPUT = re.compile(r"(?is)segment|points|prediction(_.*)?|.*_(group|woe|rate|mean|effect|points)")


@dataclass(frozen=True, eq=False)
class FittedTarget:
    """How the fit read its target and weighed its rows, to read new rows the same way."""

    target: AnyCodebook
    weighting: Hashable | None
    survey: bool
    missing_is_class: bool
    derived: bool = False  # the target was made from the column whose name it has
    family: Family = CLASSES
    exposure: Codebook | None = None  # the column of a rate's exposure, unless that is 1
    derived_exposure: bool = False  # it was computed, and is no column
    event_named: bool = False  # the user said which of two classes is the event
    had_header: bool = False  # so new rows may have one too
    clusters: Sequence[Hashable] = ()  # the columns of any strata, and theirs; None for values
    like_outputs: Sequence[str] = ()  # the table's columns whose names a query might give again

    @classmethod
    def of(cls, source: Source, data: Dataset, options: Options, event: Any = None) -> FittedTarget:
        """How a source reads them, given the `event` argument."""

        def label_of(given: Any) -> Hashable:
            return given if is_label(given) else given.name if data.is_column(given) else None

        units = [] if options.clusters is None else [options.strata, options.clusters]
        codebook = source.codebook(source.target)
        return cls(
            codebook,
            label_of(options.weighting),
            options.survey,
            options.dropna is False,
            source.derived_target,
            source.family,
            source.exposure,
            source.derived_exposure,
            event_named=event is not None,
            had_header=bool(source.header_rows),
            clusters=[label_of(given) for given in units if given is not None],
            like_outputs=[
                c for c in data.columns.tolist() if isinstance(c, str) and _OUTPUT.fullmatch(c)
            ],
        )

    def options(self, weighting: Hashable | None) -> Options:
        """The options that read a column as the fit read its counts or weights."""
        counts, weights = (None, weighting) if self.survey else (weighting, None)
        return Options(counts, weights, dropna=False, bins=None)

    @property
    def title(self) -> Hashable:
        """The target as a label names it."""
        return title_of_target(self.target.name, self.derived, self.exposure, self.derived_exposure)

    @property
    def name(self) -> str:
        """The target as a title names it."""
        return level_text(self.title)

    @property
    def mean_name(self) -> str:
        """What the means of an amount are, as an axis names them."""
        return self.name if self.exposure is not None else f"mean {self.name}"

    def state(self) -> State:
        """The reading as plain values."""
        return vars(self) | {
            "target": codebook_state(self.target),
            "family": self.family.state(),
            "exposure": None if self.exposure is None else codebook_state(self.exposure),
        }

    @classmethod
    def from_state(cls, state: State) -> FittedTarget:
        """Undo `state`."""
        read: State = {
            "target": codebook_from(state["target"]),
            "family": family_from(state["family"]),
            "exposure": state["exposure"] and codebook_from(state["exposure"]),
        }
        return cls(**state | read)
