"""What a Selection and a Segmentation share: each row has a segment, which predicts its class."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import warn
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array
from pdcat._levels.state import State
from pdcat._levels.values import index_of
from pdcat._results.evaluation import FittedTarget, Predictor, count_population, evaluate
from pdcat._results.io import tally_from, tally_state
from pdcat._results.recoder import Recoded, with_columns
from pdcat._results.tables import outcome_table
from pdcat._search.problem import Problem
from pdcat._sources.dispatch import is_sparse, map_rows
from pdcat._sources.matrix import Matrix, MatrixLayout
from pdcat._sources.request import Options
from pdcat._stats.amounts import Amounts
from pdcat._stats.tally import Tally


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a fit knows of its target, and of the form of its data."""

    classes: pd.Index
    codes: Array  # of the classes, in the target's codebook
    prior: Array
    overall: Tally | None  # 1 × classes; version 1 did not keep it
    reading: FittedTarget
    layout: MatrixLayout | None
    population: Array | None = None  # see Predictor

    @classmethod
    def of(cls, problem: Problem, books: list[AnyCodebook], data: Any, options: Options) -> Fitted:
        """Describe a fit that uses these variables."""
        reading, codes = FittedTarget.of(problem.source, data, options), problem.overall.classes
        classes = index_of(reading.target.levels[codes].tolist(), reading.target.name)
        columns = [part.name for book in books for part in book.parts]
        layout = data.layout(columns) if isinstance(data, Matrix) else None
        return cls(classes, codes, problem.overall.prior, problem.overall.tally, reading, layout)

    def as_frame(self, data: Any) -> Any:
        """Of a sparse matrix, the columns that the fit uses; a frame as it is."""
        return self.layout.frame(data) if self.layout is not None and is_sparse(data) else data

    def state(self) -> State:
        """As plain values."""
        return {
            "target": self.classes.name,
            "classes": self.classes.tolist(),
            "class_codes": self.codes.tolist(),
            "prior": self.prior.tolist(),
            "overall": self.overall and tally_state(self.overall),
            "reading": self.reading.state(),
            "matrix": None if self.layout is None else self.layout._asdict(),
            "population": None if self.population is None else self.population.tolist(),
        }

    @classmethod
    def from_state(cls, state: State) -> Fitted:
        """Undo `state`. Version 1 kept only the classes of the target."""
        classes = index_of(state["classes"], state["target"])
        layout = None if state["matrix"] is None else MatrixLayout(**state["matrix"])
        if state["reading"] is None:
            codes, reading = np.arange(len(classes)), FittedTarget.of_classes(classes)
        else:
            codes = np.array(state["class_codes"], np.intp)
            reading = FittedTarget.from_state(state["reading"])
        overall = state["overall"] and tally_from(state["overall"])
        population = state["population"] and np.array(state["population"], float)
        prior = np.array(state["prior"], float)
        return cls(classes, codes, prior, overall, reading, layout, population)

    def outcomes(self, tally: Tally, index: pd.Index, taken: list[Any]) -> pd.DataFrame:
        """Each segment's rows, and its class shares or mean."""
        return outcome_table(tally, index, self.classes, self.reading.family, taken)


class Placed(NamedTuple):
    """Where the rows of a frame belong."""

    lines: Array  # of `Segments._lines`, or UNSEEN for the overall shares
    is_new: Array  # whether the row has a level that the fit never saw
    changes: list[str]  # about columns that now hold another kind of value
    strays: list[Recoded]  # the stages at which rows were left without a segment


class Segments(ABC):
    """Applies a fit to new rows."""

    _fitted: Fitted

    @property
    @abstractmethod
    def _labels(self) -> list[Any]:
        """The names of the segments."""

    @property
    @abstractmethod
    def _lines(self) -> Array:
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
        return map_rows(self._fitted.as_frame(df), partial(self._transform, name=name))

    def _transform(self, frame: pd.DataFrame, name: Hashable) -> pd.DataFrame:
        placed, labels = self._place(frame), self._labels
        segments = np.where(placed.lines < len(labels), placed.lines, UNSEEN)
        new = {name: pd.Categorical.from_codes(segments, labels)}
        result = with_columns(frame, new, may_replace=(), way_out="pass another name=")
        if placed.strays:
            examples = _few([each.examples() for each in placed.strays])
            method = (
                "predict" if isinstance(self._fitted.reading.family, Amounts) else "predict_proba"
            )
            warn(
                f"Unseen levels or combinations have no segment: {examples}. "
                f"{method} still predicts those rows, from the earlier steps."
            )
        else:
            _warn_of_changes(placed)
        return result

    def predict_proba(self, df: Any) -> Any:
        """Predict each row's class shares: those of its segment, shrunk a little.

        In a Selection, an unseen level leaves the row's prediction as the earlier steps had it.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix

        Returns
        -------
        DataFrame
            The rows of `df`, with a column for each class.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> selection = df.catassoc.forward_select(target="y")
        >>> selection.predict_proba(pd.DataFrame({"x": ["a", "new"]})).round(2)
        y     p     q
        0  1.00  0.00
        1  0.67  0.33
        """
        self._fitted.reading.family.check_classes("predict_proba", "Use predict, for the mean.")
        return map_rows(self._fitted.as_frame(df), self._predict_proba)

    def _predict_proba(self, frame: pd.DataFrame) -> pd.DataFrame:
        placed = self._place(frame)
        _warn_of_changes(placed)
        shares = np.vstack([self._lines, self._fitted.prior])  # UNSEEN picks the last
        return pd.DataFrame(shares[placed.lines], frame.index, self._fitted.classes)

    def predict(self, df: Any) -> Any:
        """Predict each row's likeliest class, or an amount's mean.

        A mean is that of the row's segment, shrunk a little. A rate is for one unit of exposure,
        and is never zero.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix

        Returns
        -------
        Series

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.forward_select(target="y").predict(df.head(3)).tolist()
        ['p', 'p', 'q']
        """
        return map_rows(self._fitted.as_frame(df), self._predict)

    def _predict(self, frame: pd.DataFrame) -> pd.Series:
        if isinstance(family := self._fitted.reading.family, Amounts):
            means = family.mean(self._predict_proba(frame).to_numpy().T)
            return pd.Series(means, frame.index, name=self._fitted.classes.name)
        likeliest = self._predict_proba(frame).to_numpy().argmax(axis=1)
        classes = self._fitted.classes
        return pd.Series(classes[likeliest], frame.index, name=classes.name)

    def evaluate(self, df: Any, target: Any = None, by: Any = None) -> pd.DataFrame:
        """Measure how the segments hold on other rows.

        Parameters
        ----------
        df : pandas or Dask DataFrame, sparse matrix or Parquet path
            Read with the fit's counts or weights, if it has that column.
        target : label, joint, Series, array, function or amount, optional
            By default the fit's. Without one, only `psi` and `unseen` have values.
        by : label, Series, array or function, optional
            Give a row for each of its values, such as months.

        Returns
        -------
        DataFrame
            One row, with the columns of :meth:`Grouping.evaluate`. `tau_held_out` scores the
            shares that `predict_proba` gives, or the means that `predict` gives.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.forward_select(target="y").evaluate(df)[["tau", "psi", "unseen"]]
                 tau  psi  unseen
        feature
        segment  1.0  0.0     0.0
        """
        fitted, index = self._fitted, pd.Index(["segment"], name="feature")
        predictor = Predictor(
            self._lines_of, self._lines, self._counts, fitted.codes, population=fitted.population
        )
        data = fitted.as_frame(df)
        return evaluate([predictor], self._variables, index, self._reading, data, target, by)

    def _count_population(self, data: Any) -> None:
        """Keep where all the fitted rows fall, those without a target included."""
        frame = self._fitted.as_frame(data.values if isinstance(data, Matrix) else data)
        [rows] = count_population([self._lines_of], self._variables, self._reading, frame)
        self._fitted = replace(self._fitted, population=rows.by_group(len(self._labels)))

    @property
    @abstractmethod
    def _variables(self) -> list[AnyCodebook]:
        """The codebooks of the variables that place a row."""

    @property
    def _reading(self) -> FittedTarget:
        """How to read the target and the weights of new rows."""
        return self._fitted.reading

    def _lines_of(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        placed = self._place(frame)
        _warn_of_changes(placed)
        return placed.lines, placed.is_new


def _warn_of_changes(placed: Placed) -> None:
    if placed.changes:
        warn(f"No level matches: {_few(placed.changes)}. Convert the data as it was for the fit.")


def _few(remarks: list[str]) -> str:
    """The first remark, and the second if both are short, with a count of the rest."""
    shown = remarks[: 2 if sum(map(len, remarks[:2])) < 200 else 1]
    rest = len(remarks) - len(shown)
    return "; ".join(shown) + f"; and {rest} more column{'s' * (rest > 1)}" * bool(rest)


def segment_labels(count: int) -> list[str]:
    """Names that sort in the order of the segments."""
    return [f"S{number:0{len(str(count))}}" for number in range(1, count + 1)]
