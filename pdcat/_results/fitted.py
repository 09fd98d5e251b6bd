"""What every fit that predicts its target shares."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record, warning_once
from pdcat._levels.codebook import AnyCodebook, State
from pdcat._levels.codes import Array
from pdcat._levels.values import identity, index_of
from pdcat._merging.count_table import CountTable
from pdcat._results.calibration import calibration
from pdcat._results.evaluation import Predictor, evaluate
from pdcat._results.group_tables import outcome_table
from pdcat._results.recoder import first_few
from pdcat._results.saving import Saveable, tally_from, tally_state
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.matrix import MatrixLayout
from pdcat._sources.new_rows import Counted, Placer, count_population
from pdcat._sources.opening import as_dataset, as_rows
from pdcat._stats.tally import Tally

if TYPE_CHECKING:
    from pdcat._formats.sql import Named, Writer


UNKNOWN_SCORE = "The groups came from these same rows, so score the fit on others, with evaluate."


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a fit knows of its target, and of the form of its data."""

    classes: pd.Index
    codes: Array  # of the classes, in the target's codebook
    prior: Array
    overall: Tally | None  # 1 × classes; a saved fit may lack it
    reading: FittedTarget
    layout: MatrixLayout | None
    population: Array | None = None  # see Predictor

    @classmethod
    def of(
        cls, reading: FittedTarget, overall: CountTable, codebooks: list[AnyCodebook], data: Dataset
    ) -> Fitted:
        """Describe a fit that uses these variables, given the table of all its rows."""
        classes = index_of(reading.target.levels[overall.classes].tolist(), reading.target.name)
        layout = data.layout([part.name for codebook in codebooks for part in codebook.parts])
        return cls(classes, overall.classes, overall.prior, overall.tally, reading, layout)

    def dataset(self, data: Any) -> Dataset:
        """New rows. Of a sparse matrix, they have the columns that the fit uses."""
        return as_dataset(data).laid_out(self.layout)

    def map(self, data: Any, function: Callable[[pd.DataFrame], Any]) -> Any:
        """Apply a function to each piece of such rows."""
        return as_rows(data).laid_out(self.layout).map(function)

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
        """Undo `state`."""
        classes = index_of(state["classes"], state["target"])
        layout = None if state["matrix"] is None else MatrixLayout(**state["matrix"])
        codes = np.array(state["class_codes"], np.intp)
        reading = FittedTarget.from_state(state["reading"])
        overall = state["overall"] and tally_from(state["overall"])
        population = state["population"] and np.array(state["population"], float)
        prior = np.array(state["prior"], float)
        return cls(classes, codes, prior, overall, reading, layout, population)

    def outcomes(self, tally: Tally, index: pd.Index, taken: list[Any]) -> pd.DataFrame:
        """Each segment's rows, and its class shares or mean."""
        return outcome_table(tally, index, self.classes, self.reading.family, taken)


class Predicting(Saveable):
    """A Selection, a Segmentation or Effects.

    Each says how it scores rows, in NumPy (`_predictor`) and in SQL (`_query`). The rest is here.
    """

    _fitted: Fitted
    _name: str  # of its row in `evaluate`

    @property
    @abstractmethod
    def _variables(self) -> list[AnyCodebook]:
        """The codebooks of the variables that place a row."""

    def _predicted_shares(self, frame: pd.DataFrame, unseen: str | None = None) -> Array:
        """Each row's predicted shares: rows × classes."""
        predictor = self._predictor()
        return predictor.shares(predictor.place(frame)[0])

    @abstractmethod
    def _predictor(self) -> Predictor:
        """The fit as `evaluate` takes it."""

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
        return self._fitted.map(df, self._predict_proba)

    def _predict_proba(self, frame: pd.DataFrame, unseen: str | None = None) -> pd.DataFrame:
        shares = self._predicted_shares(frame, unseen)
        return pd.DataFrame(shares, frame.index, self._fitted.classes)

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
        return self._fitted.map(df, self._predict)

    def _predict(self, frame: pd.DataFrame, unseen: str | None = None) -> pd.Series:
        shares, classes = self._predicted_shares(frame, unseen).T, self._fitted.classes
        predictions = self._reading.family.predictions(shares, classes)
        return pd.Series(predictions, frame.index, name=classes.name)

    def evaluate(self, df: Any, target: Any = None, by: Any = None) -> pd.DataFrame:
        """Measure how the fit holds on other rows.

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
            shares that `predict_proba` gives, or the means that `predict` gives. The groups behind
            `tau` and `psi` are the segments, or for Effects the deciles of the fitted score.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.forward_select(target="y").evaluate(df)[["tau", "psi", "unseen"]]
                 tau  psi  unseen
        feature
        segment  1.0  0.0     0.0
        """
        index, data = pd.Index([self._name], name="feature"), self._fitted.dataset(df)
        return evaluate(
            [self._predictor()], self._variables, index, self._reading, data, target, by
        )

    def calibration(
        self, df: Any, by: Any = None, target: Any = None, event: Any = None
    ) -> pd.DataFrame:
        """Compare what happened in some rows with what the fit expects of them.

        The rows are weighted and clustered by the columns that the fit had for that.

        Parameters
        ----------
        df : pandas or Dask DataFrame, sparse matrix, or Parquet paths
        by : label, Series or function, optional
            A row for each level or bin of this column, in the fit or not. By default, one for each
            of ten bands of the prediction, lowest first. They hold equal weight × exposure, and
            ties stay together, so there may be fewer.
        target : optional
            As for `evaluate`.
        event : label, optional
            The class to count. Many classes need it.

        Returns
        -------
        DataFrame
            `rows`; any `exposure`; `expected`, the mean prediction; `actual`, with the `low` and
            `high` of its 95% interval; `ratio`, actual over expected; and without `by`, `captured`:
            the share of all events, or of the total, in this band and the higher ones.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
        >>> df.catassoc.fit_effects(target="y").calibration(df).round(2)
              rows  expected  actual   low  high  ratio  captured
        band
        1      200      0.25    0.25  0.20  0.31   0.99      1.00
        2      200      0.75    0.75  0.69  0.80   1.00      0.75
        """
        predictor = replace(self._exact_predictor(), event=self._position_of(event))
        data = self._fitted.dataset(df)
        with warning_once():
            return calibration(predictor, self._variables, self._reading, data, target, by)

    def _exact_predictor(self) -> Predictor:
        """The same as `_predictor`, with no score rounded."""
        return self._predictor()

    def to_query(
        self,
        table: str | tuple[str, ...],
        dialect: str | None = None,
        columns: Sequence[str] | None = None,
    ) -> str:
        """Write one SQL statement that adds the fit's outputs to the rows of a table.

        That is `segment`. Each step of a Selection is a common table expression, so the time is
        linear in the steps.

        Parameters
        ----------
        table : str or tuple of str
            Its name, or the parts of a qualified one such as ``("sales", "customers")``.
        dialect : str, optional
            Any that SQLGlot knows, such as "postgres", "duckdb" or "spark".
        columns : list of str, optional
            The table's columns to return first; by default all of them, and then the steps of a
            Selection as ``pdcat_step_1`` and so on. The table must not have those already.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> print(df.catassoc.segment(target="y").to_query(("shop", "orders")))
        SELECT
          "orders".*,
          CASE
            WHEN "x" IN ('c') THEN 'S2'
            ELSE 'S1'
          END AS "segment"
        FROM "shop"."orders"
        """
        from pdcat._formats.sql import Writer

        writer = Writer(dialect)
        return writer.query(table, columns, *self._query(writer), known=self._reading.like_outputs)

    @abstractmethod
    def _query(self, writer: Writer) -> tuple[Named, list[Named]]:
        """The outputs in SQL, and the steps that lead to them."""

    def _position_of(self, event: Any) -> int:
        """The place of a class among the fit's; by default that of its event, if it has one."""
        classes = self._fitted.classes
        if event is None and len(classes) == 2:
            return self._predictor().event
        self._reading.family.check_classes("event=", "Leave it out.")
        keys = [*map(identity, classes.tolist())]
        if event is None or identity(event) not in keys:
            raise ValueError(
                f"event must name one of the classes: {listing(classes)}; got {event!r}."
            )
        return keys.index(identity(event))

    def _count_fitted_rows(self, place: Placer, data: Dataset) -> Counted:
        """Count the keys of all the fitted rows, those without a target included."""
        return count_population([place], self._variables, self._reading, data)[0]

    @property
    def _reading(self) -> FittedTarget:
        """How to read the target and the weights of new rows."""
        return self._fitted.reading


def warn_of_changes(changes: list[str]) -> None:
    """Warn of columns that now hold another kind of value, so that none of their levels match."""
    if changes:
        record([Kind.CHANGED_TYPE(examples=first_few(changes))])
