"""Methods that merge levels and select columns."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from pdcat._accessor.reader import Reader
from pdcat._errors import check_number
from pdcat._merging.path import merge_path
from pdcat._merging.rule import MergeRule
from pdcat._merging.table import check_varies
from pdcat._results.fitting import count_tables, fit_grouping, selection_of
from pdcat._results.grouping import Grouping
from pdcat._results.selection import Selection
from pdcat._selection.forward import forward_search
from pdcat._selection.rule import SelectRule
from pdcat._sources.naming import name_of, read_features


class Fitting(Reader):
    """Merging and selection."""

    def merge(
        self,
        features: Any = None,
        *,
        target: Any,
        threshold: float | None = None,
        groups: int | None = None,
        ordered: bool | None = None,
        min_size: int | None = None,
        suffix: str | None = None,
        seed: int = 0,
    ) -> Any:
        """Merge the levels that tell the same of the target, and return the recoded frame.

        With neither `threshold` nor `groups`, held-out rows choose the groups. Noise, identifiers
        and tiny frames then give one group, with a warning. The groups have seen the target: for
        a model, fit them on the training rows alone with :meth:`fit_merge`.

        Parameters
        ----------
        features : label, joint or list of them, optional
            Each is merged on its own; a joint adds a column. By default every column but the
            target and the weights.
        target : label, joint, Series or array
        threshold : float, optional
            The published rule: phi is at most this for every two levels in a group, and no two
            groups could join. It takes up to 20,000 distinct profiles of class shares.
        groups : int, optional
            The number of groups, chosen to keep the most tau. A feature with fewer levels keeps
            them all.
        ordered : bool, optional
            Whether only neighbours may merge; missing may join any group. By default true of
            ordered Categoricals and binned columns.
        min_size : int, optional
            The fewest rows in a group. It overrules `threshold`.
        suffix : str, optional
            Keep the features, and add their groups beside them with this ending to their names.
        seed : int
            Draws the folds.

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
        rule = MergeRule(threshold, groups, ordered, min_size, seed)
        return self._fit_merge(features, target, rule, suffix).transform(self._data)

    def fit_merge(
        self,
        features: Any = None,
        *,
        target: Any,
        threshold: float | None = None,
        groups: int | None = None,
        ordered: bool | None = None,
        min_size: int | None = None,
        suffix: str | None = None,
        seed: int = 0,
    ) -> Grouping:
        """Find the groups of :meth:`merge`, to inspect, save and apply to other rows.

        Parameters
        ----------
        features, target, threshold, groups, ordered, min_size, suffix, seed
            As for :meth:`merge`.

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
        rule = MergeRule(threshold, groups, ordered, min_size, seed)
        return self._fit_merge(features, target, rule, suffix)

    def _fit_merge(self, features: Any, target: Any, rule: MergeRule, suffix: Any) -> Grouping:
        if suffix is not None and not (isinstance(suffix, str) and suffix):
            raise ValueError(f'suffix must be None or some text, such as "_group"; got {suffix!r}.')
        return fit_grouping(self._open_to_fit(features, target), rule, self._options, suffix)

    def merge_path(
        self, feature: Any, *, target: Any, thresholds: Iterable[float] | None = None
    ) -> pd.DataFrame:
        """See what merging at each threshold costs in association and gains in reliability.

        Parameters
        ----------
        feature : label or joint
        target : label, joint, Series or array
        thresholds : list of float, optional
            By default 0 and each value at which groups join; of more than 100, a selection.

        Returns
        -------
        DataFrame
            A row for each cut: `threshold`, `groups`, `tau`, `lam`, `gini_reliability`, and
            `tau_held_out` from merging again, into as many groups, in each of five folds.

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
        if thresholds is not None:
            cuts = list(thresholds) if pd.api.types.is_list_like(thresholds) else []
            if not cuts or None in cuts:
                raise ValueError(f"thresholds must be a list of numbers; got {thresholds!r}.")
            for threshold in cuts:
                check_number("Each of thresholds", threshold)
            thresholds = cuts
        source = self._open_one(feature, target)
        [(_, table)] = count_tables(source)
        check_varies(table, source.codebook(source.target))
        return merge_path(table, thresholds)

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
    ) -> Selection:
        """Choose the few columns that predict the target, and merge them into one variable.

        Each step joins the best candidate to the merged variable so far, and merges the joint.
        Identifiers and twins of chosen columns are never chosen. Before it stops for lack of gain,
        the search tries the pairs of up to 64 columns of up to 32 levels.

        Parameters
        ----------
        features : label, joint or list of them, optional
            The candidates; by default every column but the target and the weights.
        target : label, joint, Series or array
        measure : {"tau", "lam", "theils_u"}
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
        progress : bool, optional
            Show a progress bar; by default, once the search has taken two seconds.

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
            measure, threshold, merge, max_features, max_groups, max_gini, folds, seed
        )
        if self._options.dropna is True:
            raise ValueError(
                "forward_select cannot use dropna=True, because its candidates must share their "
                'rows. Use dropna="target", or drop the rows first with df.dropna().'
            )
        kept = _as_list(keep, self._data.columns)
        if features is not None:
            features = list(dict.fromkeys([*kept, *read_features(features)]))
        source = self._open_to_fit(features, target)
        search = forward_search(source, rule, [name_of(feature) for feature in kept], progress)
        return selection_of(search, self._data)


def _as_list(keep: Any, columns: pd.Index) -> list[Any]:
    """A tuple is several labels, unless it is itself a label."""
    if keep is None or (isinstance(keep, tuple) and keep not in columns.tolist()):
        keep = list(keep or ())
    return list(dict.fromkeys(read_features(keep)))
