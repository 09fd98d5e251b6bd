"""Fitted groups, to apply to new rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from pdcat._errors import check_choice
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._formats import views
from pdcat._levels.codebook import State
from pdcat._levels.codes import UNSEEN
from pdcat._levels.text import level_text
from pdcat._levels.values import index_of
from pdcat._merging.count_table import sum_rows
from pdcat._merging.rule import MergeRule
from pdcat._results import edits
from pdcat._results.evaluation import evaluate
from pdcat._results.fitted import warn_of_changes
from pdcat._results.group_tables import (
    by_feature_and_group,
    group_table,
    means_table,
    plotted_classes,
)
from pdcat._results.merged_feature import MergedFeature, merge_features, with_populations
from pdcat._results.recoder import first_few, recode, report_unseen, with_columns
from pdcat._results.rules import with_leading_classes
from pdcat._results.saving import Saveable
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.labels import locate
from pdcat._sources.new_rows import count_rows
from pdcat._sources.opening import as_dataset, as_rows
from pdcat._sources.request import Options, name_of, names_one, read_features
from pdcat._sources.source import Source
from pdcat._stats.tally import Tally

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pdcat._formats.sql import Expression, Writer

Unseen: TypeAlias = Literal["warn", "error", "ignore", "overall"]
Output: TypeAlias = Literal["group", "woe", "rate", "mean"]

POOL_NOTE = "* new levels join this group"


def check_unseen(unseen: Any, output: str, choices: Sequence[str] = get_args(Unseen)) -> None:
    """Refuse an unknown rule for unseen levels, or one that the output does not allow."""
    check_choice("unseen", unseen, choices)
    if unseen == "overall" and output == "group":
        raise ValueError(
            'unseen="overall" gives a number, and no group stands for all the rows. Pass '
            'output="rate", "mean" or "woe" too.'
        )


def check_output(output: Any) -> None:
    """Refuse an unknown kind of output."""
    check_choice("output", output, ["group", "woe", "rate", "mean"])


class Grouping(Saveable, saved=True):
    """The groups that ``df.catassoc.fit_merge`` found for one or more features.

    The groups were chosen by looking at the target, so fit them on training rows only. A missing
    value is a level like any other. A level that the fit never saw joins the pool of rare levels
    where the fit made one, and otherwise becomes missing. An edit returns a new Grouping.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
    >>> grouping = df.catassoc.fit_merge("x", target="y")
    >>> grouping
    Grouping for y
    feature  levels  groups  tau_before  tau_after  gini_before  gini_after      iv  trend
    x             4       2      1.0000     1.0000       0.5000      0.0000  8.7889  –
    """

    def __init__(
        self, features: Sequence[MergedFeature], reading: FittedTarget, suffix: str | None
    ):
        self._features, self._reading, self._suffix = list(features), reading, suffix

    @property
    def features(self) -> list[Hashable]:
        """The names of the merged features."""
        return [feature.codebook.name for feature in self._features]

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each feature: its levels and groups, and tau and reliability before and after.

        Two classes add the information value `iv`, and the `trend` of the event's rate along an
        ordered feature: "rising", "falling", "peak", "valley" or "irregular". An amount has tau
        alone, and the `trend` of its mean.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
        >>> df.catassoc.fit_merge("x", target="y").summary[["levels", "groups", "tau_after"]]
                 levels  groups  tau_after
        feature
        x             4       2        1.0
        """
        rows = [feature.summary() for feature in self._features]
        summary = pd.DataFrame(rows, self._index)
        if "trend" in summary:
            summary["trend"] = pd.Series([row.get("trend") for row in rows], self._index, object)
        return summary

    def transform(self, df: Any, unseen: Unseen = "warn", output: Output = "group") -> Any:
        """Return a copy of a frame with the features recoded as groups, or as the groups' scores.

        Parameters
        ----------
        df : pandas or Dask DataFrame
            Needs the features, not the target. A Dask frame is recoded lazily.
        unseen : {"warn", "error", "ignore", "overall"}
            For a new level that has no pool of rare levels to join: make it missing with one
            warning, raise a ValueError, make it missing in silence, or give it the rate or mean of
            all the rows, which is a weight of evidence of 0.
        output : {"group", "woe", "rate", "mean"}
            Categoricals of groups; or floats, as in `table`: for two classes the group's weight of
            evidence or its rate of the event, and for an amount its mean. "rate" and "mean" are
            two names for one output.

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
        check_unseen(unseen, output)
        check_output(output)
        return as_rows(df).map(partial(self._transform, unseen=unseen, output=output))

    def _transform(
        self,
        frame: pd.DataFrame,
        unseen: str = "warn",
        output: str = "group",
        *,
        neutral: bool = False,
        own_rows: bool = False,
    ) -> pd.DataFrame:
        new, new_levels, fates, neutral = {}, [], set(), neutral or unseen == "overall"
        lost = "got the score of all rows" if neutral and output != "group" else "became missing"
        for feature in self._features:
            [recoded] = recode([feature.stage], frame)
            name = suffixed(feature.codebook.name, self._suffix)
            new[name] = feature.output(recoded.groups, output, neutral=neutral)
            if unseen == "overall":
                warn_of_changes(recoded.changed_types())
            elif unseen != "ignore" and recoded.is_new.any():
                unseen_texts = [recoded.examples()] if own_rows else feature.unseen_texts(recoded)
                new_levels += unseen_texts
                if unseen_texts:
                    fates.add(lost if feature.pool == UNSEEN else "joined a pool of rare levels")
        fate = f"They {', or '.join(sorted(fates))}."
        if new_levels and own_rows:
            record([Kind.UNLABELLED_LEVELS(examples=first_few(new_levels), fate=fate)])
        else:
            report_unseen(new_levels, fate, unseen)
        plain = [f.codebook.name for f in self._features if len(f.codebook.parts) == 1]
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

    def table(self, feature: Any = None, data: Any = None, *, target: Any = None) -> pd.DataFrame:
        """Each group's levels, rows, and class shares or mean.

        Parameters
        ----------
        feature : label, joint or list of them, optional
            By default every feature. A list, too, gives a table indexed by feature and group.
        data : pandas or Dask DataFrame or Parquet path, optional
            Other rows to count in the fitted groups. A group with none has NaN shares.
        target : label, Series, array or function, optional
            The target of `data`, if it is not the fit's column.

        Returns
        -------
        DataFrame
            `levels` (a list), `rows`, and a column of shares for each class. Two classes add
            `woe`, ln(the group's part of the non-events / its part of the events), for which a
            group that lacks a class gets half a row of each; and `iv`, the difference of those
            parts times `woe`, which sums to the information value. An amount has `mean` in place
            of the shares, after the sum of `exposure` if it is a rate. Like `rows`, that sum
            ignores survey weights.

        Notes
        -----
        In any DataFrame, Jupyter typesets the text between two dollar signs as mathematics, which
        garbles a label such as ``$1000 to 2999 | $3000 to 3999``. To stop that, call
        ``pd.set_option("display.html.use_mathjax", False)``.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb"), "y": list("pppqpqqq")})
        >>> df.catassoc.fit_merge("x", target="y", groups=2).table("x").round(2)
          levels  rows     p     q  woe    iv
        x
        a    [a]     4  0.75  0.25  1.1  0.55
        b    [b]     4  0.25  0.75 -1.1  0.55
        """
        if isinstance(feature, pd.DataFrame):
            raise TypeError("feature takes a label. To count other rows, pass them as data=.")
        named = self.features if feature is None else read_features(feature)
        features = [self._features[place] for place in self._places(named)]
        if not features:
            raise ValueError("feature is empty. Name at least one.")
        if data is None and target is not None:
            raise ValueError("target= names the target of data=, which was not given.")
        tallies = (
            [f.merged.tally for f in features]
            if data is None
            else self._count(features, data, target)
        )
        tables, family = [], self._reading.family
        for merged, tally in zip(features, tallies, strict=True):
            index, members = merged.index, merged.members
            classes = self._reading.target.levels[merged.table.classes]
            tables.append(group_table(tally, index, members, classes, family, merged.event))
        return tables[0] if names_one(feature) else by_feature_and_group(tables)

    def _count(self, features: Sequence[MergedFeature], data: Any, target: Any) -> Sequence[Tally]:
        """Count other rows in the groups, and say which features leave some out."""
        places = [feature.place for feature in features]
        codebooks = [feature.codebook for feature in features]
        counted, _ = count_rows(
            places, codebooks, self._reading, as_dataset(data), target, target_needed=True
        )
        tallies, short = [], []
        for feature, rows in zip(features, counted, strict=True):
            tallies.append(rows.by_group(len(feature.labels), feature.table.classes))
            if rows.has_uncounted(feature.table.classes):
                short.append(feature.codebook.name)
        record(map(Kind.NOT_COUNTED, short))
        return tallies

    def evaluate(self, df: Any, target: Any = None, by: Any = None) -> pd.DataFrame:
        """See how the groups hold on new rows.

        The fit's counts or weights column is used if `df` has it.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or Parquet path
            The new rows, not yet transformed.
        target : label, Series, array, function or amount, optional
            By default the fit's target column. If `df` lacks it, only `psi` and `unseen` are known.
            For a rate, the exposure is the fit's column unless :func:`pdcat.amount` names another.
        by : label, Series, array or function, optional
            Give a block of rows for each of its values, such as a month.

        Returns
        -------
        DataFrame
            A row for each feature, indexed with `by` by value and feature.

            - `tau`: the groups' tau on these rows.
            - `tau_held_out`: the share of the error of the fitted overall shares that the groups'
              fitted shares remove.
            - `psi`, `target_psi`: the population stability index of the groups, and of the classes.
            - `unseen`: the share of rows with a level that the fit never saw.
            - `tau_rebased`: as `tau_held_out`, but against these rows' own overall shares. It falls
              when the base rate moves, even if the fit ranks the rows as well as ever.
            - `auc`, for two classes: the chance that the fit ranks a row of each class rightly.
            - `tau_shifted`: as `tau_rebased`, once the fit has been moved to these rows' overall
              shares. If this holds up, the fit needs only recalibrating. If it falls while `auc`
              holds, the fit has become too confident; if both fall, it is broken.

            For an amount, the loss is the squared error or the Poisson deviance, so that
            `tau_rebased` is R² or D². `target_psi` is then the squared shift of the mean over the
            fitted rows' variance, which is the index of two normal distributions.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
        >>> print(df.catassoc.fit_merge("x", target="y").evaluate(df.head(40)).round(2).to_string())
                 tau  tau_held_out  psi  unseen  target_psi  tau_rebased  auc  tau_shifted  ...
        feature
        x        1.0           1.0  0.0     0.0         0.0          1.0  1.0          1.0  ...
        """
        predictors = [feature.predictor() for feature in self._features]
        codebooks = [feature.codebook for feature in self._features]
        return evaluate(
            predictors, codebooks, self._index, self._reading, as_dataset(df), target, by
        )

    def move(self, feature: Any, level: Any, to: Any) -> Grouping:
        """Return a copy in which some levels have moved to another group.

        Parameters
        ----------
        feature : label or joint
        level : level or list of levels
            A tuple is one level, of a joint. For a binned column, a bin or any value in it. A
            group's label, such as "(missing)", stands for all its levels.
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
        return self._with(edits.moved(self._feature(feature), level, to))

    def isolate(self, feature: Any, levels: Any) -> Grouping:
        """Return a copy in which some levels form one new group.

        Parameters
        ----------
        feature : label or joint
        levels : level or list of levels
            As for `move`.

        Returns
        -------
        Grouping

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.fit_merge("x", target="y").isolate("x", "b").mapping("x").tolist()
        ['a', 'b', 'c']
        """
        return self._with(edits.isolated(self._feature(feature), levels))

    def combine(self, feature: Any, groups: Any) -> Grouping:
        """Return a copy in which some groups have become one.

        Parameters
        ----------
        feature : label or joint
        groups : list
            Two or more groups, each by its label or by one of its levels.

        Returns
        -------
        Grouping

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("pqr") * 20})
        >>> df.catassoc.fit_merge("x", target="y").combine("x", ["a", "c"]).mapping("x").tolist()
        ['a | c', 'b', 'a | c']
        """
        return self._with(edits.combined(self._feature(feature), groups))

    def split(self, feature: Any, at: Any, data: Any = None, *, target: Any = None) -> Grouping:
        """Return a copy in which a group of an ordered feature is cut in two.

        Missing values that were in the group stay with its larger part.

        Parameters
        ----------
        feature : label
        at : value or list of values
            The last value of the lower part. On a scale of few numbers the cut falls midway between
            two that the fit saw, since a new number goes to the nearest.
        data : pandas or Dask DataFrame or Parquet path, optional
            The rows of the fit. They are needed to cut inside a bin, to count each side.
        target : label, Series, array or function, optional
            The target of `data`, if it is not the fit's column.

        Returns
        -------
        Grouping

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": range(100), "y": [0] * 50 + [1] * 50})
        >>> grouping = df.catassoc(bins={"x": [49]}).fit_merge("x", target="y")
        >>> grouping.split("x", at=18, data=df).table("x")["rows"].to_dict()
        {'≤ 18': 19, '(18, 49]': 31, '> 49': 50}
        """
        rows = None if data is None else edits.FittedRows(self._reading, data, target)
        return self._with(edits.split(self._feature(feature), at, rows))

    def rename(self, feature: Any, mapping: Mapping[str, str]) -> Grouping:
        """Return a copy in which some groups have new labels.

        A new label outlasts `move` and `isolate`. A group that is split or combined loses it.

        Parameters
        ----------
        feature : label or joint
        mapping : dict
            From old labels to new ones.

        Returns
        -------
        Grouping

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> grouping = df.catassoc.fit_merge("x", target="y")
        >>> grouping.rename("x", {"a | b": "low"}).mapping("x").tolist()
        ['low', 'low', 'c']
        """
        return self._with(edits.renamed(self._feature(feature), mapping))

    def _with(self, edited: MergedFeature) -> Grouping:
        old = self._feature(edited.codebook.name)
        features = [edited if feature is old else feature for feature in self._features]
        return Grouping(features, self._reading, self._suffix)

    def to_sql(
        self,
        feature: Any,
        output: Output = "group",
        dialect: str | None = None,
        unseen: Literal["ignore", "overall"] = "ignore",
    ) -> str:
        """Write an SQL expression that gives what `transform` gives.

        Parameters
        ----------
        feature : label or joint
        output : {"group", "woe", "rate", "mean"}
            As for `transform`.
        dialect : str, optional
            Any that SQLGlot knows, such as "postgres", "duckdb" or "mysql". By default standard
            SQL, with column names in double quotes.
        unseen : {"ignore", "overall"}
            A level with no group gives NULL, or the score of all the rows as in `transform`.

        Returns
        -------
        str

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
        from pdcat._formats.sql import Writer

        writer = Writer(dialect)
        return writer.text(_case(writer, self._feature(feature), output, unseen))

    def to_query(
        self,
        table: str | tuple[str, ...],
        dialect: str | None = None,
        columns: Sequence[str] | None = None,
        output: Output = "group",
        unseen: Literal["ignore", "overall"] = "ignore",
    ) -> str:
        """Write one SQL statement that adds every feature's group or score to a table's rows.

        Each new column is named after its feature, with the fit's `suffix`, or else with
        ``_group``, ``_woe``, ``_rate`` or ``_mean``.

        Parameters
        ----------
        table : str or tuple of str
            Its name, or the parts of a qualified one such as ``("sales", "customers")``.
        dialect : str, optional
            Any that SQLGlot knows, such as "postgres", "duckdb" or "spark".
        columns : list of str, optional
            The table's columns to return first; by default all of them.
        output : {"group", "woe", "rate", "mean"}
            As for `transform`.
        unseen : {"ignore", "overall"}
            A level with no group gives NULL, or the score of all the rows.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> print(df.catassoc.fit_merge("x", target="y").to_query("orders", columns=["id"]))
        SELECT
          "id",
          CASE
            WHEN "x" IN ('a', 'b') THEN 'a | b'
            WHEN "x" IN ('c') THEN 'c'
            ELSE NULL
          END AS "x_group"
        FROM "orders"
        """
        from pdcat._formats.sql import Writer

        writer, suffix = Writer(dialect), self._suffix or f"_{output}"
        outputs = {
            str(suffixed(feature.codebook.name, suffix)): _case(writer, feature, output, unseen)
            for feature in self._features
        }
        return writer.query(
            table, columns, outputs, known=[*self._reading.like_outputs, *self.features]
        )

    def plot(self, feature: Any, *, ax: Axes | None = None) -> Axes:
        """Draw the rows of each group, and its rate of the event, class shares or mean.

        A star marks the group that new levels join, if there is one.

        Parameters
        ----------
        feature : label or joint
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> ax = df.catassoc.fit_merge("x", target="y").plot("x")
        """
        from pdcat import plot

        merged, target = self._feature(feature), self._reading.target
        groups, ordered = index_of(_marked(merged), merged.codebook.name), merged.table.ordered
        if not (family := self._reading.family).has_classes:
            tally = merged.clustered.map(lambda sums: sum_rows(sums, merged.groups))
            table = means_table(tally, groups, family)
            overall, label = float(family.mean(merged.table.prior)), self._reading.mean_name
            ax = plot.means(table, label=label, overall=overall, ordered=ordered, ax=ax)
        else:
            classes = plotted_classes(target, merged.table.classes, self._reading.title)
            counts, rows = pd.DataFrame(merged.merged.mass, groups, classes), merged.merged.sizes
            event = classes[merged.event] if len(classes) == 2 else None
            ax = plot.rates(counts, rows=rows, event=event, ordered=ordered, ax=ax)
        if merged.pool != UNSEEN:
            ax.set_xlabel(f"{ax.get_xlabel()}\n{POOL_NOTE}".strip())
        return ax

    def __repr__(self) -> str:
        return views.as_text(*self._overview())

    def _repr_html_(self) -> str:
        details = []
        for feature in self._features[: views.MOST_DETAILS]:
            name = feature.codebook.name
            table = self.table(name).set_axis(index_of(_marked(feature), name))
            heading = f"Groups of {level_text(name)}" + f" ({POOL_NOTE})" * (feature.pool != UNSEEN)
            classes = self._reading.target.levels[feature.table.classes]
            details.append((heading, with_leading_classes(table, classes)))
        return views.as_html(*self._overview(), details=details, features=len(self._features))

    def _overview(self) -> tuple[str, pd.DataFrame]:
        summary = self.summary.rename(columns=lambda name: name.replace("_reliability", ""))
        return f"Grouping for {self._reading.name}", summary

    @property
    def _index(self) -> pd.Index:
        return index_of(self.features, "feature")

    def _feature(self, feature: Any) -> MergedFeature:
        if not names_one(feature):
            raise TypeError(f"feature must be one label or joint; got a {type(feature).__name__}.")
        return self._features[self._places([feature])[0]]

    def _places(self, features: Sequence[Any]) -> list[int]:
        return locate(self._index, map(name_of, features), "merged feature")

    def _state(self) -> State:
        features = [feature.state() for feature in self._features]
        return {"reading": self._reading.state(), "suffix": self._suffix, "features": features}

    def _restore(self, state: State) -> None:
        self._reading, self._suffix = FittedTarget.from_state(state["reading"]), state["suffix"]
        family = self._reading.family
        self._features = [MergedFeature.from_state(each, family) for each in state["features"]]


def _marked(feature: MergedFeature) -> list[str]:
    return ["* " * (group == feature.pool) + label for group, label in enumerate(feature.labels)]


def _case(writer: Writer, feature: MergedFeature, output: str, unseen: str) -> Expression:
    check_output(output)
    check_unseen(unseen, output, ["ignore", "overall"])
    if output == "group":
        return feature.stage.lookup(writer, feature.labels)
    groups = np.append(np.arange(len(feature.labels)), UNSEEN)
    *scores, otherwise = feature.output(groups, output, neutral=unseen == "overall").tolist()
    return feature.stage.lookup(writer, scores, otherwise)


def suffixed(name: Hashable, suffix: str | None) -> Hashable:
    """The label of the column that a merged feature is written to."""
    if not suffix:
        return name
    return (*name[:-1], f"{name[-1]}{suffix}") if isinstance(name, tuple) else f"{name}{suffix}"


def fit_grouping(
    source: Source, rule: MergeRule, data: Dataset, options: Options, suffix: Any
) -> Grouping:
    """Merge the features of a source."""
    features = merge_features(source, rule)
    reading = FittedTarget.of(source, data, options, rule.event)
    if source.unlabelled:
        features = with_populations(features, reading, data)
    return Grouping(features, reading, suffix)


def merged_frame(grouping: Grouping, data: Dataset) -> Any:
    """Recode the very rows that were fitted, where a level can be unseen for only one reason."""
    unseen = "ignore" if grouping._reading.had_header else "warn"  # which has had its warning
    return data.map(partial(grouping._transform, unseen=unseen, own_rows=True))


def model_input(
    grouping: Grouping, frame: pd.DataFrame, unseen: str, output: str, *, own_rows: bool = False
) -> pd.DataFrame:
    """Recode rows for a model, which may not take NaN: a row with no group gets a neutral score."""
    unseen = "ignore" if own_rows and grouping._reading.had_header else unseen
    return grouping._transform(frame, unseen, output, neutral=True, own_rows=own_rows)
