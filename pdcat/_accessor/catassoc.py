"""The accessor itself, and the function that makes one."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, Literal

import pandas as pd

from pdcat._accessor.base import Reader, as_public_calls, spell_out_parameters
from pdcat._accessor.exploring import Exploring
from pdcat._accessor.fitting import Fitting
from pdcat._accessor.measuring import Measuring
from pdcat._accessor.past_merge import RememberedMerge
from pdcat._accessor.plots import Plots
from pdcat._formats.page import Report
from pdcat._levels.bins import Bins
from pdcat._merging.rule import ALPHA, MergeRule
from pdcat._report.builder import make_report
from pdcat._results.grouping import merged_frame
from pdcat._sources.opening import as_dataset
from pdcat._sources.request import Options, read_features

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
@as_public_calls
class CatAssoc(Measuring, Exploring, Fitting):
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
        return CatAssoc(self._data, Options(*options, progress, self._options.merges))

    def report(self, target: Any = None, *, progress: bool | None = None) -> Report:
        """A first look at the table, as one page of sentences, pictures and lines of code.

        It says what is wrong with the table, which columns tell about the target and how,
        what each adds to the others, which levels are alike, and which columns repeat each other.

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
        return make_report(self._data, target, self._options, self.fit_merge, self.fit_effects)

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
        max_groups: int | Mapping[Any, int] | None = None,
        trend: str | Mapping[Any, str | None] | None = None,
        event: Any = None,
        alpha: float = ALPHA,
        progress: bool | None = None,
    ) -> CatAssoc:
        """Merge, and return the accessor on the merged frame, with the same options.

        The groups have seen the target, and the new accessor remembers that. Against the same
        target, :meth:`summary` gives a merged column the `p_value` of its original levels, and a
        `tau_held_out` for which the merge is repeated without the held-out rows. Both are NaN for
        a joint that has such a column, with `given`, after a second merge of it, or under other
        weights or newly set clusters. So are its bounds in :meth:`inference` and :meth:`compare`,
        and the held-out tau of a merge path, selection, segmentation or effects that use it:
        evaluate those on new rows. :attr:`frame` does not carry this memory.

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
        rule = MergeRule.of(locals())
        self._data.rows_for("with_merged")
        features = None if features is None else read_features(features)
        grouping, missing = self._fit_merge(features, target, rule, suffix), self._options.missing
        if isinstance(missing, Mapping) and suffix is None:  # the groups have replaced those cells
            missing = {c: marks for c, marks in missing.items() if c not in grouping.features}
        before = Reader(self.frame.copy(deep=False), self._options)  # the caller's may yet change
        merges = *self._options.merges, RememberedMerge(before, features, target, rule, grouping)
        options = replace(self._options, missing=missing, merges=merges)
        return CatAssoc(merged_frame(grouping, self._data), options)

    @property
    def frame(self) -> Any:
        """The data itself, as at the end of a chain of :meth:`with_merged`."""
        return self._data.rows_for("frame")

    @property
    def plot(self) -> Plots:
        """The plots, such as `ranking`, `mosaic`, `groups` and `association`."""
        return Plots(self)

    def __repr__(self) -> str:
        return f"pdcat on {len(self._data.columns):,} columns. Start with one of these:\n{STARTS}"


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
    options = counts, weights, dropna, bins, missing, special, exclude, clusters, strata
    return CatAssoc(as_dataset(data, columns), Options(*options, progress))


for _accessor in (CatAssoc, Plots):
    spell_out_parameters(_accessor, lambda name: getattr(CatAssoc, name, catassoc))
