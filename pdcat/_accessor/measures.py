"""The measures, as methods."""

from __future__ import annotations

from functools import partial
from typing import Any

import pandas as pd

from pdcat._accessor.reader import Reader
from pdcat._measures import association
from pdcat._measures.association import Measure
from pdcat._selection.measuring import measure_all
from pdcat._sources.naming import Everything, is_one_target, names_one


class Measures(Reader):
    """Measures index like ``.loc``: a single label drops its axis."""

    def tau(self, features: Any = None, *, target: Any = None) -> Any:
        """Goodman and Kruskal's tau: the error that a feature removes from proportional guesses.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the target and the weights.
        target : label, joint, list of labels, Series or array, optional
            By default every column in turn.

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
        """
        return self._measure(association.tau, features, target)

    def lam(self, features: Any = None, *, target: Any = None) -> Any:
        """Goodman and Kruskal's lambda: the error that a feature removes from modal guesses.

        Parameters
        ----------
        features, target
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
        return self._measure(association.lam, features, target)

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
        return self._measure(association.gini_reliability, features, target)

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
        return self._measure(association.uc, features, target)

    def theils_u(self, features: Any = None, *, target: Any = None) -> Any:
        """Theil's U, I(X;Y) / H(Y), over the entropy of the target.

        Parameters
        ----------
        features, target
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
        return self._measure(association.theils_u, features, target)

    def mutual_info(self, features: Any = None, *, target: Any = None) -> Any:
        """The mutual information I(X;Y).

        Parameters
        ----------
        features, target
            As for :meth:`tau`.

        Returns
        -------
        float, Series or DataFrame
            In bits. It is the same in both directions.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.mutual_info("x", target="y")
        1.0
        """
        return self._measure(association.mutual_info, features, target)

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
            From 0 to 1. It is the same in both directions.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
        >>> df.catassoc.cramers_v("x", target="y")
        1.0
        """
        return self._measure(partial(association.cramers_v, corrected=corrected), features, target)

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
        return self._measure_alone(association.entropy, features)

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
        return self._measure_alone(association.concentration, features)

    def _measure(self, measure: Measure, features: Any, target: Any) -> Any:
        source = self._open(features, Everything if target is None else target)
        values = measure_all(source, measure)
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
