"""The one way in which every result puts new rows into its groups."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import listing, quoted
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._levels.codebook import AnyCodebook, ColumnGetter
from pdcat._levels.codes import UNSEEN, Array, Link
from pdcat._levels.folders import as_fitted
from pdcat._levels.values import factorize, kinds_of
from pdcat._sources.labels import locate

if TYPE_CHECKING:
    from pdcat._formats.sql import Expression, Writer

WARNING_ROOM = 200  # characters, for the examples in one warning


@dataclass(frozen=True, eq=False)
class Stage:
    """One variable's part in a recoder: (group so far, level) -> new group."""

    codebook: AnyCodebook
    link: Link
    fallback: int = UNSEEN  # the group for a pair that the link lacks
    skip_gaps: bool = False  # a missing value stays missing, and is not unseen

    def lookup(
        self, writer: Writer, results: Sequence[Any], otherwise: Any = None, before: int = 0
    ) -> Expression:
        """In SQL, the result of the new group of rows that were in the group `before`."""
        earlier, codes = np.divmod(self.link.keys, self.link.levels)
        groups = np.full(len(self.codebook), UNSEEN)
        groups[codes[earlier == before]] = self.link.groups[earlier == before]
        unseen = otherwise if self.fallback == UNSEEN else results[self.fallback]
        gaps = [otherwise] * self.skip_gaps
        return writer.lookup(self.codebook, groups, results, unseen, *gaps)

    def case(self, writer: Writer, results: Sequence[Any], so_far: Expression) -> Expression:
        """The same for every earlier group, given an expression for that."""
        earlier = np.unique(self.link.keys // self.link.levels).tolist()
        branches = [(before, self.lookup(writer, results, None, before)) for before in earlier]
        return writer.case(branches, None, of=so_far)


class Recoded(NamedTuple):
    """Where the rows of a frame stand after a stage."""

    stage: Stage
    column_of: ColumnGetter
    groups: Array  # of each row, or UNSEEN
    is_new: Array  # whether it was this stage that did not know the row

    def examples(self) -> str:
        """Say how many rows were new, and what they hold."""
        codebook, rows = self.stage.codebook, self.is_new
        parts = [self.column_of(part.name)[rows].tolist() for part in codebook.parts]
        values = parts[0] if len(parts) == 1 else zip(*parts, strict=True)
        distinct = {repr(value): value for value in values}.values()
        shown = listing(distinct, 4, room=60)
        return f"{quoted(codebook.name)} has {shown} in {rows.sum():,} of {len(rows):,} rows"

    def changed_types(self) -> list[str]:
        """Say which columns now hold only kinds of values that the fit never saw."""
        changes = []
        for part in self.stage.codebook.parts:
            if self.is_new.any() and not (part.binned or part.presence):
                then = kinds_of(part.values)
                now = kinds_of(
                    part.text.read(factorize(self.column_of(part.name), part.name)[1]).dropna()
                )
                if then and now and then.isdisjoint(now):
                    changes.append(
                        f"{quoted(part.name)} holds {min(now)}, but the fit saw {min(then)}"
                    )
        return changes


def recode(stages: Sequence[Stage], frame: pd.DataFrame) -> Iterator[Recoded]:
    """Lead a frame's rows through a chain of stages. A grouping's feature is a chain of one."""
    column_of = _columns_for(frame, [stage.codebook for stage in stages])
    before = np.zeros(len(frame), np.int8)
    for stage in stages:
        groups = stage.link.follow(before, stage.codebook.encode(column_of))
        is_new = (groups == UNSEEN) & (before != UNSEEN)
        for part in stage.codebook.parts if stage.skip_gaps else ():
            is_new &= ~part.is_missing(column_of(part.name))
        groups[is_new] = stage.fallback
        yield Recoded(stage, column_of, groups, is_new)
        before = groups


def first_few(findings: Sequence[str]) -> str:
    """Join as many findings as a warning has room for, and count the rest."""
    count = max(int((np.cumsum([len(text) + 2 for text in findings]) <= WARNING_ROOM).sum()), 1)
    rest = [f"and {len(findings) - count:,} more"] if count < len(findings) else []
    return "; ".join([*findings[:count], *rest])


def report_unseen(findings: Sequence[str], fate: str, unseen: str | None) -> None:
    """Refuse levels that a fit never saw, or say what became of them."""
    if findings:
        problem = f"Unseen levels: {first_few(findings)}."
        if unseen == "error":
            raise ValueError(f'{problem} Mend the data, fit again, or pass unseen="warn".')
        record([Kind.UNSEEN_LEVELS(examples=first_few(findings), fate=fate)])


def chain_sql(stages: Sequence[Stage], results: Sequence[Any], dialect: str | None) -> str:
    """The same chain as one SQL expression, which gives a result for each of the last groups."""
    from pdcat._formats.sql import Writer

    writer = Writer(dialect)
    so_far = writer.case([], results[0])
    for stage in stages:
        outputs = results if stage is stages[-1] else range(stage.link.size)
        # The earlier stages stand once, as the operand, so the text grows by sums, not products.
        is_first = stage is stages[0]
        so_far = stage.lookup(writer, outputs) if is_first else stage.case(writer, outputs, so_far)
    return writer.text(so_far)


def _columns_for(frame: pd.DataFrame, codebooks: Sequence[AnyCodebook]) -> ColumnGetter:
    """Look up the columns that some variables read, or say which is not there."""
    parts = [part for codebook in codebooks for part in codebook.parts]
    labels = [part.name for part in parts]
    positions = dict(zip(labels, locate(frame.columns, labels), strict=True))
    columns = {label: frame.iloc[:, position] for label, position in positions.items()}
    for part in parts:
        if part.from_folders:
            columns[part.name] = as_fitted(columns[part.name], part)
    return columns.__getitem__


def with_columns(
    frame: pd.DataFrame,
    new: Mapping[Hashable, Any],
    *,
    may_replace: Collection[Hashable],
    way_out: str,
) -> pd.DataFrame:
    """A copy of the frame with new columns."""
    if (depth := frame.columns.nlevels) > 1:
        padding = ("",) * (depth - 1)
        new = {k if isinstance(k, tuple) else (k, *padding): v for k, v in new.items()}
    for label in new:
        if label not in may_replace and label in frame.columns:
            raise ValueError(f"The frame already has a column {label!r}. Drop it, or {way_out}.")
    result = frame.assign()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.PerformanceWarning)  # one block a Categorical
        for label, values in new.items():
            result[label] = values
    return result
