"""``df.catassoc.plot``: compute a result, and hand it to :mod:`pdcat.plot`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from pdcat._accessor.base import as_public_calls, check_one_feature
from pdcat._errors import check_choice, check_number, check_whole, listing
from pdcat._explore import intervals, ranking, summary
from pdcat._explore.cautions import (
    CONFIDENCE,
    effective_sizes,
    has_few_rows_a_level,
    may_be_chance,
    owes_most_to_gaps,
    plot_labels,
)
from pdcat._explore.crosstab import Crosstab
from pdcat._explore.pairs import DEFAULT_THRESHOLD, Dendrogram, check_cut, open_pairs
from pdcat._levels.text import level_text
from pdcat._merging.count_table import count_tables
from pdcat._merging.rule import ALPHA, MergeRule
from pdcat._merging.threshold import Linkage
from pdcat._results.group_tables import means_table, plotted_classes
from pdcat._results.grouping import Grouping
from pdcat._results.merged_feature import merge_features
from pdcat._sources.batches import each_batch, measure_all
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.request import (
    CLASSES_ONLY,
    ERRORS,
    EVIDENCE,
    EachOther,
    Everything,
    is_label,
    is_one_target,
    names_one,
)
from pdcat._stats import association as measures
from pdcat._stats.inference import WITH_ERRORS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SYMMETRIC = ("mutual_info", "cramers_v")
PAIRWISE = ("tau", "lam", "gini_reliability", "uc", "theils_u", *SYMMETRIC)


def _plot() -> ModuleType:
    """Seaborn takes a second to import, so it waits for the first plot."""
    from pdcat import plot

    return plot


def _check_side(subject: str, count: int, advice: str) -> None:
    from pdcat.plot._matrices import check_side

    check_side(subject, count, advice)


@as_public_calls
class Plots:
    """Each plot takes ``ax=``, returns the Axes, and never shows or closes a figure."""

    def __init__(self, accessor: Any):  # a CatAssoc, which imports this module
        self._accessor, self._options = accessor, accessor._options

    def __repr__(self) -> str:
        plots = [name for name in vars(Plots) if not name.startswith("_")]
        lines = (
            f"  .{name:<12} {(getattr(self, name).__doc__ or ' ').splitlines()[0]}"
            for name in plots
        )
        return "\n".join(["The plots of pdcat:", *lines])

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        """Refuse, and list the plots."""
        raise TypeError(f"Name a plot, as in df.catassoc.plot.ranking(target=...). {self!r}")

    def phi(
        self, feature: Any, *, target: Any, threshold: float | None = None, ax: Axes | None = None
    ) -> Axes:
        """Draw the phi matrix as a heatmap, with similar levels side by side.

        Parameters
        ----------
        feature : label or joint
            With up to 4,000 levels.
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
        source = self._accessor._open_one(feature, target, CLASSES_ONLY)
        source.family.check_classes("plot.phi", "Use plot.groups to see each level's mean.")
        [(codebook, table)] = count_tables(source)
        _check_side(
            repr(codebook.name), len(table), "Draw plot.groups, or merge the rare levels first"
        )
        levels = codebook.levels[table.codes]
        matrix = pd.DataFrame(measures.phi(table.mass), levels, levels, copy=False)
        groups = None if threshold is None else Linkage.of(table).cut(threshold)
        name = source.target_title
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
        """Draw the entropy of each feature: as bars, or beyond 40 features as a curve.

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
        source = self._accessor._open(features, None)
        scores = pd.Series(measure_all(source, measures.entropy)[:, 0], source.feature_names)
        key = scores.to_numpy() if order is None else _score_of_each(order, scores.index)
        name = None if order is None else getattr(order, "name", None) or "the given score"
        ranked = scores.iloc[np.argsort(-key, kind="stable")[:top]]
        return _plot().entropy(
            ranked, cutoff=cutoff, order_name=name, notes=plot_labels(source), ax=ax
        )

    def uc(
        self,
        features: Any = None,
        *,
        target: Any,
        top: int | None = None,
        cutoff: float | None = None,
        per_label: bool = False,
        ax: Axes | None = None,
        by: str = "uc",
    ) -> Axes:
        """Draw the uncertainty coefficient, or another score, of each feature, best first.

        Parameters
        ----------
        features, target, top, by
            As for :meth:`~pdcat.CatAssoc.rank`.
        cutoff : int or float, optional
            An int marks that many features, a float marks that score.
        per_label : bool
            Score each label against the rest; more than six make a heatmap. Two classes share
            their scores.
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
        rule, multilabel = ranking.RankRule(by), not is_one_target(target)
        if per_label:
            check_choice("by", by, measures.ASSOCIATIONS)
        source = self._accessor._open_labelled(
            features, target, rule.needs.refusing_amounts(per_label)
        )
        scores = ranking.label_scores(source, by, multilabel=multilabel) if per_label else None
        if scores is None or (scores.shape[1] == 2 and not multilabel):
            scores = replace(rule, top=top).apply(source, multilabel=multilabel)
        name, notes = None if multilabel else source.target_title, plot_labels(source)
        return _plot().uc(
            scores, cutoff=cutoff, top=top, target=name, measure=by, notes=notes, ax=ax
        )

    def ranking(
        self,
        features: Any = None,
        *,
        target: Any,
        measure: str = "tau",
        top: int | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw which features tell most about the target, with 95% intervals.

        A ranking by tau follows held-out rows, so identifiers and many-levelled noise do not lead.

        Parameters
        ----------
        features, target
            As for :meth:`~pdcat.CatAssoc.summary`.
        measure : {"tau", "lam", "uc", "theils_u"}
        top : int, optional
            How many features to draw. By default, up to 40.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabbc"), "z": list("uvuvu"), "y": list("ppqqq")})
        >>> ax = df.catassoc(counts=pd.Series([9, 7, 8, 6, 5])).plot.ranking(target="y")
        """
        check_choice("measure", measure, WITH_ERRORS)
        check_whole("top", top)
        source = self._accessor._open_against_one(
            features, target, ERRORS.refusing_amounts(measure != "tau")
        )
        estimates = intervals.inference(source, [measure], CONFIDENCE, named=False).droplevel(1)
        table = estimates.join(summary.summary(source)[["tau", "tau_held_out", "note"]])
        name = source.target_title
        return _plot().ranking(table, measure=measure, target=name, top=top, ax=ax)

    def mosaic(self, feature: Any, *, target: Any, ax: Axes | None = None) -> Axes:
        """Draw the cross-table as tiles whose areas are its counts, shaded by their residuals.

        Parameters
        ----------
        feature, target
            As for ``crosstab``. Beyond 40 levels or 12 classes the rarest are pooled.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaaabbbb") * 5, "y": list("pppqpqqq") * 5})
        >>> ax = df.catassoc.plot.mosaic("x", target="y")
        """
        source = self._accessor._open_one(feature, target, EVIDENCE.refusing_amounts())
        source.family.check_classes("A mosaic", "Use plot.groups to see each level's mean.")
        table = Crosstab.of(source).titled(source.target_title)
        return _plot().mosaic(table.frame("counts"), table.frame("residuals"), ax=ax)

    def map(
        self, feature: Any, *, target: Any, grouping: Grouping | None = None, ax: Axes | None = None
    ) -> Axes:
        """Draw which levels go with which classes, as a correspondence map.

        Levels are points, sized by their rows, and classes are arrows. Near points have like class
        shares, and a point that lies far along an arrow has much of that class.

        Parameters
        ----------
        feature : label or joint
        target : label, joint, function, Series or array
            With three classes or more.
        grouping : Grouping, optional
            Colour the points by their groups in it.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aaabbbcccddd") * 9, "y": list("ppqqqrrrppqr") * 9})
        >>> ax = df.catassoc.plot.map("x", target="y")
        """
        needs, merged = CLASSES_ONLY, None
        if grouping is not None:
            if not isinstance(grouping, Grouping):
                raise TypeError(f"grouping must be a Grouping; got {type(grouping).__name__}.")
            merged = grouping._feature(feature)
            needs = needs.reading_as([merged.codebook])
        source = self._accessor._open_one(feature, target, needs)
        source.family.check_classes("A map", "Use plot.groups to see each level's mean.")
        table, groups = Crosstab.of(source).titled(source.target_title), None
        if merged is not None:
            codes = merged.codebook.codes_of(source.codebook(source.features[0]))[
                table.tables.x.code
            ]
            groups = merged.categorical(np.append(merged.lookup, [merged.pool])[codes])
        return _plot().map(table.frame("counts"), rows=table.rows, groups=groups, ax=ax)

    def compare(
        self, feature: Any, *, target: Any, by: Any, measure: str = "tau", ax: Axes | None = None
    ) -> Axes:
        """Draw an association, with its 95% interval, within each value of another column.

        An estimate that chance could give, or that has under 20 rows for each level, is hollow.
        Of more than 40 values, those with the most rows are drawn.

        Parameters
        ----------
        feature : label or joint
        target, by, measure
            As for :meth:`~pdcat.CatAssoc.compare`.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 2, "y": list("pq") * 4})
        >>> df["year"], df["n"] = [1] * 4 + [2] * 4, [90, 10, 10, 90, 70, 30, 30, 70]
        >>> ax = df.catassoc(counts="n").plot.compare("x", target="y", by="year")
        """
        check_one_feature(feature)
        check_choice("measure", measure, intervals.WITH_INTERVALS)
        if by is None or not is_label(by):
            raise TypeError("by must be one column label, or a pdcat.joint of several.")
        source = self._accessor._open_against_one(
            feature, target, ERRORS.refusing_amounts(measure != "tau"), [by]
        )
        table = intervals.compare(source, measure, CONFIDENCE, named=True).droplevel(0)
        if measure in WITH_ERRORS:  # chance inflates no signed measure
            table["doubtful"] = may_be_chance(source)[: len(table)]  # dropna may drop the last
        [name], target = source.feature_names, source.target_title
        return _plot().compare(table, measure=measure, feature=name, target=target, ax=ax)

    def dendrogram(
        self,
        features: Any = None,
        *,
        n_clusters: int | None = None,
        threshold: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the tree behind ``cluster_features``, with a colour for each family of columns.

        Parameters
        ----------
        features, n_clusters, threshold
            As for ``cluster_features``. Of more than 80 columns, the first 80 to join are drawn.
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"city": list("abcd") * 20, "state": list("ppqq") * 20})
        >>> ax = df.assign(wave=[1] * 40 + [2] * 40).catassoc.plot.dendrogram()
        """
        check_cut(n_clusters, threshold)
        if n_clusters is None and threshold is None:
            threshold = DEFAULT_THRESHOLD
        source = open_pairs(self._accessor._data, features, self._accessor._options)
        tree = Dendrogram.of(source)
        clusters, notes = tree.cut(n_clusters, threshold), plot_labels(source)
        return _plot().dendrogram(
            tree.linkage, tree.names, threshold=threshold, clusters=clusters, notes=notes, ax=ax
        )

    def association(
        self, measure: str = "tau", *, features: Any = None, ax: Axes | None = None
    ) -> Axes:
        """Draw a measure for all pairs of columns, with redundant columns side by side.

        Identifiers, free text and constants come last. Their cells are hatched, as is any pair with
        fewer than 20 rows for each level of either column. A corner marks a cell that owes most to
        the feature's gaps, as when some people skip a question.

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
        check_choice("measure", measure, PAIRWISE)
        features = [features] if names_one(features) else features
        targets = Everything if features is None else features
        source = self._accessor._open(features, EachOther if measure in SYMMETRIC else targets)
        _check_side("features", len(source.features), "Name fewer, or draw plot.dendrogram")
        score = measures.MEASURES[measure]
        blocks = [
            [
                (score(t), has_few_rows_a_level(t), owes_most_to_gaps(t, source.missing[batch]))
                for t in tables
            ]
            for batch, tables in each_batch(source, source.targets.tolist())
        ]
        values, few_rows, gaps = np.concatenate(blocks, axis=2).transpose(1, 2, 0)
        matrix = pd.DataFrame(values, source.feature_names, source.feature_names)
        return _plot().association(
            matrix,
            measure=measure,
            few_rows=few_rows,
            notes=plot_labels(source),
            from_gaps=gaps,
            ax=ax,
        )

    def groups(
        self,
        feature: Any,
        *,
        target: Any,
        threshold: float | None = None,
        groups: int | None = None,
        ordered: bool | None = None,
        min_size: float | None = None,
        ax: Axes | None = None,
        max_groups: int | None = None,
        trend: str | None = None,
        event: Any = None,
        alpha: float = ALPHA,
    ) -> Axes:
        """Merge a feature, and draw the class shares or mean of each level within its group.

        Parameters
        ----------
        feature : label or joint
        target, threshold, groups, ordered, min_size, max_groups, trend, event, alpha
            As for :meth:`~pdcat.CatAssoc.merge`.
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
        check_one_feature(feature)
        rule = MergeRule.of(locals())
        source = self._accessor._open_to_fit(feature, target, rule.needs(feature))
        [merged] = merge_features(source, rule)
        table = merged.table
        if not (family := source.family).has_classes:
            means = means_table(merged.clustered, merged.levels, family)
            means["group"] = merged.categorical(merged.groups)
            means["group_mean"] = merged.scores("mean")[merged.groups]
            label = FittedTarget.of(source, self._accessor._data, self._options).mean_name
            overall = float(family.mean(table.prior))
            return _plot().means(means, label=label, overall=overall, ordered=table.ordered, ax=ax)
        classes = plotted_classes(
            source.codebook(source.target), table.classes, source.target_title
        )
        counts = pd.DataFrame(table.mass, merged.levels, classes)
        labels, sizes = merged.categorical(merged.groups), effective_sizes(source, table)
        # Numbers and ordered levels keep their order; the alphabet's says nothing.
        if not table.ordered and any(isinstance(level, str | tuple) for level in counts.index):
            largest = np.argsort(-sizes, kind="stable")
            counts, labels, sizes = counts.iloc[largest], labels[largest], sizes[largest]
        event = classes[merged.event] if len(classes) == 2 else None
        return _plot().groups(counts, labels, sizes=sizes, event=event, ax=ax)

    def merge_path(
        self,
        feature: Any,
        *,
        target: Any,
        thresholds: Iterable[float] | None = None,
        ax: Axes | None = None,
        method: str | None = None,
    ) -> Axes:
        """Draw association and reliability against the number of groups.

        Parameters
        ----------
        feature, target, thresholds, method
            As for :meth:`~pdcat.CatAssoc.merge_path`.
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
        path, source = self._accessor._merge_path(feature, target, thresholds, method)
        title = f"Merging {level_text(source.feature_names[0])}"
        if (name := source.target_title) is not None:
            title += f" for {level_text(name)}"
        return _plot().merge_path(path, title=title, ax=ax)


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
