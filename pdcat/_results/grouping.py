"""Fitted groups, to apply to new rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, Literal

import pandas as pd

from pdcat._errors import check_choice, warn
from pdcat._formats import sql, views
from pdcat._levels.state import State
from pdcat._levels.text import level_text
from pdcat._levels.values import index_of
from pdcat._merging.rule import MergeRule
from pdcat._results.evaluation import FittedTarget, evaluate
from pdcat._results.io import Saveable
from pdcat._results.merged_feature import MergedFeature, merge_features
from pdcat._results.recoder import recode, with_columns
from pdcat._results.tables import group_table, members_of
from pdcat._sources.dispatch import map_rows
from pdcat._sources.request import Options, is_label, locate, name_of
from pdcat._sources.source import Source
from pdcat._stats.measures import trade_off


def check_unseen(unseen: Any) -> None:
    """Refuse an unknown rule for unseen levels."""
    check_choice("unseen", unseen, ["warn", "error", "ignore"])


class Grouping(Saveable):
    """The groups that ``df.catassoc.fit_merge`` found for one or more features.

    The groups were chosen by looking at the target, so fit them on training rows only. A missing
    value is a level like any other. A level that the fit never saw joins the pool of rare levels
    where the fit made one, and otherwise becomes missing.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
    >>> grouping = df.catassoc.fit_merge("x", target="y")
    >>> grouping
    Grouping for y
    feature  levels  groups  tau_before  tau_after  gini_before  gini_after
    x             4       2      1.0000     1.0000       0.5000      0.0000
    """

    def __init__(
        self, features: Sequence[MergedFeature], reading: FittedTarget, suffix: str | None
    ):
        self._features, self._reading, self._suffix = list(features), reading, suffix

    @property
    def features(self) -> list[Hashable]:
        """The names of the merged features."""
        return [feature.book.name for feature in self._features]

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each feature: its levels and groups, and tau and reliability before and after.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
        >>> df.catassoc.fit_merge("x", target="y").summary.loc["x"]
        levels                     4.0
        groups                     2.0
        tau_before                 1.0
        tau_after                  1.0
        gini_reliability_before    0.5
        gini_reliability_after     0.0
        Name: x, dtype: float64
        """
        rows = []
        for feature in self._features:
            before, after = (trade_off(table.tables()) for table in (feature.table, feature.merged))
            row = {"levels": len(feature.table), "groups": len(feature.merged)}
            for name in ("tau", "gini_reliability"):
                row |= {f"{name}_before": before[name][0], f"{name}_after": after[name][0]}
            rows.append(row)
        return pd.DataFrame(rows, self._index)

    def transform(self, df: Any, unseen: Literal["warn", "error", "ignore"] = "warn") -> Any:
        """Return a copy of a frame with the features recoded as Categoricals of groups.

        Parameters
        ----------
        df : pandas or Dask DataFrame
            Needs the features, not the target. A Dask frame is recoded lazily.
        unseen : {"warn", "error", "ignore"}
            For a new level that has no pool of rare levels to join: make it missing with one
            warning, raise a ValueError, or make it missing in silence.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
        >>> grouping = df.catassoc.fit_merge("x", target="y")
        >>> grouping.transform(pd.DataFrame({"x": ["d", "a", "z"]}), unseen="ignore")
               x
        0  c | d
        1  a | b
        2    NaN
        """
        check_unseen(unseen)
        return map_rows(df, partial(self._transform, unseen=unseen))

    def _transform(self, frame: pd.DataFrame, unseen: str) -> pd.DataFrame:
        new, strays = {}, []
        for feature in self._features:
            [recoded] = recode([feature.stage], frame)
            new[_suffixed(feature.book.name, self._suffix)] = feature.categorical(recoded.groups)
            if unseen != "ignore" and recoded.is_new.any():
                strays += feature.doubts(recoded)
        if strays:
            problem = f"Unseen levels: {'; '.join(strays)}."
            if unseen == "error":
                raise ValueError(f'{problem} Mend the data, fit again, or pass unseen="warn".')
            warn(
                f"{problem} They became missing, or joined the pool of rare levels if the fit made "
                "one. Rows that the fit left out, for lack of a target or a weight, count as new. "
                'To choose, pass unseen="error" or "ignore" to Grouping.transform.'
            )
        plain = [f.book.name for f in self._features if len(f.book.parts) == 1]
        way_out = "choose another suffix=, or another name= for the joint"
        return with_columns(frame, new, may_replace=[] if self._suffix else plain, way_out=way_out)

    def mapping(self, feature: Any) -> pd.Series:
        """The group of every level of a feature.

        Parameters
        ----------
        feature : label or joint

        Returns
        -------
        Series
            Group labels, indexed by level.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.fit_merge("x", target="y").mapping("x").to_dict()
        {'a': 'a | b', 'b': 'a | b', 'c': 'c'}
        """
        merged = self._feature(feature)
        return pd.Series(merged.categorical(merged.groups), merged.levels, name="group")

    def table(self, feature: Any) -> pd.DataFrame:
        """Each group's levels, rows and class shares.

        Parameters
        ----------
        feature : label or joint

        Returns
        -------
        DataFrame
            `levels` (a list), `rows`, and a column of shares for each class. A two-class target
            adds `woe`, the logarithm of the group's part of the first class over its part of the
            second; a group that lacks a class gets half a row of each.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb"), "y": list("pppqpqqq")})
        >>> df.catassoc.fit_merge("x", target="y", groups=2).table("x").round(2)
          levels  rows     p     q  woe
        x
        a    [a]     4  0.75  0.25  1.1
        b    [b]     4  0.25  0.75 -1.1
        """
        merged = self._feature(feature)
        members = members_of(merged.groups, merged.levels.tolist(), len(merged.labels))
        index = pd.Index(merged.labels, name=merged.book.name)
        return group_table(
            merged.merged, index, members, self._reading.target.levels[merged.table.classes]
        )

    def evaluate(self, df: Any, target: Any = None) -> pd.DataFrame:
        """See how the groups hold on new rows.

        The fit's counts or weights column is used if `df` has it.

        Parameters
        ----------
        df : pandas or Dask DataFrame
            The new rows, not yet transformed.
        target : label, Series or array, optional
            By default the fit's target column. If `df` lacks it, the two taus are NaN.

        Returns
        -------
        DataFrame
            A row for each feature. `tau` is the groups' tau on these rows, `tau_held_out` scores
            the fitted class shares on them, `psi` is the population stability index of the
            groups, and `unseen` is the share of rows with a level that the fit never saw.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
        >>> df.catassoc.fit_merge("x", target="y").evaluate(df.head(40)).round(2)
                 tau  tau_held_out  psi  unseen
        feature
        x        1.0           1.0  0.0     0.0
        """
        return pd.DataFrame(evaluate(self._features, self._reading, df, target), self._index)

    def move(self, feature: Any, level: Any, to: Any) -> Grouping:
        """Return a copy in which one level has moved to another group.

        Parameters
        ----------
        feature : label or joint
        level : level
            The level to move: a tuple for a joint, and for a binned column its bin or any
            value in it.
        to : level or str
            A level of the group to join, or that group's label.

        Returns
        -------
        Grouping

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.fit_merge("x", target="y").move("x", "b", to="c").mapping("x").tolist()
        ['a', 'b | c', 'b | c']
        """
        old = self._feature(feature)
        features = [each.moved(level, to) if each is old else each for each in self._features]
        return Grouping(features, self._reading, self._suffix)

    def to_sql(self, feature: Any) -> str:
        """Write an SQL expression that gives the same groups as `transform`.

        Parameters
        ----------
        feature : label or joint

        Returns
        -------
        str
            A CASE expression in standard SQL, with column names in double quotes.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": ["a", "b", "O'Neil"] * 20, "y": list("ppq") * 20})
        >>> print(df.catassoc.fit_merge("x", target="y").to_sql("x"))
        CASE
          WHEN "x" IN ('O''Neil') THEN 'O''Neil'
          WHEN "x" IN ('a', 'b') THEN 'a | b'
          ELSE NULL
        END
        """
        merged = self._feature(feature)
        return sql.case_expression(
            merged.book, merged.lookup, merged.labels, merged.pool, skip_gaps=merged.skip_gaps
        )

    def __repr__(self) -> str:
        return views.as_text(*self._overview())

    def _repr_html_(self) -> str:
        details = []
        for name in self.features[: views.MOST_ROWS]:
            table = self.table(name)
            details.append(
                (f"Groups of {level_text(name)}", table.assign(levels=table["levels"].map(len)))
            )
        return views.as_html(*self._overview(), details=details)

    def _overview(self) -> tuple[str, pd.DataFrame]:
        summary = self.summary.rename(columns=lambda name: name.replace("_reliability", ""))
        return f"Grouping for {level_text(self._reading.target.name)}", summary

    @property
    def _index(self) -> pd.Index:
        return index_of(self.features, "feature")

    def _feature(self, feature: Any) -> MergedFeature:
        return self._features[locate(self._index, [name_of(feature)], "merged feature")[0]]

    def _state(self) -> State:
        features = [feature.state() for feature in self._features]
        return {"reading": self._reading.state(), "suffix": self._suffix, "features": features}

    def _restore(self, state: State) -> None:
        self._features = [MergedFeature.from_state(feature) for feature in state["features"]]
        self._reading, self._suffix = FittedTarget.from_state(state["reading"]), state["suffix"]


def _suffixed(name: Hashable, suffix: str | None) -> Hashable:
    if not suffix:
        return name
    return (*name[:-1], f"{name[-1]}{suffix}") if isinstance(name, tuple) else f"{name}{suffix}"


def fit_grouping(source: Source, rule: MergeRule, options: Options, suffix: Any) -> Grouping:
    """Merge the features of a source."""
    label = options.weighting if is_label(options.weighting) else None
    reading = FittedTarget(
        source.codebook(source.target), label, options.survey, options.dropna is False
    )
    return Grouping(merge_features(source, rule), reading, suffix)
