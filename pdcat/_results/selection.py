"""The outcome of a forward search, to apply to new rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdcat._errors import warn
from pdcat._formats import views
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import UNSEEN, Array, Link
from pdcat._levels.state import State, codebook_from, codebook_state
from pdcat._levels.text import level_text
from pdcat._levels.values import index_of
from pdcat._results.io import Saveable, layers_from, layers_state
from pdcat._results.recoder import Stage, recode, with_columns
from pdcat._results.tables import group_table, members_of
from pdcat._selection.search import Search
from pdcat._sources.dispatch import is_sparse, map_rows
from pdcat._sources.matrix import Matrix, MatrixLayout
from pdcat._sources.source import Tally
from pdcat._stats.measures import trade_off
from pdcat._stats.tables import Tables

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEP_COLUMNS = ["feature", "levels", "groups", "tau", "lam", "gini_reliability", "tau_held_out"]


class Selection(Saveable):
    """The columns that ``df.catassoc.forward_select`` chose, merged into one variable.

    The variable's groups are called segments. A missing value is a level like any other. A row
    with a level that the fit never saw keeps the prediction of the steps before that one.

    Attributes
    ----------
    stop_reason : str
        Why the search ended.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"x": list("aabb") * 10, "z": list("uvuv") * 10, "y": list("pqrr") * 10})
    >>> selection = df.catassoc.forward_select(target="y")
    >>> selection.selected
    ['x', 'z']
    >>> selection.stop_reason
    'no candidates are left'
    """

    def __init__(
        self,
        steps: Sequence[Step],
        classes: pd.Index,
        prior: Array,
        stop_reason: str,
        layout: MatrixLayout | None,
    ):
        self._steps, self._classes, self._prior = list(steps), classes, prior
        self.stop_reason, self._layout = stop_reason, layout

    @property
    def selected(self) -> list[Hashable]:
        """The chosen features, in the order of their choice."""
        return [step.book.name for step in self._steps]

    @property
    def steps(self) -> pd.DataFrame:
        """A row for each step.

        `levels` counts the joint of the segments so far with the `feature`, and `groups` the
        segments that it was merged into. `tau`, `lam` and `gini_reliability` are theirs on the
        fitted rows. `tau_held_out` is NaN with ``folds=None``.
        """
        index = pd.RangeIndex(1, len(self._steps) + 1, name="step")
        table = pd.DataFrame([step.row() for step in self._steps], index, _STEP_COLUMNS)
        return table.astype(
            dict.fromkeys(_STEP_COLUMNS[1:3], int) | dict.fromkeys(_STEP_COLUMNS[3:], float)
        )

    def transform(self, df: Any, name: Hashable = "segment") -> Any:
        """Return a copy of a frame with each row's segment in a new Categorical column.

        A row with an unseen level has no segment: it gets a missing value, with one warning.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix
            Of a matrix, only the selected columns come back.
        name : label
            The new column. It must not exist yet.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.forward_select(target="y").transform(df.head(3))
           x  y segment
        0  a  p      S1
        1  b  p      S1
        2  c  q      S2
        """
        return map_rows(self._as_frame(df), partial(self._transform, name=name))

    def _transform(self, frame: pd.DataFrame, name: Hashable) -> pd.DataFrame:
        segments, strays = np.zeros(len(frame), np.int8), []
        for recoded in recode(self._stages, frame):
            segments = recoded.groups
            strays += [recoded.examples()] if recoded.is_new.any() else []
        labels = self._steps[-1].labels if self._steps else segment_labels(1)
        new = {name: pd.Categorical.from_codes(segments, labels)}
        result = with_columns(frame, new, may_replace=(), way_out="pass another name=")
        if strays:
            warn(
                f"Unseen levels or combinations have no segment: {'; '.join(strays)}. "
                "predict_proba still predicts those rows, from the earlier steps."
            )
        return result

    def predict_proba(self, df: Any) -> Any:
        """Predict each row's class shares.

        They are the shares of its segment, shrunk as far as held-out rows call for. An unseen
        level leaves the row's prediction as the earlier steps had it.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix

        Returns
        -------
        DataFrame
            The rows of `df`, with a column for each class.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> selection = df.catassoc.forward_select(target="y")
        >>> selection.predict_proba(pd.DataFrame({"x": ["a", "new"]})).round(2)
        y     p     q
        0  1.00  0.00
        1  0.67  0.33
        """
        return map_rows(self._as_frame(df), self._predict_proba)

    def _predict_proba(self, frame: pd.DataFrame) -> pd.DataFrame:
        known, place = self._prior[None], np.zeros(len(frame), np.intp)
        changes = []
        for step, recoded in zip(self._steps, recode(self._stages, frame), strict=True):
            segments = recoded.groups.astype(np.intp)
            place = np.where(segments == UNSEEN, place, segments + len(known))
            known = np.vstack([known, step.shares])
            changes += recoded.changed_types()
        if changes:
            warn(f"No level matches: {'; '.join(changes)}. Convert the data as it was for the fit.")
        return pd.DataFrame(known[place], frame.index, self._classes)

    def predict(self, df: Any) -> Any:
        """Predict each row's likeliest class.

        Parameters
        ----------
        df : pandas or Dask DataFrame, or sparse matrix

        Returns
        -------
        Series

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.forward_select(target="y").predict(df.head(3)).tolist()
        ['p', 'p', 'q']
        """
        return map_rows(self._as_frame(df), self._predict)

    def _predict(self, frame: pd.DataFrame) -> pd.Series:
        likeliest = self._predict_proba(frame).to_numpy().argmax(axis=1)
        return pd.Series(self._classes[likeliest], frame.index, name=self._classes.name)

    def table(self, step: int = -1) -> pd.DataFrame:
        """Each segment's levels, rows and counted class shares after a step.

        Parameters
        ----------
        step : int
            A position in `selected`: 0 is the first step, -1 the last.

        Returns
        -------
        DataFrame
            Laid out as :meth:`Grouping.table`. After the first step, `levels` holds pairs of a
            segment of the step before and a level of this step's feature.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 9, "z": list("uvuv") * 9, "y": list("pqrr") * 9})
        >>> df.catassoc.forward_select(target="y").table()
                             levels  rows    p    q    r
        segment
        S1                [(S1, u)]     9  1.0  0.0  0.0
        S2                [(S1, v)]     9  0.0  1.0  0.0
        S3       [(S2, u), (S2, v)]    18  0.0  0.0  1.0
        """
        count = len(self._steps)
        if not count:
            raise IndexError(f"Nothing was selected, so there is no table: {self.stop_reason}.")
        if not isinstance(step, int | np.integer) or not -count <= step < count:
            raise IndexError(f"step must be a position from {-count} to {count - 1}; got {step!r}.")
        chosen, earlier = self._steps[step], self._steps[:step]
        members = chosen.members(earlier[-1].labels if earlier else None)
        index = pd.Index(chosen.labels, name="segment")
        return group_table(chosen.tally, index, members, self._classes)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw association, fitted and held out, and reliability at each step.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> ax = df.catassoc.forward_select(target="y").plot()
        """
        from pdcat import plot

        return plot.selection(self.steps, title=self._title, ax=ax)

    def __repr__(self) -> str:
        return views.as_text(self._title, self.steps, f"Stopped: {self.stop_reason}.")

    def _repr_html_(self) -> str:
        details = []
        if self._steps:
            table = self.table()
            details.append(("Segments", table.assign(levels=table["levels"].map(len))))
        return views.as_html(self._title, self.steps, f"Stopped: {self.stop_reason}.", details)

    @property
    def _title(self) -> str:
        return f"Selection for {level_text(self._classes.name)}"

    def _as_frame(self, data: Any) -> Any:
        return self._layout.frame(data) if self._layout is not None and is_sparse(data) else data

    @property
    def _stages(self) -> list[Stage]:
        return [Stage(step.book, step.link) for step in self._steps]

    def _state(self) -> State:
        return {
            "target": self._classes.name,
            "classes": self._classes.tolist(),
            "prior": self._prior.tolist(),
            "stop_reason": self.stop_reason,
            "matrix": None if self._layout is None else self._layout._asdict(),
            "steps": [step.state() for step in self._steps],
        }

    def _restore(self, state: State) -> None:
        self._steps = [Step.from_state(step) for step in state["steps"]]
        self._classes = index_of(state["classes"], state["target"])
        self._prior, self.stop_reason = np.array(state["prior"]), state["stop_reason"]
        self._layout = None if state["matrix"] is None else MatrixLayout(**state["matrix"])


@dataclass(frozen=True, eq=False)
class Step:
    """A feature, the segments that it leads to, and the class shares that they predict."""

    book: AnyCodebook
    link: Link
    seen: Array  # which of the link's pairs had rows
    shares: Array  # segments × classes
    tally: Tally  # layers × segments × classes
    tau_held_out: float

    @property
    def labels(self) -> list[str]:
        """The names of the segments."""
        return segment_labels(len(self.shares))

    def row(self) -> dict[str, Any]:
        """The step's row in ``Selection.steps``."""
        measures = trade_off(Tables.of_tally(Tally(self.tally.layers[:, None])))
        return {
            "feature": self.book.name,
            "levels": int(self.seen.sum()),
            "groups": len(self.shares),
            **{name: values[0] for name, values in measures.items()},
            "tau_held_out": self.tau_held_out,
        }

    def members(self, earlier: list[str] | None) -> list[list[Any]]:
        """Each segment's levels; after the first step, its (earlier segment, level) pairs."""
        segments, codes = np.divmod(self.link.keys[self.seen], self.link.levels)
        items = self.book.levels[codes].tolist()
        if earlier is not None:
            items = [
                (earlier[segment], item) for segment, item in zip(segments, items, strict=True)
            ]
        return members_of(self.link.groups[self.seen], items, len(self.shares))

    def state(self) -> State:
        """The step as plain values."""
        segments, codes = np.divmod(self.link.keys, self.link.levels)
        return {
            "variable": codebook_state(self.book),
            "from_segment": segments.tolist(),
            "level": codes.tolist(),
            "to_segment": self.link.groups.tolist(),
            "seen": self.seen.astype(int).tolist(),
            "shares": self.shares.tolist(),
            "tau_held_out": self.tau_held_out,
            **layers_state(self.tally.layers),
        }

    @classmethod
    def from_state(cls, state: State) -> Step:
        """Undo `state`."""
        book = codebook_from(state["variable"])
        keys = np.array(state["from_segment"]) * len(book) + state["level"]
        link = Link(len(book), keys, np.array(state["to_segment"]))
        seen, shares = np.array(state["seen"], bool), np.array(state["shares"])
        return cls(book, link, seen, shares, Tally(layers_from(state)), state["tau_held_out"])


def segment_labels(count: int) -> list[str]:
    """Names that sort in the order of the segments."""
    return [f"S{number:0{len(str(count))}}" for number in range(1, count + 1)]


def selection_of(search: Search, data: Any) -> Selection:
    """Keep what a finished search found on all the rows."""
    source, steps = search.source, []
    for trial, held_out in zip(search.taken, search.tau_held_out().tolist(), strict=True):
        chain, book = trial.chains[0], source.codebook(trial.variable)
        link = chain.context.path[-1][1]
        steps.append(Step(book, link, trial.seen, chain.shares.T, Tally(trial.layers), held_out))
    target = source.codebook(source.target)
    classes = index_of(target.levels[search.overall.classes].tolist(), target.name)
    columns = [part.name for step in steps for part in step.book.parts]
    layout = data.layout(columns) if isinstance(data, Matrix) else None
    return Selection(steps, classes, search.overall.prior, search.stop_reason, layout)
