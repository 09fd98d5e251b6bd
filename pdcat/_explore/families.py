"""Gather the columns that carry the same information."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdcat._errors import check_number, check_whole
from pdcat._explore.pairs import FEW_ROWS, LEAST_ROWS_A_LEVEL, measure_pairs, total_rows
from pdcat._levels.codes import Array
from pdcat._sources.source import Source
from pdcat._stats.association import similarity
from pdcat._stats.tables import Tables

# Two yes/no answers that agree in three rows of four share about a fifth of their information.
DEFAULT_THRESHOLD = 0.85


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
        cluster, places = self.cut(n_clusters, threshold), np.arange(len(self.names))
        total_similarity = self.similarity.sum(axis=1, where=cluster[:, None] == cluster)
        order = np.lexsort([-np.round(total_similarity, 9), cluster])
        leader = order[cluster[order].searchsorted(cluster)]
        columns = {
            "cluster": cluster,
            "representative": leader == places,
            "similarity": self.similarity[places, leader],
        }
        return pd.DataFrame(columns, self.names)


def _similarities(source: Source) -> Array:
    """Of every pair, in condensed order; 0 for an identifier, which fits any column."""
    is_identifier, rows = source.identifiers[source.features], total_rows(source)

    def measure(tables: Tables) -> list[Array]:
        # Two sparse columns can agree on the few rows that they share, and differ in all else.
        levels = np.maximum(tables.x.lines, tables.y.lines)
        least_rows = np.minimum(np.maximum(FEW_ROWS, LEAST_ROWS_A_LEVEL * levels), rows / 2)
        return [similarity(tables) * (tables.sum_cells(tables.cells.rows) >= least_rows)]

    [alike] = measure_pairs(source, measure)
    a, b = np.triu_indices(len(is_identifier), 1)
    return alike * ~(is_identifier[a] | is_identifier[b])
