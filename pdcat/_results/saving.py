"""Results as plain lists and dicts, in saved files and in pickles."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from pdcat._formats import document
from pdcat._formats.migrations import VERSION, check_version, migrated, migrated_json
from pdcat._levels.codebook import State
from pdcat._stats.tally import POWERS, Tally

# The name of each sum in a file.
_SUMS = {name: name for name in POWERS} | {"mass": "counts", "squares": "squared_weights"}
_KINDS: dict[str, type[Saveable]] = {}  # that a file may hold


class Saveable(ABC):
    """A result that files and pickles both hold in the versioned format."""

    def __init_subclass__(cls, saved: bool = False):
        if saved:
            _KINDS[cls.__name__] = cls

    @abstractmethod
    def _state(self) -> State: ...

    @abstractmethod
    def _restore(self, state: State) -> None: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, which :func:`pdcat.load` reads in this and later releases.

        The file is replaced in one step, so a failure leaves the earlier one whole. It keeps its
        permissions.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import pandas as pd, pathlib, pdcat, tempfile
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "groups.json")
        ...     df.catassoc.fit_merge("x", target="y").save(path)
        ...     pdcat.load(path).mapping("x").tolist()
        ['a | b', 'a | b', 'c']
        """
        document.write(path, type(self).__name__, self._state())

    def __getstate__(self) -> State:
        return {"version": VERSION, "content": self._state()}

    def __setstate__(self, pickled: State) -> None:
        check_version(pickled["version"], "This pickle")
        self._restore(migrated(type(self).__name__, pickled["version"], pickled["content"]))


def tally_state(tally: Tally) -> State:
    """A tally, with whole numbers where the rows were not weighted."""
    kind = float if tally.weighted else np.int64
    return {
        saved: tally[name].astype(kind).tolist() for name, saved in _SUMS.items() if name in tally
    }


def tally_from(state: State) -> Tally:
    """Undo `tally_state`."""
    return Tally(
        {name: np.array(state[saved], float) for name, saved in _SUMS.items() if saved in state}
    )


def load(path: str | os.PathLike[str]) -> Any:
    """Read what a result's ``save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Grouping, Selection, Segmentation or Effects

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
    kind, version, content = document.read(path, _KINDS)
    result = object.__new__(_KINDS[kind])
    try:
        result._restore(migrated_json(kind, version, content))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # The checksum does not cover the version, and another program may have written it.
        raise ValueError(
            f"{os.fspath(path)!r} is damaged or was edited: it does not hold a {kind} of format "
            f"version {version} ({error!r}). Restore it or save it again."
        ) from error
    return result
