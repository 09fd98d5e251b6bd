"""Open a pandas frame as a source."""

from __future__ import annotations

from typing import Any

import pandas as pd

from pdcat._levels.census import warn_of_doubts
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array, combine
from pdcat._levels.joint import Joint
from pdcat._levels.values import BOOLEANS, UnhashableCellsError
from pdcat._sources.assembly import assemble, joint_codebook
from pdcat._sources.naming import Column
from pdcat._sources.options import Options
from pdcat._sources.plan import Plan
from pdcat._sources.presence import Presence, is_presence_column
from pdcat._sources.rows import CodedRows
from pdcat._sources.source import Source
from pdcat._sources.used_rows import UsedRows, check_some_rows


def presence_codebook(name: Any) -> Codebook:
    """The two levels of a sparse column."""
    return Codebook(name, BOOLEANS, presence=True)


def open_frame(frame: pd.DataFrame, features: Any, target: Any, options: Options) -> Source:
    """Encode the columns that a call names, each once."""
    plan = Plan.of(frame.columns, frame.index, features, target, options)
    return read_rows(UsedRows.of(frame, plan), plan)


def read_rows(rows: UsedRows, plan: Plan) -> Source:
    """Encode the used rows."""
    check_some_rows(rows.length, plan)
    books, codes, unreadable = _encode_columns(rows, plan)
    plan = plan.without(unreadable)
    codebooks: list[AnyCodebook] = []
    columns, sparse = {}, {}
    for number, variable in enumerate(plan.variables):
        if isinstance(variable, Joint):
            parts = [
                codes[c] if c in codes else books[c].encode(rows.column) for c in variable.columns
            ]
            joint = joint_codebook(variable, books, combine(parts)[0], plan)
            codebooks.append(joint)
            columns[number] = joint.join(parts)
            continue
        codebooks.append(books[variable])
        if variable in codes:
            columns[number] = codes[variable]
        else:
            sparse[number] = rows.series[variable]
    presence = None
    if sparse:
        length = len(next(iter(sparse.values())))
        presence = Presence.of_columns(sparse, length, len(codebooks))
        presence = presence if rows.positions is None else presence.take(rows.positions)
    weights = rows.weights.scaled(rows.weights.moments())
    return assemble(
        plan, codebooks, lambda sizes: CodedRows(rows.length, columns, sizes, weights, presence)
    )


def _encode_columns(
    rows: UsedRows, plan: Plan
) -> tuple[dict[Column, Codebook], dict[Column, Array], list[Column]]:
    """Return the codebooks, the codes of all but sparse columns, and the unreadable columns."""
    books, codes, unreadable, doubts = {}, {}, [], []
    for column in plan.columns:
        if is_presence_column(rows.series[column]) and column not in plan.target_columns:
            books[column] = presence_codebook(column)
            continue
        try:
            census, places = rows.census(column, plan)
        except UnhashableCellsError:
            if column not in plan.optional:
                raise
            unreadable.append(column)
            continue
        books[column] = book = census.codebook()
        if places is None:
            codes[column] = book.encode_column(rows.column(column))
        else:
            codes[column] = book.recode(places, census.values)
        doubts.append(census.doubt(book))
    warn_of_doubts(doubts)
    return books, codes, unreadable
