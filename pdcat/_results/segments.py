"""What a Selection and a Segmentation share: each row has a segment, which predicts its class."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.codes import UNSEEN, Array
from pdcat._results.evaluation import Predictor
from pdcat._results.fitted import Predicting, warn_of_changes
from pdcat._results.recoder import Recoded, first_few, with_columns
from pdcat._sources.dataset import Dataset
from pdcat._stats.tally import Tally


class Placed(NamedTuple):
    """Where the rows of a frame belong."""

    keys: Array  # rows of `Segments._predictions`, or UNSEEN for the overall shares
    is_new: Array  # whether the row has a level that the fit never saw
    changes: list[str]  # about columns that now hold another kind of value
    lost_at: list[Recoded]  # the stages at which rows were left without a segment


class Segments(Predicting):
    """Applies a fit to new rows."""

    _name = "segment"

    @property
    @abstractmethod
    def _labels(self) -> list[Any]:
        """The names of the segments."""

    @property
    @abstractmethod
    def _predictions(self) -> Array:
        """The shares that each segment predicts, and then any for rows that have no segment."""

    @property
    @abstractmethod
    def _counts(self) -> Tally:
        """The fitted sums: segments × classes."""

    @abstractmethod
    def _place(self, frame: pd.DataFrame) -> Placed: ...

    def transform(self, df: Any, name: Hashable = "segment") -> Any:
        """Return a copy of a frame with each row's segment in a new Categorical column.

        In a Segmentation every row has a segment. In a Selection, a row with an unseen level has
        none: it gets a missing value, with one warning.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix
            Of a matrix, only the columns that the fit uses come back.
        name : label
            The new column. It must not exist yet.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.forward_select(target="y").transform(df.head(3))
           x  y segment
        0  a  p      S1
        1  b  p      S1
        2  c  q      S2
        """
        return self._fitted.map(df, partial(self._transform, name=name))

    def _transform(self, frame: pd.DataFrame, name: Hashable) -> pd.DataFrame:
        placed, labels = self._place(frame), self._labels
        segments = np.where(placed.keys < len(labels), placed.keys, UNSEEN)
        new = {name: pd.Categorical.from_codes(segments, labels)}
        result = with_columns(frame, new, may_replace=(), way_out="pass another name=")
        if placed.lost_at:
            examples = first_few([each.examples() for each in placed.lost_at])
            method = "predict" if not self._fitted.reading.family.has_classes else "predict_proba"
            record([Kind.NO_SEGMENT(examples=examples, method=method)])
        else:
            warn_of_changes(placed.changes)
        return result

    def _predictor(self) -> Predictor:
        codes, population = self._fitted.codes, self._fitted.population
        return Predictor.of_groups(
            self._keys_of, self._predictions, self._counts, codes, population=population
        )

    def _count_population(self, data: Dataset) -> None:
        """Keep where all the fitted rows fall, those without a target included."""
        rows = self._count_fitted_rows(self._keys_of, data)
        self._fitted = replace(self._fitted, population=rows.weights_by_group(len(self._labels)))

    def _keys_of(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        placed = self._place(frame)
        warn_of_changes(placed.changes)
        return placed.keys[:, None], placed.is_new


def segment_labels(count: int) -> list[str]:
    """Names that sort in the order of the segments."""
    return [f"S{number:0{len(str(count))}}" for number in range(1, count + 1)]
