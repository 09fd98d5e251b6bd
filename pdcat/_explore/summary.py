"""A row for each feature: its measures against a target, or on its own, and what to beware of."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pdcat._explore.conditional import evidence_given, finer_bins
from pdcat._findings.catalogue import Finding, Kind
from pdcat._findings.log import gathering
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._levels.diagnosis import LEAST_IDENTIFIER_LEVELS, sentinels
from pdcat._merging.count_table import CountTable
from pdcat._merging.runs import has_false_order
from pdcat._sources.batches import describe, each_batch, ordered_levels, p_values
from pdcat._sources.source import Context, Source
from pdcat._stats.association import Measure, concentration, entropy
from pdcat._stats.tables import Tables
from pdcat._stats.tally import Cells

# Texts that stand for no answer. "None" and "other" are left out: they are usually real answers.
_NO_ANSWER = (
    r"[\s?.\-–_]*|#?n/?a|n\.a\.|nan|null|missing|unk|dk|iap|unknown(/\w+)?|undisclosed|unspecified"
    r"|refused|declined|no (answer|response|data)|(i )?(don.?t|do not) know"
    r"|not (applicable|available|answered|asked|known|given|stated|specified|reported|recorded)"
    r"|(doesn.?t|does not) apply|(i.?d )?(prefer|rather) not (to )?\w+"
    r"|refusal|not sure|unsure|no opinion|can.?t (say|choose)"
)
# Exports put a code before the text, or join two of them: "8. Don't know/Refused".
PLACEHOLDER = re.compile(
    rf"(\W?\d+\W+(?=[a-z]))?({_NO_ANSWER})((\s?[/,]\s?| or )({_NO_ANSWER}))?\.?", re.IGNORECASE
)
NONE_OPTION = re.compile(r"- (None|N/A|NA)$")  # a tick box whose text pandas reads as missing
SEARCHED_LEVELS = 100  # the commonest, for placeholders
FEW_OTHERS = 10  # rows outside the commonest level, of a hundred times as many

NOTE_ALPHA = 0.01  # a pattern with a larger p-value gets no note
MOST_DUPLICATE_SUSPECTS = 500
GIVEAWAY = 0.8  # the held-out tau of a copy of a two-class target with one row in twenty wrong
CLASS_MEASURES = ("lam", "gini_reliability", "uc", "theils_u", "cramers_v")


def is_nearly_constant(commonest: Any, rows: Any) -> Any:
    """Whether only a handful of the rows lie outside the commonest level."""
    return rows - commonest < np.minimum(FEW_OTHERS, rows / 100)


@dataclass(frozen=True, eq=False)
class Profile:
    """A column's observed levels, with the rows and the weighted share of each."""

    codebook: Codebook
    codes: Array
    rows: Array
    shares: Array

    @classmethod
    def of(cls, codebook: Codebook, tables: Tables) -> Profile:
        """From a batch of one table, with the column's levels down."""
        return cls(codebook, tables.x.code, tables.x.sum_cells(tables.cells.rows), tables.x.share)

    @property
    def ordinary(self) -> Array:
        """Which levels are neither missing nor special."""
        return self.codes < self.codebook.in_sequence

    @property
    def gaps(self) -> float:
        """The share of the rows that have no value."""
        return float(self.shares[self.codes == self.codebook.missing_code].sum())

    def notes(self) -> Iterator[Finding]:
        """All that the column's own values show."""
        codebook, found = self.codebook, self.codebook.diagnosis
        if found.misread:
            separator = json.dumps(found.separator)
            yield Kind[found.misread.name](distinct=found.distinct, separator=separator)
        elif codebook.is_tick_box:
            yield Finding(Kind.TICK_BOX, 1 - self.gaps)
        elif found.identifier:
            yield Finding(Kind.IDENTIFIER)
        elif self._is_free_text():
            yield Finding(Kind.FREE_TEXT, 1 - self.gaps)
        else:
            yield from self.hidden_gaps()
            if found.small_levels:
                rows = self.rows[self.ordinary].sum() / found.distinct
                yield Finding(Kind.SMALL_LEVELS, distinct=found.distinct, rows=rows)
            if found.spellings:
                yield Finding(Kind.CASE_KEPT_APART)
        if found.codes:
            yield Finding(Kind.READ_AS_CODES)
        if codebook.text.spellings:
            yield Finding(Kind.SPELLINGS)
        if is_nearly_constant(self.rows.max(), self.rows.sum()) and not codebook.is_tick_box:
            yield Finding(Kind.NEARLY_CONSTANT, self.shares.max())

    def _is_free_text(self) -> bool:
        rows = self.rows[self.ordinary]
        is_varied = len(rows) > LEAST_IDENTIFIER_LEVELS and 2 * len(rows) > rows.sum()
        return is_varied and self.gaps > 0.5 and self.codebook.values.inferred_type == "string"

    def hidden_gaps(self) -> Iterator[Finding]:
        """Values that stand for no answer, but are read as one."""
        codebook, ordinary = self.codebook, self.ordinary
        codes, shares = self.codes[ordinary], self.shares[ordinary]
        if codebook.binned:
            found = codebook.diagnosis.sentinels
        elif codebook.values.dtype.kind in "iuf":
            numbers = codebook.values.to_numpy(float)[codes]
            found = sentinels(numbers, self.rows[ordinary], shares)
        else:
            commonest = np.argsort(-shares, kind="stable")[:SEARCHED_LEVELS]
            texts = codebook.values[codes[commonest]].tolist()
            is_blank = [
                isinstance(t, str) and bool(PLACEHOLDER.fullmatch(t.strip())) for t in texts
            ]
            if any(is_blank):
                blanks = tuple(text for text, flag in zip(texts, is_blank, strict=True) if flag)
                yield Finding(Kind.PLACEHOLDER, shares[commonest[is_blank]].sum(), blanks)
            return
        if found:
            values, parts = zip(*found, strict=True)
            yield Finding(Kind.SENTINEL, sum(parts) * shares.sum(), values)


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
            table = _allowing_for_merges(source, table)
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
        for position, original in _duplicates(source, features, table[signature], notes):
            notes[position] = [
                Kind.DUPLICATE(table.index[position], original=table.index[original])
            ]
        texts = ["; ".join(map(str, own)) for own in notes]
        return cls(table.assign(note=texts), features, notes)


def _allowing_for_merges(
    source: Source, table: pd.DataFrame, *, known: bool = True
) -> pd.DataFrame:
    """A table of the features, with true evidence, or NaN, for those that saw the target."""
    if not source.merges:
        return table
    table, columns = table.copy(), table.columns.get_indexer(["tau_held_out", "p_value"])
    for row, codebook in enumerate(map(source.codebook, source.features)):
        if source.has_merged([codebook]):
            table.iloc[row, columns] = np.nan
            merges = [merge for merge in source.merges if codebook.name in merge.columns]
            if known and len(merges) == 1:
                table.iloc[row, columns] = merges[0].evidence(
                    codebook.name, table["tau"].iloc[row], source
                )
    return table


def summary(source: Source) -> pd.DataFrame:
    """A row for each feature."""
    return Summary.of(source).table


def summary_given(open_with: Callable[[Mapping[Hashable, int]], Source]) -> pd.DataFrame:
    """The same, given the variable beside them. `open_with` takes the bins of any columns."""
    found = Summary.of(source := open_with({}))
    given = evidence_given(source)
    if bins := finer_bins(source, found.table["rows"].max()):
        with gathering():  # the first reading has given the warnings
            given = evidence_given(open_with(bins)).set_axis(given.index).assign(tau=given["tau"])
    given = _allowing_for_merges(source, given, known=False)
    given = given.loc[found.features].set_axis(found.table.index)
    given["tau_held_out"] *= [not source.codebook(v).diagnosis.serial for v in found.features]
    table = found.table[["rows", "levels", "kind", "note", "missing"]]
    table = pd.concat([table.iloc[:, :3], given, table.iloc[:, 3:]], axis=1)
    return table.iloc[np.argsort(-table["tau_held_out"].round(12).to_numpy(), kind="stable")]


def _against(source: Source, features: Array, tables: Tables) -> dict[str, Any]:
    codebooks = [source.codebook(feature) for feature in features]
    is_gap = _gap_levels(codebooks, tables)[tables.x.of_cell]
    measures = source.family.measures
    tau = measures["tau"]
    columns: dict[str, Any] = {
        **_size_columns(codebooks, tables),
        "tau": tau(tables),
        # The bins of a row number predict a sorted file, but no new rows.
        "tau_held_out": source.family.tau_held_out(tables)
        * [not codebook.diagnosis.serial for codebook in codebooks],
        **{name: measures[name](tables) for name in CLASS_MEASURES if name in measures},
        "p_value": p_values(source, tables, ordered_levels(source, features)),
        "note": _own_notes(codebooks, tables),
        "missing": _gap_share(source, features, tables),
    }
    columns["tau_answered"] = columns["tau"]
    if is_gap.any():
        columns["tau_answered"] = tau(Tables(tables.cells.where(~is_gap), tables.count))
    for position, note in _notes_on_target(tables, tau, is_gap, columns):
        if note.kind is not Kind.GAPS or not codebooks[position].is_tick_box:
            columns["note"][position].append(note)
    for position in np.flatnonzero(source.family.has_heavy_tail(tables)).tolist():
        least = source.codebook(source.target).levels[0]
        columns["note"][position].append(Kind.HEAVY_TAIL(cure=_tail_cure(least)))
    is_real = columns["p_value"] < NOTE_ALPHA
    for position in np.flatnonzero(source.family.is_mostly_zero(tables) & is_real).tolist():
        if not any(note.kind is Kind.GIVEAWAY for note in columns["note"][position]):
            columns["note"][position].append(Finding(Kind.ZEROS, columns["tau"][position]))
    for name in columns.keys() & {"tau", "tau_answered", *CLASS_MEASURES}:
        columns[name] = np.where(source.unmeasured[features], np.nan, columns[name])
    for position, codebook in enumerate(codebooks):
        if codebook.ordered and not codebook.binned:
            cells = tables.cells.where(tables.cells.table == position)
            if _order_means_nothing(codebook, cells, source):
                columns["kind"][position] = "nominal"
    return columns


def _order_means_nothing(codebook: AnyCodebook, cells: Cells, source: Source) -> bool:
    try:
        return has_false_order(codebook, CountTable.of(cells, codebook, source.family))
    except ValueError:  # no fit would take the table
        return False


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
    for position in np.flatnonzero(gives_away).tolist():
        yield position, Finding(Kind.GIVEAWAY, columns["tau"][position])
    one_level_a_class = tables.filled == tables.y.observed
    for position in np.flatnonzero(is_real & one_level_a_class & ~gives_away).tolist():
        yield position, Finding(Kind.DERIVED, columns["tau"][position])
    if is_gap.any():
        # Tau is exactly what the gaps tell, plus what the values add among the other rows.
        of_gaps = tau(Tables(tables.cells.summed(row=is_gap.astype(np.intp)), tables.count))
        for position in np.flatnonzero(is_real & (2 * of_gaps > columns["tau"])).tolist():
            yield position, Finding(Kind.GAPS, columns["missing"][position])


def _alone(source: Source, features: Array, tables: Tables) -> dict[str, Any]:
    codebooks, x = [source.codebook(feature) for feature in features], tables.x
    shares = _row_shares(tables)
    answered = shares * ~_gap_levels(codebooks, tables)
    top, top_share = np.full(len(codebooks), np.nan, object), np.full(len(codebooks), np.nan)
    for position, own_levels in enumerate(_levels_of_each(tables)):
        if answered[own_levels].any():
            commonest_level = own_levels.start + np.round(answered[own_levels], 12).argmax()
            [top[position]] = codebooks[position].levels[x.code[commonest_level] :][:1].tolist()
            top_share[position] = shares[commonest_level]
    return {
        **_size_columns(codebooks, tables),
        "missing": _gap_share(source, features, tables),
        "top": pd.Series(top, dtype=object),
        "top_share": top_share,
        "entropy": entropy(tables),
        "concentration": concentration(tables),
        "note": _own_notes(codebooks, tables),
    }


def _size_columns(codebooks: list[AnyCodebook], tables: Tables) -> dict[str, Array]:
    return {
        "rows": np.rint(tables.sum_cells(tables.cells.rows)).astype(np.int64),
        "levels": tables.x.observed,
        "kind": np.array([_type_of_levels(codebook) for codebook in codebooks]),
    }


def _type_of_levels(codebook: AnyCodebook) -> str:
    if len(codebook.parts) > 1:
        return "joint"
    return "binned" if codebook.binned else "ordered" if codebook.ordered else "nominal"


def _levels_of_each(tables: Tables) -> list[slice]:
    """Where each table's levels are in the margin."""
    return [slice(*ends) for ends in pairwise([0, *tables.x.observed.cumsum().tolist()])]


def _gap_levels(codebooks: list[AnyCodebook], tables: Tables) -> Array:
    """Which levels are missing; of a joint, those in which any part is."""
    x = tables.x
    is_gap = x.code == np.array([codebook.missing_code for codebook in codebooks])[x.table]
    for codebook, own_levels in zip(codebooks, _levels_of_each(tables), strict=True):
        if len(codebook.parts) > 1:
            parts = np.array(codebook.levels.codes)[:, x.code[own_levels]]
            is_gap[own_levels] = (parts < 0).any(axis=0)
    return is_gap


def _gap_share(source: Source, features: Array, tables: Tables) -> Array:
    codebooks = [source.codebook(feature) for feature in features]
    return tables.x.sum_by_table(_row_shares(tables) * _gap_levels(codebooks, tables))


def _row_shares(tables: Tables) -> Array:
    """Each level's weighted share of the rows, where the mass of a rate is that of the exposure."""
    x, tally = tables.x, tables.cells.tally
    if "exposure" not in tally:
        return x.share
    mass = x.mass * x.sum_cells(tally.rows) / x.sum_cells(tally["exposure"])
    return mass / x.sum_by_table(mass)[x.table]


def _own_notes(codebooks: list[AnyCodebook], tables: Tables) -> list[list[Finding]]:
    """What each feature's own values show."""
    x, notes = tables.x, []
    rows, shares = x.sum_cells(tables.cells.rows), _row_shares(tables)
    for codebook, own_levels in zip(codebooks, _levels_of_each(tables), strict=True):
        if own_levels.stop - own_levels.start < 2:
            notes.append([Finding(Kind.CONSTANT)])
            if not codebook.parts[0].in_sequence and NONE_OPTION.search(str(codebook.name)):
                notes[-1].append(Finding(Kind.READ_AS_GAPS))
        elif len(codebook.parts) > 1 or codebook.parts[0].presence:
            notes.append([Finding(Kind.IDENTIFIER)] if codebook.diagnosis.identifier else [])
        else:
            profile = Profile(
                codebook.parts[0], x.code[own_levels], rows[own_levels], shares[own_levels]
            )
            notes.append(list(profile.notes()))
    return notes


def _duplicates(
    source: Source, features: Array, signature: pd.DataFrame, notes: list[list[Finding]]
) -> Iterator[tuple[int, int]]:
    """The place of each feature that splits the rows just as an earlier one does, and of that."""
    # Duplicates share all their measures, so only such features are compared row by row.
    alike = np.flatnonzero(signature.round(9).duplicated(keep=False)).tolist()
    suspects = [
        position
        for position in alike
        if all(note.kind.listed and note.kind is not Kind.CONSTANT for note in notes[position])
    ][:MOST_DUPLICATE_SUSPECTS]
    if not suspects:
        return
    contexts = [Context(feature) for feature in features[suspects]]
    counted = replace(source, dropna=False).count(features[suspects], contexts)
    for position, cells in enumerate(counted):
        original = Tables(cells, len(suspects)).one_to_one().argmax()
        if original < position:
            yield suspects[position], suspects[original]
