"""Open a saved result."""

from __future__ import annotations

import os

from pdcat._formats import document
from pdcat._results.grouping import Grouping
from pdcat._results.selection import Selection


def load(path: str | os.PathLike[str]) -> Grouping | Selection:
    """Read what ``Grouping.save`` or ``Selection.save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Grouping or Selection

    Raises
    ------
    ValueError
        If the file is damaged, is not pdcat's, or comes from a later release.

    Examples
    --------
    >>> import pandas as pd, pathlib, pdcat, tempfile
    >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "selection.json")
    ...     df.catassoc.forward_select(target="y").save(path)
    ...     pdcat.load(path).selected
    ['x']
    """
    kind, content = document.read(path)
    result = Grouping.__new__(Grouping) if kind == "Grouping" else Selection.__new__(Selection)
    result._restore(content)
    return result
