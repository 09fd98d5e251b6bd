"""The accessor itself, and the function that makes one."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Literal

import pandas as pd

from pdcat._accessor.methods import spell_out_parameters, with_progress
from pdcat._accessor.plots import Plots
from pdcat._errors import check_choice, check_number, check_whole, listing
from pdcat._explore import intervals, ordinal, ranking, summary
from pdcat._explore.banner import tabulate
from pdcat._explore.conditional import measure_given
from pdcat._explore.crosstab import VIEWS, crosstab
from pdcat._explore.families import Dendrogram, check_cut
from pdcat._explore.pairs import PairTable, open_pairs
from pdcat._explore.ranking import Aggregate
from pdcat._explore.skips import Skips
from pdcat._levels.bins import Bins
from pdcat._levels.codes import Array
from pdcat._levels.joint import joint
from pdcat._merging.path import merge_path
from pdcat._merging.rule import ALPHA, MergeRule
from pdcat._merging.table import phi_matrix
from pdcat._report.builder import make_report
from pdcat._report.page import Report
from pdcat._results.banner import Banner
from pdcat._results.effects import Effects
from pdcat._results.effects_fit import fit_effects
from pdcat._results.grouping import Grouping, fit_grouping, merged_frame
from pdcat._results.segmentation import Segmentation, segmentation_of
from pdcat._results.selection import Selection, selection_of
from pdcat._search.forward.search import forward_search
from pdcat._search.forward.step import SelectRule
from pdcat._search.tree.growth import SegmentRule, find_segments
from pdcat._sources.batches import measure_all
from pdcat._sources.dispatch import (
    check_has_frame,
    from_paths,
    from_polars,
    is_dask,
    is_parquet,
    is_sparse,
    open_source,
)
from pdcat._sources.matrix import Matrix
from pdcat._sources.request import (
    Everything,
    Options,
    Symmetric,
    columns_of,
    is_label,
    is_one_target,
    name_of,
    names_one,
    read_features,
)
from pdcat._sources.source import Source
from pdcat._stats import measures
from pdcat._stats.measures import ASSOCIATIONS, Measure

_DEFAULTS = Options()
STARTS = """\
  .report(target)              a first look, as one page
  .summary(target=...)         which columns tell about the target
  .fit_merge(target=...)       which levels of each column are alike
  .fit_effects(target=...)     what each column adds to the others
  .segment(target=...)         a few segments, each with a rule
  .banner(by=...)              a survey table with significance letters
  .plot                        the plots"""


def _keeping_other_options(call: Callable[..., CatAssoc]) -> Callable[..., CatAssoc]:
    """Keep the options that a call leaves out, while its help shows the defaults."""

    @wraps(call)
    def bind(self: CatAssoc, **given: Any) -> CatAssoc:
        names = inspect.getfullargspec(call).kwonlyargs
        return call(self, **{name: getattr(self._options, name) for name in names} | given)

    return bind


@pd.api.extensions.register_dataframe_accessor("catassoc")
@with_progress
class CatAssoc:
    """Measure, merge, select and plot the categorical columns of a frame.

    It is ``df.catassoc``, or ``pdcat.catassoc(df)``. It holds the frame and the options, learns
    nothing from them, and never changes the frame. Measures index like ``.loc``: a single label
    drops its axis.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
    >>> df.catassoc.merge("x", target="y").catassoc.tau("x", target="y")
    1.0
    """

    def __init__(self, data: Any, options: Options | None = None):
        self._data, self._options = data, options or _DEFAULTS

    @_keeping_other_options
    def __call__(
        self,
        *,
        counts: Any = None,
        weights: Any = None,
        dropna: bool | Literal["target"] = "target",
        bins: Bins = "auto",
        missing: Any = None,
        special: Any = None,
        exclude: Any = None,
        clusters: Any = None,
        strata: Any = None,
        progress: bool | None = None,
    ) -> CatAssoc:
        """Bind options for reading the rows. Those not given stay as they are.

        Parameters
        ----------
        counts, weights, dropna, bins, missing, special, exclude, clusters, strata, progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        CatAssoc

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb"), "y": list("pqpq"), "n": [3, 1, 1, 3]})
        >>> df.catassoc(counts="n").tau("x", target="y")
        0.25
        """
        options = counts, weights, dropna, bins, missing, special, exclude, clusters, strata
        return CatAssoc(self._data, Options(*options, progress))

    def tau(self, features: Any = None, *, target: Any = None, given: Any = None) -> Any:
        """Goodman and Kruskal's tau: the error that a feature removes from proportional guesses.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the target and those that the options name.
        target : label, joint, list of labels, Series, array, function or amount, optional
            By default every column in turn. A function gets the frame, as in ``assign``. Of the
            measures, tau alone takes a :func:`pdcat.amount`.
        given : label, joint or list of them, optional
            Measure what each feature adds to these columns: the share that it removes of the error
            that they leave. They are left out of the default features. Where chance would give
            over half of the result, a warning points to :meth:`summary`.

        Returns
        -------
        float, Series or DataFrame
            From 0 to 1; NaN for a constant target. Features run down and targets across, and a
            single label drops its axis.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.tau("x", target="y")
        1.0

        The measure has a direction: `y` tells less of `x`.

        >>> df.catassoc.tau().round(2)
        target      x    y
        feature
        x        1.00  1.0
        y        0.33  1.0

        Once `x` is known, a column that follows from it adds nothing.

        >>> df["z"], df["t"] = df["y"], list("pq") * 2 + list("ppqq") * 4
        >>> df.catassoc.tau("z", target="t", given="x")
        0.0
        """
        return self._measure(measures.tau, features, target, given=given)

    def lam(self, features: Any = None, *, target: Any = None, given: Any = None) -> Any:
        """Goodman and Kruskal's lambda: the error that a feature removes from modal guesses.

        Parameters
        ----------
        features, target, given
            As for :meth:`tau`.

        Returns
        -------
        float, Series or DataFrame
            From 0 to 1. It is 0 whenever one class leads in every level.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> round(df.catassoc.lam("y", target="x"), 2)
        0.33
        """
        return self._measure(measures.lam, features, target, given=given)

    def omega(self, features: Any = None, *, target: Any = None) -> Any:
        """Omega, ΣΣ p(x,y)²/p(x): how often a proportional guess is right, given the feature.

        Parameters
        ----------
        features, target
            As for :meth:`tau`.

        Returns
        -------
        float, Series or DataFrame
            From the target's `concentration` to 1. Tau is this, rescaled to start at 0.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.omega("y", target="x")
        0.5
        """
        return self._measure(measures.omega, features, target)

    def gini_reliability(self, features: Any = None, *, target: Any = None) -> Any:
        """E(Gini(X|Y)): how scattered a feature's levels are within the target's classes.

        Parameters
        ----------
        features, target
            As for :meth:`tau`.

        Returns
        -------
        float, Series or DataFrame
            From 0 to 1 - 1/levels. Smaller is more reliable, and merging never raises it.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.gini_reliability("x", target="y")
        0.5
        """
        return self._measure(measures.gini_reliability, features, target)

    def uc(self, features: Any = None, *, target: Any = None) -> Any:
        """The uncertainty coefficient I(X;Y) / H(X), over the entropy of the feature.

        Parameters
        ----------
        features, target
            As for :meth:`tau`.

        Returns
        -------
        float, Series or DataFrame
            From 0 to 1: the share of the feature's information that concerns the target.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.uc("x", target="y")
        0.5
        """
        return self._measure(measures.uc, features, target)

    def theils_u(self, features: Any = None, *, target: Any = None, given: Any = None) -> Any:
        """Theil's U, I(X;Y) / H(Y), over the entropy of the target.

        Parameters
        ----------
        features, target, given
            As for :meth:`tau`.

        Returns
        -------
        float, Series or DataFrame
            From 0 to 1: the share of the target's uncertainty that the feature removes.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.theils_u("x", target="y")
        1.0
        """
        return self._measure(measures.theils_u, features, target, given=given)

    def mutual_info(self, features: Any = None, *, target: Any = None, given: Any = None) -> Any:
        """The mutual information I(X;Y).

        Parameters
        ----------
        features, target, given
            As for :meth:`tau`.

        Returns
        -------
        float, Series or DataFrame
            In bits. With no target, both columns of a pair follow the target's rule for gaps, so
            the matrix is symmetric. With `given` it is I(X;Y|Z).

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.mutual_info("x", target="y")
        1.0
        """
        return self._measure(measures.mutual_info, features, target, Symmetric, given=given)

    def conditional_entropy(self, features: Any = None, *, target: Any = None) -> Any:
        """The entropy H(Y|X) that a feature leaves in the target.

        Parameters
        ----------
        features, target
            As for :meth:`tau`.

        Returns
        -------
        float, Series or DataFrame
            In bits.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.conditional_entropy("y", target="x")
        1.0
        """
        return self._measure(measures.conditional_entropy, features, target)

    def cramers_v(
        self, features: Any = None, *, target: Any = None, corrected: bool = False
    ) -> Any:
        """Cramér's V, with no continuity correction.

        Parameters
        ----------
        features, target
            As for :meth:`tau`.
        corrected : bool
            Use Bergsma's correction for the bias of small samples.

        Returns
        -------
        float, Series or DataFrame
            From 0 to 1. With no target, both columns of a pair follow the target's rule for gaps,
            so the matrix is symmetric.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.cramers_v("x", target="y")
        1.0
        """
        measure = partial(measures.cramers_v, corrected=corrected)
        return self._measure(measure, features, target, Symmetric)

    def entropy(self, features: Any = None) -> Any:
        """The entropy H(X) of each feature.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the weights.

        Returns
        -------
        float or Series
            In bits.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.entropy().to_dict()
        {'x': 2.0, 'y': 1.0}
        """
        return self._measure_alone(measures.entropy, features)

    def concentration(self, features: Any = None) -> Any:
        """The chance that two rows share a level: the sum of the squared level shares.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the weights.

        Returns
        -------
        float or Series
            From 1/levels to 1.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.concentration().to_dict()
        {'x': 0.25, 'y': 0.5}
        """
        return self._measure_alone(measures.concentration, features)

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

    def phi(self, feature: Any, *, target: Any) -> pd.DataFrame:
        """The distance phi between the class shares of every two levels. Not the phi coefficient.

        Parameters
        ----------
        feature : label or joint
            With up to 10,000 levels.
        target : label, joint, Series or array

        Returns
        -------
        DataFrame
            Square over the levels; a joint has a MultiIndex.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabbcc"), "y": list("pppqqq")})
        >>> df.catassoc.phi("x", target="y").round(2)
        x     a     b     c
        x
        a  0.00  0.25  1.00
        b  0.25  0.00  0.25
        c  1.00  0.25  0.00
        """
        source = self._open_one(feature, target)
        source.family.check_classes("phi", "Use crosstab to see each level's mean.")
        return phi_matrix(source)[0]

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
            independence within their levels.

            Without a target: `rows`, `levels`, `kind`, `missing`, `top` (the commonest value),
            `top_share`, `entropy`, `concentration` and `note`.

            The note flags identifiers, constants, duplicates, misread columns, likely leaks, and
            gaps that carry most of tau.

        Examples
        --------
        An identifier fits any target, and predicts nothing.

        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 25, "y": list("pppqpqqq") * 25})
        >>> df["id"] = [f"row {i}" for i in range(200)]
        >>> df.catassoc.summary(target="y")[["levels", "tau", "tau_held_out", "note"]].round(2)
                 levels   tau  tau_held_out        note
        feature
        x             2  0.25          0.23
        id          200  1.00          0.00  identifier
        """
        beside = self._as_one(given)
        if target is None and beside:
            raise TypeError("given= needs a target, of which the features may tell more.")
        if target is None:
            return summary.summary(self._open(features, None))
        return summary.summary(self._with_errors._open_against_one(features, target, beside))

    def inference(
        self,
        features: Any = None,
        *,
        target: Any,
        confidence: float = 0.95,
        measures: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Standard errors and intervals, by the delta method, allowing for weights and clusters.

        The intervals need a real association and well-filled cells; near zero, use the
        `p_value` of :meth:`summary`.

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
            `estimate`, `se`, `low` and `high`, by (feature, measure). Where the error is 0 the
            method does not apply, and the bounds are NaN.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb"), "y": list("pqpq"), "n": [60, 20, 30, 90]})
        >>> df.catassoc(counts="n").inference(target="y").round(3)
                          estimate     se    low   high
        feature measure
        x       tau          0.242  0.061  0.123  0.362
                lam          0.444  0.074  0.299  0.590
                uc           0.187  0.049  0.091  0.283
                theils_u     0.183  0.048  0.088  0.277
        """
        intervals.check_confidence(confidence)
        names = intervals.read_measures(measures)
        source = self._with_errors._open_against_one(features, target)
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
            `mean` or rate, and the `low` and `high` bounds of a 95% interval.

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
        return crosstab(self._open_one(feature, target), show)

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
        source = self._with_errors._open_against_one(features, target, beside=[by])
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
        if not (groups := _as_list(by, self._data.columns)) or not all(map(is_label, groups)):
            raise TypeError("by must be a column label, a pdcat.joint, or a list of them.")
        return Banner(tabulate(self._data, self._weighing._options, features, groups, confidence))

    def report(self, target: Any = None, *, progress: bool | None = None) -> Report:
        """A first look at the table, as one page of sentences, pictures and lines of code.

        It says what is wrong with the table, which columns tell about the target and how,
        which levels are alike, and which columns repeat each other.

        Parameters
        ----------
        target : label, joint, function, Series, array or amount, optional
            Without one, the report shows the columns and their families. A number with over 25
            values is read as a :func:`pdcat.amount`, unless ``bins=`` names it.
        progress
            As for :func:`pdcat.catassoc`.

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
        return make_report(self._data, target, self._options, self.fit_merge)

    def rank(
        self,
        features: Any = None,
        *,
        target: Any,
        by: str = "uc",
        top: int | None = None,
        aggregate: Aggregate = None,
        min_support: int = 1,
        progress: bool | None = None,
    ) -> pd.Series:
        """Rank features, best first.

        Scores equal to 12 decimals keep the order of their columns; under ``"cmim"`` the one
        with more information of its own goes first. Identifiers come last, with a warning.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the target and the weights.
        target : label, Series, array or amount, or several yes/no columns
            Several labels come as a list of columns, a DataFrame, or a dense or sparse matrix. An
            amount needs ``by="tau"``.
        by : {"uc", "mutual_info", "theils_u", "tau", "lam", "cramers_v", "cmim"}
            ``"cmim"`` ranks each next feature by the least information, in bits, that it has on
            the target alone or beside any one feature before it. It ranks up to 2,000.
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
            self._open_labelled(features, target), multilabel=not is_one_target(target)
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
        source = self._open_labelled(features, target)
        return ranking.label_scores(source, by, multilabel=not is_one_target(target))

    def merge(
        self,
        features: Any = None,
        *,
        target: Any,
        threshold: float | None = None,
        groups: int | Mapping[Any, int] | None = None,
        ordered: bool | Mapping[Any, bool] | None = None,
        min_size: float | Mapping[Any, float] | None = None,
        suffix: str | None = None,
        seed: int = 0,
        max_groups: int | Mapping[Any, int] | None = None,
        trend: str | Mapping[Any, str | None] | None = None,
        event: Any = None,
        alpha: float = ALPHA,
        progress: bool | None = None,
    ) -> Any:
        """Merge the levels that tell the same of the target, and return the recoded frame.

        With neither `threshold` nor `groups`, it keeps the groups that will hold on new rows.
        Noise, identifiers and tiny frames then give one group, with a warning. The groups have seen
        the target: for a model, fit them on the training rows alone with :meth:`fit_merge`.

        `groups`, `max_groups`, `min_size`, `ordered` and `trend` also take a dict by column.

        Parameters
        ----------
        features : label, joint or list of them, optional
            Each is merged on its own; a joint adds a column. By default every column but the
            target and those that the options name.
        target : label, joint, Series, array, function or amount
        threshold : float, optional
            The published rule: phi is at most this for every two levels in a group, and no two
            groups could join. It takes up to 20,000 distinct profiles of class shares.
        groups : int, optional
            The number of groups, chosen to keep the most tau. A feature with fewer levels keeps
            them all, and a `trend` may leave fewer.
        ordered : bool, optional
            Whether only neighbours may merge; missing may join any group. By default true of
            ordered Categoricals and binned columns; in the default merge, of other numbers too,
            unless they are clearly codes.
        min_size : int or float, optional
            The fewest rows in a group, or below 1 its least share of the rows. It overrules
            `threshold`.
        suffix : str, optional
            Keep the features, and add their groups beside them with this ending to their names.
        seed : int
            Has no effect: no merge draws at random.
        max_groups : int, optional
            A cap on the default merge. A column that cannot fill it gets fewer groups.
        trend : {"rising", "falling", "monotone", "peak", "valley", "auto"}, optional
            How the event's rate may move along an ordered feature, for two classes; or an amount's
            mean. ``"auto"`` prefers monotone, and allows one turn if that will hold on new rows.
        event : class, optional
            Which of two classes is the event; by default the second.
        alpha : float
            The level of the test that a column must pass in the default merge; 1 turns it off. The
            higher it is, the weaker the groups that are kept, for a model to weigh.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            A copy, with Categoricals of groups.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
        >>> df.catassoc.merge("x", target="y", suffix="_group").head(3)
           x  y x_group
        0  a  p   a | b
        1  b  p   a | b
        2  c  q   c | d
        """
        rule = MergeRule(
            threshold, groups, ordered, min_size, seed, max_groups, trend, event, alpha
        )
        check_has_frame(self._data, "merge")
        return merged_frame(self._fit_merge(features, target, rule, suffix), self._data)

    def with_merged(
        self,
        features: Any = None,
        *,
        target: Any,
        threshold: float | None = None,
        groups: int | Mapping[Any, int] | None = None,
        ordered: bool | Mapping[Any, bool] | None = None,
        min_size: float | Mapping[Any, float] | None = None,
        suffix: str | None = None,
        seed: int = 0,
        max_groups: int | Mapping[Any, int] | None = None,
        trend: str | Mapping[Any, str | None] | None = None,
        event: Any = None,
        alpha: float = ALPHA,
        progress: bool | None = None,
    ) -> CatAssoc:
        """Merge, and return the accessor on the merged frame, with the same options.

        Parameters
        ----------
        features, target, threshold, groups, ordered, min_size, suffix, seed
            As for :meth:`merge`.
        max_groups, trend, event, alpha
            As for :meth:`merge`.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        CatAssoc

        Examples
        --------
        The frequencies still count after the merge.

        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabbcc"), "y": list("pqpqpq"), "n": [9, 1, 9, 1, 2, 18]})
        >>> merged = df.catassoc(counts="n").with_merged("x", target="y")
        >>> round(merged.tau("x", target="y"), 2)
        0.64
        """
        rule = MergeRule(
            threshold, groups, ordered, min_size, seed, max_groups, trend, event, alpha
        )
        check_has_frame(self._data, "with_merged")
        grouping, missing = self._fit_merge(features, target, rule, suffix), self._options.missing
        if isinstance(missing, Mapping) and suffix is None:  # the groups have replaced those cells
            missing = {c: marks for c, marks in missing.items() if c not in grouping.features}
        return CatAssoc(merged_frame(grouping, self._data), replace(self._options, missing=missing))

    def fit_merge(
        self,
        features: Any = None,
        *,
        target: Any,
        threshold: float | None = None,
        groups: int | Mapping[Any, int] | None = None,
        ordered: bool | Mapping[Any, bool] | None = None,
        min_size: float | Mapping[Any, float] | None = None,
        suffix: str | None = None,
        seed: int = 0,
        max_groups: int | Mapping[Any, int] | None = None,
        trend: str | Mapping[Any, str | None] | None = None,
        event: Any = None,
        alpha: float = ALPHA,
        progress: bool | None = None,
    ) -> Grouping:
        """Find the groups of :meth:`merge`, to inspect, save and apply to other rows.

        Parameters
        ----------
        features, target, threshold, groups, ordered, min_size, suffix, seed
            As for :meth:`merge`.
        max_groups, trend, event, alpha
            As for :meth:`merge`.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        Grouping

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
        >>> df.catassoc.fit_merge("x", target="y").mapping("x").to_dict()
        {'a': 'a | b', 'b': 'a | b', 'c': 'c | d', 'd': 'c | d'}
        """
        rule = MergeRule(
            threshold, groups, ordered, min_size, seed, max_groups, trend, event, alpha
        )
        return self._fit_merge(features, target, rule, suffix)

    def fit_effects(
        self,
        features: Any = None,
        *,
        target: Any,
        max_groups: int | Mapping[Any, int] | None = None,
        min_size: float | Mapping[Any, float] | None = None,
        trend: str | Mapping[Any, str | None] | None = None,
        event: Any = None,
        keep: Any = (),
        grouping: Grouping | None = None,
        shrink: bool = True,
        progress: bool | None = None,
    ) -> Effects:
        """Merge each column given all the others, and give each group one additive effect.

        The effects add up to the log-odds of the event, the mean of an amount, or the log of a
        rate. A column that adds nothing to the others is dropped. An effect is not a cause.

        Parameters
        ----------
        features : label, joint or list of them, optional
            Up to 200. By default every column but the target and those that the options name.
        target : label, Series, array, function or amount
            Two classes, or a :func:`pdcat.amount`. A number with over 25 values is read as one.
        max_groups : int or dict, optional
            The most groups of a column; by default 32. A dict gives it by column.
        min_size : int, float or dict, optional
            The fewest rows in a group, or below 1 its least share of the rows.
        trend : {"rising", "falling", "monotone", "peak", "valley", "auto"} or dict, optional
            How the effects of an ordered column may move. Its raw rates may move otherwise.
        event : class, optional
            Which of two classes is the event; by default the second.
        keep : label or list of labels
            Columns that stay, whatever they add.
        grouping : Grouping, optional
            Fit the effects of exactly its features and groups, or of those in `features`.
        shrink : bool
            False gives the maximum-likelihood effects of the groups.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        Effects

        Examples
        --------
        Grey hair goes with the target, but adds nothing to age.

        >>> import numpy as np, pandas as pd, pdcat
        >>> rng = np.random.default_rng(0)
        >>> df = pd.DataFrame({"age": rng.integers(20, 80, 2000)})
        >>> df["grey"] = rng.random(2000) < df["age"] / 80
        >>> df["retired"] = rng.random(2000) < np.where(df["age"] > 64, 0.9, 0.1)
        >>> df.catassoc.fit_effects(target="retired").features
        ['age']
        """
        rule = MergeRule(min_size=min_size, max_groups=max_groups, trend=trend, event=event)
        self._check_shared_rows("fit_effects")
        features, kept = self._with_kept(features, keep)
        _check_one_target(target)
        _check_not_target(features, target)
        return fit_effects(
            self._data, self._options, features, target, rule, kept, grouping, shrink
        )

    def merge_path(
        self,
        feature: Any,
        *,
        target: Any,
        thresholds: Iterable[float] | None = None,
        method: Literal["threshold", "best"] = "threshold",
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """See what each step of merging costs in association and gains in reliability.

        Parameters
        ----------
        feature : label or joint
        target : label, joint, Series, array or amount
            An amount needs ``method="best"``.
        thresholds : list of float, optional
            By default 0 and each value at which groups join; of more than 100, a selection.
        method : {"threshold", "best"}
            The groups of ``merge(threshold=)``, or of ``merge(groups=k)`` for each k up to 40.
            Neither is the path of the default merge.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            A row for each cut: any `threshold`, `groups` (special values aside), `tau`, `lam`,
            `gini_reliability`, and `tau_held_out` from merging again in each of five folds.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabbcccc") * 9, "y": list("ppqqpppq") * 9})
        >>> df.catassoc.merge_path("x", target="y").iloc[:, :5].round(2)
           threshold  groups   tau   lam  gini_reliability
        0       0.00       3  0.60  0.67              0.47
        1       0.06       2  0.56  0.67              0.17
        2       1.00       1  0.00  0.00              0.00
        """
        check_choice("method", method, ["threshold", "best"])
        if thresholds is not None:
            if method == "best":
                raise ValueError('thresholds= goes with method="threshold" only.')
            cuts = list(thresholds) if pd.api.types.is_list_like(thresholds) else []
            if not cuts or None in cuts:
                raise ValueError(f"thresholds must be a list of numbers; got {thresholds!r}.")
            for threshold in cuts:
                check_number("Each of thresholds", threshold)
            thresholds = cuts
        return merge_path(self._weighing._open_one(feature, target), thresholds, method)

    def forward_select(
        self,
        features: Any = None,
        *,
        target: Any,
        measure: str = "tau",
        threshold: float | None = None,
        merge: bool = True,
        max_features: int | None = None,
        max_groups: int = 32,
        max_gini: float | None = None,
        keep: Any = (),
        folds: int | None = 5,
        seed: int = 0,
        progress: bool | None = None,
        min_size: float | None = None,
    ) -> Selection:
        """Choose the few columns that predict the target, and merge them into one variable.

        Each step joins the best candidate to the merged variable so far, and merges the joint.
        Identifiers and twins of chosen columns are never chosen. Before it stops for lack of gain,
        the search tries the pairs of up to 64 columns of up to 32 levels.

        Parameters
        ----------
        features : label, joint or list of them, optional
            The candidates; by default every column but the target and the weights.
        target : label, joint, Series, array or amount
        measure : {"tau", "lam", "theils_u", "mutual_info"}
            What the candidates are judged by.
        threshold : float, optional
            Merge the published way, at this phi: first each candidate, then the joint.
        merge : bool
            False keeps every combination apart, as in classic forward selection.
        max_features : int, optional
            The most columns to choose, `keep` included.
        max_groups : int
            The most groups in the merged variable, up to 256. It does not cap `threshold` or
            ``merge=False``.
        max_gini : float, optional
            Merge each joint further, until its E(Gini) is within this ceiling.
        keep : label or list of labels
            Columns that enter first, in this order, whatever they add.
        folds : int or None
            The folds of held-out rows. None judges on the fitted rows, and stops at the highest
            association.
        seed : int
            Draws the folds.
        progress
            As for :func:`pdcat.catassoc`.
        min_size : int or float, optional
            The fewest rows in a segment, at every step; below 1, a share of the rows.

        Returns
        -------
        Selection

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 9, "z": list("uvuv") * 9, "y": list("pqrr") * 9})
        >>> df.catassoc.forward_select(target="y").steps[["feature", "groups", "tau"]].round(2)
             feature  groups  tau
        step
        1          x       2  0.6
        2          z       3  1.0
        """
        rule = SelectRule(
            measure, threshold, merge, max_features, max_groups, max_gini, folds, seed, min_size
        )
        features, kept = self._with_kept(features, keep)
        reader = self if folds is None else self._weighing
        source = reader._open_to_search("forward_select", features, target, fine=rule.is_default)
        search = forward_search(source, rule, [name_of(feature) for feature in kept])
        return selection_of(search, self._data, self._options)

    def segment(
        self,
        features: Any = None,
        *,
        target: Any,
        max_segments: int = 8,
        max_depth: int | None = None,
        min_size: float | None = None,
        seed: int = 0,
        progress: bool | None = None,
    ) -> Segmentation:
        """Find a few segments that differ in the target, each with one rule to read out.

        They are the leaves of a tree. A split merges a column's levels into two groups: sets of a
        nominal column, or ranges of an ordered one. Held-out rows decide how many segments there
        are, so noise gives one. Identifiers are never used.

        Parameters
        ----------
        features : label, joint or list of them, optional
            The candidates; by default every column but the target and those that the options name.
        target : label, joint, Series, array, function or amount
        max_segments : int
            The most segments, up to 256.
        max_depth : int, optional
            The most splits on the way to a segment.
        min_size : int or float, optional
            The fewest rows in a segment; below 1, a share of the rows. By default 20, or a tenth
            of the rows if that is fewer. A special value stands alone however few its rows.
        seed : int
            Draws the folds.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        Segmentation

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 9, "z": list("uvuv") * 9, "y": list("pqrr") * 9})
        >>> df.catassoc.segment(target="y").rules["rule"].tolist()
        ['x = a and z = u', 'x = a and z = v', 'x = b']
        """
        rule = SegmentRule(max_segments, max_depth, min_size, seed)
        source = self._weighing._open_to_search("segment", features, target, fine=True)
        return segmentation_of(find_segments(source, rule), self._data, self._options)

    @property
    def frame(self) -> Any:
        """The data itself, as at the end of a chain of :meth:`with_merged`."""
        check_has_frame(self._data, "frame")
        return self._data.values if isinstance(self._data, Matrix) else self._data

    @property
    def plot(self) -> Plots:
        """The plots, such as `ranking`, `mosaic`, `groups` and `association`."""
        return Plots(self)

    def __repr__(self) -> str:
        return f"pdcat on {len(self._data.columns):,} columns. Start with one of these:\n{STARTS}"

    def _measure(
        self,
        measure: Measure,
        features: Any,
        target: Any,
        every: type = Everything,
        given: Any = None,
    ) -> Any:
        beside = self._as_one(given)
        source = self._open(features, every if target is None else target, beside)
        if measure is measures.tau:
            measure = source.family.measures["tau"]
        else:
            source.family.check_classes(getattr(measure, "func", measure).__name__, "Use tau.")
        values = (measure_given if beside else measure_all)(source, measure)
        return self._labelled(source, values, features, target)

    @staticmethod
    def _labelled(source: Source, values: Array, features: Any, target: Any) -> Any:
        """Label features × targets, less the axes for which a single one was named."""
        if names_one(features) and is_one_target(target):
            return float(values[0, 0])
        targets = source.names(source.targets).rename("target")
        table = pd.DataFrame(values, source.feature_names, targets)
        if is_one_target(target):
            return table.iloc[:, 0]
        return table.iloc[0] if names_one(features) else table

    def _measure_alone(self, measure: Measure, features: Any) -> Any:
        source = self._open(features, None)
        values = measure_all(source, measure)[:, 0]
        if names_one(features):
            return float(values[0])
        return pd.Series(values, source.feature_names, name=measure.__name__)

    def _measure_ordinal(self, measure: str, features: Any, target: Any) -> Any:
        source = self._open(features, Everything if target is None else target)
        source.family.check_classes(measure, "Use tau, or name the column itself as the target.")
        source = ordinal.only_ordered(
            source, named_features=features is not None, named_targets=target is not None
        )
        return self._labelled(source, ordinal.measure_ordinal(source, measure), features, target)

    def _fit_merge(self, features: Any, target: Any, rule: MergeRule, suffix: Any) -> Grouping:
        if suffix is not None and not (isinstance(suffix, str) and suffix):
            raise ValueError(f'suffix must be None or some text, such as "_group"; got {suffix!r}.')
        reader = CatAssoc(self._data, rule.reading(self._options, features))
        return fit_grouping(
            reader._open_to_fit(features, target), rule, self._data, self._options, suffix
        )

    def _as_one(self, given: Any) -> list[Any]:
        """The columns of ``given=`` as a list of one variable, or of none."""
        known = _as_list(given, self._data.columns)
        return [joint(*known)] if len(known) > 1 else known

    def _with_kept(self, features: Any, keep: Any) -> tuple[Any, list[Any]]:
        """The features, with those of `keep` among them; and the latter as a list."""
        kept = _as_list(keep, self._data.columns)
        if features is None:
            return None, kept
        return list(dict.fromkeys([*kept, *read_features(features)])), kept

    def _check_shared_rows(self, method: str) -> None:
        if self._options.dropna is True:
            raise ValueError(
                f"{method} cannot use dropna=True, because its candidates must share their rows. "
                'Use dropna="target", or drop the rows first with df.dropna().'
            )

    def _open_to_search(self, method: str, features: Any, target: Any, *, fine: bool) -> Source:
        """Open the candidates of a search."""
        self._check_shared_rows(method)
        options = self._options.with_fine_bins(features) if fine else self._options
        return CatAssoc(self._data, options)._open_to_fit(features, target)

    @property
    def _weighing(self) -> CatAssoc:
        """The accessor for a call that weighs evidence, which repeated rows would mislead."""
        return CatAssoc(self._data, replace(self._options, evidence=True))

    @property
    def _with_errors(self) -> CatAssoc:
        """The same, for a call that also needs the fourth moments of an amount."""
        return CatAssoc(self._data, replace(self._options, evidence=True, with_errors=True))

    def _open(self, features: Any, target: Any, beside: Sequence[Any] = ()) -> Source:
        return open_source(self._data, features, target, self._options, beside)

    def _open_labelled(self, features: Any, target: Any) -> Source:
        """Open the features against a target, or several, that must be given."""
        _check_has_target(target)
        return self._open(features, target)

    def _open_against_one(self, features: Any, target: Any, beside: Sequence[Any] = ()) -> Source:
        """Open the features against exactly one target."""
        _check_one_target(target)
        return self._open(features, target, beside)

    def _open_to_fit(self, features: Any, target: Any) -> Source:
        """Open features to merge or select."""
        _check_not_target(features, target)
        return self._open_against_one(features, target)

    def _open_one(self, feature: Any, target: Any) -> Source:
        """Open exactly one feature against one target."""
        if not names_one(feature):
            raise TypeError(f"feature must be one column label or a pdcat.joint; got {feature!r}.")
        return self._open_against_one(feature, target)


def _check_has_target(target: Any) -> None:
    if target is None:
        raise TypeError("target must be a column label, a Series or an array; got None.")


def _check_one_target(target: Any) -> None:
    _check_has_target(target)
    if not is_one_target(target):
        raise TypeError(
            "target must be one column label, a Series or a one-dimensional array. A list "
            "holds labels: to pass values, wrap them in np.array."
        )


def _check_not_target(features: Any, target: Any) -> None:
    if features is not None and is_label(target):
        read = [column for feature in read_features(features) for column in columns_of(feature)]
        if leaked := [c for c in filter(is_label, columns_of(target)) if c in read]:
            raise ValueError(f"{listing(leaked)} is the target; take it out of features.")


def _as_list(keep: Any, columns: pd.Index) -> list[Any]:
    """A tuple is several labels, unless it is itself a label."""
    if keep is None or (isinstance(keep, tuple) and keep not in columns.tolist()):
        keep = list(keep or ())
    return list(dict.fromkeys(read_features(keep)))


def catassoc(
    data: Any,
    *,
    columns: Any = None,
    counts: Any = None,
    weights: Any = None,
    dropna: bool | Literal["target"] = "target",
    bins: Bins = "auto",
    missing: Any = None,
    special: Any = None,
    exclude: Any = None,
    clusters: Any = None,
    strata: Any = None,
    progress: bool | None = None,
) -> CatAssoc:
    """Return ``data.catassoc``, in a way that type checkers see and that suits sparse matrices.

    Parameters
    ----------
    data : pandas, Dask or polars DataFrame, SciPy sparse matrix, path or list of paths
        A matrix is read as present or absent, and is never made dense. A path names a Parquet
        file or a folder of them, which is read batch by batch; that needs PyArrow.
    columns : list of labels, optional
        The names of a matrix's columns; by default their positions.
    counts : label, Series or array, optional
        Frequencies: the results are those of repeating each row so many times.
    weights : label, Series or array, optional
        Survey weights. Multiplying them by a constant changes nothing.
    dropna : "target", True or False
        ``"target"`` leaves out the rows without a target, and makes missing a level of a feature.
        True leaves out both, pair by pair. False makes missing a level on both sides.
    bins : "auto", "amount", int, None or dict
        A number or date column with over 25 distinct values is cut into 20 quantile bins, or
        this many; None never cuts. "amount" is "auto" for whole numbers that are known to be
        amounts. A dict gives "amount", a number, edges or None for some columns.
    missing : list or dict of lists, optional
        Values to read as missing, in features and target: for every column, or by column.
    special : list or dict of lists, optional
        Values outside the scale, such as -1 for "never". Each stays a group of its own, and is
        never binned or merged. None in the list does that for missing values.
    exclude : label or list of labels, optional
        Columns to leave out of ``features=None``.
    clusters : label, Series or array, optional
        Each row's customer, household or sampling unit, read within strata. A fold holds whole
        clusters, and evidence, errors and p-values allow for them.
    strata : label, Series or array, optional
        The sampling strata.
    progress : bool, optional
        Show a progress bar; by default, once a call has taken two seconds.

    Returns
    -------
    CatAssoc

    Examples
    --------
    >>> import numpy as np, pdcat, scipy.sparse
    >>> stories = scipy.sparse.csr_array([[2, 1], [1, 0], [0, 1], [0, 0]])
    >>> on_grain = np.array([True, True, False, False])
    >>> pdcat.catassoc(stories, columns=["wheat", "said"]).rank(target=on_grain).to_dict()
    {'wheat': 1.0, 'said': 0.0}
    """
    data = from_paths(from_polars(data))
    if is_sparse(data):
        data = Matrix.of(data, columns)
    elif not (isinstance(data, pd.DataFrame) or is_dask(data) or is_parquet(data)):
        raise TypeError(
            "data must be a pandas, Dask or polars DataFrame, a SciPy sparse matrix or Parquet "
            f"paths; got {type(data).__name__}. Convert it first, as with pd.DataFrame(data)."
        )
    elif columns is not None:
        raise TypeError("columns names the columns of a sparse matrix; a frame has its own.")
    options = counts, weights, dropna, bins, missing, special, exclude, clusters, strata
    return CatAssoc(data, Options(*options, progress))


for _accessor in (CatAssoc, Plots):
    spell_out_parameters(_accessor, lambda name: getattr(CatAssoc, name, catassoc))
