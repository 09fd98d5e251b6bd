"""What a report counts, and which findings make up each of its sections."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pdcat._errors import DataWarning, warn
from pdcat._explore.crosstab import Crosstab
from pdcat._explore.families import Dendrogram
from pdcat._explore.pairs import PairTable, open_pairs
from pdcat._explore.profile import Profile
from pdcat._explore.skips import Skips
from pdcat._explore.summary import Summary
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import counted
from pdcat._merging.table import check_table_size
from pdcat._report.calls import Calls
from pdcat._report.columns import ColumnFindings
from pdcat._report.page import Report
from pdcat._report.parts import Finding, Names, Picture, Section, Text, say
from pdcat._report.target import RANGES, TargetFindings, wants_ranges
from pdcat._results.grouping import Grouping
from pdcat._search.forward.search import PATIENCE_SECONDS
from pdcat._sources.dispatch import open_reading_numbers
from pdcat._sources.request import Options, is_one_target
from pdcat._sources.source import Context, Source
from pdcat._stats.amounts import Amounts, Gaussian, Poisson
from pdcat._stats.tables import Tables

MOST_SHOWN_COLUMNS = 200  # that are pictured one by one, or compared pair by pair
MOST_EXPLAINED = 5
MOST_SUSPECT = 2  # likely leaks and skipped questions, explained after the others
MOST_MERGED = 10
MOST_SHOWN_CELLS = 1_000_000  # of a cross-table that is worth a picture


def make_report(
    data: Any,
    target: Any,
    options: Options,
    fit_merge: Callable[..., Grouping],
    progress: bool | None,
) -> Report:
    """Look at a table. `fit_merge` is the accessor's, so that the report shows its groups."""
    from tqdm import tqdm

    if target is not None and not is_one_target(target):
        raise TypeError(
            "A report takes one target: a column label, a function, a Series or an array."
        )
    # The first reading warns as any method does. What later steps would say is in the report.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        weighing = replace(options, evidence=target is not None, with_errors=True)
        source, read_as = open_reading_numbers(data, None, target, weighing)
        summary = Summary.of(source)
    doubts = [str(each.message) for each in caught if each.category is DataWarning]
    calls = replace(Calls.of(data, options, target), as_amount=read_as is not target)
    builder = _Builder(data, calls, partial(fit_merge, target=read_as), source, summary, doubts)
    steps = [builder.cautions, builder.overview, builder.repeats]
    if calls.target is not None:
        steps = [builder.cautions, builder.telling, builder.alike, builder.repeats]
    bar = tqdm(
        steps,
        desc="Reporting",
        unit=" sections",
        disable=progress is False,
        delay=0 if progress else PATIENCE_SECONDS,
        leave=False,
        mininterval=0,
    )
    with bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        sections = [step() for step in bar]
        report = Report(*builder.heading(), sections, sorted(calls.stand_ins), builder.tau)
    for message in doubts:
        warn(message)
    return report


@dataclass(frozen=True, eq=False)
class _Builder:
    """Counts what each section needs, once."""

    data: Any
    calls: Calls
    fit_merge: Callable[..., Grouping]
    source: Source
    summary: Summary
    doubts: list[str]  # the warnings of the first reading

    @cached_property
    def name(self) -> Names:
        return Names([*self.source.feature_names, *self.source.names(self.source.targets)])

    @cached_property
    def columns(self) -> ColumnFindings:
        return ColumnFindings(self.name, self.calls, self._skips)

    @cached_property
    def _skips(self) -> Skips:
        """Among the columns that are compared, and the target, which may be a filter or skipped."""
        source, reading = self._without_target
        if labels := [label for label in self.calls.target_labels if label in self.calls.columns]:
            features = reading.get("features")
            features = features and [*features, *labels]
            source = open_pairs(self.data, features, self.calls.options)
        return Skips.of(source)

    @cached_property
    def target(self) -> TargetFindings:
        book = self.source.codebook(self.source.target)
        overall = Crosstab.of_table(self.source, self.source.target, self._classes).tally
        classes = len(self._classes.y.code)
        if classes < 2 or not self.source.family.variance(overall.map(np.transpose)):
            raise ValueError(
                f"The target {book.name!r} is constant, so there is nothing to tell of it. Choose "
                "another target, or leave it out for a report on the columns."
            )
        check_table_size(1, classes, book.name)
        return TargetFindings(self.name, self.calls, self.source, self.summary, self._skips)

    @cached_property
    def _classes(self) -> Tables:
        """The target against itself."""
        return Tables(self.source.count_once(self.source.targets, Context(self.source.target)), 1)

    def heading(self) -> tuple[Text, Text, Picture | None]:
        table = self.summary.table
        columns = counted(len(table), "column")
        figures = "Means" if isinstance(self.source.family, Amounts) else "Shares"
        ending = f" {figures} are weighted; numbers of rows are not." * self.calls.options.survey
        if self.calls.target is None:
            rows = self._pairs.all_rows if self._pairs else table["rows"].max()
            return (
                say("A first look at the table"),
                say(f"{counted(rows, 'row')}, {columns}.{ending}"),
                None,
            )
        rows = self._classes.cells.rows.sum()
        if self._pairs and self._pairs.all_rows > rows:
            lacking = "it" if self.source.exposure is None else "it or its exposure"
            others = f"Rows without {lacking} ({self._pairs.all_rows - rows:,.0f})"
            ending = f" {others} count only where columns are compared with each other.{ending}"
        overall, classes = self.target.overall(self._classes)
        scope = say(
            f"{counted(rows, 'row')}, and {columns} beside the target.{ending}{{}}", overall
        )
        return say("A first look at {}", self.name(self.target.target.name)), scope, classes

    @property
    def tau(self) -> str:
        """What the report's scores mean."""
        if self.calls.target is None:
            return ""
        meanings = {
            Gaussian: "guesses are means and errors are squared: it is η², or R²",
            Poisson: "guesses are rates and the error is the Poisson deviance",
        }
        return meanings.get(type(self.source.family), "guesses are shares and errors are squared")

    def cautions(self) -> Section:
        telling = self.summary.table.index[
            self.target.significant if len(self.source.targets) else []
        ]
        findings = list(self.columns.cautions(self.summary, telling.tolist()))
        if self._pairs:
            findings[:0] = self.columns.skipped(self._pairs.all_rows)
        for book in map(self.source.codebook, self.source.targets):
            if isinstance(self.source.family, Amounts):
                findings[:0] = self.target.cautions()
            elif len(book.parts) == 1 and book.name in self.calls.columns:
                findings[:0] = self.columns.cautions_on_target(
                    Profile.of(book.parts[0], self._classes)
                )
        if not findings:
            nothing = "No column is an identifier, constant or mostly gaps, "
            nothing += "but see the warnings." if self.doubts else "and none looks misread."
            findings = [Finding(say(nothing), [], [self.calls("summary")])]
        return Section("faults", say("What may be wrong with this table"), findings, self.doubts)

    def overview(self) -> Section:
        source = replace(self.source, dropna=False)
        tables = _each_table(source, source.features[:MOST_SHOWN_COLUMNS], None)
        profiles = [Profile.of(source.codebook(feature).parts[0], own) for feature, own in tables]
        finding = self.columns.overview(self.summary, profiles)
        return Section("columns", say("What the columns hold"), [finding])

    @cached_property
    def _shown(self) -> list[int]:
        """The places in the summary of the columns that tell, and are worth a picture."""
        cells = self.summary.table["levels"].to_numpy() * len(self._classes.y.code)
        places = self.target.significant.tolist()
        return [i for i in places if cells[i] <= MOST_SHOWN_CELLS and not self.target.is_misread(i)]

    @cached_property
    def _explained(self) -> list[int]:
        suspect = [i for i in self._shown[:MOST_EXPLAINED] if not self.target.is_sound(i)]
        return [*filter(self.target.is_sound, self._shown)][:MOST_EXPLAINED] + suspect[
            :MOST_SUSPECT
        ]

    @cached_property
    def _mergeable(self) -> list[int]:
        return [i for i in self._shown if self.summary.table["levels"].iloc[i] > 2][:MOST_MERGED]

    @cached_property
    def _crosstabs(self) -> dict[int, tuple[AnyCodebook, Crosstab]]:
        places = sorted({*self._explained, *self._mergeable})
        tables = _each_table(self.source, self.summary.features[places], self.source.target)
        return {
            place: (self.source.codebook(feature), Crosstab.of_table(self.source, feature, own))
            for place, (feature, own) in zip(places, tables, strict=True)
        }

    def telling(self) -> Section:
        own = {place: self._crosstabs[place] for place in self._explained}
        ranged = {place: each[0].name for place, each in own.items() if wants_ranges(*each)}
        ranges = None
        if ranged:
            ranges = self.fit_merge([*ranged.values()], **RANGES)
        findings = [self.target.ranking()]
        for place, each in own.items():
            findings.append(self.target.how(place, *each, ranges if place in ranged else None))
        return Section("telling", say("Which columns tell about the target, and how"), findings)

    def alike(self) -> Section:
        candidates, findings = [self._crosstabs[place] for place in self._mergeable], []
        nothing, line = (
            "No column that clearly tells has more than two levels to compare.",
            "summary",
        )
        names = [book.name for book, _ in candidates]
        if candidates:
            grouping = self.fit_merge(names)
            findings = [f for each in candidates if (f := self.target.alike(grouping, *each))]
            nothing, line = "No levels were merged in the columns that tell most.", "fit_merge"
        elif len(self._shown) < len(self.target.significant):
            nothing = "No levels were compared: first settle what is flagged above."
        if not findings:
            findings = [Finding(say(nothing), [], [self.calls(line, *[names] * bool(names))])]
        return Section("alike", say("Which levels are alike"), findings[:MOST_EXPLAINED])

    def repeats(self) -> Section:
        title = "Which columns repeat each other"
        if self._pairs is None:
            return Section("repeats", say(title), [Finding(say("There is no pair to compare."))])
        source, reading = self._without_target
        findings = [
            *self.columns.repeats(self._pairs, reading),
            *self.columns.families(Dendrogram.of(source).table(), self._pairs, reading),
        ]
        if not findings:
            nothing = say("No two columns go together clearly more than chance would.")
            findings = [Finding(nothing, [], [self.columns.among("pairs", reading)])]
        if "features" in reading:
            which = "that tell most" if len(self.source.targets) else "at the left"
            title += f", among the {MOST_SHOWN_COLUMNS} {which}"
        return Section("repeats", say(title), findings)

    @cached_property
    def _pairs(self) -> PairTable | None:
        return PairTable.of(self._without_target[0]) if len(self.source.features) > 1 else None

    @cached_property
    def _without_target(self) -> tuple[Source, dict[str, Any]]:
        """The columns on all their rows, and the arguments that read them so."""
        options = self.calls.options
        if len(self.source.features) > MOST_SHOWN_COLUMNS:
            features = self.summary.table.index[:MOST_SHOWN_COLUMNS].tolist()
            return open_pairs(self.data, features, options), {"features": features}
        names = dict.fromkeys([*self.calls.target_labels, *self.source.names(self.source.targets)])
        features = set(self.source.feature_names)
        exclude = [name for name in names if name in self.calls.columns and name not in features]
        reading: dict[str, Any] = {}
        if exclude:
            reading["exclude"] = [*options.excluded(self.calls.columns), *exclude]
        return open_pairs(self.data, None, replace(options, **reading)), reading


def _each_table(
    source: Source, features: Array, target: int | None
) -> Iterator[tuple[int, Tables]]:
    """Each feature with its own table, from one pass."""
    if len(features):
        cells = source.count_once(features, Context(target))
        for place, feature in enumerate(features):
            own = cells.where(cells.table == place)
            yield feature, Tables(replace(own, table=own.table - place), 1)
