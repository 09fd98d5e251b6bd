"""Every pair of columns: how strongly they go together, and which carry the same information."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import check_number, check_whole
from pdcat._explore.summary import NOTE_ALPHA
from pdcat._levels.codes import Array
from pdcat._progress import stage
from pdcat._sources.batches import each_batch
from pdcat._sources.dataset import Dataset
from pdcat._sources.opening import open_source
from pdcat._sources.request import EachOther, Options, read_features
from pdcat._sources.source import Context, Source
from pdcat._stats.association import cramers_v, similarity, tau
from pdcat._stats.independence import p_value
from pdcat._stats.tables import Tables, ratio

WITH_SKIPS = "includes skips"
MOST_PAIRED_COLUMNS = 3_000
COLUMNS_A_PASS = 256
FEW_ROWS = 30  # that have both columns
FEW_IN_MINORITY = 5  # rows outside either column's commonest level
LEAST_ROWS_A_LEVEL = 2  # with fewer, a column names the rows of the pair
FINDING_ALPHA = 0.05  # the significance level, before any correction for the number of tests
STANDARD_ERRORS = 2  # from an estimate to the confidence bound by which it is ranked

# Two yes/no answers that agree in three rows of four share about a fifth of their information.
DEFAULT_THRESHOLD = 0.85


def open_pairs(data: Dataset, features: Any, options: Options) -> Source:
    """Open columns against each other, unless time and memory, their square, are out of reach."""
    if features is None:
        columns = len(data.columns) - len(options.excluded(data.columns))
    else:
        columns = len(read_features(features))
    if columns > MOST_PAIRED_COLUMNS:
        raise ValueError(
            f"Pairs and clusters are found among up to {MOST_PAIRED_COLUMNS:,} columns; this "
            f"call has {columns:,}. Name the ones that matter, such as the best of rank(top=500)."
        )
    return open_source(data, features, EachOther, options)


def measure_pairs(
    source: Source, measure: Callable[[Tables], Sequence[Array]], *, by_unit: bool = False
) -> Array:
    """Some values × the pairs (a, b), in SciPy's condensed order. A table has b down, a across."""
    found, count = [], len(source.features)
    starts = range(0, count - 1, COLUMNS_A_PASS)

    def measured(tables: Tables) -> Array:
        advance(tables.count)
        return np.array(measure(tables))

    total = sum((count - 1 - start) * min(count - 1 - start, COLUMNS_A_PASS) for start in starts)
    with stage("Pairing columns", "tables", total) as advance:
        for start in starts:
            later = replace(source, features=source.features[start + 1 :])
            firsts = source.features[:-1][start : start + COLUMNS_A_PASS].tolist()
            batches = [
                [*map(measured, own)] for _, own in each_batch(later, firsts, by_unit=by_unit)
            ]
            found += [np.hstack(parts)[:, i:] for i, parts in enumerate(zip(*batches, strict=True))]
    return np.hstack(found)


def total_rows(source: Source) -> float:
    """The number of rows, those with gaps included."""
    cells = replace(source, dropna=False).count_once(source.features[:1], Context())
    return float(cells.rows.sum())


@dataclass(frozen=True, eq=False)
class PairTable:
    """A value for each pair of features, strongest pair first."""

    names: pd.Index
    all_rows: float
    a: Array  # places among the features
    b: Array
    rows: Array
    tau_ab: Array
    tau_ba: Array
    cramers_v: Array
    p_value: Array
    a_determines_b: Array
    b_determines_a: Array
    doubt: Array  # the place in DOUBTS of the reason not to believe the measures

    DOUBTS = ("", "few rows", "misread", "identifier", "constant")

    @classmethod
    def of(cls, source: Source, top: int | None = None) -> PairTable:
        """Measure and rank every pair, and keep the first."""
        if len(source.features) < 2:
            raise ValueError("pairs needs at least 2 columns; this call has 1.")
        measured = measure_pairs(source, _measure_pair, by_unit=True)
        rows, tau_ab, tau_ba, v, p, strength, is_few, a_determines_b, b_determines_a = measured
        a, b = np.triu_indices(len(source.features), 1)
        is_identifier, all_rows = source.identifiers[source.features], total_rows(source)
        is_constant = (np.isnan(tau_ab) | np.isnan(tau_ba)) & (rows >= FEW_ROWS)
        misread = [source.codebook(feature).diagnosis.misread for feature in source.features]
        reasons = ["misread" if m else "identifier" for m in misread]
        reason = np.where(is_identifier, reasons, "")
        doubts = {
            **{r: (reason == r)[a] | (reason == r)[b] for r in ("identifier", "misread")},
            "constant": is_constant,
            "few rows": is_few > 0,
        }
        doubt = np.select(list(doubts.values()), [cls.DOUBTS.index(name) for name in doubts])
        order = np.lexsort([p, -np.round(strength, 12), doubt])[:top]
        is_pattern = (p < NOTE_ALPHA) & (doubt <= cls.DOUBTS.index("few rows"))
        determines = (is_pattern & (flag > 0) for flag in (a_determines_b, b_determines_a))
        unmeasured = source.unmeasured[source.features]
        tau_ab, tau_ba, v = np.where(unmeasured[a] | unmeasured[b], np.nan, [tau_ab, tau_ba, v])
        columns = (a, b, np.rint(rows).astype(np.int64), tau_ab, tau_ba, v, p, *determines, doubt)
        return cls(source.feature_names, all_rows, *(column[order] for column in columns))

    @property
    def is_significant(self) -> Array:
        """Which pairs are beyond chance, allowing for the number of pairs."""
        tried = len(self.names) * (len(self.names) - 1) / 2
        return (self.doubt == 0) & (self.p_value < FINDING_ALPHA / tried)

    def frame(self, skipped: Iterable[set[Hashable]] = ()) -> pd.DataFrame:
        """The table that the user sees. Each of `skipped` holds columns that one answer ties."""
        notes, names = np.array(self.DOUBTS, object)[self.doubt], self.names.tolist()
        for i in np.flatnonzero(self.a_determines_b | self.b_determines_a):
            first, second = names[self.a[i]], names[self.b[i]]
            if not self.a_determines_b[i]:
                first, second = second, first
            is_twin = self.a_determines_b[i] and self.b_determines_a[i]
            note = "twins" if is_twin else f"{first} determines {second}"
            notes[i] = f"{note}; {notes[i]}" if notes[i] else note
        for labels in skipped:
            is_tied = np.array([name in labels for name in names])
            for i in np.flatnonzero(is_tied[self.a] & is_tied[self.b]):
                notes[i] = f"{notes[i]}; {WITH_SKIPS}" if notes[i] else WITH_SKIPS
        measures = ("rows", "tau_ab", "tau_ba", "cramers_v", "p_value")
        return pd.DataFrame({
            "a": self.names.take(self.a),
            "b": self.names.take(self.b),
            **{name: getattr(self, name) for name in measures},
            "note": notes,
        })  # fmt: skip


def _measure_pair(b_down: Tables) -> list[Array]:
    cells, a, b = b_down.cells, b_down.y, b_down.x
    a_down = Tables(replace(cells, row=cells.column, column=cells.row), b_down.count)
    rows, p = b_down.sum_cells(cells.rows), p_value(b_down)
    # Where V is large enough to matter, its error is close to this.
    error = np.sqrt(ratio(np.ones(1), b.total * (np.minimum(a.observed, b.observed) - 1)))
    lower_bound = np.nan_to_num(cramers_v(b_down, corrected=True)) - STANDARD_ERRORS * error
    strength = np.maximum(lower_bound, 0) * (p < FINDING_ALPHA)
    is_few = (rows < FEW_ROWS) | (rows < LEAST_ROWS_A_LEVEL * np.maximum(a.observed, b.observed))
    is_few |= ~(a_down.supported(FEW_IN_MINORITY) & b_down.supported(FEW_IN_MINORITY))
    v = np.where((a.observed > 1) & (b.observed > 1), cramers_v(b_down), np.nan)
    determines = b_down.filled == a.observed, b_down.filled == b.observed
    return [rows, tau(a_down), tau(b_down), v, p, strength, is_few, *determines]


def check_cut(n_clusters: Any, threshold: Any) -> None:
    """Refuse arguments that do not say where to cut the tree."""
    if n_clusters is not None and threshold is not None:
        raise ValueError("Give n_clusters= or threshold=, not both.")
    check_whole("n_clusters", n_clusters)
    check_number("threshold", threshold, most=1)


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """The average linkage of some features."""

    names: pd.Index
    similarity: Array  # square, from 0 to 1
    linkage: Array  # in SciPy's form; its heights are 1 - similarity

    @classmethod
    def of(cls, source: Source) -> Dendrogram:
        """Count every pair of the features that `open_pairs` gave, and link them."""
        from scipy.cluster.hierarchy import linkage
        from scipy.spatial.distance import squareform

        if len(source.features) == 1:
            return cls(source.feature_names, np.ones((1, 1)), np.zeros((0, 4)))
        alike = _similarities(source)
        distances = np.round(1 - alike, 12)  # so that rounding never decides a tie
        square = squareform(1 - distances) + np.eye(len(source.features))
        return cls(source.feature_names, square, linkage(distances, "average"))

    def cut(self, n_clusters: int | None = None, threshold: float | None = None) -> Array:
        """The cluster of each feature, numbered from 0 with the largest first."""
        from scipy.cluster.hierarchy import fcluster

        check_cut(n_clusters, threshold)
        features = len(self.names)
        if n_clusters is None:
            height = DEFAULT_THRESHOLD if threshold is None else threshold
            joins = int(np.count_nonzero(self.linkage[:, 2] <= height))
        elif n_clusters > features:
            raise ValueError(f"n_clusters={n_clusters} is more than the {features:,} features.")
        else:
            joins = features - n_clusters
        if not joins:
            return np.arange(features)
        # Cutting by the order of the joins, and not their height, parts those that tie.
        steps = np.arange(1.0, features)
        clusters = fcluster(self.linkage, joins, "monocrit", monocrit=steps)
        _, first, cluster, size = np.unique(clusters, True, True, True)
        return np.argsort(np.lexsort([first, -size]))[cluster]

    def table(self, n_clusters: int | None = None, threshold: float | None = None) -> pd.DataFrame:
        """Each feature's cluster, and its similarity to the member that is most like the rest."""
        cluster, positions = self.cut(n_clusters, threshold), np.arange(len(self.names))
        total_similarity = self.similarity.sum(axis=1, where=cluster[:, None] == cluster)
        order = np.lexsort([-np.round(total_similarity, 9), cluster])
        leader = order[cluster[order].searchsorted(cluster)]
        columns = {
            "cluster": cluster,
            "representative": leader == positions,
            "similarity": self.similarity[positions, leader],
        }
        return pd.DataFrame(columns, self.names)


def _similarities(source: Source) -> Array:
    """Of every pair, in condensed order; 0 for an identifier, which fits any column."""
    is_identifier, rows = source.identifiers[source.features], total_rows(source)

    def measure(tables: Tables) -> list[Array]:
        # Two sparse columns can agree on the few rows that they share, and differ in all else.
        levels = np.maximum(tables.x.observed, tables.y.observed)
        least_rows = np.minimum(np.maximum(FEW_ROWS, LEAST_ROWS_A_LEVEL * levels), rows / 2)
        return [similarity(tables) * (tables.sum_cells(tables.cells.rows) >= least_rows)]

    [alike] = measure_pairs(source, measure)
    a, b = np.triu_indices(len(is_identifier), 1)
    return alike * ~(is_identifier[a] | is_identifier[b])
