"""The accessor itself, and the function that makes one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from pdcat._accessor.fitting import Fitting
from pdcat._accessor.looking import Looking
from pdcat._accessor.measures import Measures
from pdcat._accessor.plotting import Plots
from pdcat._levels.bins import Bins
from pdcat._sources.dispatch import is_dask, is_sparse
from pdcat._sources.matrix import Matrix
from pdcat._sources.options import Options

_AS_BEFORE: Any = ...


@pd.api.extensions.register_dataframe_accessor("catassoc")
class CatAssoc(Measures, Looking, Fitting):
    """Measure, merge, select and plot the categorical columns of a frame.

    It is ``df.catassoc``, or ``pdcat.catassoc(df)``. It never changes the frame.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"x": list("abcd") * 20, "y": list("ppqq") * 20})
    >>> df.catassoc.merge("x", target="y").catassoc.tau("x", target="y")
    1.0
    """

    def __call__(
        self,
        *,
        counts: Any = _AS_BEFORE,
        weights: Any = _AS_BEFORE,
        dropna: bool | Literal["target"] = _AS_BEFORE,
        bins: Bins = _AS_BEFORE,
    ) -> CatAssoc:
        """Bind options for reading the rows. Those not given stay as they are.

        Parameters
        ----------
        counts, weights, dropna, bins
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
        given = {"counts": counts, "weights": weights, "dropna": dropna, "bins": bins}
        changes = {name: value for name, value in given.items() if value is not _AS_BEFORE}
        return CatAssoc(self._data, replace(self._options, **changes))

    @property
    def plot(self) -> Plots:
        """The plots: `phi`, `entropy`, `uc`, `association`, `groups` and `merge_path`."""
        return Plots(self)

    def __repr__(self) -> str:
        return (
            f"<pdcat accessor over {len(self._data.columns):,} columns: try .summary(target=...)>"
        )


def catassoc(
    data: Any,
    *,
    columns: Any = None,
    counts: Any = None,
    weights: Any = None,
    dropna: bool | Literal["target"] = "target",
    bins: Bins = "auto",
) -> CatAssoc:
    """Return ``data.catassoc``, in a way that type checkers see and that suits sparse matrices.

    Parameters
    ----------
    data : pandas DataFrame, Dask DataFrame, or SciPy sparse matrix
        A matrix is read as present or absent, and is never made dense.
    columns : list of labels, optional
        The names of a matrix's columns; by default their positions.
    counts : label, Series or array, optional
        Frequencies: the results are those of repeating each row so many times.
    weights : label, Series or array, optional
        Survey weights. Multiplying them by a constant changes nothing.
    dropna : "target", True or False
        ``"target"`` leaves out the rows without a target, and makes missing a level of a feature.
        True leaves out both, pair by pair. False makes missing a level on both sides.
    bins : "auto", int, None or dict
        A number or date column with over 25 distinct values is cut into 20 quantile bins, or
        this many; None never cuts. A dict gives a number, edges or None for some columns.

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
    if is_sparse(data):
        data = Matrix.of(data, columns)
    elif not (isinstance(data, pd.DataFrame) or is_dask(data)):
        raise TypeError(
            "data must be a pandas or Dask DataFrame or a SciPy sparse matrix; got "
            f"{type(data).__name__}. Convert it first, as with pd.DataFrame(data)."
        )
    elif columns is not None:
        raise TypeError("columns names the columns of a sparse matrix; a frame has its own.")
    return CatAssoc(data, Options(counts, weights, dropna, bins))
