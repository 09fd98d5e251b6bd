"""Methods that look at features without changing them."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pdcat._accessor.reader import Reader
from pdcat._errors import check_choice, check_number
from pdcat._measures import distance
from pdcat._measures.association import ASSOCIATIONS
from pdcat._merging.table import CountTable
from pdcat._results.fitting import count_tables
from pdcat._selection import measuring, ranking
from pdcat._selection.labels import Aggregate
from pdcat._sources.naming import is_one_target
from pdcat._sources.source import Source


def phi_matrix(source: Source) -> tuple[pd.DataFrame, CountTable]:
    """The phi matrix of a source's one feature, and the table behind it."""
    [(book, table)] = count_tables(source)
    distance.check_phi_size(len(table), repr(book.name))
    levels = book.levels[table.codes]
    return pd.DataFrame(distance.phi(table.mass), levels, levels, copy=False), table


class Looking(Reader):
    """Tables and rankings of features."""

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
        return phi_matrix(self._open_one(feature, target))[0]

    def summary(self, features: Any = None, *, target: Any) -> pd.DataFrame:
        """Every measure for every feature, best on held-out rows first.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the target and the weights.
        target : label, joint, Series or array

        Returns
        -------
        DataFrame
            `rows`, `levels`, `kind` (nominal, ordered, binned or joint), `tau`, `tau_held_out`
            (each row predicted from the others), `lam`, `gini_reliability`, `uc`, `theils_u`,
            `cramers_v`, `p_value` (Pearson's test) and `note`, which flags identifiers, constants
            and duplicates.

        Examples
        --------
        An identifier fits any target, and predicts nothing.

        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 50, "y": list("ppqq") * 50})
        >>> df["id"] = [f"row {i}" for i in range(200)]
        >>> df.catassoc.summary(target="y")[["levels", "tau", "tau_held_out", "note"]].round(2)
                 levels  tau  tau_held_out        note
        feature
        x             4  1.0           1.0
        id          200  1.0           0.0  identifier
        """
        return measuring.summary(self._open_against_one(features, target))

    def inference(
        self, features: Any = None, *, target: Any, confidence: float = 0.95
    ) -> pd.DataFrame:
        """Standard errors and intervals for tau, lam, uc and theils_u, by the delta method.

        The intervals need a real association and well-filled cells; near zero, use the
        `p_value` of :meth:`summary`.

        Parameters
        ----------
        features, target
            As for :meth:`summary`.
        confidence : float
            Between 0 and 1.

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
        if confidence is None or confidence in (0, 1):
            raise ValueError(f"confidence must lie between 0 and 1, as 0.95; got {confidence!r}.")
        check_number("confidence", confidence, most=1)
        return measuring.inference(self._open_against_one(features, target), confidence)

    def rank(
        self,
        features: Any = None,
        *,
        target: Any,
        by: str = "uc",
        top: int | None = None,
        aggregate: Aggregate = None,
        min_support: int = 1,
    ) -> pd.Series:
        """Rank features, best first.

        Scores equal to 12 decimals keep the order of their columns; under ``"cmim"`` the one
        with more information of its own goes first. Identifiers come last, with a warning.

        Parameters
        ----------
        features : label, joint or list of them, optional
            By default every column but the target and the weights.
        target : label, Series or array, or several yes/no columns
            Several labels come as a list of columns, a DataFrame, or a dense or sparse matrix.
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

    def label_scores(self, features: Any = None, *, target: Any, by: str = "uc") -> pd.DataFrame:
        """Score every feature for every label, each label against the rest.

        Parameters
        ----------
        features, target
            As for :meth:`rank`.
        by : {"uc", "mutual_info", "theils_u", "tau", "lam", "cramers_v"}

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
