"""Tables with a row for each feature: every measure, and standard errors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._sources.source import Context, Source
from pdcat._stats.inference import WITH_ERRORS, p_value, standard_error
from pdcat._stats.measures import MEASURES
from pdcat._stats.shrinkage import tau_held_out
from pdcat._stats.tables import Tables, describe, identifiers, ordered_levels

MOST_DUPLICATE_SUSPECTS = 500


def summary(source: Source) -> pd.DataFrame:
    """Every measure of every feature, best on held-out rows first."""

    def columns(features: Array, tables: Tables) -> dict[str, Array]:
        is_identifier = identifiers(source, features, tables)
        measures = ("lam", "gini_reliability", "uc", "theils_u", "cramers_v")
        return {
            "rows": np.rint(tables.sum_cells(tables.cells.rows)).astype(np.int64),
            "levels": tables.x.lines,
            "kind": np.array([_kind(source.codebook(feature)) for feature in features]),
            "tau": MEASURES["tau"](tables),
            # The bins of a row number predict a sorted file, but no new rows.
            "tau_held_out": tau_held_out(tables) * ~source.serial[features],
            **{name: MEASURES[name](tables) for name in measures},
            "p_value": p_value(tables, ordered_levels(source, features)),
            "note": np.select([tables.x.lines < 2, is_identifier], ["constant", "identifier"], ""),
        }

    table = describe(source, columns, by_unit=True)
    order = np.argsort(-table["tau_held_out"].round(12).to_numpy(), kind="stable")
    table = table.iloc[order]
    return table.assign(note=_with_duplicates(source, source.features[order], table))


def _kind(book: AnyCodebook) -> str:
    if len(book.parts) > 1:
        return "joint"
    return "binned" if book.binned else "ordered" if book.ordered else "nominal"


def _with_duplicates(source: Source, features: Array, table: pd.DataFrame) -> list[str]:
    """The notes, with each feature flagged that splits the rows just as an earlier one does."""
    notes = table["note"].tolist()
    # Duplicates share all their measures, so only such features are compared row by row.
    alike = table[["levels", "tau", "gini_reliability", "uc"]].round(9).duplicated(keep=False)
    suspects = np.flatnonzero(alike & (table["note"] == ""))[:MOST_DUPLICATE_SUSPECTS]
    if not len(suspects):
        return notes
    contexts = [Context(feature) for feature in features[suspects]]
    counted = replace(source, dropna=False).count(features[suspects], contexts)
    for place, cells in enumerate(counted):
        original = Tables(cells, len(suspects)).one_to_one().argmax()
        if original < place:
            notes[suspects[place]] = f"duplicate of {table.index[suspects[original]]}"
    return notes


def inference(source: Source, confidence: float) -> pd.DataFrame:
    """Estimates with their standard errors and intervals, by feature and measure."""
    from scipy.special import ndtri

    def columns(_: Array, tables: Tables) -> dict[str, Array]:
        estimates = {name: MEASURES[name](tables) for name in WITH_ERRORS}
        return estimates | {f"se {name}": standard_error(tables, name) for name in WITH_ERRORS}

    wide = describe(source, columns, by_unit=True)
    estimate, se = (half.ravel() for half in np.hsplit(wide.to_numpy(), 2))
    # An error of 0 means that the delta method has broken down, not that the estimate is certain.
    margin = ndtri((1 + confidence) / 2) * np.where(se > 0, se, np.nan)
    low, high = np.clip(estimate - margin, 0, 1), np.clip(estimate + margin, 0, 1)
    index = pd.MultiIndex(
        [wide.index, WITH_ERRORS],
        np.divmod(np.arange(len(se)), len(WITH_ERRORS)),
        names=["feature", "measure"],
    )
    return pd.DataFrame({"estimate": estimate, "se": se, "low": low, "high": high}, index)
