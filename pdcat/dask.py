"""Importing this module registers ``ddf.catassoc`` on Dask DataFrames.

It has the methods of ``df.catassoc``. Results that are tables or fits are computed at once;
results that have a row for each input row stay lazy.

Examples
--------
>>> import dask.dataframe as dd, pandas as pd, pdcat.dask
>>> df = pd.DataFrame({"x": list("abcd") * 5, "y": list("ppqq") * 5})
>>> dd.from_pandas(df, npartitions=3).catassoc.tau("x", target="y")
1.0
"""

from pdcat._accessor.catassoc import CatAssoc
from pdcat._errors import require

require("dask.dataframe", package="dask[dataframe]", extra="dask")

from dask.dataframe.extensions import register_dataframe_accessor  # noqa: E402

__all__: list[str] = []

register_dataframe_accessor("catassoc")(CatAssoc)
