"""``df.catassoc.plot``: compute a result, and hand it to :mod:`pdcat.plot`."""

from __future__ import annotations

from collections.abc import Iterable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdcat._errors import check_choice, check_number, check_whole, listing
from pdcat._levels.text import level_text
from pdcat._merging.rule import MergeRule
from pdcat._merging.table import phi_matrix
from pdcat._merging.threshold import Linkage
from pdcat._results.merged_feature import merge_features
from pdcat._sources.request import is_label, is_one_target, name_of, names_one
from pdcat._stats.measures import MEASURES

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _plot() -> ModuleType:
    """Seaborn takes a second to import, so it waits for the first plot."""
    from pdcat import plot

    return plot


class Plots:
    """Each plot takes ``ax=``, returns the Axes, and never shows or closes a figure."""

    def __init__(self, accessor: Any):  # a CatAssoc, which imports this module
        self._accessor = accessor

    def phi(
        self, feature: Any, *, target: Any, threshold: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """Draw the phi matrix as a heatmap, with similar levels side by side.

        Parameters
        ----------
        feature : label or joint
        target : label, joint, Series or array
        threshold : float, optional
            Outline the groups that this threshold gives.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("pqpq") * 20})
        >>> ax = df.catassoc.plot.phi("x", target="y", threshold=0.01)
        """
        check_number("threshold", threshold)
        source = self._accessor._open_one(feature, target)
        matrix, table = phi_matrix(source)
        groups = None if threshold is None else Linkage.of(table).cut(threshold)
        name = source.codebook(source.target).name
        return _plot().phi(
            matrix, groups=groups, threshold=threshold, ordered=table.ordered, target=name, ax=ax
        )

    def entropy(
        self,
        order: Any = None,
        top: int | None = None,
        cutoff: float | None = None,
        *,
        features: Any = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the entropy of each feature, by rank.

        Parameters
        ----------
        order : Series or array, optional
            A score to rank by, highest first, such as term frequency: a Series indexed by
            feature, or one value for each. By default the entropy itself.
        top : int, optional
            How many features to draw.
        cutoff : int or float, optional
            An int marks that many features, a float marks that entropy.
        features : list of labels, optional
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("pqpq") * 20})
        >>> ax = df.catassoc.plot.entropy(order=[3, 5], cutoff=1)
        """
        check_whole("top", top)
        scores = self._accessor.entropy([features] if names_one(features) else features)
        key = scores.to_numpy() if order is None else _score_of_each(order, scores.index)
        name = None if order is None else getattr(order, "name", None) or "the given score"
        ranked = scores.iloc[np.argsort(-key, kind="stable")[:top]]
        return _plot().entropy(ranked, cutoff=cutoff, order_name=name, ax=ax)

    def uc(
        self,
        features: Any = None,
        *,
        target: Any,
        top: int | None = None,
        cutoff: float | None = None,
        per_label: bool = False,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the uncertainty coefficient of each feature, best first.

        Parameters
        ----------
        features, target, top
            As for ``rank``.
        cutoff : int or float, optional
            An int marks that many features, a float marks that score.
        per_label : bool
            Draw a curve for each label against the rest. Two classes share one curve.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd"), "z": list("uuvv"), "y": list("ppqq")})
        >>> ax = df.catassoc.plot.uc(target="y")
        """
        check_whole("top", top)
        name = _target_name(target)
        if not per_label:
            scores = self._accessor.rank(features, target=target)
        else:
            scores = self._accessor.label_scores(features, target=target)
            if is_one_target(target) and scores.shape[1] == 2:
                scores = scores.iloc[:, 0].sort_values(ascending=False, kind="stable")
        return _plot().uc(scores, cutoff=cutoff, top=top, target=name, ax=ax)

    def association(
        self, measure: str = "tau", *, features: Any = None, ax: Axes | None = None
    ) -> Axes:
        """Draw a measure for all pairs of columns, with redundant columns side by side.

        Parameters
        ----------
        measure : {"tau", "lam", "uc", "theils_u", "mutual_info", "cramers_v", "gini_reliability"}
        features : list of labels, optional
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd"), "z": list("uuvv"), "y": list("pqpq")})
        >>> ax = df.catassoc.plot.association("theils_u")
        """
        check_choice("measure", measure, MEASURES)
        features = [features] if names_one(features) else features
        matrix = getattr(self._accessor, measure)(features, target=features)
        return _plot().association(matrix, measure=measure, ax=ax)

    def groups(
        self,
        feature: Any,
        *,
        target: Any,
        threshold: float | None = None,
        groups: int | None = None,
        ordered: bool | None = None,
        min_size: int | None = None,
        seed: int = 0,
        ax: Axes | None = None,
    ) -> Axes:
        """Merge a feature, and draw the class shares and size of each level within its group.

        Parameters
        ----------
        feature : label or joint
        target, threshold, groups, ordered, min_size, seed
            As for ``merge``.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("pqpq") * 20})
        >>> ax = df.catassoc.plot.groups("x", target="y")
        """
        source = self._accessor._open_one(feature, target)
        [merged] = merge_features(source, MergeRule(threshold, groups, ordered, min_size, seed))
        table = merged.table
        classes = source.codebook(source.target).levels[table.classes]
        counts = pd.DataFrame(table.mass, merged.levels, classes)
        labels, sizes = merged.categorical(merged.groups), table.effective_sizes
        # Numbers and ordered levels keep their order; the alphabet's says nothing.
        if not (ordered or table.ordered) and any(isinstance(level, str) for level in counts.index):
            largest = np.argsort(-sizes, kind="stable")
            counts, labels, sizes = counts.iloc[largest], labels[largest], sizes[largest]
        return _plot().groups(counts, labels, sizes=sizes, ax=ax)

    def merge_path(
        self,
        feature: Any,
        *,
        target: Any,
        thresholds: Iterable[float] | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw association and reliability against the number of groups.

        Parameters
        ----------
        feature, target, thresholds
            As for ``merge_path``.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabbcccc") * 9, "y": list("ppqqpppq") * 9})
        >>> ax = df.catassoc.plot.merge_path("x", target="y")
        """
        path = self._accessor.merge_path(feature, target=target, thresholds=thresholds)
        title = f"Merging {level_text(getattr(feature, 'name', feature))}"
        name = _target_name(target)
        return _plot().merge_path(
            path, title=title if name is None else f"{title} for {level_text(name)}", ax=ax
        )


def _target_name(target: Any) -> Any:
    """A target's label or its own name; None for an array or for several."""
    if is_label(target):
        return name_of(target)
    return getattr(target, "name", None) if is_one_target(target) else None


def _score_of_each(order: Any, features: pd.Index) -> Any:
    if isinstance(order, pd.Series | dict):
        aligned = pd.Series(order).reindex(features)
        if aligned.isna().any():
            raise ValueError(
                f"order has no score for {listing(features[aligned.isna()])}. Index it by "
                "feature, or pass an array in the order of the columns."
            )
        order = aligned
    scores = np.asarray(order).ravel()
    if len(scores) != len(features) or scores.dtype.kind not in "biuf":
        raise ValueError(f"order must hold one number for each of the {len(features):,} features.")
    return scores.astype(float)
