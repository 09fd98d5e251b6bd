"""The clusters and strata of a sample: which there are, and which each row belongs to."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.codes import UNSEEN, Array, code_type, split
from pdcat._stats.sampling import Design

# pandas fills an Index's hash table on first use, which is not safe from several threads.
_LOOKUP = threading.Lock()


def check_labels(labels: pd.Series, argument: str, name: Hashable) -> None:
    """Refuse rows that belong to no cluster, or to no stratum."""
    if labels.isna().any():
        subject = argument if name == argument else f"{argument}={name!r}"
        raise ValueError(
            f"{subject} has missing labels, and every row needs one. Drop those rows, or fill in "
            "their labels."
        )


@dataclass(frozen=True, eq=False)
class UnitLabels:
    """The units of a frame, or of a partition of one, in the order in which they first appear."""

    strata: pd.Index | None  # the distinct labels
    clusters: pd.Index | None
    keys: Array  # of each unit: its stratum's place * the number of labels + its label's place
    rows: Array
    used: Array

    @classmethod
    def of(
        cls, strata: pd.Series | None, clusters: pd.Series | None, rows: Array | None, used: Array
    ) -> tuple[UnitLabels, Array]:
        """Return the units and that of each row. `rows` says how many each row stands for."""
        (stratum, strata), (cluster, clusters) = _numbered(strata), _numbered(clusters)
        if strata is None or clusters is None:
            units = stratum + cluster
            keys = np.arange(units.max(initial=-1) + 1)
        else:
            units, keys = pd.factorize(stratum * len(clusters) + cluster)
        sizes, counted = (np.bincount(units, mass, len(keys)) for mass in (rows, used))
        return cls(strata, clusters, keys, sizes, counted > 0), units.astype(code_type(len(keys)))

    @classmethod
    def pooled(cls, parts: Sequence[UnitLabels]) -> UnitLabels:
        """The units of all the partitions together."""
        parts = [part for part in parts if len(part.keys)] or parts[:1]
        strata, clusters = (
            None if labels[0] is None else pd.Series(labels[0].append(list(labels[1:])))
            for labels in zip(*(part._labels() for part in parts), strict=True)
        )
        rows, used = ([getattr(part, name) for part in parts] for name in ("rows", "used"))
        return cls.of(strata, clusters, np.concatenate(rows), np.concatenate(used))[0]

    @property
    def _width(self) -> int:
        return 1 if self.clusters is None else max(len(self.clusters), 1)

    def _labels(self) -> list[Any]:
        """The stratum and the cluster of every unit."""
        pairs = zip((self.strata, self.clusters), split(self.keys, self._width), strict=True)
        return [None if labels is None else labels[positions] for labels, positions in pairs]

    @cached_property
    def _key_index(self) -> pd.Index:
        return pd.Index(self.keys)

    def encode(self, strata: pd.Series | None, clusters: pd.Series | None) -> Array:
        """The unit of every row of a partition, or UNSEEN."""
        positions = []
        for known, column in ((self.strata, strata), (self.clusters, clusters)):
            codes, labels = _numbered(column)
            with _LOOKUP:
                positions.append(codes if known is None else known.get_indexer(labels)[codes])
        stratum, cluster = positions
        keys = np.where((stratum < 0) | (cluster < 0), UNSEEN, stratum * self._width + cluster)
        if self.strata is None or self.clusters is None:
            return keys
        with _LOOKUP:
            return self._key_index.get_indexer(keys)

    def design(self, unit: int) -> Design:
        """Describe the sample, given the number of the variable that holds the units."""
        names = pd.Index([None]) if self.strata is None else self.strata
        stratum, clustered = self.keys // self._width, self.clusters is not None
        per_stratum = np.bincount(stratum, None if clustered else self.rows, len(names))
        return Design(unit, clustered, stratum, per_stratum.astype(np.int64), names, self.used)


def _numbered(labels: pd.Series | None) -> tuple[Array, pd.Index | None]:
    """Number labels in the order in which they appear. No labels give a zero that broadcasts."""
    if labels is None:
        return np.zeros((), np.intp), None
    try:
        codes, distinct = pd.factorize(labels)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            "clusters and strata need one label in each row, not a list. Turn each cell into a "
            "tuple or a string."
        ) from error
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories[distinct.codes]
    return codes, distinct
