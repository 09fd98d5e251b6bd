"""The outcome of a forward search, to apply to new rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdcat._formats import views
from pdcat._levels.codebook import AnyCodebook, State, codebook_from, codebook_state
from pdcat._levels.codes import UNSEEN, Array, Link, combine
from pdcat._levels.text import level_text
from pdcat._results.fitted import UNKNOWN_SCORE, Fitted
from pdcat._results.group_tables import group_table, members_of
from pdcat._results.recoder import Stage, chain_sql, recode
from pdcat._results.rules import Typical, rules_of, typical_levels, with_leading_classes
from pdcat._results.saving import tally_from, tally_state
from pdcat._results.segments import Placed, Segments, segment_labels
from pdcat._search.forward import Search
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.new_rows import NO_CLASS, Counted, count_rows
from pdcat._sources.request import Options
from pdcat._stats.association import TRADE_OFF, Measure, trade_off
from pdcat._stats.tables import Tables
from pdcat._stats.tally import Cells, Tally

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pdcat._formats.sql import Named, Writer


class Selection(Segments, saved=True):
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

    def __init__(self, steps: Sequence[Step], fitted: Fitted, stop_reason: str, measure: str):
        self._steps, self._fitted = list(steps), fitted
        self.stop_reason, self._measure = stop_reason, measure

    @property
    def selected(self) -> list[Hashable]:
        """The chosen features, in the order of their choice."""
        return [step.codebook.name for step in self._steps]

    @property
    def steps(self) -> pd.DataFrame:
        """A row for each step.

        `levels` counts the joint of the segments so far with the `feature`, and `groups` the
        segments that it was merged into. `tau`, `lam` and `gini_reliability` are theirs on the
        fitted rows, and so is the search's measure, which comes last if it is another.
        `tau_held_out` is NaN with ``folds=None``, and if ``with_merged`` merged a chosen column
        against this target. Of the measures, an amount has only tau.
        """
        index = pd.RangeIndex(1, len(self._steps) + 1, name="step")
        measures = self._fitted.reading.family.measures
        scores = [*(name for name in TRADE_OFF if name in measures), "tau_held_out", self._measure]
        columns = ["feature", "levels", "groups", *dict.fromkeys(scores)]
        rows = [step.row(self._measure, measures) for step in self._steps]
        table = pd.DataFrame(rows, index, columns)
        return table.astype(dict.fromkeys(columns[1:3], int) | dict.fromkeys(columns[3:], float))

    def table(self, step: int = -1) -> pd.DataFrame:
        """Each segment's levels, rows and counted class shares or mean after a step, and its rule.

        Parameters
        ----------
        step : int
            A position in `selected`: 0 is the first step, -1 the last.

        Returns
        -------
        DataFrame
            Laid out as :meth:`Grouping.table`. After the first step, `levels` holds pairs of a
            segment of the step before and a level of this step's feature. The last column, `rule`,
            says the same in the columns' own levels; where that would run long, it names the
            segments of the step before.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 9, "z": list("uvuv") * 9, "y": list("pqrr") * 9})
        >>> df.catassoc.forward_select(target="y").table()
                             levels  rows    p    q    r             rule
        segment
        S1                [(S1, u)]     9  1.0  0.0  0.0  x = a and z = u
        S2                [(S1, v)]     9  0.0  1.0  0.0  x = a and z = v
        S3       [(S2, u), (S2, v)]    18  0.0  0.0  1.0            x = b
        """
        count = len(self._steps)
        if not count:
            raise IndexError(f"Nothing was selected, so there is no table: {self.stop_reason}.")
        if not isinstance(step, int | np.integer) or not -count <= step < count:
            raise IndexError(f"step must be a position from {-count} to {count - 1}; got {step!r}.")
        chosen, earlier = self._steps[step], self._steps[:step]
        members = chosen.members(earlier[-1].labels if earlier else None)
        index = pd.Index(chosen.labels, name="segment")
        family = self._fitted.reading.family
        table = group_table(chosen.tally, index, members, self._fitted.classes, family)
        rules = rules_of(self._stages[: len(earlier) + 1])
        table.insert(table.shape[1], "rule", rules, allow_duplicates=True)
        return table

    def profile(self) -> pd.DataFrame:
        """Describe each segment by its rows, its class shares or mean, and what is typical of it.

        Returns
        -------
        DataFrame
            A row for each segment. Each chosen column gives the commonest levels, up to three, or
            the narrowest range, that hold 80% of the segment; and the part that they hold. Where
            that takes all its levels, it says ``any``.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 9, "z": list("uvuv") * 9, "y": list("pqrr") * 9})
        >>> df.catassoc.forward_select(target="y").profile()
                 rows    p    q    r         x         z
        segment
        S1          9  1.0  0.0  0.0  a (100%)  u (100%)
        S2          9  0.0  1.0  0.0  a (100%)  v (100%)
        S3         18  0.0  0.0  1.0  b (100%)       any
        """
        if self._fitted.overall is None:
            raise ValueError(
                "This Selection was saved with no profile. Refit it with forward_select."
            )
        index = pd.Index(self._labels, name="segment")
        table = self._fitted.outcomes(self._tally, index, self.selected)
        for step in self._steps:
            texts = [typical.text(step.codebook) for typical in step.typical or ()]
            table.insert(table.shape[1], step.codebook.name, texts, allow_duplicates=True)
        return table

    def against_unmerged(self, df: Any, target: Any = None) -> pd.DataFrame:
        """Set each step's segments beside the same columns with every combination apart.

        This is the paper's own comparison: merging gives up a little association, for far fewer
        levels and a lower E(Gini).

        Parameters
        ----------
        df : pandas or Dask DataFrame, sparse matrix or Parquet path
            The rows to measure both on. Numbers are cut into the fit's bins, and what the fit never
            saw counts as one more level.
        target : label, joint, Series, array, function or amount, optional
            By default the fit's.

        Returns
        -------
        DataFrame
            A row for each step: its `feature`, then `levels`, `tau`, `lam` and `gini_reliability`
            of the segments, each followed by the same with ``_unmerged``. An amount has no `lam`
            or `gini_reliability`.

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("aabb") * 9, "z": list("uvuv") * 9, "y": list("pqrr") * 9})
        >>> df.catassoc.forward_select(target="y").against_unmerged(df).iloc[:, :5]
             feature  levels  levels_unmerged  tau  tau_unmerged
        step
        1          x       2                2  0.6           0.6
        2          z       3                4  1.0           1.0
        """
        stages, count = self._stages, len(self._steps)
        placers = [partial(_segments_and_levels, stages[:end]) for end in range(1, count + 1)]
        data, codebooks = self._fitted.dataset(df), self._variables
        counted, _ = count_rows(placers, codebooks, self._reading, data, target, target_needed=True)
        merged = [self._measured(rows, rows.keys[:, :1]) for rows in counted]
        unmerged = [self._measured(rows, rows.keys[:, 1:]) for rows in counted]
        table = self.steps[["feature"]].copy()
        for name in (
            "levels",
            *(n for n in TRADE_OFF if n in self._fitted.reading.family.measures),
        ):
            table[name] = [row[name] for row in merged]
            table[f"{name}_unmerged"] = [row[name] for row in unmerged]
        return table

    def _measured(self, rows: Counted, keys: Array) -> dict[str, Any]:
        level, column = combine(list(keys.T))[1], rows.columns(self._fitted.codes)
        cells = Cells(rows.tally, 0 * level, level, column).where(rows.code != NO_CLASS)
        tables = Tables(cells.summed(), 1)
        measures = trade_off(tables, self._fitted.reading.family.measures)
        return {name: v[0] for name, v in {"levels": tables.x.observed, **measures}.items()}

    def to_sql(self, dialect: str | None = None) -> str:
        """Write one SQL expression that gives each row's segment, or NULL where it has none.

        It nests the steps, which past a few is slow on Spark and too deep for SQL Server. Use
        `to_query` for those.

        Parameters
        ----------
        dialect : str, optional
            Any that SQLGlot knows, such as ``"postgres"``.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> print(df.catassoc.forward_select(target="y").to_sql())
        CASE
          WHEN "x" IN ('a', 'b') THEN 'S1'
          WHEN "x" IN ('c') THEN 'S2'
          ELSE NULL
        END
        """
        return chain_sql(self._stages, self._labels, dialect)

    def _query(self, writer: Writer) -> tuple[Named, list[Named]]:
        from pdcat._formats.sql import named

        steps: list[Named] = []
        so_far = writer.case([], self._labels[0])
        for number, stage in enumerate(self._stages, 1):
            results = self._labels if number == len(self._steps) else range(stage.link.size)
            own = stage.case(writer, results, so_far) if steps else stage.lookup(writer, results)
            steps.append({f"pdcat_step_{number}": own})
            so_far = named(f"pdcat_step_{number}")
        return {"segment": so_far}, steps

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
        return views.as_text(self._title, self.steps, self._footnote)

    def _repr_html_(self) -> str:
        details = [("Segments", self._described())] if self._steps else []
        return views.as_html(self._title, self.steps, self._footnote, details)

    @property
    def _footnote(self) -> str:
        is_unknown = any(np.isnan(step.tau_held_out) for step in self._steps)
        return f"Stopped: {self.stop_reason}." + f" {UNKNOWN_SCORE}" * is_unknown

    def _described(self) -> pd.DataFrame:
        """The profile, with what is typical in one column, since there may be many steps."""
        if self._fitted.overall is None:
            return with_leading_classes(self.table().iloc[:, 1:], self._fitted.classes)
        profile, count = self.profile(), len(self._steps)
        names = [level_text(name) for name in self.selected]
        texts = [
            "; ".join(f"{n}: {text}" for n, text in zip(names, row, strict=True) if text != "any")
            for row in profile.iloc[:, -count:].to_numpy()
        ]
        table = with_leading_classes(profile.iloc[:, :-count], self._fitted.classes)
        table.insert(table.shape[1], "typical levels", texts, allow_duplicates=True)
        return table

    @property
    def _title(self) -> str:
        return f"Selection for {self._fitted.reading.name}"

    @property
    def _variables(self) -> list[AnyCodebook]:
        return [step.codebook for step in self._steps]

    @property
    def _stages(self) -> list[Stage]:
        return [Stage(step.codebook, step.link) for step in self._steps]

    @property
    def _tally(self) -> Tally:
        """Segments × classes. With no step, there is one segment of all the rows."""
        if self._steps:
            return self._steps[-1].tally
        return self._fitted.overall or Tally(mass=self._fitted.prior[None])

    @property
    def _reading(self) -> FittedTarget:
        if self._fitted.overall is None and self._tally.weighted:
            raise ValueError(
                "This Selection was saved with its weights, but not the name of their column. "
                "Refit it with forward_select."
            )
        return self._fitted.reading

    @property
    def _labels(self) -> list[Any]:
        return self._steps[-1].labels if self._steps else segment_labels(1)

    @property
    def _predictions(self) -> Array:
        """The last step's shares, then each earlier one's, for the rows that got no further."""
        return np.vstack([step.shares for step in reversed(self._steps)] or [self._fitted.prior])

    @property
    def _counts(self) -> Tally:
        return self._tally

    def _place(self, frame: pd.DataFrame) -> Placed:
        keys = np.full(len(frame), UNSEEN if self._steps else 0)
        is_new, changes, lost_at = np.zeros(len(frame), bool), [], []
        start = sum(len(step.shares) for step in self._steps)
        for step, recoded in zip(self._steps, recode(self._stages, frame), strict=True):
            start -= len(step.shares)
            segments = recoded.groups.astype(np.intp)
            keys = np.where(segments == UNSEEN, keys, start + segments)
            if recoded.is_new.any():
                is_new |= recoded.is_new
                changes += recoded.changed_types()
                lost_at.append(recoded)
        return Placed(keys, is_new, changes, lost_at)

    def _state(self) -> State:
        return self._fitted.state() | {
            "stop_reason": self.stop_reason,
            "measure": self._measure,
            "steps": [step.state() for step in self._steps],
        }

    def _restore(self, state: State) -> None:
        self._steps = [Step.from_state(step) for step in state["steps"]]
        self._fitted, self.stop_reason = Fitted.from_state(state), state["stop_reason"]
        self._measure = state["measure"]


def _segments_and_levels(stages: Sequence[Stage], frame: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's segment after the last stage, and then its level in every one."""
    *_, last = recode(stages, frame)
    levels = [stage.codebook.encode(last.column_of) for stage in stages]
    return np.column_stack([last.groups, *levels]), last.is_new


@dataclass(frozen=True, eq=False)
class Step:
    """A feature, the segments that it leads to, and the class shares that they predict."""

    codebook: AnyCodebook
    link: Link
    seen: Array  # which of the link's pairs had rows
    shares: Array  # segments × classes
    tally: Tally  # segments × classes
    tau_held_out: float
    typical: list[Typical] | None  # the feature's levels in each of the last step's segments

    @property
    def labels(self) -> list[str]:
        """The names of the segments."""
        return segment_labels(len(self.shares))

    def row(self, measure: str, measures: Mapping[str, Measure]) -> dict[str, Any]:
        """The step's row in ``Selection.steps``."""
        tables = Tables.of_tally(self.tally.at(None))
        scores = trade_off(tables, measures) | {measure: measures[measure](tables)}
        return {
            "feature": self.codebook.name,
            "levels": int(self.seen.sum()),
            "groups": len(self.shares),
            **{name: values[0] for name, values in scores.items()},
            "tau_held_out": self.tau_held_out,
        }

    def members(self, earlier: list[str] | None) -> list[list[Any]]:
        """Each segment's levels; after the first step, its (earlier segment, level) pairs."""
        segments, codes = np.divmod(self.link.keys[self.seen], self.link.levels)
        items = self.codebook.levels[codes].tolist()
        if earlier is not None:
            items = [
                (earlier[segment], item) for segment, item in zip(segments, items, strict=True)
            ]
        return members_of(self.link.groups[self.seen], items, len(self.shares))

    def state(self) -> State:
        """The step as plain values."""
        segments, codes = np.divmod(self.link.keys, self.link.levels)
        return {
            "variable": codebook_state(self.codebook),
            "from_segment": segments.tolist(),
            "level": codes.tolist(),
            "to_segment": self.link.groups.tolist(),
            "seen": self.seen.astype(int).tolist(),
            "shares": self.shares.tolist(),
            "tau_held_out": self.tau_held_out,
            "typical": self.typical and [each._asdict() for each in self.typical],
            **tally_state(self.tally),
        }

    @classmethod
    def from_state(cls, state: State) -> Step:
        """Undo `state`."""
        codebook = codebook_from(state["variable"])
        keys = np.array(state["from_segment"]) * len(codebook) + state["level"]
        link = Link(len(codebook), keys, np.array(state["to_segment"]))
        seen, shares = np.array(state["seen"], bool), np.array(state["shares"])
        typical = state["typical"] and [Typical(**each) for each in state["typical"]]
        tally = tally_from(state)
        return cls(codebook, link, seen, shares, tally, state["tau_held_out"], typical)


def selection_of(search: Search, data: Dataset, options: Options) -> Selection:
    """Keep what a finished search found on all the rows."""
    steps, taus = [], search.tau_held_out().tolist()
    if search.source.has_merged(search.source.codebook(t.variable) for t in search.taken):
        taus = [np.nan] * len(taus)
    for place, trial in enumerate(search.taken):
        codebook, chain = search.source.codebook(trial.variable), trial.chains[0]
        typical = typical_levels(search.review().by_group(place), codebook)
        link, tally = chain.context.path[-1][1], trial.tally
        steps.append(Step(codebook, link, trial.seen, chain.shares.T, tally, taus[place], typical))
    codebooks = [step.codebook for step in steps]
    reading = FittedTarget.of(search.problem.source, data, options)
    fitted = Fitted.of(reading, search.problem.overall, codebooks, data)
    selection = Selection(steps, fitted, search.stop_reason, search.rule.measure)
    if search.source.unlabelled:
        selection._count_population(data)
    return selection
