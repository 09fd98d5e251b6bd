"""An additive model of two classes as whole points, and the reasons for a row's score."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from pdcat._errors import check_number
from pdcat._levels.codes import Array
from pdcat._levels.values import EXACT_IN_FLOAT
from pdcat._results.grouping import suffixed
from pdcat._results.terms import Term

if TYPE_CHECKING:
    from pdcat._formats.sql import Named, Writer


class Scorecard(NamedTuple):
    """For each term, the points of its groups, and last those of an unseen level."""

    terms: Sequence[Term]
    points: list[Array]

    @classmethod
    def of(
        cls, terms: Sequence[Term], baseline: float, base: float, odds: float, pdo: float
    ) -> Scorecard:
        """Of p terms, with f = pdo / ln 2: (base - f (ln odds + baseline)) / p - f effect."""
        for name, value in {"base": base, "odds": odds, "pdo": pdo}.items():
            check_number(name, value)
            if value is None or value == np.inf or (value == 0 and name != "base"):
                raise ValueError(f"{name} must be a finite number above 0; got {value!r}.")
        if not terms:
            raise ValueError("No column was kept, so there are no points. Name some in keep=.")
        factor = pdo / np.log(2)
        neutral = (base - factor * (np.log(odds) + baseline)) / len(terms)
        points = [np.rint(neutral - factor * np.append(term.effects, 0)) for term in terms]
        if not np.abs(np.concatenate(points)).max() * len(terms) < EXACT_IN_FLOAT:
            raise ValueError(
                f"base={base!r} and pdo={pdo!r} give more points than whole numbers can hold. "
                "Lower them; 600 and 20 are usual."
            )
        return cls(terms, [own.astype(np.int64) for own in points])

    def scores(self, groups: Array, index: pd.Index, reasons: int) -> pd.DataFrame:
        """The points of rows in these (rows, terms) groups, and the terms that lose them most."""
        points = np.column_stack([own[g] for own, g in zip(self.points, groups.T, strict=True)])
        shortfall = [own[:-1].max() for own in self.points] - points
        order = np.argsort(-shortfall, axis=1, kind="stable")
        order[np.take_along_axis(shortfall, order, axis=1) <= 0] = -1
        order = np.pad(order, [(0, 0), (0, max(reasons - len(self.terms), 0))], constant_values=-1)
        names = pd.Series([*(t.feature.codebook.name for t in self.terms), None], dtype=object)
        named = {f"reason_{i + 1}": names.to_numpy()[order[:, i]] for i in range(reasons)}
        table = pd.DataFrame(named, index, dtype=object)
        table.insert(0, "points", points.sum(axis=1))
        return table

    def in_sql(self, writer: Writer) -> Named:
        """Each feature's points, and their total."""
        from pdcat._formats.sql import verbatim

        outputs = {
            str(suffixed(term.feature.codebook.name, "_points")): term.feature.stage.lookup(
                writer, own[:-1].tolist(), int(own[-1])
            )
            for term, own in zip(self.terms, self.points, strict=True)
        }
        return outputs | {"points": verbatim(" + ".join(map(writer.text, outputs.values())))}
