"""A small tree of segments, each with a rule, to apply to new rows."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdcat._errors import listing
from pdcat._formats import views
from pdcat._levels.codebook import AnyCodebook, State, codebook_from, codebook_state
from pdcat._levels.codes import Array, Link, translate
from pdcat._results.fitted import UNKNOWN_SCORE, Fitted
from pdcat._results.group_tables import means_table, plotted_classes
from pdcat._results.recoder import Stage, recode
from pdcat._results.rules import LEADING, Condition, as_in_rules, with_leading_classes
from pdcat._results.saving import tally_from, tally_state
from pdcat._results.segments import Placed, Segments, segment_labels
from pdcat._search.problem import order_of_segments
from pdcat._search.tree import Grown
from pdcat._sources.dataset import Dataset
from pdcat._sources.fitted_target import FittedTarget
from pdcat._sources.request import Options
from pdcat._stats.tally import Tally

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pdcat._formats.sql import Expression, Named, Writer

EVERY_ROW = "all rows"
MOST_SHOWN_LEVELS = 20  # of one condition, in print and in the plot


@dataclass(frozen=True, eq=False)
class Branch:
    """A node that splits. A leaf is just the number of its segment."""

    variable: int  # its place among the codebooks
    child_of: Array  # of each code
    seen: Array  # which codes to name in its conditions
    larger: int  # the child that takes what the fit never saw
    mostly_missing: bool  # whether gaps are most of the rows on their side
    children: Sequence[Branch | int]

    def state(self) -> State:
        """The branch and all below it, as plain values."""
        return {
            "variable": self.variable,
            "child_of": self.child_of.tolist(),
            "unnamed": np.flatnonzero(~self.seen).tolist(),
            "larger": self.larger,
            "mostly_missing": self.mostly_missing,
            "children": [c if isinstance(c, int) else c.state() for c in self.children],
        }


def _node_from(state: Any) -> Branch | int:
    if not isinstance(state, Mapping):
        return int(state)
    child_of = np.array(state["child_of"], np.intp)
    seen = ~np.isin(np.arange(len(child_of)), state["unnamed"])
    children = [_node_from(child) for child in state["children"]]
    variable, larger = int(state["variable"]), int(state["larger"])
    return Branch(variable, child_of, seen, larger, bool(state["mostly_missing"]), children)


@dataclass(frozen=True, eq=False)
class _Visit:
    """A node, with the way to it."""

    node: Branch | int
    parent: int  # its place among the visits
    last: Condition | None
    conditions: Mapping[int, Condition]  # one for each variable on the way


class Segmentation(Segments, saved=True):
    """The segments that ``df.catassoc.segment`` found: the leaves of a small tree.

    The rules cover every possible row. A level that the fit never saw, or a gap where it saw none,
    follows the larger side of each split.

    Attributes
    ----------
    tau_held_out : float
        How well greedy trees of this size did on the folds. It is NaN if the tree uses a column
        that ``with_merged`` merged against this target.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"plan": list("abc") * 60, "months": list(range(1, 21)) * 9})
    >>> df["left"] = (df["plan"] == "a") & (df["months"] <= 6)
    >>> df.catassoc.segment(target="left").rules[["rule", "rows", True]]
                                       rule  rows  True
    segment
    S1       months ≤ 6 and plan not in {a}    36   0.0
    S2                           months > 6   126   0.0
    S3              months ≤ 6 and plan = a    18   1.0
    """

    def __init__(
        self,
        root: Branch | int,
        codebooks: Sequence[AnyCodebook],
        shares: Array,
        tally: Tally,
        fitted: Fitted,
        tau_held_out: float,
        note: str,
        cap_note: str,
    ):
        self._root, self._codebooks = root, list(codebooks)
        self._shares, self._tally = shares, tally
        self._fitted, self.tau_held_out, self._note = fitted, tau_held_out, note
        self._names, self._cap_note = segment_labels(len(shares)), cap_note

    @property
    def rules(self) -> pd.DataFrame:
        """A row for each segment: its `rule`, `conditions`, `rows` and counted class shares.

        For two classes, `lift` is the share of the second over its overall share. An amount has any
        `exposure` and its `mean` in place of those. Last is `size`, the weighted share of the rows.

        `conditions` has a dict for each column of the rule. A row meets it with a number `above`
        one bound and `up_to` another, less any special values in `excluding`; with one of its
        `levels`; with a gap if `missing`; or with a new level if `unseen`. One bound of None is
        open, and two mean that no number is in range.
        """
        weights = self._tally.weights.sum(axis=1)
        return self._table(most_listed=None).assign(size=weights / weights.sum())

    def _table(self, most_listed: int | None) -> pd.DataFrame:
        visits = self._visits(most_listed)
        leaves = {v.node: v.conditions.values() for v in visits if isinstance(v.node, int)}
        conditions = [leaves[segment] for segment in range(len(self._names))]
        index = pd.Index(self._names, name="segment")
        table = self._fitted.outcomes(self._tally, index, ["rule", "conditions", "lift", "size"])
        if self._reading.family.has_event(len(self._fitted.classes)):
            table["lift"] = table.iloc[:, -1] / self._fitted.prior[1]
        table.insert(0, "rule", [" and ".join(map(str, own)) or EVERY_ROW for own in conditions])
        table.insert(1, "conditions", [[each.data() for each in own] for own in conditions])
        return table

    def to_sql(self, dialect: str | None = None) -> str:
        """Write one SQL expression that gives each row the name of its segment.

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
        >>> print(df.catassoc.segment(target="y").to_sql())
        CASE
          WHEN "x" IN ('c') THEN 'S2'
          ELSE 'S1'
        END
        """
        from pdcat._formats.sql import Writer

        writer = Writer(dialect)
        return writer.text(self._case(writer))

    def _query(self, writer: Writer) -> tuple[Named, list[Named]]:
        return {"segment": self._case(writer)}, []

    def _case(self, writer: Writer) -> Expression:
        def expression(node: Branch | int) -> Any:
            branches = []
            while isinstance(node, Branch):  # the larger side takes the rest, so it just goes on
                for number, child in enumerate(node.children):
                    if number != node.larger:
                        codes = np.flatnonzero(node.child_of == number)
                        test = writer.condition(self._codebooks[node.variable], codes)
                        branches.append((test, expression(child)))
                node = node.children[node.larger]
            return writer.case(branches, self._names[node])

        return expression(self._root)

    def rename(self, mapping: Mapping[str, str]) -> Segmentation:
        """Return a copy in which some segments have other names.

        Parameters
        ----------
        mapping : dict
            The new name of each segment to rename. No two segments may share a name.

        Returns
        -------
        Segmentation

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> df = pd.DataFrame({"x": list("abc") * 20, "y": list("ppq") * 20})
        >>> df.catassoc.segment(target="y").rename({"S2": "at risk"}).rules.index.tolist()
        ['S1', 'at risk']
        """
        if not isinstance(mapping, Mapping | pd.Series):
            raise TypeError(f'mapping must be a dict, as in {{"S1": "loyal"}}; got {mapping!r}.')
        mapping = dict(mapping)
        if unknown := [name for name in mapping if name not in self._names]:
            raise KeyError(f"No segment {listing(unknown)}. They are {listing(self._names)}.")
        if other := [name for name in mapping.values() if not isinstance(name, str)]:
            raise TypeError(f"A segment's name must be text; got {listing(other)}.")
        names = pd.Index([mapping.get(name, name) for name in self._names])
        if not names.is_unique:
            repeated = listing(names[names.duplicated()].unique())
            raise ValueError(f"Several segments would be named {repeated}. Give each its own name.")
        renamed = copy.copy(self)
        renamed._names = names.tolist()
        return renamed

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the tree, with each segment's size, and its class shares or mean.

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
        >>> ax = df.catassoc.segment(target="y").plot()
        """
        from pdcat import plot

        visits = self._visits(MOST_SHOWN_LEVELS)
        tally = Tally.join(np.stack, [self._tally_below(visit.node) for visit in visits])
        nodes = pd.DataFrame({
            "parent": [visit.parent for visit in visits],
            "condition": [str(visit.last or EVERY_ROW) for visit in visits],
            "rows": np.rint(tally.rows.sum(axis=1)).astype(np.int64),
            "name": [self._names[v.node] if isinstance(v.node, int) else "" for v in visits],
        })  # fmt: skip
        if not (family := self._reading.family).has_classes:
            table, label = means_table(tally, nodes.index, family), self._reading.mean_name
            return plot.tree(nodes, table, title=self._title, ax=ax, means=label)
        shares = tally.mass / tally.mass.sum(axis=1, keepdims=True)
        classes = plotted_classes(self._reading.target, self._fitted.codes, self._reading.title)
        return plot.tree(nodes, pd.DataFrame(shares, columns=classes), title=self._title, ax=ax)

    def __repr__(self) -> str:
        return views.as_text(*self._overview(), whole=[LEADING, "rule"])

    def _repr_html_(self) -> str:
        return views.as_html(*self._overview())

    def _overview(self) -> tuple[str, pd.DataFrame, str]:
        rules = self._table(MOST_SHOWN_LEVELS)
        table = with_leading_classes(rules.iloc[:, 2:], self._fitted.classes)
        return self._title, table.assign(rule=rules["rule"]), self._footnote

    @property
    def _title(self) -> str:
        return f"Segments for {self._fitted.reading.name}"

    @property
    def _footnote(self) -> str:
        found = f"Held-out tau: {self.tau_held_out:.4f}"
        found = UNKNOWN_SCORE.rstrip(".") if np.isnan(self.tau_held_out) else found
        if isinstance(self._root, int):
            found = "" if self._cap_note else "No split held on held-out rows"
        return f"{'; '.join(filter(None, [found, self._cap_note, self._note]))}."

    def _tally_below(self, node: Branch | int) -> Tally:
        if isinstance(node, int):
            return self._tally.at(node)
        return Tally.join(sum, [self._tally_below(child) for child in node.children])

    def _visits(self, most_listed: int | None) -> list[_Visit]:
        """Every node, parents first. Conditions on one column are folded into one."""
        visits = [_Visit(self._root, -1, None, {})]
        for place, visit in enumerate(visits):  # the list grows as it is read
            visits += self._children(visit, place, most_listed)
        return visits

    def _children(self, visit: _Visit, place: int, most_listed: int | None) -> Iterator[_Visit]:
        if isinstance(node := visit.node, int):
            return
        codebook, earlier = self._codebooks[node.variable], visit.conditions.get(node.variable)
        for number, child in enumerate(node.children):
            holds, takes_unseen = node.child_of == number, number == node.larger
            last = Condition(
                codebook, holds, node.seen, takes_unseen, (), most_listed, node.mostly_missing
            )
            if earlier is not None:
                last = replace(
                    last,
                    holds=holds & earlier.holds,
                    seen=np.where(earlier.holds, node.seen, earlier.seen),
                    takes_unseen=takes_unseen and earlier.takes_unseen,
                )
            yield _Visit(child, place, last, {**visit.conditions, node.variable: last})

    @property
    def _labels(self) -> list[Any]:
        return self._names

    @property
    def _predictions(self) -> Array:
        return self._shares

    @property
    def _counts(self) -> Tally:
        return self._tally

    @property
    def _variables(self) -> list[AnyCodebook]:
        return self._codebooks

    def _place(self, frame: pd.DataFrame) -> Placed:
        columns = [
            next(recode([Stage(codebook, Link.unmerged(len(codebook)))], frame))
            for codebook in self._codebooks
        ]
        segments, is_new = np.zeros(len(frame), np.int16), np.zeros(len(frame), bool)
        waiting = [(self._root, np.arange(len(frame)))]
        while waiting:
            node, rows = waiting.pop()
            if isinstance(node, int):
                segments[rows] = node
                continue
            column = columns[node.variable]
            is_new[rows] |= column.is_new[rows]
            child_of = translate(column.groups[rows], node.child_of, node.larger)
            waiting += [(child, rows[child_of == i]) for i, child in enumerate(node.children)]
        changes = [change for column in columns for change in column.changed_types()]
        return Placed(segments, is_new, changes, [])

    def _state(self) -> State:
        return self._fitted.state() | {
            "variables": [codebook_state(codebook) for codebook in self._codebooks],
            "tree": self._root if isinstance(self._root, int) else self._root.state(),
            "names": self._names,
            "shares": self._shares.tolist(),
            "tau_held_out": self.tau_held_out,
            "note": self._note,
            "cap_note": self._cap_note,
            **tally_state(self._tally),
        }

    def _restore(self, state: State) -> None:
        self._fitted, self._root = Fitted.from_state(state), _node_from(state["tree"])
        self._codebooks = [codebook_from(codebook) for codebook in state["variables"]]
        self._names, self._note = list(state["names"]), state["note"]
        self._shares, self._tally = np.array(state["shares"], float), tally_from(state)
        self.tau_held_out, self._cap_note = float(state["tau_held_out"]), state["cap_note"]


def segmentation_of(grown: Grown, data: Dataset, options: Options) -> Segmentation:
    """Keep the tree that was fitted on all the rows."""
    problem, tree = grown.problem, grown.trees[0]
    variables = tree.variables
    codebooks = [as_in_rules(problem.source.codebook(variable)) for variable in variables]
    tally = Tally.join(np.stack, [leaf.fitted for leaf in tree.leaves])
    order = order_of_segments(tally.mass.T / tally.mass.sum(axis=1))
    leaves = [tree.leaves[place] for place in order]

    def kept(node: Any) -> Branch | int:
        if node not in tree.splits:
            return leaves.index(node)
        by = tree.splits[node]
        place, children = variables.index(by.variable), [*map(kept, by.children)]
        # A rule is true of every known level, but names a gap only if the node had some.
        codebook = codebooks[place]
        seen = (by.rows > 0) | (np.arange(len(codebook)) < codebook.in_sequence)
        beside_gaps = by.rows[by.child_of == by.child_of[codebook.missing_code]].sum()
        mostly_missing = bool(codebook.missing and 2 * by.rows[codebook.missing_code] > beside_gaps)
        return Branch(place, by.child_of, seen, by.larger, mostly_missing, children)

    segmentation = Segmentation(
        kept(tree.root),
        codebooks,
        np.array([leaf.shares for leaf in leaves]),
        tally.at(order),
        Fitted.of(FittedTarget.of(problem.source, data, options), problem.overall, codebooks, data),
        np.nan if problem.source.has_merged(codebooks) else grown.tau_held_out,
        problem.note_of_identifiers(),
        grown.cap_note,
    )
    if problem.source.unlabelled:
        segmentation._count_population(data)
    return segmentation
