"""Results as plain lists and dicts: the content of saved files and of pickles."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from pdcat._formats import document
from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.codes import Array
from pdcat._levels.values import index_of

State = dict[str, Any]

_LAYERS = ("counts", "squared_weights", "rows")


class Saveable(ABC):
    """A result that files and pickles both hold in the versioned format."""

    @abstractmethod
    def _state(self) -> State: ...

    @abstractmethod
    def _restore(self, state: State) -> None: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, which :func:`pdcat.load` reads in this and later releases.

        The file is replaced in one step, so a failure leaves the earlier one whole.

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
        return {"version": document.VERSION, "content": self._state()}

    def __setstate__(self, pickled: State) -> None:
        document.check_version(pickled["version"], "This pickle")
        self._restore(pickled["content"])


def codebook_state(book: AnyCodebook) -> State:
    """A variable's levels, bins or combinations."""
    state: State = {"name": book.name, "missing": book.missing}
    if isinstance(book, JointCodebook):
        parts = [codebook_state(part) for part in book.parts]
        return state | {"parts": parts, "combinations": book.combinations.tolist()}
    if book.binned:
        return state | {"edges": book.values.left[:1].tolist() + book.values.right.tolist()}
    return state | {
        "ordered": book.ordered,
        "presence": book.presence,
        "levels": book.values.tolist(),
    }


def codebook_from(state: State) -> Any:
    """Undo `codebook_state`."""
    name, missing = state["name"], state["missing"]
    if "parts" in state:
        parts = tuple(codebook_from(part) for part in state["parts"])
        return JointCodebook(name, parts, np.array(state["combinations"], np.intp), missing)
    if "edges" in state:
        bins = pd.IntervalIndex.from_breaks(state["edges"])
        return Codebook(name, bins, missing, ordered=True, binned=True)
    values = index_of(state["levels"])
    return Codebook(name, values, missing, state["ordered"], presence=state["presence"])


def layers_state(layers: Array) -> State:
    """A tally, with whole numbers where the rows were not weighted."""
    return dict(
        zip(
            _LAYERS,
            (layers.astype(np.int64) if len(layers) == 1 else layers).tolist(),
            strict=False,
        )
    )


def layers_from(state: State) -> Array:
    """Undo `layers_state`."""
    return np.array([state[name] for name in _LAYERS if name in state], float)
