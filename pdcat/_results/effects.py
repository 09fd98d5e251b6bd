"""A fitted additive model, in which each column is a few groups with one number each."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from pdcat._effects.fit import AdditiveFit
from pdcat._errors import check_choice, check_whole
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record, warning_once
from pdcat._formats import views
from pdcat._formats.page import Names, Report
from pdcat._levels.codebook import AnyCodebook, State
from pdcat._levels.codes import Array
from pdcat._levels.text import level_text, told_apart
from pdcat._levels.values import index_of
from pdcat._results.evaluation import Predictor
from pdcat._results.fitted import UNKNOWN_SCORE, Fitted, Predicting, warn_of_changes
from pdcat._results.given_grouping import GivenGrouping, was_found_on
from pdcat._results.group_tables import by_feature_and_group, plotted_classes
from pdcat._results.grouping import Grouping, suffixed
from pdcat._results.merged_feature import with_populations
from pdcat._results.model_report import ModelReport
from pdcat._results.recoder import recode, report_unseen, with_columns
from pdcat._results.saving import tally_from, tally_state
from pdcat._results.scorecard import Scorecard
from pdcat._results.terms import (
    ESTIMATES,
    Term,
    effects_in_sql,
    found_term,
    given_term,
    scores_in_sql,
)
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.labels import locate
from pdcat._sources.request import name_of, names_one, read_features
from pdcat._sources.source import Source
from pdcat._stats.families import LinkFunction
from pdcat._stats.inference import ROUNDING
from pdcat._stats.tables import ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pdcat._formats.sql import Expression, Named, Writer

Unseen: TypeAlias = Literal["warn", "error", "ignore"]

SCORE_STEPS = 2**20  # rows are counted by their score, rounded to one of so many values
DECILES = 10
LARGEST_EXPONENT = 600  # some databases refuse an EXP that overflows or underflows


class Effects(Predicting, saved=True):
    """The additive model that ``df.catassoc.fit_effects`` found.

    A row's score is the `baseline` plus one effect for each kept column. The score is the log-odds
    of the event, the mean of an amount, or the log of a rate. Each of three or more classes
    has a score, and the probabilities are their softmax. An effect compares rows that are alike in
    the other kept columns. It is not a cause. An unseen level has the effect 0.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"size": list("SSMMLL") * 50, "town": list("ab") * 150})
    >>> df["rent"] = df["size"].map({"S": 500, "M": 500, "L": 800}) + 100 * (df["town"] == "b")
    >>> effects = df.catassoc.fit_effects(target=pdcat.amount("rent"), shrink=False)
    >>> effects.features, round(effects.baseline)
    (['size', 'town'], 650)
    >>> effects.table()["effect"].round()
    feature  group
    size     L        200.0
             M | S   -100.0
    town     a        -50.0
             b         50.0
    Name: effect, dtype: float64
    """

    _name = "effects"

    def __init__(
        self,
        terms: Sequence[Term],
        grouping: Grouping,
        fitted: Fitted,
        event: int,
        baseline: Any,
        tau_held_out: float,
        drivers: pd.DataFrame,
    ):
        self._terms, self._grouping, self._fitted = list(terms), grouping, fitted
        self._event, self._baseline, self._tau_held_out = event, baseline, tau_held_out
        self._drivers = drivers
        # The last step of the score in each decile of the fitted rows, and the weight in each band.
        self._deciles: Array = np.zeros(0, np.intp)
        self._band_sizes: Array = np.ones(1)

    @property
    def features(self) -> list[Hashable]:
        """The names of the kept columns."""
        return self._grouping.features

    @property
    def baseline(self) -> Any:
        """The intercept, or a Series of one for each of many classes.

        Each column's effects average zero, weighted by weights × exposure. Those of a group sum to
        zero over many classes.
        """
        if self._has_many_classes:
            return pd.Series(self._baseline, self._fitted.classes, name="baseline", copy=True)
        return float(self._baseline)

    @property
    def tau_held_out(self) -> float:
        """The share of the error removed on held-out rows, with the groups refitted in five folds.

        The columns were chosen on all the rows, so keep test rows for a final figure. It is NaN
        if the groups were given and came from these same rows, as after ``with_merged``.
        """
        return self._tau_held_out

    @property
    def grouping(self) -> Grouping:
        """The groups, to review, edit, and pass back as ``fit_effects(grouping=...)``."""
        return self._grouping

    @property
    def drivers(self) -> pd.DataFrame:
        """What each column that was offered tells of the target, the kept ones first.

        - `kept`, and the number of its `groups`, which is 1 for a dropped column.
        - `alone`: its held-out tau with no other column.
        - `added`: the held-out tau that a new fit without it would lose, to within a few
          hundredths; 0 for a dropped column, and NaN where `tau_held_out` is.
        - `share`: its Shapley share of the explained variance, by least squares on the groups that
          each column has when merged alone. It is exact for up to 12 columns of a few groups, and
          sampled beyond. A column that only goes with a driver has a share too, so read `added`
          beside it. With no column kept, every share is 0.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
        >>> df.assign(z=[0, 0, 1] * 133 + [1]).catassoc.fit_effects(target="y").drivers.round(1)
                  kept  groups  alone  added  share
        feature
        x         True       2    0.2    0.2    1.0
        z        False       1    0.0    0.0    0.0
        """
        sizes = {term.feature.codebook.name: len(term.effects) for term in self._terms}
        names = self._drivers.index.tolist()
        kept, groups = [name in sizes for name in names], [sizes.get(name, 1) for name in names]
        table = self._drivers.assign(kept=kept, groups=groups)
        order = np.lexsort((-table["share"].round(12), ~table["kept"]))
        return table.iloc[order][["kept", "groups", "alone", "added", "share"]]

    def table(self, feature: Any = None) -> pd.DataFrame:
        """Each group's effect, beside what was observed in it.

        Parameters
        ----------
        feature : label, joint or list of them, optional
            By default every kept column. A list, too, gives a table indexed by feature and group.

        Returns
        -------
        DataFrame
            `levels` (a list), `rows`, any `exposure`, the observed `mean` or rate, `effect` and
            `se`; on a log scale `factor`, exp(effect); and `low` and `high`, a 95% interval. The
            error and the interval are those of the centred, unshrunk effect, and allow for unequal
            variances, weights and clusters. They take the groups as given, so they understate the
            doubt about groups that these same rows chose. Many classes give a row for each group
            and class, whose `mean` is that class's share.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
        >>> df.catassoc.fit_effects(target="y", shrink=False).table("x").round(2)
          levels  rows  mean  effect    se  factor   low  high
        x
        a    [a]   200  0.25    -1.1  0.12    0.33 -1.32 -0.87
        b    [b]   200  0.75     1.1  0.12    3.00  0.87  1.32
        """
        terms = self._terms if feature is None else self._terms_of(read_features(feature))
        tables = [self._table(term) for term in terms]
        if names_one(feature):
            return tables[0]
        if tables:
            return by_feature_and_group(tables)
        columns = ["levels", "rows", "mean", "effect", "se", *["factor"] * self._link.logarithmic]
        return pd.DataFrame(columns=[*columns, "low", "high"])

    def _table(self, term: Term) -> pd.DataFrame:
        index, tally, classes = term.feature.index, term.tally, self._fitted.classes
        of_groups = {
            "levels": term.feature.members,
            "rows": np.rint(tally.rows.sum(axis=1)).astype(np.int64),
            **({"exposure": tally["exposure"].sum(axis=1)} if "exposure" in tally else {}),
        }
        table = pd.DataFrame(of_groups, index)
        mean = self._reading.family.mean(tally.mass.T, self._event)
        if self._has_many_classes:
            mean = ratio(tally.mass, tally.mass.sum(axis=1, keepdims=True), np.nan)
            table = table.iloc[np.arange(len(index)).repeat(len(classes))]
            table = table.set_index(classes[np.tile(range(len(classes)), len(index))], append=True)
        columns = {"mean": mean, "effect": term.effects, "se": term.errors}
        columns |= {"factor": np.exp(term.effects)} if self._link.logarithmic else {}
        columns |= {"low": term.low, "high": term.high}
        return table.assign(**{name: values.ravel() for name, values in columns.items()})

    def points(self, base: float = 600, odds: float = 50, pdo: float = 20) -> pd.DataFrame:
        """The scorecard of a target of two classes: whole points for each group.

        The baseline is spread evenly over the features. An unseen level scores that part alone,
        which is the mean of its feature's points over the fitted rows. Points fall as the event
        grows likelier, so the fit needs ``event=`` if its second class is the commoner one.

        Parameters
        ----------
        base, odds : float
            A row's points add up to `base` where there are `odds` non-events to one event.
        pdo : float
            So many more points double those odds.

        Returns
        -------
        DataFrame
            `rows`, `mean`, `effect` and `points`, indexed by feature and group.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "bad": [0, 0, 0, 1, 0, 1, 1, 1] * 50})
        >>> effects = df.catassoc.fit_effects(target="bad", shrink=False)
        >>> effects.points(base=500, odds=3)["points"].tolist()
        [500, 437]
        """
        points = [own[:-1] for own in self._scorecard("points", base, odds, pdo).points]
        return self.table()[["rows", "mean", "effect"]].assign(points=np.concatenate(points))

    def scores(
        self,
        df: Any,
        reasons: int = 0,
        base: float = 600,
        odds: float = 50,
        pdo: float = 20,
        unseen: Unseen = "warn",
    ) -> Any:
        """Each row's total of `points`, and the reasons that it is not higher.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix
        reasons : int
            How many to give.
        base, odds, pdo : float
            As for `points`.
        unseen : {"warn", "error", "ignore"}
            As for `transform`.

        Returns
        -------
        DataFrame
            `points`; and `reason_1`, `reason_2` and so on, which name the features that fall
            furthest below their own best points, and are missing once none falls short.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "bad": [0, 0, 0, 1, 0, 1, 1, 1] * 50})
        >>> df.catassoc.fit_effects(target="bad").scores(df[3:5], reasons=1)
           points reason_1
        3     518     None
        4     456        x
        """
        check_choice("unseen", unseen, get_args(Unseen))
        check_whole("reasons", reasons, least=0)
        card = self._scorecard("scores", base, odds, pdo)
        return self._fitted.map(
            df, lambda rows: card.scores(self._groups_of(rows, unseen)[0], rows.index, reasons or 0)
        )

    def _scorecard(self, what: str, base: float, odds: float, pdo: float) -> Scorecard:
        self._check_two_classes(what)
        card = Scorecard.of(self._terms, self._baseline, base, odds, pdo)
        self._check_event()
        return card

    def report(self, df: Any = None, target: Any = None) -> Report:
        """Write the model up for a reviewer: its drivers, its effects and any scorecard.

        Parameters
        ----------
        df : pandas or Dask DataFrame, sparse matrix, or Parquet paths, optional
            Rows on which to add `evaluate` and `calibration`.
        target : optional
            As for `evaluate`.

        Returns
        -------
        Report

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "bad": [0, 0, 0, 1, 0, 1, 1, 1] * 50})
        >>> print(df.catassoc.fit_effects(target="bad").report(df))
        An additive model of bad
        Fitted on 400 rows. ...
        """
        with warning_once():
            names = Names([*self._drivers.index, self._reading.title])
            return ModelReport(self, names).whole(df, target)

    def _check_two_classes(self, what: str) -> None:
        self._reading.family.check_classes(what, "Use table, for the effects.")
        if self._has_many_classes:
            raise ValueError(
                f"{what} needs two classes, and {self._reading.name} has {len(self._baseline)}. "
                "Use table, for the effects; or fit one class against the rest."
            )

    def _check_event(self) -> None:
        """High points mean a low risk of the event, so the wrong event turns the card around."""
        if not self._reading.event_named and self._fitted.prior[self._event] > 0.5 + ROUNDING:
            other, event = self._fitted.classes.tolist()
            raise ValueError(
                f"Points fall as the event grows likelier, and by default the event is {event!r}, "
                f"the commoner class. Fit again with event={other!r} if that is the bad outcome, "
                f"or else with event={event!r}."
            )

    def predict_proba(self, df: Any, unseen: Unseen = "warn") -> Any:
        """Predict each row's class shares from its effects.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix
        unseen : {"warn", "error", "ignore"}
            As for `transform`.

        Returns
        -------
        DataFrame
            The rows of `df`, with a column for each class.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
        >>> df.catassoc.fit_effects(target="y").predict_proba(df.head(1)).round(2)
        y     p     q
        0  0.75  0.25
        """
        check_choice("unseen", unseen, get_args(Unseen))
        self._reading.family.check_classes("predict_proba", "Use predict, for the mean.")
        return self._fitted.map(df, partial(self._predict_proba, unseen=unseen))

    def predict(self, df: Any, unseen: Unseen = "warn") -> Any:
        """Predict each row's likeliest class, its mean, or its rate for one unit of exposure.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix
        unseen : {"warn", "error", "ignore"}
            As for `transform`.

        Returns
        -------
        Series

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
        >>> df.catassoc.fit_effects(target="y").predict(df[3:5]).tolist()
        ['p', 'q']
        """
        check_choice("unseen", unseen, get_args(Unseen))
        return self._fitted.map(df, partial(self._predict, unseen=unseen))

    def transform(self, df: Any, unseen: Unseen = "warn") -> Any:
        """Return a copy of a frame with each kept column replaced by its effect.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix
            A joint adds a column. Many classes give each kept column one for each class, named
            ``feature_class``. Of a matrix, only the kept columns come back.
        unseen : {"warn", "error", "ignore"}
            For a level that the fit never saw: give it the effect 0 with one warning, raise a
            ValueError, or give it 0 in silence.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
        >>> effects = df.catassoc.fit_effects(target="y")
        >>> new = pd.DataFrame({"x": ["a", "b", "new"]})
        >>> effects.transform(new, unseen="ignore")["x"].round(1).tolist()
        [-1.1, 1.1, 0.0]
        """
        check_choice("unseen", unseen, get_args(Unseen))
        return self._fitted.map(df, partial(self._transform, unseen=unseen))

    def _transform(self, frame: pd.DataFrame, unseen: str) -> pd.DataFrame:
        found = zip(self._terms, self._groups_of(frame, unseen)[0].T, strict=True)
        values = [own for term, groups in found for own in np.atleast_2d(term.of(groups).T)]
        names = self._names_by_class(self.features, "")
        plain = [codebook.name for codebook in self._variables if len(codebook.parts) == 1]
        if self._has_many_classes:
            frame, plain = frame.drop(columns=plain), []
        new, way_out = dict(zip(names, values, strict=True)), "rename it first"
        return with_columns(frame, new, may_replace=plain, way_out=way_out)

    def _names_by_class(self, names: Sequence[Hashable], suffix: str) -> list[Hashable]:
        """The names with a suffix; or, among many classes, each with every class before it."""
        if not self._has_many_classes:
            return [suffixed(name, suffix) for name in names]
        classes = [*map(level_text, told_apart(self._fitted.classes.tolist()))]
        named = [suffixed(name, f"_{own}{suffix}") for name in names for own in classes]
        if len(set(named)) < len(named):
            raise ValueError("Two features and classes would give one name. Rename a column.")
        return named

    def _groups_of(self, frame: pd.DataFrame, unseen: str | None = None) -> tuple[Array, Array]:
        """Each row's group in every column, (rows, columns); and whether any of its levels is new.

        With `unseen` None, only a column whose type has changed is warned of.
        """
        groups = np.empty((len(self._terms), len(frame)), np.int32)
        is_new, changes, new_levels = np.zeros(len(frame), bool), [], []
        for own, term in zip(groups, self._terms, strict=True):
            [recoded] = recode([term.feature.stage], frame)
            own[:] = recoded.groups
            is_new |= recoded.is_new
            if unseen is None:
                changes += recoded.changed_types()
            elif unseen != "ignore" and recoded.is_new.any():
                new_levels += term.feature.unseen_texts(recoded)
        warn_of_changes(changes)
        report_unseen(new_levels, "They got the effect 0.", unseen)
        return groups.T, is_new

    def _scores(self, groups: Array) -> Array:
        """Those of rows in these groups: (rows,), or (rows, many classes)."""
        start = np.full((len(groups), *np.shape(self._baseline)), self._baseline)
        return sum(map(Term.of, self._terms, groups.T), start)

    def _predicted_shares(self, frame: pd.DataFrame, unseen: str | None = None) -> Array:
        return self._shares_at(self._scores(self._groups_of(frame, unseen)[0]))

    def _shares_at(self, scores: Array) -> Array:
        means = self._link.mean(scores.T)
        if self._has_many_classes:
            return means.T
        return self._reading.family.shares(means, self._event).T

    @property
    def _score_range(self) -> tuple[Any, Any]:
        """The least score, and the size of one of its steps."""
        low = self._baseline + sum(t.effects.min(axis=0, initial=0) for t in self._terms)
        high = self._baseline + sum(t.effects.max(axis=0, initial=0) for t in self._terms)
        return low, np.where(high > low, high - low, 1) / (SCORE_STEPS - 1)

    def _score_steps(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        (groups, is_new), (low, step) = self._groups_of(frame), self._score_range
        steps = np.rint((self._scores(groups) - low) / step).astype(np.int32)
        return steps if self._has_many_classes else steps[:, None], is_new

    def _shares_at_steps(self, steps: Array) -> Array:
        low, step = self._score_range
        return self._shares_at(low + step * (steps if self._has_many_classes else steps[:, 0]))

    def _bands(self, steps: Array) -> Array:
        """Each row's decile; or of many classes, the likeliest against its overall share."""
        if self._has_many_classes:
            return (self._shares_at_steps(steps) / self._fitted.prior).round(9).argmax(axis=1)
        return np.searchsorted(self._deciles, steps[:, 0])

    def _predictor(self) -> Predictor:
        assert self._fitted.overall is not None
        sums = self._band_sizes, self._fitted.overall.at(0), self._fitted.codes
        return Predictor(
            self._score_steps, self._shares_at_steps, self._bands, *sums, event=self._event
        )

    def _exact_predictor(self) -> Predictor:
        def shares(groups: Array) -> Array:
            return self._shares_at(self._scores(groups))

        return replace(self._predictor(), place=self._groups_of, shares=shares)

    def _count_bands(self, data: Dataset) -> None:
        """Keep how the scores of all the fitted rows are distributed."""
        rows = self._count_fitted_rows(self._score_steps, data)
        weights, least = rows.tally.weights, np.size(self._baseline)
        if not self._has_many_classes:
            order = np.argsort(rows.group)
            below = (DECILES * weights[order].cumsum() / weights.sum()).round(9)
            ends = np.unique(rows.group[order][np.searchsorted(below, np.arange(1, DECILES))])
            self._deciles = ends[ends < rows.group.max()]
        self._band_sizes = np.bincount(self._bands(rows.keys), weights, least)

    def to_sql(self, dialect: str | None = None, event: Any = None) -> str:
        """Write an SQL expression for the event's probability, the mean or the rate.

        Parameters
        ----------
        dialect : str, optional
            As for :meth:`Grouping.to_sql`.
        event : label, optional
            The class whose probability it gives. Many classes need it.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
        >>> print(df.catassoc.fit_effects(target="y").to_sql())
        1 / (1 + EXP(-(... + CASE
          WHEN "x" IN ('a') THEN -1.0...
          WHEN "x" IN ('b') THEN 1.0...
          ELSE 0.0e0
        END)))
        """
        from pdcat._formats.sql import Writer

        writer = Writer(dialect)
        position, effects = self._position_of(event), effects_in_sql(writer, self._terms)
        predictions = self._predictions_in_sql(writer, effects)
        if self._has_many_classes:
            return predictions[position]
        return predictions[0] if position == self._event else f"1 - {predictions[0]}"

    def to_query(
        self,
        table: str | tuple[str, ...],
        dialect: str | None = None,
        columns: Sequence[str] | None = None,
        output: Literal["effect", "points"] = "effect",
        base: float = 600,
        odds: float = 50,
        pdo: float = 20,
    ) -> str:
        """Write one SQL statement that adds the fit's outputs to the rows of a table.

        Parameters
        ----------
        table, dialect, columns
            As for :meth:`Grouping.to_query`.
        output : {"effect", "points"}
            Each kept column with ``_effect``, and `prediction`; of many classes, one of each for
            every class, as in `age_red_effect` and `prediction_red`. Or each with ``_points``, and
            `points`, as `scores` gives it.
        base, odds, pdo : float
            As for `points`.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "bad": [0, 0, 0, 1, 0, 1, 1, 1] * 50})
        >>> print(df.catassoc.fit_effects(target="bad").to_query("loans", output="points"))
        SELECT
          "loans".*,
          CASE
            WHEN "x" IN ('a') THEN 518
            WHEN "x" IN ('b') THEN 456
            ELSE 487
          END AS "x_points",
          CASE...END AS "points"
        FROM "loans"
        """
        from pdcat._formats.sql import Writer

        check_choice("output", output, ["effect", "points"])
        if output == "effect":
            return super().to_query(table, dialect, columns)
        writer = Writer(dialect)
        outputs = self._scorecard('output="points"', base, odds, pdo).in_sql(writer)
        return writer.query(table, columns, outputs, known=self._reading.like_outputs)

    def _query(self, writer: Writer) -> tuple[Named, list[Named]]:
        from pdcat._formats.sql import named, verbatim

        names = map(str, self._names_by_class(self.features, "_effect"))
        outputs = dict(zip(names, effects_in_sql(writer, self._terms), strict=True))
        # One score repeats the cases. Each of many would repeat all of them, so they are a step.
        steps: list[Named] = [outputs] * (self._has_many_classes and bool(outputs))
        outputs = {name: named(name) for name in outputs} if steps else outputs
        predictions = map(verbatim, self._predictions_in_sql(writer, [*outputs.values()]))
        names = map(str, self._names_by_class(["prediction"], ""))
        return outputs | dict(zip(names, predictions, strict=True)), steps

    def _predictions_in_sql(self, writer: Writer, effects: Sequence[Expression]) -> list[str]:
        """The mean; or each of many probabilities, as 1 / Σ exp(score - its own score)."""
        scores, (low, step) = scores_in_sql(writer, self._baseline, effects), self._score_range
        if not self._has_many_classes:
            return [self._link.sql.format(scores[0])]
        may_overflow = (low + step * SCORE_STEPS).max() - low.min() > LARGEST_EXPONENT

        def odds(score: str, own: str) -> str:
            difference = f"{score} - ({own})"
            if may_overflow:
                difference = writer.clipped(difference, LARGEST_EXPONENT)
            return f"EXP({difference})"

        return [
            f"1 / (1 + {' + '.join(odds(score, own) for score in scores[:k] + scores[k + 1 :])})"
            for k, own in enumerate(scores)
        ]

    def plot(self, feature: Any = None, *, ax: Axes | None = None) -> Axes:
        """Draw the drivers; or one column's effects, with intervals, beside its unadjusted ones.

        The effects on many classes are a heatmap of groups by classes.

        Parameters
        ----------
        feature : label or joint, optional
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 50, "y": list("pppqpqqq") * 50})
        >>> ax = df.catassoc.fit_effects(target="y").plot("x")
        """
        from pdcat import plot

        if feature is None:
            return plot.drivers(self.drivers, target=self._reading.name, ax=ax)
        if not names_one(feature):
            raise TypeError(f"feature must be one label or joint; got a {type(feature).__name__}.")
        [term] = self._terms_of([feature])
        if self._has_many_classes:
            classes = plotted_classes(self._reading.target, self._fitted.codes, self._reading.title)
            effects = pd.DataFrame(term.effects, term.feature.index, classes)
            return plot.class_effects(effects, rows=term.tally.rows.sum(axis=1), ax=ax)
        table = self._table(term)
        with np.errstate(divide="ignore"):  # a group with no events has no unadjusted effect
            scores = self._link.score(table["mean"].to_numpy())
        known, mass = np.isfinite(scores), term.tally.mass.sum(axis=1)
        centre = np.average(scores[known], weights=mass[known]) if known.any() else 0
        table["unadjusted"] = np.where(known, scores - centre, np.nan)
        return plot.effects(table, label=self._scale, ordered=term.feature.in_runs, ax=ax)

    @property
    def _scale(self) -> str:
        """What the effects add up to."""
        if not self._reading.family.has_classes:
            return "log of " * self._link.logarithmic + self._reading.mean_name
        if self._has_many_classes:
            return f"log-odds of the {len(self._baseline)} classes of {self._reading.name}"
        event = self._fitted.classes.tolist()[self._event]
        return f"log-odds of {self._reading.name} = {level_text(event)}"

    def __repr__(self) -> str:
        return views.as_text(*self._overview())

    def _repr_html_(self) -> str:
        details = [
            (f"Effects of {level_text(name)}", self._shown(name))
            for name in self.drivers.index[: min(len(self._terms), views.MOST_DETAILS)]
        ]
        return views.as_html(*self._overview(), details=details, features=len(self._terms))

    def _shown(self, feature: Hashable) -> pd.DataFrame:
        """A column's table in a view. With many classes, a group's effects fill one row."""
        [term] = self._terms_of([feature])
        if not self._has_many_classes:
            return self._table(term).drop(columns="se")
        table = self._fitted.outcomes(term.tally, term.feature.index, [])[["rows"]]
        effects = pd.DataFrame(term.effects, table.index, self._fitted.classes)
        return pd.concat([table, (effects.round(2) + 0.0).map("{:+.2f}".format)], axis=1)

    def _overview(self) -> tuple[str, pd.DataFrame, str]:
        note = f"Held out, the kept columns remove {self._tau_held_out:.1%} of the error."
        note = UNKNOWN_SCORE if np.isnan(self._tau_held_out) else note
        note = note if self._terms else "No column adds more than noise would, within any limits."
        return f"Effects on the {self._scale}", self.drivers, note

    @property
    def _link(self) -> LinkFunction:
        return self._reading.family.link_for(len(self._fitted.classes))

    @property
    def _has_many_classes(self) -> bool:
        return len(self._fitted.classes) > 2

    @property
    def _variables(self) -> list[AnyCodebook]:
        return [term.feature.codebook for term in self._terms]

    def _terms_of(self, features: Sequence[Any]) -> list[Term]:
        names = [name_of(feature) for feature in features]
        for name in self._drivers.index[locate(self._drivers.index, names, "feature")]:
            if name not in self.features:
                raise KeyError(f"{name!r} was dropped, so it has no effects. To fit it, use keep=.")
        return [self._terms[position] for position in locate(index_of(self.features), names)]

    def _state(self) -> State:
        terms = [
            {name: getattr(t, name).tolist() for name in ESTIMATES} | tally_state(t.tally)
            for t in self._terms
        ]
        return self._fitted.state() | {
            "event": self._event,
            "baseline": np.asarray(self._baseline).tolist(),
            "tau_held_out": self._tau_held_out,
            "drivers": {"feature": self._drivers.index.tolist(), **self._drivers.to_dict("list")},
            "deciles": self._deciles.tolist(),
            "decile_sizes": self._band_sizes.tolist(),
            "terms": terms,
            "grouping": self._grouping._state(),
        }

    def _restore(self, state: State) -> None:
        self._fitted, self._grouping = Fitted.from_state(state), object.__new__(Grouping)
        self._grouping._restore(state["grouping"])
        self._terms = [
            Term(feature, tally_from(t), *(np.array(t[name], float) for name in ESTIMATES))
            for feature, t in zip(self._grouping._features, state["terms"], strict=True)
        ]
        self._event, self._baseline = state["event"], np.array(state["baseline"], float)[()]
        self._tau_held_out, drivers = float(state["tau_held_out"]), dict(state["drivers"])
        index = index_of(drivers.pop("feature"), "feature")
        self._drivers = pd.DataFrame(drivers, index, dtype=float)
        self._deciles = np.array(state["deciles"], np.intp)
        self._band_sizes = np.array(state["decile_sizes"], float)


def effects_of(
    fit: AdditiveFit,
    given: GivenGrouping | None,
    source: Source,
    reading: FittedTarget,
    data: Dataset,
) -> Effects:
    """Name the groups of a finished fit, and keep how its scores are distributed."""
    if given is None:
        terms = [found_term(column, fit.event) for column in fit.columns]
        features = [term.feature for term in terms]
        if features and source.unlabelled:
            features = with_populations(features, reading, data)
        grouping = Grouping(features, reading, None)
    else:
        terms = list(map(given_term, given.features, given.groups(source), fit.columns))
        short = [t for t in terms if t.tally.rows.sum() < fit.overall.sizes[0] - 0.5]
        record(Kind.UNGROUPED_LEVELS(term.feature.codebook.name) for term in short)
        grouping = Grouping(given.features, given.grouping._reading, given.grouping._suffix)
    has_seen_target = is_merged = np.array(
        [source.has_merged([source.codebook(v)]) for v in source.features]
    )
    if given is not None:
        evidence = [column.evidence for column in fit.columns]
        has_seen_target = is_merged | list(map(was_found_on, given.features, evidence))
    drivers, is_kept = fit.drivers.copy(), fit.drivers.index.isin(grouping.features)
    drivers.loc[is_merged, "alone"] = np.nan
    if (has_seen_target & is_kept).any():
        fit, drivers.loc[is_kept, "added"] = fit._replace(tau_held_out=np.nan), np.nan
    fitted = Fitted.of(reading, fit.overall, [term.feature.codebook for term in terms], data)
    effects = Effects(terms, grouping, fitted, fit.event, fit.baseline, fit.tau_held_out, drivers)
    if terms:
        effects._count_bands(data)
    return effects
