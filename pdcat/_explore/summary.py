"""A row for each feature: its measures against a target, or on its own, and what to beware of."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdcat._explore.conditional import evidence_given
from pdcat._explore.profile import NONE_OPTION, Profile
from pdcat._findings.catalogue import Finding, Kind
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._sources.batches import describe, each_batch, ordered_levels
from pdcat._sources.source import Context, Source
from pdcat._stats.association import Measure, concentration, entropy
from pdcat._stats.tables import Tables

NOTE_ALPHA = 0.01  # a pattern with a larger p-value gets no note
MOST_DUPLICATE_SUSPECTS = 500
GIVEAWAY = 0.8  # the held-out tau of a copy of a two-class target with one row in twenty wrong
CLASS_MEASURES = ("lam", "gini_reliability", "uc", "theils_u", "cramers_v")


@dataclass(frozen=True, eq=False)
class Summary:
    """The table that the user sees, with the variable and the notes behind each row."""

    table: pd.DataFrame
    features: Array
    notes: list[list[Finding]]

    @classmethod
    def of(cls, source: Source) -> Summary:
        """Against the source's target, best on held-out rows first; without one, in order."""
        if len(source.targets):
            table = describe(source, lambda *counted: _against(source, *counted), by_unit=True)
            order = np.argsort(-table["tau_held_out"].round(12).to_numpy(), kind="stable")
            signature = [c for c in ("levels", "tau", "gini_reliability", "uc") if c in table]
        else:
            batches = each_batch(source, [None])
            table = pd.concat(pd.DataFrame(_alone(source, f, t)) for f, [t] in batches)
            table.index = source.feature_names
            order, signature = np.arange(len(table)), ["levels", "entropy", "concentration"]
        if source.dropna is True:  # the tables have lost their gaps
            batches = each_batch(replace(source, dropna=False), [None])
            table["missing"] = np.concatenate([_gap_share(source, f, t) for f, [t] in batches])
        table, features = table.iloc[order], source.features[order]
        notes = [[n._replace(column=name) for n in own] for name, own in table["note"].items()]
        for place, original in _duplicates(source, features, table[signature], notes):
            notes[place] = [Kind.DUPLICATE(table.index[place], original=table.index[original])]
        texts = ["; ".join(map(str, own)) for own in notes]
        return cls(table.assign(note=texts), features, notes)


def summary(source: Source) -> pd.DataFrame:
    """A row for each feature; given the variable beside them, if the source has one."""
    found = Summary.of(source)
    if not len(source.beside):
        return found.table
    given = evidence_given(source).loc[found.features].set_axis(found.table.index)
    given["tau_held_out"] *= [not source.codebook(v).diagnosis.serial for v in found.features]
    table = found.table[["rows", "levels", "kind", "note", "missing"]]
    table = pd.concat([table.iloc[:, :3], given, table.iloc[:, 3:]], axis=1)
    return table.iloc[np.argsort(-table["tau_held_out"].round(12).to_numpy(), kind="stable")]


def _against(source: Source, features: Array, tables: Tables) -> dict[str, Any]:
    books = [source.codebook(feature) for feature in features]
    is_gap = _gap_levels(source, features, books, tables)[tables.x.of_cell]
    measures = source.family.measures
    tau = measures["tau"]
    columns: dict[str, Any] = {
        **_size_columns(books, tables),
        "tau": tau(tables),
        # The bins of a row number predict a sorted file, but no new rows.
        "tau_held_out": source.family.tau_held_out(tables)
        * [not book.diagnosis.serial for book in books],
        **{name: measures[name](tables) for name in CLASS_MEASURES if name in measures},
        "p_value": source.family.p_value(tables, ordered_levels(source, features)),
        "note": _own_notes(books, tables),
        "missing": _gap_share(source, features, tables),
    }
    columns["tau_answered"] = columns["tau"]
    if is_gap.any():
        columns["tau_answered"] = tau(Tables(tables.cells.where(~is_gap), tables.count))
    for place, note in _notes_on_target(tables, tau, is_gap, columns):
        if note.kind is not Kind.GAPS or not books[place].is_tick_box:
            columns["note"][place].append(note)
    for place in np.flatnonzero(source.family.has_heavy_tail(tables)).tolist():
        least = source.codebook(source.target).levels[0]
        columns["note"][place].append(Kind.HEAVY_TAIL(cure=_tail_cure(least)))
    is_real = columns["p_value"] < NOTE_ALPHA
    for place in np.flatnonzero(source.family.is_mostly_zero(tables) & is_real).tolist():
        if not any(note.kind is Kind.GIVEAWAY for note in columns["note"][place]):
            columns["note"][place].append(Finding(Kind.ZEROS, columns["tau"][place]))
    return columns


def _tail_cure(least: float) -> str:
    """A logarithm needs amounts above 0, and ``per=1`` needs none below."""
    if least < 0:
        return "clipping its extremes"
    return "its logarithm, or per=1" if least > 0 else "per=1"


def _notes_on_target(
    tables: Tables, tau: Measure, is_gap: Array, columns: dict[str, Any]
) -> Iterator[tuple[int, Finding]]:
    """Associations that are real, and likely to be misread."""
    is_real = columns["p_value"] < NOTE_ALPHA
    gives_away = is_real & (columns["tau_held_out"] >= GIVEAWAY)
    for place in np.flatnonzero(gives_away).tolist():
        yield place, Finding(Kind.GIVEAWAY, columns["tau"][place])
    one_level_a_class = tables.filled == tables.y.lines
    for place in np.flatnonzero(is_real & one_level_a_class & ~gives_away).tolist():
        yield place, Finding(Kind.DERIVED, columns["tau"][place])
    if is_gap.any():
        # Tau is exactly what the gaps tell, plus what the values add among the other rows.
        of_gaps = tau(Tables(tables.cells.summed(row=is_gap.astype(np.intp)), tables.count))
        for place in np.flatnonzero(is_real & (2 * of_gaps > columns["tau"])).tolist():
            yield place, Finding(Kind.GAPS, columns["missing"][place])


def _alone(source: Source, features: Array, tables: Tables) -> dict[str, Any]:
    books, x = [source.codebook(feature) for feature in features], tables.x
    shares = _row_shares(tables)
    answered = shares * ~_gap_levels(source, features, books, tables)
    top, top_share = np.full(len(books), np.nan, object), np.full(len(books), np.nan)
    for place, lines in enumerate(_lines_of_each(tables)):
        if answered[lines].any():
            line = lines.start + np.round(answered[lines], 12).argmax()
            [top[place]] = books[place].levels[x.code[line] :][:1].tolist()
            top_share[place] = shares[line]
    return {
        **_size_columns(books, tables),
        "missing": _gap_share(source, features, tables),
        "top": pd.Series(top, dtype=object),
        "top_share": top_share,
        "entropy": entropy(tables),
        "concentration": concentration(tables),
        "note": _own_notes(books, tables),
    }


def _size_columns(books: list[AnyCodebook], tables: Tables) -> dict[str, Array]:
    return {
        "rows": np.rint(tables.sum_cells(tables.cells.rows)).astype(np.int64),
        "levels": tables.x.lines,
        "kind": np.array([_type_of_levels(book) for book in books]),
    }


def _type_of_levels(book: AnyCodebook) -> str:
    if len(book.parts) > 1:
        return "joint"
    return "binned" if book.binned else "ordered" if book.ordered else "nominal"


def _lines_of_each(tables: Tables) -> list[slice]:
    """Where each table's levels are in the margin."""
    return [slice(*ends) for ends in pairwise([0, *tables.x.lines.cumsum().tolist()])]


def _gap_levels(source: Source, features: Array, books: list[AnyCodebook], tables: Tables) -> Array:
    """Which levels are missing; of a joint, those in which any part is."""
    x = tables.x
    is_gap = x.code == np.array([book.missing_code for book in books])[x.table]
    for book, lines in zip(books, _lines_of_each(tables), strict=True):
        if len(book.parts) > 1:
            is_gap[lines] = (np.array(book.levels.codes)[:, x.code[lines]] < 0).any(axis=0)
    return is_gap


def _gap_share(source: Source, features: Array, tables: Tables) -> Array:
    books = [source.codebook(feature) for feature in features]
    return tables.x.sum_lines(_row_shares(tables) * _gap_levels(source, features, books, tables))


def _row_shares(tables: Tables) -> Array:
    """Each level's weighted share of the rows, where the mass of a rate is that of the exposure."""
    x, tally = tables.x, tables.cells.tally
    if "exposure" not in tally:
        return x.share
    mass = x.mass * x.sum_cells(tally.rows) / x.sum_cells(tally["exposure"])
    return mass / x.sum_lines(mass)[x.table]


def _own_notes(books: list[AnyCodebook], tables: Tables) -> list[list[Finding]]:
    """What each feature's own values show."""
    x, notes = tables.x, []
    rows, shares = x.sum_cells(tables.cells.rows), _row_shares(tables)
    for book, lines in zip(books, _lines_of_each(tables), strict=True):
        if lines.stop - lines.start < 2:
            notes.append([Finding(Kind.CONSTANT)])
            if not book.parts[0].in_sequence and NONE_OPTION.search(str(book.name)):
                notes[-1].append(Finding(Kind.READ_AS_GAPS))
        elif len(book.parts) > 1 or book.parts[0].presence:
            notes.append([Finding(Kind.IDENTIFIER)] if book.diagnosis.identifier else [])
        else:
            profile = Profile(book.parts[0], x.code[lines], rows[lines], shares[lines])
            notes.append(list(profile.notes()))
    return notes


def _duplicates(
    source: Source, features: Array, signature: pd.DataFrame, notes: list[list[Finding]]
) -> Iterator[tuple[int, int]]:
    """The place of each feature that splits the rows just as an earlier one does, and of that."""
    # Duplicates share all their measures, so only such features are compared row by row.
    alike = np.flatnonzero(signature.round(9).duplicated(keep=False)).tolist()
    suspects = [
        place
        for place in alike
        if all(note.kind.listed and note.kind is not Kind.CONSTANT for note in notes[place])
    ][:MOST_DUPLICATE_SUSPECTS]
    if not suspects:
        return
    contexts = [Context(feature) for feature in features[suspects]]
    counted = replace(source, dropna=False).count(features[suspects], contexts)
    for place, cells in enumerate(counted):
        original = Tables(cells, len(suspects)).one_to_one().argmax()
        if original < place:
            yield suspects[place], suspects[original]
