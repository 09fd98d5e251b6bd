"""The accessor's measures of association."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdcat._accessor.base import Reader
from pdcat._explore import ordinal
from pdcat._explore.conditional import measure_given
from pdcat._levels.codes import Array
from pdcat._merging.count_table import phi_matrix
from pdcat._sources.batches import measure_all
from pdcat._sources.request import (
    CLASSES_ONLY,
    NOTHING_MORE,
    Everything,
    Symmetric,
    is_one_target,
    names_one,
)
from pdcat._sources.source import Source
from pdcat._stats import association as measures
from pdcat._stats.association import Measure


class Measuring(Reader):
    """The methods that give a number for each feature and target."""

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
        source = self._open_one(feature, target, CLASSES_ONLY)
        source.family.check_classes("phi", "Use crosstab to see each level's mean.")
        return phi_matrix(source)[0]

    def _measure(
        self,
        measure: Measure,
        features: Any,
        target: Any,
        every: type = Everything,
        given: Any = None,
    ) -> Any:
        conditioning = self._as_one(given)
        needs = NOTHING_MORE.refusing_amounts(measure is not measures.tau)
        source = self._open(features, every if target is None else target, needs, conditioning)
        if measure is measures.tau:
            measure = source.family.measures["tau"]
        else:
            source.family.check_classes(getattr(measure, "func", measure).__name__, "Use tau.")
        values = (measure_given if conditioning else measure_all)(source, measure)
        return self._labelled(source, values, features, target)

    @staticmethod
    def _labelled(source: Source, values: Array, features: Any, target: Any) -> Any:
        """Label features × targets, less the axes for which a single one was named."""
        unmeasured = source.unmeasured
        values = np.where(
            unmeasured[source.features, None] | unmeasured[source.targets], np.nan, values
        )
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
        source = self._open(features, Everything if target is None else target, CLASSES_ONLY)
        source.family.check_classes(measure, "Use tau, or name the column itself as the target.")
        source = ordinal.only_ordered(
            source, named_features=features is not None, named_targets=target is not None
        )
        return self._labelled(source, ordinal.measure_ordinal(source, measure), features, target)
