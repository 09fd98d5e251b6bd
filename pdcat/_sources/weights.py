"""What each row counts for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pdcat._levels.codes import Array, compact, fits_dense


@dataclass(frozen=True, eq=False)
class Weights:
    """What each row counts for: once, a frequency, or a survey weight."""

    values: Array | None = None
    survey: bool = False

    @property
    def depth(self) -> int:
        """The number of layers in a tally of these rows."""
        return 3 if self.survey else 1

    def layers(self, rows: slice | Array) -> list[Array | None]:
        """What some rows add to each layer of a tally; None adds one."""
        if self.values is None:
            return [None]
        values = self.values[rows]
        return [values, values**2, None] if self.survey else [values]

    def moments(self) -> Array:
        """The sum of the survey weights and of their squares; sums over partitions."""
        if self.values is None or not self.survey:
            return np.ones(2)
        return np.array([self.values.sum(), self.values @ self.values])

    def scaled(self, moments: Array) -> Weights:
        """Scale survey weights so that they add up to Kish's effective number of rows."""
        if self.values is None or not self.survey:
            return self
        return Weights(self.values * (moments[0] / moments[1]), survey=True)

    def take(self, rows: slice | Array) -> Weights:
        """The weights of some rows."""
        return self if self.values is None else Weights(self.values[rows], self.survey)

    def tally(self, keys: Array, bound: int) -> tuple[Array, Array]:
        """Return the distinct keys of the rows and their tally."""
        if not fits_dense(bound, len(keys)):
            distinct, places = compact(keys, bound)
            return distinct, self.tally(places, len(distinct))[1]
        layers = np.array([np.bincount(keys, w, bound) for w in self.layers(slice(None))], float)
        distinct = np.flatnonzero(layers[-1] > 0)
        return distinct, layers[:, distinct]
