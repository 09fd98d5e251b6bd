"""The accessor's methods for a first look: cross-tables, orders, pairs, families and the report."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import pandas as pd

from pdcat._errors import check_choice, check_whole
from pdcat._explore import intervals, ordinal
from pdcat._explore.crosstab import VIEWS, Crosstab
from pdcat._explore.families import Tree, check_cut
from pdcat._explore.pairs import Pairs, open_pairs
from pdcat._results.report import Report, make_report
from pdcat._sources.request import Everything, Options, is_label
from pdcat._sources.source import Source


class Exploring:
    """A part of :class:`pdcat.CatAssoc`, which supplies what is declared here."""

    _data: Any
    _options: Options
    _weighing: Any
    _open: Callable[..., Source]
    _open_one: Callable[..., Source]
    _open_against_one: Callable[..., Source]
    _labelled: Callable[..., Any]
    fit_merge: Callable[..., Any]

    def report(self, target: Any = None, *, progress: bool | None = None) -> Report:
        """A first look at the table, as one page of sentences, pictures and lines of code.

        It says what is wrong with the table, which columns tell about the target and how,
        which levels are alike, and which columns repeat each other.

        Parameters
        ----------
        target : label, joint, function, Series or array, optional
            Without one, the report shows the columns and their families.
        progress : bool, optional
            Show a progress bar; by default, once the report has taken two seconds.

        Returns
        -------
        Report
            It shows in Jupyter, and ``save(path)`` writes one HTML file.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"plan": list("aaaabbbb") * 25, "left": list("nnnyyyyn") * 25})
        >>> print(df.catassoc.report("left"))
        A first look at left
        ...
        - Where plan is b, left is y in 75% of the rows, against 25% where it is a.
        ...
        """
        check_choice("progress", progress, [None, True, False])
        return make_report(self._data, target, self._options, self.fit_merge, progress)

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
        target : label, joint, function, Series or array
        show : {"shares", "counts", "lift", "residuals", "tau"}
            The class shares of each level; the rows, which survey weights redistribute; the shares
            over those of all rows; adjusted residuals, which chance keeps within about ±2; or each
            cell's part of tau.

        Returns
        -------
        DataFrame
            The observed levels down and the observed classes across, each in their order.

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
        return Crosstab.of(self._open_one(feature, target)).frame(show)

    def compare(
        self,
        features: Any = None,
        *,
        target: Any,
        by: Any,
        measure: str = "tau",
        confidence: float = 0.95,
    ) -> pd.DataFrame:
        """Measure an association within each group of rows, such as each year or region.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every other column.
        target : label, joint, function, Series or array
        by : label or joint
            Read as a feature is, so many numbers are cut into bins. It takes up to 1,000 values.
        measure : {"tau", "lam", "uc", "theils_u", "gamma", "somers_d", "kendall_tau_b"}
        confidence : float
            Between 0 and 1.

        Returns
        -------
        DataFrame
            `rows`, `estimate`, `se`, `low` and `high`, by (feature, value of `by`). The intervals
            are those of :meth:`inference`. Bins are cut once, on all the rows.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 2, "y": list("pq") * 4})
        >>> df["year"], df["n"] = [1] * 4 + [2] * 4, [90, 10, 10, 90, 70, 30, 30, 70]
        >>> df.catassoc(counts="n").compare("x", target="y", by="year").round(2)
                      rows  estimate    se   low  high
        feature year
        x       1      200      0.64  0.07  0.51  0.77
                2      200      0.16  0.05  0.06  0.26
        """
        check_choice("measure", measure, intervals.WITH_INTERVALS)
        intervals.check_confidence(confidence)
        if by is None or not is_label(by):
            raise TypeError("by must be one column label, or a pdcat.joint of several.")
        source = self._weighing._open_against_one(features, target, beside=[by])
        return intervals.compare(source, measure, confidence, named=features is not None)

    def pairs(self, features: Any = None, *, top: int | None = None) -> pd.DataFrame:
        """Find the columns that go together, strongest first.

        The order is that of Cramér's V less what chance could give. Pairs that rest on few rows,
        or on an identifier, come last. Both columns follow the target's rule for gaps.

        Parameters
        ----------
        features : list of labels or joints, optional
            By default every column; up to 3,000.
        top : int, optional
            How many pairs to keep.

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
        return Pairs.of(open_pairs(self._data, features, self._options), top).frame()

    def cluster_features(
        self, features: Any = None, *, n_clusters: int | None = None, threshold: float | None = None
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
        return Tree.of(open_pairs(self._data, features, self._options)).table(n_clusters, threshold)

    def gamma(self, features: Any = None, *, target: Any = None) -> Any:
        """Goodman and Kruskal's gamma: concordant less discordant pairs of rows, over both.

        Parameters
        ----------
        features, target
            As for :meth:`tau`, but with an order: numbers, dates, booleans or ordered
            Categoricals. Any other column is an error if it is named, and is skipped otherwise.

        Returns
        -------
        float, Series or DataFrame
            From -1 to 1. Gaps and special values are left out, and rows in one bin are tied.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"dose": [1, 1, 2, 2, 3, 3], "pain": [2, 2, 2, 1, 1, 1]})
        >>> df.catassoc.gamma("dose", target="pain")
        -1.0
        """
        return self._measure_ordinal("gamma", features, target)

    def somers_d(self, features: Any = None, *, target: Any = None) -> Any:
        """Somers' D of the target given the feature: like gamma, but ties on the target count.

        Parameters
        ----------
        features, target
            As for :meth:`gamma`.

        Returns
        -------
        float, Series or DataFrame
            From -1 to 1. For two levels and two classes, it is the difference between two rates.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"dose": [1, 1, 2, 2, 3, 3], "pain": [2, 2, 2, 1, 1, 1]})
        >>> round(df.catassoc.somers_d("dose", target="pain"), 3)
        -0.667
        """
        return self._measure_ordinal("somers_d", features, target)

    def kendall_tau_b(self, features: Any = None, *, target: Any = None) -> Any:
        """Kendall's tau-b: the geometric mean of Somers' D in both directions, with their sign.

        Parameters
        ----------
        features, target
            As for :meth:`gamma`.

        Returns
        -------
        float, Series or DataFrame
            From -1 to 1.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"dose": [1, 1, 2, 2, 3, 3], "pain": [2, 2, 2, 1, 1, 1]})
        >>> round(df.catassoc.kendall_tau_b("dose", target="pain"), 3)
        -0.77
        """
        return self._measure_ordinal("kendall_tau_b", features, target)

    def _measure_ordinal(self, measure: str, features: Any, target: Any) -> Any:
        source = ordinal.only_ordered(
            self._open(features, Everything if target is None else target),
            named_features=features is not None,
            named_targets=target is not None,
        )
        return self._labelled(source, ordinal.measure_ordinal(source, measure), features, target)
