"""The document of an additive model, for whoever must review it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdcat._formats.page import Bar, Entry, Names, Picture, Report, Section, Table, Text, level, say
from pdcat._levels.codes import Array
from pdcat._levels.text import counted, number_text, percent
from pdcat._results.fitted import UNKNOWN_SCORE

MOST_CLASS_PICTURES = 3  # of actual against expected: those of the commonest classes
MEANINGS = {
    "tau_held_out": "the share of the error that the model removes",
    "auc": "the chance that an event outscores a non-event",
    "ks": "the widest gap between the scores of events and of non-events",
    "actual_to_expected": "the actual total over the predicted one",
    "psi": "how far the scores have shifted since the fit; over 0.1 is a real change",
    "unseen": "the share of rows with a level that the fit never saw",
}


@dataclass(frozen=True, eq=False)
class ModelReport:
    """Writes the sections."""

    fit: Any  # the Effects, which import this module
    name: Names

    def whole(self, data: Any, target: Any) -> Report:
        """The report, with a validation on any `data`."""
        fit, reading = self.fit, self.fit._reading
        sections = [Section("drivers", say("What the model uses"), [self._drivers()])]
        if fit.features:
            effects = [*map(self._effects, fit.drivers.index[: len(fit.features)])]
            heading = say("The effect of each group, given the other columns")
            sections.append(Section("effects", heading, effects))
        if fit.features and reading.family.has_event(len(fit._fitted.classes)):
            sections.append(Section("points", say("The scorecard"), [*self._scorecard()]))
        if data is not None:
            entries = [*self._validation(data, target)]
            sections.append(Section("validation", say("How it holds on the given rows"), entries))
        title = say("An additive model of {}", self.name(reading.title))
        return Report(title, self._scope(), None, sections, [], reading.family.error_text)

    def _scope(self) -> Text:
        fit, reading, overall = self.fit, self.fit._reading, self.fit._fitted.overall
        pattern = (
            f"Fitted on {counted(overall.rows.sum(), 'row')}{', with weights' * reading.survey}"
        )
        pattern += f"{', in clusters' * bool(reading.clusters)}. A row's effects and the baseline"
        if fit._has_many_classes:
            return say(f"{pattern} add up to the {{}}.", fit._scale)
        mean = self._figure(reading.family.mean(overall.mass[0], fit._event))
        pattern += (
            f", {number_text(fit.baseline, 4)}, add up to the {{}}. The overall mean is {mean}."
        )
        return say(pattern, fit._scale)

    def _figure(self, mean: float) -> str:
        return percent(mean) if self.fit._reading.family.has_classes else number_text(mean, 4)

    def _drivers(self) -> Entry:
        drivers, tau = self.fit.drivers, self.fit.tau_held_out
        score = f"On rows set aside as a test, they remove {percent(max(tau, 0))} of the error."
        sentence = f"The model keeps {drivers['kept'].sum()} of {counted(len(drivers), 'column')}. "
        sentence += (UNKNOWN_SCORE if np.isnan(tau) else score) * bool(self.fit.features)
        return Entry(say(sentence), [drivers_picture(drivers, self.name)])

    def _effects(self, feature: Hashable) -> Entry:
        table, name = self.fit.table([feature]).droplevel(0), self.name(feature)
        if self.fit._has_many_classes:
            [term] = self.fit._terms_of([feature])
            effects = pd.DataFrame(term.effects, term.feature.labels, self.fit._fitted.classes)
            shades = term.effects / (np.abs(term.effects).max() or 1)
            columns = [(level(c), _signed(own)) for c, own in effects.items()]
            rows = say("rows"), [f"{count:,.0f}" for count in term.tally.rows.sum(axis=1)]
            shown = Table.of(
                name, effects.index, [rows, *columns], np.pad(shades, [(0, 0), (1, 0)])
            )
            return Entry(say("{}: red raises a class, and blue lowers it.", name), table=shown)
        effects = table["effect"]
        ends = level(effects.idxmax()), level(effects.idxmin())
        sentence = say("The effect of {} is highest at {}, and lowest at {}.", name, *ends)
        if not np.ptp(effects):
            sentence = say("The groups of {} have no effect.", name)
        bounds = table[["low", "high"]].to_numpy()
        caption = say(
            "The effect on the {}, and the range that the group's own rows allow (95% sure)",
            self.fit._scale,
        )
        picture = _bars(caption, table.index, effects.to_numpy(), bounds, _signed(effects))
        shown = self._table(name, table.drop(columns=["levels", "se"]))
        return Entry(sentence, [picture], table=shown)

    def _table(self, heading: Text, table: pd.DataFrame) -> Table:
        is_of_effects, columns = "effect" in table, []
        for name, values in table.items():
            if name in ("rows", "points"):
                texts = [f"{value:,}" for value in values]
            elif name == "captured":
                texts = [*map(percent, values)]
            elif name == "effect" or (is_of_effects and name in ("low", "high")):
                texts = _signed(values)
            else:
                is_mean = name in ("mean", "expected", "actual", "low", "high")
                texts = [*map(self._figure if is_mean else number_text, values)]
            columns.append((say(str(name)), texts))
        return Table.of(heading, table.index, columns)

    def _scorecard(self) -> Iterator[Entry]:
        try:
            points = self.fit.points()
        except ValueError as error:  # the event may be the good outcome
            yield Entry(say("There is no scorecard. {}", str(error)))
            return
        yield Entry(say(
            "A row's points add up to 600 where there are 50 non-events to one event, and 20 more "
            "double those odds. A level that the fit never saw gets its column's average points."
        ))  # fmt: skip
        ends = np.cumsum([len(term.effects) for term in self.fit._terms])
        for term, end in zip(self.fit._terms, ends, strict=True):
            own = points.iloc[end - len(term.effects) : end]
            name = self.name(term.feature.codebook.name)
            pattern = f"{{}} gives {own['points'].min():,} to {own['points'].max():,} points."
            table = self._table(name, own.droplevel(0)[["rows", "mean", "points"]])
            yield Entry(say(pattern, name), table=table)

    def _validation(self, data: Any, target: Any) -> Iterator[Entry]:
        found, fitted = self.fit.evaluate(data, target).iloc[0], self.fit._fitted
        names = [name for name in MEANINGS if name in found]
        columns = [(say("value"), [f"{found[name]:.3f}" for name in names])]
        table = Table.of(say("measure"), [f"{name}: {MEANINGS[name]}" for name in names], columns)
        yield Entry(
            say("These figures are a test only if the fit never saw the rows."), table=table
        )
        events = [None]
        if self.fit._has_many_classes:
            events = fitted.classes[np.argsort(-fitted.prior)[:MOST_CLASS_PICTURES]].tolist()
        for event in events:
            bands = self.fit.calibration(data, target=target, event=event)
            expected = bands["expected"]
            missed = ((expected < bands["low"]) | (expected > bands["high"])).sum()
            pattern = (
                f"In {missed} of {counted(len(bands), 'band')} of the prediction{{}}, the expected "
                "value misses the actual one by more than its margin of error."
            )
            caption = say("Actual values, lowest band first, with margins of error (95% sure)")
            actual, bounds = bands["actual"].to_numpy(), bands[["low", "high"]].to_numpy()
            picture = _bars(caption, bands.index, actual, bounds, [*map(self._figure, actual)])
            bars = zip(picture.bars, expected, strict=True)
            picture = replace(
                picture, bars=[b._replace(aside=f"expected {self._figure(e)}") for b, e in bars]
            )
            sentence = say(pattern, "" if event is None else say(" of {}", level(event)))
            yield Entry(sentence, [picture], table=self._table(say("band"), bands))


def drivers_picture(drivers: pd.DataFrame, name: Names, footnote: str = "") -> Picture:
    """Each column's share, beside what it adds."""
    longest, bars = drivers["share"].max() or 1, []
    for label, kept, added, share in drivers[["kept", "added", "share"]].itertuples():
        aside = "kept" if kept else "dropped"
        if kept and not np.isnan(added):
            aside = f"adds {percent(max(added, 0))}"
        bars.append(Bar(name(label), [share / longest], percent(share), aside, not kept))
    footnote = (
        "Columns that overlap split their share, and each adds little: one that is dropped "
        f"could stand in for one that is kept.{footnote}"
    )
    caption = say("Each column's share of all that they explain, and what it adds to the others")
    return Picture(caption, bars, footnote=footnote, is_zoomed=True)


def _signed(values: pd.Series) -> list[str]:
    """Effects with the decimals that give the largest three digits."""
    digits = max(2 - int(np.floor(np.log10(values.abs().fillna(0).max() or 1))), 0)
    return ["" if np.isnan(v) else f"{round(v, digits) + 0.0:+,.{digits}f}" for v in values]


def _bars(
    caption: Text, labels: pd.Index, values: Array, bounds: Array, texts: list[str]
) -> Picture:
    """Bars to either side of 0. An interval may lengthen the scale, but must not squeeze them."""
    least, most = min(values.min(), 0), max(values.max(), 0)
    reach = (most - least) / 4 or 1
    bounds = np.where(np.isnan(bounds), values[:, None], bounds)
    shown = bounds.clip(least - reach, most + reach)
    start = min(least, shown.min())
    span = max(most, shown.max()) - start or 1
    bars = [
        Bar(
            level(label),
            [abs(v) / span],
            text,
            interval=list((ends - start) / span),
            start=(min(v, 0) - start) / span,
        )
        for label, v, text, ends in zip(labels, values, texts, shown, strict=True)
    ]
    footnote = "The longest thin lines are cut." * bool((shown != bounds).any())
    return Picture(caption, bars, mark=-start / span, footnote=footnote, is_zoomed=True)
