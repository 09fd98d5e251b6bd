"""The accessor's fits: merges, effects, selections and segments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from pdcat._accessor.base import Reader, as_list, check_not_target, check_one_target
from pdcat._effects.fit import fit_additive
from pdcat._errors import check_choice, check_number
from pdcat._merging.path import merge_path
from pdcat._merging.rule import ALPHA, MergeRule, without_identifiers
from pdcat._results.effects import Effects, effects_of
from pdcat._results.given_grouping import GivenGrouping
from pdcat._results.grouping import Grouping, fit_grouping, merged_frame
from pdcat._results.segmentation import Segmentation, segmentation_of
from pdcat._results.selection import Selection, selection_of
from pdcat._search.forward import forward_search
from pdcat._search.step import SelectRule
from pdcat._search.tree import SegmentRule, find_segments
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.request import EVIDENCE, Needs, name_of, read_features
from pdcat._sources.source import Source


class Fitting(Reader):
    """The methods that learn groups from a target."""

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
        max_groups: int | Mapping[Any, int] | None = None,
        trend: str | Mapping[Any, str | None] | None = None,
        event: Any = None,
        alpha: float = ALPHA,
        progress: bool | None = None,
    ) -> Any:
        """Merge the levels that tell the same of the target, and return the recoded frame.

        With neither `threshold` nor `groups`, it keeps the groups that will hold on new rows.
        Noise and tiny frames then give one group, with a warning if you named the column. An
        identifier that you did not name stays as it is. The groups have seen the target: for a
        model, fit them on the training rows alone with :meth:`fit_merge`.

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
        rule = MergeRule.of(locals())
        self._data.rows_for("merge")
        return merged_frame(self._fit_merge(features, target, rule, suffix), self._data)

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
        max_groups: int | Mapping[Any, int] | None = None,
        trend: str | Mapping[Any, str | None] | None = None,
        event: Any = None,
        alpha: float = ALPHA,
        progress: bool | None = None,
    ) -> Grouping:
        """Find the groups of :meth:`merge`, to inspect, save and apply to other rows.

        Parameters
        ----------
        features, target, threshold, groups, ordered, min_size, suffix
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
        rule = MergeRule.of(locals())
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
        rate. Up to 30 classes share each column's groups, and each has its own effects. A column
        that adds nothing to the others is dropped. An effect is not a cause.

        Parameters
        ----------
        features : label, joint or list of them, optional
            Up to 200. By default every column but the target and those that the options name.
        target : label, Series, array, function or amount
            Classes, or a :func:`pdcat.amount`. A number with over 25 values is read as one.
        max_groups : int or dict, optional
            The most groups of a column; by default 32. A dict gives it by column.
        min_size : int, float or dict, optional
            The fewest rows in a group, or below 1 its least share of the rows.
        trend : {"rising", "falling", "monotone", "peak", "valley", "auto"} or dict, optional
            How the effects of an ordered column may move. Its raw rates may move otherwise.
        event : class, optional
            Which of two classes is the event; by default that of `grouping`, or the second.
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
        >>> df = pd.DataFrame({"age": rng.uniform(20, 80, 2000)})
        >>> df["grey"] = rng.random(2000) < df["age"] / 80
        >>> df["retired"] = rng.random(2000) < np.where(df["age"] > 64, 0.9, 0.1)
        >>> df.catassoc.fit_effects(target="retired").features
        ['age']
        """
        rule = MergeRule(min_size=min_size, max_groups=max_groups, trend=trend, event=event)
        self._check_shared_rows("fit_effects")
        features, kept = self._with_kept(features, keep)
        check_one_target(target)
        check_choice("shrink", shrink, [True, False])
        needs, given = rule.needs(features), None
        if grouping is not None:
            given = GivenGrouping.of(grouping, features, rule)
            features, needs = given.variables, needs.reading_as(given.codebooks)
        check_not_target(features, target)
        source = self._open(features, target, replace(needs, numbers="always amount"))
        if given is not None:
            rule = given.suited(rule, source, self._data.columns)
        groups = None if given is None else given.groups(source)
        fit = fit_additive(source, rule, [*map(name_of, kept)], groups, shrink=shrink)
        reading = FittedTarget.of(source, self._data, self._options, rule.event)
        return effects_of(fit, given, source, reading, self._data)

    def merge_path(
        self,
        feature: Any,
        *,
        target: Any,
        thresholds: Iterable[float] | None = None,
        method: Literal["threshold", "best"] | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """See what each step of merging costs in association and gains in reliability.

        Parameters
        ----------
        feature : label or joint
        target : label, joint, Series, array or amount
        thresholds : list of float, optional
            By default 0 and each value at which groups join; of more than 100, a selection.
        method : {"threshold", "best"}, optional
            The groups of ``merge(threshold=)``, or of ``merge(groups=k)`` for each k up to 40.
            Neither is the path of the default merge. By default the first, or for an amount the
            second.
        progress
            As for :func:`pdcat.catassoc`.

        Returns
        -------
        DataFrame
            A row for each cut: any `threshold`, `groups` (special values aside), `tau`, `lam`,
            `gini_reliability`, and `tau_held_out` from merging again in each of five folds.
            That is NaN for a column that :meth:`with_merged` merged against this target.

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
        return self._merge_path(feature, target, thresholds, method)[0]

    def _merge_path(
        self, feature: Any, target: Any, thresholds: Any, method: str | None
    ) -> tuple[pd.DataFrame, Source]:
        check_choice("method", method, [None, "threshold", "best"])
        if thresholds is not None:
            if method == "best":
                raise ValueError('thresholds= goes with method="threshold" only.')
            cuts = list(thresholds) if pd.api.types.is_list_like(thresholds) else []
            if not cuts or None in cuts:
                raise ValueError(f"thresholds must be a list of numbers; got {thresholds!r}.")
            for threshold in cuts:
                check_number("Each of thresholds", threshold)
            thresholds, method = cuts, "threshold"
        source = self._open_one(feature, target, EVIDENCE.refusing_amounts(method == "threshold"))
        path = merge_path(source, thresholds, method)
        if source.has_merged([source.codebook(source.features[0])]):
            path["tau_held_out"] = float("nan")
        return path, source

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
        self._check_shared_rows("forward_select")
        needs = Needs(evidence=folds is not None).refusing_amounts(
            measure != "tau" or threshold is not None or max_gini is not None
        )
        needs = needs.with_fine_bins(features) if rule.is_default else needs
        source = self._open_to_fit(features, target, needs)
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
        self._check_shared_rows("segment")
        source = self._open_to_fit(features, target, EVIDENCE.with_fine_bins(features))
        return segmentation_of(find_segments(source, rule), self._data, self._options)

    def _fit_merge(self, features: Any, target: Any, rule: MergeRule, suffix: Any) -> Grouping:
        if suffix is not None and not (isinstance(suffix, str) and suffix):
            raise ValueError(f'suffix must be None or some text, such as "_group"; got {suffix!r}.')
        source = self._open_to_fit(features, target, rule.needs(features))
        if not self._needs.get("keeps_identifiers"):
            source = without_identifiers(source, rule)
        return fit_grouping(source, rule, self._data, self._options, suffix)

    def _with_kept(self, features: Any, keep: Any) -> tuple[Any, list[Any]]:
        """The features, with those of `keep` among them; and the latter as a list."""
        kept = as_list(keep, self._data.columns)
        if features is None:
            return None, kept
        return list(dict.fromkeys([*kept, *read_features(features)])), kept

    def _check_shared_rows(self, method: str) -> None:
        if self._options.dropna is True:
            raise ValueError(
                f"{method} cannot use dropna=True, because its candidates must share their rows. "
                'Use dropna="target", or drop the rows first with df.dropna().'
            )
