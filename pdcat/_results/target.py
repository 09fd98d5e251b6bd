"""How a fit read its target."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from pdcat._levels.bins import is_open_end
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.state import State, codebook_from, codebook_state
from pdcat._levels.text import level_text
from pdcat._levels.values import index_of
from pdcat._sources.dispatch import (
    is_column,
)
from pdcat._sources.request import Options, is_label
from pdcat._sources.source import Source
from pdcat._stats.amounts import Amounts, Gaussian, Poisson
from pdcat._stats.families import CLASSES, Family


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

    @classmethod
    def of(cls, source: Source, data: Any, options: Options, event: Any = None) -> FittedTarget:
        """How a source reads them, given the `event` argument."""
        label = options.weighting
        if not is_label(label):
            label = label.name if is_column(data, label) else None
        book = source.codebook(source.target)
        return cls(
            book,
            label,
            options.survey,
            options.dropna is False,
            source.derived_target,
            source.family,
            source.exposure,
            source.derived_exposure,
            event_named=event is not None,
        )

    @classmethod
    def of_classes(cls, classes: pd.Index) -> FittedTarget:
        """For a fit that kept only its classes: each has its position as its code."""
        missing, values = bool(classes.hasnans), index_of(classes.dropna())
        # Bins have open ends, which the intervals of pd.cut lack.
        binned = isinstance(values, pd.IntervalIndex) and is_open_end(values[0].left)
        book = Codebook(classes.name, values, missing, binned=binned)
        return cls(book, None, False, missing)

    def options(self, weighting: Hashable | None) -> Options:
        """The options that read a column as the fit read its counts or weights."""
        counts, weights = (None, weighting) if self.survey else (weighting, None)
        return Options(counts, weights, dropna=False, bins=None)

    @property
    def is_rate(self) -> bool:
        """Whether the target is an amount per unit of exposure."""
        return isinstance(self.family, Poisson)

    @property
    def name(self) -> str:
        """The target as a title names it."""
        if self.exposure is None:
            return level_text(self.target.name)
        # An exposure such as `days / 365` has its column's name, but another unit.
        is_derived = self.derived or self.derived_exposure
        unit = "exposure" if is_derived else level_text(self.exposure.name)
        return f"{level_text(self.target.name)} per {unit}"

    @property
    def mean_name(self) -> str:
        """What the means of an amount are, as an axis names them."""
        return self.name if self.exposure is not None else f"mean {self.name}"

    def state(self) -> State:
        """The reading as plain values."""
        state = {
            "target": codebook_state(self.target),
            "weighting": self.weighting,
            "survey": self.survey,
            "missing_is_class": self.missing_is_class,
            "derived": self.derived,
            "derived_exposure": self.derived_exposure,
            "event_named": self.event_named,
        }
        if isinstance(self.family, Amounts):
            state["family"] = {"name": type(self.family).__name__, **asdict(self.family)}
        if self.exposure is not None:
            state["exposure"] = codebook_state(self.exposure)
        return state

    @classmethod
    def from_state(cls, state: State) -> FittedTarget:
        """Undo `state`."""
        read: State = {
            name: codebook_from(state[name]) for name in ("target", "exposure") if name in state
        }
        if scale := dict(state.get("family", ())):
            kind = {"Gaussian": Gaussian, "Poisson": Poisson}[scale.pop("name")]
            read["family"] = kind(**scale)
        return cls(**state | read)
