"""The options that say how rows are read."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdcat._errors import check_choice
from pdcat._levels.bins import Bins, check_bins
from pdcat._levels.codes import Array


@dataclass(frozen=True, eq=False)
class Options:
    """How rows are read: see :func:`pdcat.catassoc`."""

    counts: Any = None
    weights: Any = None
    dropna: bool | Literal["target"] = "target"
    bins: Bins = "auto"

    def __post_init__(self) -> None:
        if self.counts is not None and self.weights is not None:
            raise ValueError(
                "Give counts= (how many rows each stands for) or weights= (survey weights), "
                "not both."
            )
        if isinstance(self.weighting, list) or getattr(self.weighting, "ndim", 1) > 1:
            raise TypeError("counts and weights take one column label, a Series or a NumPy array.")
        check_choice("dropna", self.dropna, ["target", True, False])
        check_bins(self.bins)

    @property
    def survey(self) -> bool:
        """Whether rows carry survey weights."""
        return self.weights is not None

    @property
    def weighting(self) -> Any:
        """Whichever of `counts` and `weights` is given."""
        return self.weights if self.survey else self.counts

    def read_weighting(self, column: pd.Series, name: Hashable) -> Array:
        """Check the frequencies or weights, and return them as floats."""
        subject = f"{'weights' if self.survey else 'counts'}={name!r}"
        try:
            values = pd.to_numeric(column).to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{subject} must hold numbers: {error}") from error
        bad = ~(np.isfinite(values) & (values >= 0))
        if bad.any() or column.dtype.kind in "mM":
            raise ValueError(
                f"{subject} must be numbers, 0 or more, with none missing; found "
                f"{column.iloc[bad.argmax()]}. Drop those rows or set them to 0."
            )
        if values.any() and not 1e-100 < values.max() < 1e100:  # their squares must fit a float
            raise ValueError(f"{subject} reach {values.max():g}. Divide them by their largest.")
        if not self.survey and (values != np.floor(values)).any():
            raise ValueError(f"{subject} must be whole numbers. For survey weights use weights=.")
        return values
