"""The accessor's tables, which describe many columns or one in detail."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from pdcat._accessor.base import Reader, as_list
from pdcat._errors import check_choice, check_whole
from pdcat._explore import intervals, ranking, summary
from pdcat._explore.crosstab import VIEWS, crosstab
from pdcat._explore.pairs import Dendrogram, PairTable, check_cut, open_pairs
from pdcat._explore.ranking import Aggregate
from pdcat._explore.skips import Skips
from pdcat._explore.tabulation import tabulate
from pdcat._results.banner import Banner
from pdcat._sources.request import CLASSES_ONLY, ERRORS, NOTHING_MORE, is_label, is_one_target
from pdcat._sources.source import Source
from pdcat._stats.association import ASSOCIATIONS


class Exploring(Reader):
    """The methods that give a table to read."""

    def summary(
        self,
        features: Any = None,
        *,
        target: Any = None,
        given: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """A row for each feature, with what to beware of: against a target, or on its own.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the target and those that the options name.
        target : label, joint, function, Series, array or amount, optional
        given : label, joint or list of them, optional
            Judge what each feature adds to these columns, within the levels of their joint.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            With a target, best on held-out rows first: `rows`, `levels`, `kind` (nominal, ordered,
            binned or joint), `tau`, `tau_held_out` (each row predicted from the others), `lam`,
            `gini_reliability`, `uc`, `theils_u`, `cramers_v`, `p_value`, `note`, `missing` (the
            share) and `tau_answered` (on the rows where the feature has a value). An
            amount has none of the five from `lam` to `cramers_v`.

            With `given`: `rows`, `levels`, `kind`, `note` and `missing` as above; `tau` and
            `tau_held_out` as shares of the error that those columns leave; and the `p_value` of
            independence within their levels. For the last two, a number in `given` is cut more
            finely where the rows allow, so that a mere proxy of it does not seem to add
            something. Bins that you set with ``bins=`` are kept.

            After :meth:`with_merged`, `tau_held_out` and `p_value` allow for the merge, or are
            NaN, as that method describes.

            Without a target: `rows`, `levels`, `kind`, `missing`, `top` (the commonest value),
            `top_share`, `entropy`, `concentration` and `note`.

            The note flags identifiers, constants, duplicates, misread columns, likely leaks, and
            gaps that carry most of tau.

        Examples
        --------
        An identifier would fit any target, so it gets no tau. It predicts nothing.

        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 25, "y": list("pppqpqqq") * 25})
        >>> df["id"] = [f"row {i}" for i in range(200)]
        >>> df.catassoc.summary(target="y")[["levels", "tau", "tau_held_out", "note"]].round(2)
                 levels   tau  tau_held_out        note
        feature
        x             2  0.25          0.23
        id          200   NaN          0.00  identifier
        """
        conditioning = self._as_one(given)
        if target is None and conditioning:
            raise TypeError("given= needs a target, of which the features may tell more.")
        if target is None:
            return summary.summary(self._open(features, None))

        def open_with(bins: Mapping[Hashable, int]) -> Source:
            needs = replace(ERRORS, bins=bins)
            return self._open_against_one(features, target, needs, conditioning)

        return summary.summary_given(open_with) if conditioning else summary.summary(open_with({}))

    def inference(
        self,
        features: Any = None,
        *,
        target: Any,
        confidence: float = 0.95,
        measures: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Standard errors and intervals, allowing for weights and clusters.

        The errors come from the delta method. Chance inflates "tau", "lam", "uc" and "theils_u",
        so their intervals allow for that bias. They are not centred on the estimate, and with
        many levels may lie wholly below it. The signed measures have symmetric intervals, cut at
        ±1. To test for any association, use the `p_value` of :meth:`summary`.

        Parameters
        ----------
        features, target
            As for :meth:`summary`; the target is required.
        confidence : float
            Between 0 and 1.
        measures : str or list of str, optional
            By default "tau", "lam", "uc" and "theils_u". Also "gamma", "somers_d" and
            "kendall_tau_b", for the features that have an order. An amount has "tau" alone.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            `estimate`, `se`, `low` and `high`, by (feature, measure). The bounds are NaN where
            the method does not apply: if the error is 0, if every row is a level of its own, or
            if :meth:`with_merged` chose the feature's groups against this target.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb"), "y": list("pqpq"), "n": [60, 20, 30, 90]})
        >>> df.catassoc(counts="n").inference(target="y").round(3)
                          estimate     se    low   high
        feature measure
        x       tau          0.242  0.061  0.138  0.377
                lam          0.444  0.074  0.299  0.590
                uc           0.187  0.049  0.103  0.295
                theils_u     0.183  0.048  0.100  0.289
        """
        intervals.check_confidence(confidence)
        names = intervals.read_measures(measures)
        needs = ERRORS.refusing_amounts(names not in (None, ["tau"]))
        source = self._open_against_one(features, target, needs)
        return intervals.inference(source, names, confidence, named=features is not None)

    def crosstab(
        self,
        feature: Any,
        *,
        target: Any,
        show: Literal["counts", "shares", "lift", "residuals", "tau"] = "shares",
    ) -> pd.DataFrame:
        """See how a feature goes with the target, level by level.

        Parameters
        ----------
        feature : label or joint
        target : label, joint, function, Series, array or amount
        show : {"shares", "counts", "lift", "residuals", "tau"}
            The class shares of each level; the rows, which survey weights redistribute; the shares
            over those of all rows; adjusted residuals, which chance keeps within about ±2; or each
            cell's part of tau.

        Returns
        -------
        DataFrame
            The observed levels down and the observed classes across, each in their order.

            For an amount, leave `show` out. Each level then has its `rows`, any `exposure`, its
            `mean` or rate, and the `low` and `high` bounds of a 95% interval. It is a gamma
            interval from the level's own spread, so it allows for skew, and does not go below 0
            unless the amount does. The mean of a single row has NaN bounds.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 5, "y": list("pppqpqqq") * 5})
        >>> df.catassoc.crosstab("x", target="y")
        y     p     q
        x
        a  0.75  0.25
        b  0.25  0.75
        >>> df.catassoc.crosstab("x", target="y", show="residuals").round(1)
        y    p    q
        x
        a  3.2 -3.2
        b -3.2  3.2
        """
        check_choice("show", show, VIEWS)
        needs = NOTHING_MORE.refusing_amounts(show != "shares")
        return crosstab(self._open_one(feature, target, needs), show)

    def compare(
        self,
        features: Any = None,
        *,
        target: Any,
        by: Any,
        measure: str = "tau",
        confidence: float = 0.95,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Measure an association within each group of rows, such as each year or region.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every other column.
        target : label, joint, function, Series, array or amount
        by : label or joint
            Read as a feature is, so many numbers are cut into bins. It takes up to 1,000 values.
        measure : {"tau", "lam", "uc", "theils_u", "gamma", "somers_d", "kendall_tau_b"}
        confidence : float
            Between 0 and 1.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            `rows`, `estimate`, `se`, `low` and `high`, by (feature, value of `by`). The intervals
            are those of :meth:`inference`, and allow for the bias of the estimate, which is
            larger in a small group. Bins are cut once, on all the rows.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 2, "y": list("pq") * 4})
        >>> df["year"], df["n"] = [1] * 4 + [2] * 4, [90, 10, 10, 90, 70, 30, 30, 70]
        >>> df.catassoc(counts="n").compare("x", target="y", by="year").round(2)
                      rows  estimate    se   low  high
        feature year
        x       1      200      0.64  0.07  0.51  0.78
                2      200      0.16  0.05  0.07  0.28
        """
        check_choice("measure", measure, intervals.WITH_INTERVALS)
        intervals.check_confidence(confidence)
        if by is None or not is_label(by):
            raise TypeError("by must be one column label, or a pdcat.joint of several.")
        source = self._open_against_one(
            features, target, ERRORS.refusing_amounts(measure != "tau"), [by]
        )
        return intervals.compare(source, measure, confidence, named=features is not None)

    def pairs(
        self, features: Any = None, *, top: int | None = None, progress: bool | None = None
    ) -> pd.DataFrame:
        """Find the columns that go together, strongest first.

        The order is that of Cramér's V less what chance could give. Pairs that rest on few rows,
        or on an identifier, come last. Both columns follow the target's rule for gaps.

        Parameters
        ----------
        features : list of labels or joints, optional
            By default every column; up to 3,000.
        top : int, optional
            How many pairs to keep.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            `a`, `b`, `rows`, `tau_ab` (what `a` tells of `b`), `tau_ba`, `cramers_v`, `p_value`
            and `note`, which flags twins, a column that determines the other, and doubts.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"city": list("abcd") * 20, "state": list("ppqq") * 20})
        >>> df["wave"] = [1] * 40 + [2] * 40
        >>> df.catassoc.pairs(top=1)[["a", "b", "tau_ab", "tau_ba", "note"]].round(2)
              a      b  tau_ab  tau_ba                   note
        0  city  state     1.0    0.33  city determines state
        """
        check_whole("top", top)
        source = open_pairs(self._data, features, self._options)
        return PairTable.of(source, top).frame(Skips.of(source).tied)

    def cluster_features(
        self,
        features: Any = None,
        *,
        n_clusters: int | None = None,
        threshold: float | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Gather the columns that carry the same information, and name one of each family.

        Similarity is 2·I(X;Y) / (H(X) + H(Y)), less what chance would give. The clusters come from
        average linkage on 1 − similarity. Both columns of a pair follow the target's rule for gaps.

        Parameters
        ----------
        features : list of labels or joints, optional
            By default every column; up to 3,000.
        n_clusters : int, optional
        threshold : float, optional
            Join clusters whose mean distance, 1 − similarity, is at most this; by default 0.85.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            By feature: `cluster`, numbered from 0 with the largest first; `representative`, true of
            the member most like the others; and `similarity` to that member.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"city": list("abcd") * 20, "state": list("ppqq") * 20})
        >>> df["wave"] = [1] * 40 + [2] * 40
        >>> df.catassoc.cluster_features().round(2)
                 cluster  representative  similarity
        feature
        city           0            True        1.00
        state          0           False        0.66
        wave           1            True        1.00
        """
        check_cut(n_clusters, threshold)
        source = open_pairs(self._data, features, self._options)
        return Dendrogram.of(source).table(n_clusters, threshold)

    def banner(
        self,
        features: Any = None,
        *,
        by: Any,
        confidence: float = 0.95,
        progress: bool | None = None,
        nets: Mapping[Any, Any] | None = None,
        base: Mapping[Any, Any] | None = None,
    ) -> Banner:
        """Tabulate questions against groups of respondents, with bases and significance letters.

        Parameters
        ----------
        features : label, joint, amount or list of them, optional
            The questions. A tick box is one row, and a :func:`pdcat.amount` is one row of means. By
            default every other column, less identifiers and free text.
        by : label, joint or list of them
            The columns whose values go across, up to 26 each. A survey's wave tests for change.
        confidence : float
            The level of the tests, for all the pairs of one `by` column in one row together.
        progress
            As for :func:`pdcat.catassoc`.
        nets : dict, optional
            Such as ``{"Agree (net)": ["Agree", "Strongly agree"]}``: a further row for each
            question that has any of those levels. Or a dict of such dicts, by question.
        base : dict, optional
            By question, who was asked: a boolean Series, an array or a function of the frame. By
            default a tick box leaves out those whom a filter question skipped.

        Returns
        -------
        Banner

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"sex": list("FFMM"), "pie": ["yes", "no"] * 2})
        >>> df["n"] = [70, 30, 40, 60]
        >>> df.catassoc(counts="n").banner(by="sex").shares
                        all  sex
                        all    F    M
        feature level
        pie     no     0.45  0.3  0.6
                yes    0.55  0.7  0.4
        """
        intervals.check_confidence(confidence)
        if not (groups := as_list(by, self._data.columns)) or not all(map(is_label, groups)):
            raise TypeError("by must be a column label, a pdcat.joint, or a list of them.")
        return Banner(tabulate(self._data, self._options, features, groups, confidence, nets, base))

    def rank(
        self,
        features: Any = None,
        *,
        target: Any,
        by: str | None = None,
        top: int | None = None,
        aggregate: Aggregate = None,
        min_support: int = 1,
        progress: bool | None = None,
    ) -> pd.Series:
        """Rank features, best first.

        Scores equal to 12 decimals keep the order of their columns; under ``"cmim"`` the one
        with more information of its own goes first. Nearly constant columns and identifiers
        come last.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the target and the weights.
        target : label, Series, array or amount, or several yes/no columns
            Several labels come as a list of columns, a DataFrame, or a dense or sparse matrix. An
            amount needs ``by="tau"``.
        by : {"uc", "mutual_info", "theils_u", "tau", "lam", "cramers_v", "cmim"}, optional
            By default ``"uc"``, or ``"tau"`` for an amount. ``"cmim"`` ranks each next feature by
            the least information, in bits, that it has on the target alone or beside any one
            feature before it. It ranks up to 2,000.
        top : int, optional
            How many features to keep.
        aggregate : {"mean", "max", "weighted"} or callable, optional
            Score each label against the rest, and combine the scores; ``"weighted"`` goes by the
            labels' frequencies, and a callable gets one feature's scores as a Series. By default
            a single target is scored whole, and several are averaged.
        min_support : int
            Leave out features with fewer rows than this outside their commonest level.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        Series

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd"), "z": list("uuvv"), "y": list("ppqq")})
        >>> df.catassoc.rank(target="y")
        feature
        z    1.0
        x    0.5
        Name: uc, dtype: float64
        """
        rule = ranking.RankRule(by, top, aggregate, min_support)
        return rule.apply(
            self._open_labelled(features, target, rule.needs), multilabel=not is_one_target(target)
        )

    def label_scores(
        self, features: Any = None, *, target: Any, by: str = "uc", progress: bool | None = None
    ) -> pd.DataFrame:
        """Score every feature for every label, each label against the rest.

        Parameters
        ----------
        features, target
            As for :meth:`rank`.
        by : {"uc", "mutual_info", "theils_u", "tau", "lam", "cramers_v"}
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            Features × labels.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb"), "y": list("ppqr")})
        >>> df.catassoc.label_scores(target="y").round(2)
        y          p     q     r
        feature
        x        1.0  0.31  0.31
        """
        check_choice("by", by, ASSOCIATIONS)
        source = self._open_labelled(features, target, CLASSES_ONLY)
        return ranking.label_scores(source, by, multilabel=not is_one_target(target))
