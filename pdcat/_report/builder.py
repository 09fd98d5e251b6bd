"""What a report counts, and which findings make up each of its sections."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pdcat._effects.columns import MOST_CLASSES
from pdcat._explore.crosstab import Crosstab
from pdcat._explore.pairs import Dendrogram, PairTable, open_pairs
from pdcat._explore.skips import Skips
from pdcat._explore.summary import Profile, Summary
from pdcat._findings.catalogue import Finding, Kind, warnings_of
from pdcat._findings.checks import decisions
from pdcat._findings.log import gathering, record
from pdcat._formats.page import Entry, Names, Picture, Report, Section, Text, not_shown, say
from pdcat._levels.amount import Amount
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import counted
from pdcat._merging.count_table import check_table_size
from pdcat._progress import stage
from pdcat._report.calls import Calls
from pdcat._report.column_entries import ColumnEntries
from pdcat._report.target_entries import MOST_RANKED, RANGES, TargetEntries, event_of, wants_ranges
from pdcat._results.effects import Effects
from pdcat._results.grouping import Grouping
from pdcat._sources.batches import LEAST_CLUSTERS
from pdcat._sources.dataset import Dataset
from pdcat._sources.opening import open_source
from pdcat._sources.request import Needs, Options, is_one_target
from pdcat._sources.source import Context, Source
from pdcat._stats.tables import Tables

MOST_SHOWN_COLUMNS = 200  # that are pictured one by one, or compared pair by pair
MOST_EXPLAINED = 5
MOST_SUSPECT = 2  # likely leaks and skipped questions, explained after the others
MOST_MERGED = 10
MOST_SKIPS = 3
MOST_SHOWN_CELLS = 1_000_000  # of a cross-table that is worth a picture


def make_report(
    data: Dataset,
    target: Any,
    options: Options,
    fit_merge: Callable[..., Grouping],
    fit_effects: Callable[..., Effects],
) -> Report:
    """Look at a table. The two fits are the accessor's, so that the report shows what they give."""
    if target is not None and not is_one_target(target):
        raise TypeError(
            "A report takes one target: a column label, a function, a Series or an array."
        )
    # The first reading warns as any method does. What later steps would say is in the report.
    with gathering() as findings:
        needs = Needs(evidence=target is not None, with_errors=True, numbers="always amount")
        source = open_source(data, None, target, options, needs=needs)
        summary = Summary.of(source)
    record(findings)
    is_read_as_amount = not (source.family.has_classes or isinstance(target, Amount))
    read_as = Amount(target) if is_read_as_amount else target
    calls = replace(Calls.of(data, options, target), as_amount=is_read_as_amount)
    merge = partial(fit_merge, target=read_as)
    fit = partial(fit_effects, target=read_as)
    builder = _Builder(data, calls, merge, fit, source, summary, findings)
    sections, failures = [], []
    with gathering(), stage("Reporting", "sections") as advance:
        heading, steps = builder.heading(), builder.steps()
        for title in steps:
            try:
                sections.append(steps[title](title))
            except ValueError as error:  # a refusal, such as a fit past its limit
                pattern = "The section “{}” is left out. {}"
                failures.append(Entry(say(pattern, title, str(error)), tag="Left out"))
            advance()
        return Report(
            *heading, [builder.cautions(failures), *sections], sorted(calls.stand_ins), builder.tau
        )


@dataclass(frozen=True, eq=False)
class _Builder:
    """Counts what each section needs, once."""

    data: Dataset
    calls: Calls
    fit_merge: Callable[..., Grouping]
    fit_effects: Callable[..., Effects]
    source: Source
    summary: Summary
    doubts: list[Finding]  # of the first reading

    @cached_property
    def name(self) -> Names:
        return Names([*self.source.feature_names, *self.source.names(self.source.targets)])

    @cached_property
    def columns(self) -> ColumnEntries:
        return ColumnEntries(self.name, self.calls, self._skips)

    @cached_property
    def _skips(self) -> Skips:
        return Skips.of(self._questions)

    @cached_property
    def _questions(self) -> Source:
        """The columns that are compared, and the target, which may be a filter or skipped."""
        source, reading = self._without_target
        if labels := [label for label in self.calls.target_labels if label in self.calls.columns]:
            features = reading.get("features")
            features = features and [*features, *labels]
            source = open_pairs(self.data, features, self.calls.options)
        return source

    @cached_property
    def target(self) -> TargetEntries:
        codebook = self.source.codebook(self.source.target)
        overall = Crosstab.of_table(self.source, self.source.target, self._classes).tally
        classes = len(self._classes.y.code)
        if classes < 2 or not self.source.family.variance(overall.map(np.transpose)):
            raise ValueError(
                f"The target {codebook.name!r} is constant, so there is nothing to tell of it. "
                "Choose another target, or leave it out for a report on the columns."
            )
        check_table_size(1, classes, codebook.name)
        event = self._event(codebook) if classes == 2 else None
        return TargetEntries(self.name, self.calls, self.source, self.summary, self._skips, event)

    def _event(self, target: AnyCodebook) -> Text | None:
        """What a derived target means. pandas names ``df["age"] > 40`` after its column."""
        if target.name in self.calls.target_labels or target.name not in self.calls.columns:
            return None
        options = replace(
            self.calls.options, bins=None, missing=None, special=None, dropna="target"
        )
        try:
            source = open_source(self.data, [target.name], self.calls.target, options)
            crosstab = Crosstab.of(source)
        except (ValueError, TypeError):  # a column of lists, or of too many values
            return None
        if not crosstab.classes.equals(target.levels[self._classes.y.code]):
            return None
        return event_of(self.name(target.name), source.codebook(source.features[0]), crosstab)

    @property
    def _clusters(self) -> int:
        design = self.source.design
        return int(design.used.sum()) if design is not None and design.clustered else 0

    @property
    def _can_fit(self) -> bool:
        return not 0 < self._clusters < LEAST_CLUSTERS

    def steps(self) -> dict[str, Callable[[str], Section]]:
        """The sections after the first, by title."""
        steps: dict[str, Callable[[str], Section]] = {"What the columns hold": self.overview}
        if self.calls.target is not None:
            steps = {"Which columns tell about the target, and how": self.telling}
            has_effects = len(self._classes.y.code) <= MOST_CLASSES
            has_effects &= self.calls.options.dropna is not True  # its columns share their rows
            if self._can_fit and has_effects and len(self._offered) > 1:
                steps["What each column adds to the others"] = self.added
            if self._can_fit:
                steps["Which levels are alike"] = self.alike
        return steps | {"Which columns repeat each other": self.repeats}

    @cached_property
    def _classes(self) -> Tables:
        """The target against itself."""
        return Tables(self.source.count_once(self.source.targets, Context(self.source.target)), 1)

    def heading(self) -> tuple[Text, Text, Picture | None]:
        table = self.summary.table
        columns = counted(len(table), "column")
        figures = "Averages" if not self.source.family.has_classes else "Shares"
        ending = f" {figures} are weighted; numbers of rows are not." * self.calls.options.survey
        if self._clusters:
            ending += f" Tests allow for the {counted(self._clusters, 'cluster')}."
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
        return self.source.family.error_text

    def cautions(self, failures: list[Entry]) -> Section:
        telling = self.summary.table.index[
            self.target.significant if len(self.source.targets) else []
        ]
        findings = list(self.columns.cautions(self.summary, telling.tolist()))
        if self._pairs:
            source, names = self._questions, self._questions.feature_names.tolist()
            positions = [names.index(skip.question) for skip in self._skips.found[:MOST_SKIPS]]
            asked = [_profiles(source, source.features[[position]])[0] for position in positions]
            findings[:0] = self.columns.skipped(asked)
        for codebook in map(self.source.codebook, self.source.targets):
            if not self.source.family.has_classes:
                findings[:0] = self.target.cautions()
            elif len(codebook.parts) == 1 and codebook.name in self.calls.columns:
                findings[:0] = self.columns.cautions_on_target(
                    Profile.of(codebook.parts[0], self._classes)
                )
        if not self._can_fit:
            findings.insert(0, self._few_clusters())
        if not findings:
            nothing = "No column is an identifier, constant or mostly gaps, "
            nothing += "but see the warnings." if self.doubts else "and none looks misread."
            findings = [Entry(say(nothing), [], [self.calls("summary")])]
        title, rest = say("What may be wrong with this table"), len(self._skips.found)
        footnote = not_shown(rest - MOST_SKIPS, "answer", "after which questions were skipped")
        return Section(
            "faults",
            title,
            [*failures, *findings, *self._decisions()],
            warnings_of(self.doubts),
            footnote,
        )

    def _decisions(self) -> Iterator[Entry]:
        """One entry that lists how columns were read, where their types do not say."""
        found = [finding for finding in self.doubts if finding.kind.decision]
        if self.calls.as_amount:
            found.append(Kind.READ_AS_AMOUNT(self.source.codebook(self.source.target).name))
        variables = [*self.source.targets, *self.summary.features[:MOST_SHOWN_COLUMNS]]
        kinds = [None] * len(self.source.targets) + self.summary.table["kind"].tolist()
        for codebook, kind in zip(map(self.source.codebook, variables), kinds, strict=False):
            found += [each for part in codebook.parts for each in decisions(part)]
            found += [Kind.FALSE_ORDER(codebook.name)] * (codebook.ordered and kind == "nominal")
        if found:
            yield self.columns.decisions(found)

    def _few_clusters(self) -> Entry:
        pattern = (
            f"clusters= gives only {counted(self._clusters, 'cluster')}, too few to tell a pattern "
            "from chance, so real ones may be missed below, and nothing is merged or fitted. "
        )
        if self.calls.options.strata is None:
            pattern += "If clusters are numbered afresh in each stratum, pass strata= too. Or name"
        else:
            pattern += "Name"
        lines = [self.calls("summary")]
        return Entry(say(f"{pattern} a finer unit."), [], lines, "Too few clusters")

    def overview(self, title: str) -> Section:
        profiles = _profiles(self.source, self.source.features[:MOST_SHOWN_COLUMNS])
        return Section("columns", say(title), [self.columns.overview(self.summary, profiles)])

    @cached_property
    def _shown(self) -> list[int]:
        """The places in the summary of the columns that tell, and are worth a picture."""
        cells = self.summary.table["levels"].to_numpy() * len(self._classes.y.code)
        positions = self.target.significant.tolist()
        return [
            i for i in positions if cells[i] <= MOST_SHOWN_CELLS and not self.target.is_misread(i)
        ]

    @cached_property
    def _explained(self) -> list[int]:
        suspect = [i for i in self._shown[:MOST_EXPLAINED] if not self.target.is_sound(i)]
        return [*filter(self.target.is_sound, self._shown)][:MOST_EXPLAINED] + suspect[
            :MOST_SUSPECT
        ]

    @cached_property
    def _mergeable(self) -> list[int]:
        positions = [i for i in self._shown if self.summary.table["levels"].iloc[i] > 2]
        return sorted(positions, key=lambda position: not self.target.is_sound(position))

    @cached_property
    def _offered(self) -> list[Hashable]:
        """The columns of the additive model."""
        positions = [*filter(self.target.may_add, self._shown)][:MOST_RANKED]
        return self.summary.table.index[positions].tolist()

    @cached_property
    def _crosstabs(self) -> dict[int, tuple[AnyCodebook, Crosstab]]:
        positions = sorted({*self._explained, *self._mergeable[:MOST_MERGED]})
        tables = _each_table(self.source, self.summary.features[positions], self.source.target)
        return {
            position: (self.source.codebook(feature), Crosstab.of_table(self.source, feature, own))
            for position, (feature, own) in zip(positions, tables, strict=True)
        }

    def telling(self, title: str) -> Section:
        own = {position: self._crosstabs[position] for position in self._explained}
        ranged = {position: each[0].name for position, each in own.items() if wants_ranges(*each)}
        ranges = None
        if ranged and self._can_fit:
            ranges = self.fit_merge([*ranged.values()], **RANGES)
        findings = [self.target.ranking()]
        for position, each in own.items():
            findings.append(
                self.target.how(position, *each, ranges if position in ranged else None)
            )
        return Section("telling", say(title), findings)

    def added(self, title: str) -> Section:
        drivers = self.fit_effects(self._offered).drivers
        return Section("added", say(title), [self.target.added(self._offered, drivers)])

    def alike(self, title: str) -> Section:
        candidates = [self._crosstabs[position] for position in self._mergeable[:MOST_MERGED]]
        findings = []
        nothing = "No column that clearly tells has more than two levels to compare."
        line = "summary"
        names = [codebook.name for codebook, _ in candidates]
        if candidates:
            grouping = self.fit_merge(names)
            findings = [f for each in candidates if (f := self.target.alike(grouping, *each))]
            nothing, line = "No levels were merged in the columns that tell most.", "fit_merge"
        elif len(self._shown) < len(self.target.significant):
            nothing = "No levels were compared: first settle what is flagged above."
        if not findings:
            findings = [Entry(say(nothing), [], [self.calls(line, *[names] * bool(names))])]
        rest = len(findings[MOST_EXPLAINED:]) + len(self._mergeable[MOST_MERGED:])
        footnote = not_shown(rest, "column", "whose levels could be compared too")
        return Section("alike", say(title), findings[:MOST_EXPLAINED], footnote=footnote)

    def repeats(self, title: str) -> Section:
        if self._pairs is None:
            return Section("repeats", say(title), [Entry(say("There is no pair to compare."))])
        source, reading = self._without_target
        findings = [
            *self.columns.repeats(self._pairs, reading),
            *self.columns.families(Dendrogram.of(source).table(), self._pairs, reading),
        ]
        if not findings:
            nothing = say(
                "No two columns go together clearly more than chance would{}.", self.calls.allowance
            )
            findings = [Entry(nothing, [], [self.columns.among("pairs", reading)])]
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


def _profiles(source: Source, features: Array) -> list[Profile]:
    """Each feature's levels, its gaps included."""
    tables = _each_table(replace(source, dropna=False), features, None)
    return [Profile.of(source.codebook(feature).parts[0], own) for feature, own in tables]


def _each_table(
    source: Source, features: Array, target: int | None
) -> Iterator[tuple[int, Tables]]:
    """Each feature with its own table, from one pass."""
    if len(features):
        cells = source.count_once(features, Context(target))
        for position, feature in enumerate(features):
            own = cells.where(cells.table == position)
            yield feature, Tables(replace(own, table=own.table - position), 1)
