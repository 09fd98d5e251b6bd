"""Put features in order, best first."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdcat._errors import check_choice, check_whole, listing, warn
from pdcat._levels.codes import Array
from pdcat._measures.association import ASSOCIATIONS
from pdcat._selection.labels import Aggregate, Labels, check_aggregate
from pdcat._sources.source import Source

MOST_CMIM_PICKS = 2_000
FIRST_CONTENDERS = 512


@dataclass(frozen=True)
class RankRule:
    """The arguments of ``rank``, checked."""

    by: str = "uc"
    top: int | None = None
    aggregate: Aggregate = None
    min_support: int = 1

    def __post_init__(self) -> None:
        check_choice("by", self.by, [*ASSOCIATIONS, "cmim"])
        check_whole("top", self.top)
        check_aggregate(self.aggregate)
        check_whole("min_support", self.min_support, least=0, optional=False)

    def apply(self, source: Source, *, multilabel: bool) -> pd.Series:
        """Rank the features of a source."""
        labels = Labels.whole(source)
        if multilabel or self.aggregate is not None:
            labels = Labels.each(source, multilabel=multilabel)
        measure = ASSOCIATIONS["mutual_info" if self.by == "cmim" else self.by]
        per_label, is_supported, is_identifier = labels.scores(measure, self.min_support)
        scores = labels.combine(per_label, self.aggregate)
        order = _best_first(scores)
        order = order[is_supported[order]]
        order, last = order[~is_identifier[order]], order[is_identifier[order]]
        if len(last):
            warn(
                f"Ranked last, as identifiers: {listing(source.feature_names[last])}. Nearly every "
                "row has its own value, so their scores will not hold on new rows."
            )
        if self.by == "cmim":
            picks, added = self._conditional(labels, source.features[order], per_label[order])
            order = order[picks]
            scores[order] = added
        order = np.append(order, last)[: self.top]
        return pd.Series(scores[order], source.feature_names.take(order), name=self.by, copy=False)

    def _conditional(self, labels: Labels, features: Array, bounds: Array) -> tuple[Array, Array]:
        """Fleuret's CMIM, on features sorted by `bounds`, their information about each label.

        A score only falls as picks are made. So only the first features, the contenders, are kept
        up to date, and more are let in when the next one's stale score could win.
        """
        wanted = min(self.top or len(features), len(features))
        if wanted > MOST_CMIM_PICKS:
            raise ValueError(
                f'by="cmim" ranks up to {MOST_CMIM_PICKS:,} features, each with a pass over the '
                f"data; this call asks for {wanted:,}. Say how many to keep with top=."
            )
        scores = labels.combine(bounds, self.aggregate).copy()
        picks: list[int] = []
        added: list[float] = []

        def update(places: Array, given: list[int]) -> None:
            places = places[scores[places] > -np.inf]
            if len(places) and given:
                information = labels.least_information(features[places], features[given].tolist())
                bounds[places] = np.minimum(bounds[places], information)
                scores[places] = labels.combine(bounds[places], self.aggregate)

        # A user's own aggregate might rise as scores fall, so no feature may wait.
        contenders = len(features) if callable(self.aggregate) else FIRST_CONTENDERS
        while len(picks) < wanted:
            best = int(np.round(scores, 12).argmax())
            if best >= contenders:
                update(np.arange(contenders, min(2 * contenders, len(features))), picks)
                contenders *= 2
                continue
            picks.append(best)
            added.append(scores[best])
            scores[best] = -np.inf
            if len(picks) < wanted:
                update(np.arange(min(contenders, len(features))), [best])
        return np.array(picks, np.intp), np.array(added)


def _best_first(scores: Array) -> Array:
    """Scores equal to 12 decimals keep the order of their columns; NaN comes last."""
    return np.argsort(-np.round(scores, 12), kind="stable")


def label_scores(source: Source, by: str, *, multilabel: bool) -> pd.DataFrame:
    """Features × labels, each label against the rest."""
    labels = Labels.each(source, multilabel=multilabel)
    scores = labels.scores(ASSOCIATIONS[by])[0]
    return pd.DataFrame(scores, source.feature_names, labels.names)
