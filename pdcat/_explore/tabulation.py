"""The numbers of a banner table: questions down, and groups of respondents across."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from string import ascii_uppercase
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pdcat._errors import NoRowsError, listing
from pdcat._explore.pairs import MOST_PAIRED_COLUMNS, open_pairs
from pdcat._explore.skips import Skip, Skips
from pdcat._explore.summary import Summary
from pdcat._findings.log import gathering
from pdcat._levels.amount import Amount
from pdcat._levels.codebook import AnyCodebook, Codebook
from pdcat._levels.codes import Array
from pdcat._levels.text import level_text
from pdcat._levels.text_contents import cleaned
from pdcat._levels.values import identity, index_of
from pdcat._sources.batches import each_batch
from pdcat._sources.dataset import Dataset
from pdcat._sources.labels import locate
from pdcat._sources.opening import attached, computed, open_source
from pdcat._sources.request import EVIDENCE, Options, is_label, name_of, read_features, read_targets
from pdcat._sources.source import Context, Source
from pdcat._stats.inference import pairwise_p_values
from pdcat._stats.tables import Tables, ratio
from pdcat._stats.tally import Tally

LEAST_BASE = 30  # rows, as survey practice has it; fewer are flagged, and not tested
MOST_ROWS_A_QUESTION = 1_000
TICKED = ["ticked", "not ticked"]
MOST_ROWS_UNASKED = 60  # of a question that `features` does not name


Nets: TypeAlias = Mapping[Hashable, Any]  # the levels under each label


class Base(NamedTuple):
    """Who was asked: those who meet the user's condition, or whom a filter did not skip."""

    condition: Any = None
    skip: Skip | None = None


class Question(NamedTuple):
    """The rows of one question. The arrays have the total first, and then every group."""

    name: Hashable
    levels: list[Any]
    values: Array  # (levels, columns): shares, or means
    letters: Array  # likewise
    bases: Array  # (columns,)
    weights: Array  # of the bases, if the rows' weights average 1
    is_mean: bool = False
    is_tick_box: bool = False
    per: str = ""  # the exposure of a rate
    nets: Sequence[list[Any]] = ()  # the levels behind each of the last rows
    base: Base | None = None  # who was asked, if not everyone


class Tabulation(NamedTuple):
    """All that a banner shows."""

    questions: list[Question]
    groups: list[tuple[Hashable, list[Any]]]  # each `by` column, with its values
    confidence: float
    allowed_for: list[str]  # which of weights, strata and clusters
    left_out: list[Hashable]
    unanswered: list[Hashable]
    missing_is_answer: bool
    unmatched: list[Any]  # levels that a net names, and no question has


def tabulate(
    data: Dataset,
    options: Options,
    features: Any,
    by: Sequence[Any],
    confidence: float,
    nets: Any = None,
    base: Any = None,
) -> Tabulation:
    """Count and test every question within the values of each `by` column."""
    named = None if features is None else read_features(features)
    if named == []:
        raise ValueError("features is empty. Name at least one question.")
    plain = named and ([each for each in named if not isinstance(each, Amount)] or by)
    source = open_source(data, plain, None, options, by, EVIDENCE)
    groups = [_groups_of(source, variable) for variable in source.conditioning]
    shown = source.features.tolist() if named else _readable(source)
    asked = named or source.names(shown).tolist()
    nets, bases = _nets_by_question(nets, asked), _given_bases(base, asked)
    ticks = [c.name for c in map(source.codebook, shown) if c.is_tick_box and c.name not in bases]
    bases |= _filters(data, options, ticks)
    everyone = replace(source, dropna=False).count_once(source.conditioning[:1], Context())
    mean_weight = everyone.mass.sum() / everyone.rows.sum() / source.weight_unit
    counter = _Counter(data, options, by, groups, confidence, nets, mean_weight)
    batches: dict[tuple[int, Any], list[Any]] = {}  # of questions that can be counted together
    for each in asked:
        key = id(bases.get(_name(each))), isinstance(each, Amount) and id(each)
        batches.setdefault(key, []).append(each)
    found: dict[int, Question] = {}
    for batch in batches.values():
        counted = counter.questions(source, batch, bases.get(_name(batch[0])))
        found.update(zip(map(id, batch), counted, strict=True))
    questions = [found[id(each)] for each in asked]
    designs = {"weights": options.weights, "strata": options.strata, "clusters": options.clusters}
    return Tabulation(
        [question for question in questions if question.levels],
        [
            (c.name, TICKED[: len(codes)] if c.is_tick_box else c.levels[codes].tolist())
            for c, codes in groups
        ],
        confidence,
        [name for name, given in designs.items() if given is not None],
        source.names(np.setdiff1d(source.features, shown)).tolist(),
        [question.name for question in questions if not question.levels],
        options.dropna is False,
        _unmatched(nets, questions),
    )


def _name(question: Any) -> Hashable:
    """That of an amount which was given as values is theirs."""
    name = name_of(question)
    return name if is_label(name) else getattr(name, "name", None) or "amount"


def _by_question(
    argument: str, given: Mapping[Any, Any], asked: Sequence[Any]
) -> dict[Hashable, Any]:
    by_name = {_name(question): value for question, value in given.items()}
    locate(index_of(map(_name, asked)).unique(), by_name, f"{argument}= question")
    return by_name


def _nets_by_question(nets: Any, asked: Sequence[Any]) -> dict[Hashable, Nets]:
    nets = {} if nets is None else nets
    kinds = {isinstance(own, Mapping) for own in nets.values()} if isinstance(nets, Mapping) else ()
    if not isinstance(nets, Mapping) or len(kinds) > 1:
        raise TypeError(
            'nets must be a dict such as {"Agree (net)": ["Agree", "Strongly agree"]}, or a dict '
            "of such dicts by question."
        )
    return (
        _by_question("nets", nets, asked) if any(kinds) else dict.fromkeys(map(_name, asked), nets)
    )


def _unmatched(nets: Mapping[Hashable, Nets], questions: Sequence[Question]) -> list[Any]:
    found = {cleaned(level_text(level)) for q in questions for own in q.nets for level in own}
    named = (level for own in nets.values() for levels in own.values() for level in _listed(levels))
    return [text for text in dict.fromkeys(map(level_text, named)) if cleaned(text) not in found]


def _listed(levels: Any) -> pd.Index:
    return index_of(levels if pd.api.types.is_list_like(levels) else [levels])


def _given_bases(base: Any, asked: Sequence[Any]) -> dict[Hashable, Base]:
    if base is None:
        return {}
    if not isinstance(base, Mapping) or any(map(is_label, base.values())):
        raise TypeError(
            "base must be a dict that gives each question a condition: a boolean Series, an array, "
            "or a function of the frame."
        )
    shared = {id(condition): Base(condition) for condition in base.values()}
    return {name: shared[id(own)] for name, own in _by_question("base", base, asked).items()}


def _filters(data: Dataset, options: Options, ticks: Sequence[Hashable]) -> dict[Hashable, Base]:
    """The bases of those tick boxes that some answer to a filter question skips."""
    if not ticks or len(data.columns) > MOST_PAIRED_COLUMNS:
        return {}
    with gathering():  # of columns that the banner may not show
        source = open_pairs(data, None, options)
        skips = [skip for skip in Skips.of(source).found if skip.filler is None]
    options_of: dict[str, list[Hashable]] = {}
    for box in filter(lambda codebook: codebook.is_tick_box, map(source.codebook, source.features)):
        options_of.setdefault(stem(box.name, box.levels.dropna()[0]), []).append(box.name)
    # If they ticked another option of the question, they were asked.
    return {
        name: base
        for base in (Base(skip=skip) for skip in skips)
        for names in options_of.values()
        if base.skip and {*names} <= {*base.skip.columns}
        for name in names
        if name in ticks
    }


def stem(name: Hashable, tick: Any) -> str:
    """The question of a tick box: its name, less the option with which that ends."""
    return level_text(name).removesuffix(level_text(tick)).rstrip(" -–:_") or level_text(name)


def _exposure_name(amount: Amount) -> str:
    if "per" not in amount.parts:
        return ""
    name = amount.per if is_label(amount.per) else getattr(amount.per, "name", None)
    return "exposure" if name is None else level_text(name)


def _answers(codebook: AnyCodebook, dropna: bool | str) -> Array:
    """Whether each code is an answer. The gaps of a tick box are one."""
    return (np.arange(len(codebook)) != codebook.missing_code) | (
        codebook.is_tick_box or dropna is False
    )


def _groups_of(source: Source, variable: int) -> tuple[AnyCodebook, Array]:
    """A `by` column, and the codes of its values."""
    codebook = source.codebook(variable)
    cells = replace(source, dropna=False).count_once([variable], Context())
    codes = np.sort(cells.row[_answers(codebook, source.dropna)[cells.row]])
    if not len(codes):
        raise ValueError(f"by={codebook.name!r} is missing in every row.")
    if len(codes) > len(ascii_uppercase):
        raise ValueError(
            f"by={codebook.name!r} has {len(codes):,} values, and a banner takes up to 26, a "
            "letter for each. Group them first, or cut a number with bins=."
        )
    return codebook, codes


def _readable(source: Source) -> list[int]:
    """The features that are neither identifiers nor free text, and have few enough answers."""
    found = Summary.of(source)
    return [
        variable
        for variable, notes in zip(found.features.tolist(), found.notes, strict=True)
        if all(note.kind.listed for note in notes) and source.sizes[variable] <= MOST_ROWS_UNASKED
    ]


@dataclass(frozen=True, eq=False)
class _Counter:
    """Counts questions as targets, in a pass for each `by` column."""

    data: Dataset
    options: Options
    by: Sequence[Any]
    groups: Sequence[tuple[AnyCodebook, Array]]
    confidence: float
    nets: Mapping[Hashable, Nets]
    mean_weight: float

    def questions(self, source: Source, asked: list[Any], base: Base | None) -> list[Question]:
        """Some questions that share their base, or one amount. `source` has every row."""
        is_amount = isinstance(asked[0], Amount)
        if is_amount or base is not None:
            try:
                source = self._open(asked, base)
            except NoRowsError:
                return [Question(_name(asked[0]), [], *np.zeros((4, 0)))]
        variables = source.targets
        if not is_amount:
            variables = source.features[locate(source.feature_names, map(_name, asked))]
        for codebook in map(source.codebook, variables):
            if len(codebook) > MOST_ROWS_A_QUESTION:
                raise ValueError(
                    f"{codebook.name!r} has {len(codebook):,} levels, and a banner shows up to "
                    f"{MOST_ROWS_A_QUESTION:,}. Pool the rare ones, or take it out of features."
                )
        parts = [list(self._in_groups(source, variables, i, base)) for i in range(len(self.by))]
        questions = []
        for first, *others in zip(*parts, strict=True):
            joined: dict[str, Any] = {
                name: np.concatenate(
                    [getattr(first, name), *(getattr(o, name)[..., 1:] for o in others)], -1
                )
                for name in ("values", "letters", "bases", "weights")
            }
            per = _exposure_name(asked[0]) if is_amount else ""
            questions.append(first._replace(**joined, per=per, base=base))
        return questions

    def _open(self, asked: list[Any], base: Base | None) -> Source:
        """A source whose conditioning variables are `by`, and last any that gives the base."""
        data, conditioning = self.data, [*self.by]
        if base is not None and base.skip is not None:
            conditioning.append(base.skip.question)
        elif base is not None:
            data, values = attached(data, computed(data, base.condition, "base"), "base")
            conditioning += read_targets(values, data.index, "base")
        needs = EVIDENCE.reading_as(codebook for codebook, _ in self.groups)  # whatever rows count
        if isinstance(asked[0], Amount):
            return open_source(data, [*self.by], asked[0], self.options, conditioning, needs)
        return open_source(data, asked, None, self.options, conditioning, needs)

    def _in_groups(
        self, source: Source, asked: Array, by: int, base: Base | None
    ) -> Iterator[Question]:
        (codebook, codes), variable = self.groups[by], source.conditioning[by]
        within, was_asked = None, np.ones(1, bool)
        if base is not None:
            within = int(source.conditioning[-1])
            was_asked = _was_asked(source.codebook(within), base)
        alone = replace(source, features=np.array([variable]), dropna=False)
        [(_, counted)] = each_batch(alone, asked.tolist(), by_unit=True, within=within)
        position = np.full(len(codebook) + 1, len(codes))  # the last is for rows in no group
        position[codes] = np.arange(len(codes))
        position = position[codebook.codes_of(source.codebook(variable))]
        for question, parts in zip(asked, counted, strict=True):
            parts = parts.where(was_asked[parts.cells.table])
            tables = Tables(replace(parts.cells, table=0 * parts.cells.table), 1, parts.units)
            tables = tables.regrouped(position[tables.x.code])
            yield self._question(source, source.codebook(question), tables, len(codes))

    def _question(
        self, source: Source, codebook: AnyCodebook, tables: Tables, groups: int
    ) -> Question:
        """One question in all the rows, and in the groups of one `by` column."""
        is_mean = not source.family.has_classes
        if not is_mean:
            tables = tables.where(_answers(codebook, source.dropna)[tables.cells.column])
        columns = _with_total(_by_group(tables, groups, len(codebook)))
        is_shown = columns.rows[0] > 0
        if is_shown.any() and codebook.diagnosis.categorical:
            is_shown[: codebook.in_sequence] = True
        shown = np.array(
            [1] if is_mean else [0] if codebook.is_tick_box else np.flatnonzero(is_shown), int
        )
        levels = ["mean"] if is_mean else codebook.levels[shown].tolist()
        parts = [self._rows(tables, groups, len(codebook), shown, of_classes=not is_mean)]
        given = {} if is_mean or codebook.is_tick_box else self.nets.get(codebook.name)
        nets = _nets_of(codebook, shown, given) if given else {}
        for codes in nets.values():
            in_net = tables.transposed().regrouped(1 * np.isin(tables.y.code, codes)).transposed()
            parts.append(self._rows(in_net, groups, 2, np.array([1]), of_classes=True))
        values, letters = map(np.vstack, zip(*parts, strict=True))
        bases = np.rint(columns.rows.sum(axis=1)).astype(np.int64)
        return Question(
            codebook.name,
            [*levels, *nets],
            source.family.mean(columns.mass.T)[None] if is_mean else values,
            letters,
            bases,
            columns.weights.sum(axis=1) / source.weight_unit / self.mean_weight,
            is_mean,
            codebook.is_tick_box,
            nets=[codebook.levels[codes].tolist() for codes in nets.values()],
        )

    def _rows(
        self, tables: Tables, groups: int, width: int, shown: Array, *, of_classes: bool
    ) -> tuple[Array, Array]:
        """The shares and the letters of some columns of a table: both (shown, 1 + groups)."""
        levels = _by_group(tables, groups, width)
        mass, bases = _with_total(levels).mass, np.rint(levels.rows.sum(axis=1)[:-1])
        values = ratio(mass, mass.sum(axis=1, keepdims=True), np.nan).T[shown]
        letters = np.full(values.shape, "", object)
        is_tested = np.minimum.outer(bases, bases) >= LEAST_BASE
        alpha = (1 - self.confidence) / max(groups * (groups - 1) / 2, 1)
        for row, column in enumerate(shown.tolist() if is_tested.sum() > 1 else ()):
            p = pairwise_p_values(tables, levels, column, of_classes=of_classes)[:-1, :-1]
            beats = is_tested & (p < alpha) & np.greater.outer(values[row, 1:], values[row, 1:])
            letters[row, 1:] = ["".join(compress(ascii_uppercase, own)) for own in beats]
        return values, letters


def _by_group(tables: Tables, groups: int, width: int) -> Tally:
    """Groups × codes, and last the rows in no group."""
    return tables.cells.tally.laid_out((tables.cells.row, tables.cells.column), (groups + 1, width))


def _with_total(levels: Tally) -> Tally:
    return levels.map(lambda values: np.vstack([values.sum(axis=0), values[:-1]]))


def _was_asked(codebook: AnyCodebook, base: Base) -> Array:
    """Whether the rows of each code of a condition, or of a filter question, are in the base."""
    levels = codebook.levels.tolist()
    if base.skip is not None:
        skipping = [*map(identity, base.skip.answers)]
        return np.array([identity(level) not in skipping for level in levels])
    if not all(isinstance(level, bool) or pd.isna(level) is True for level in levels):
        raise TypeError(f"A condition in base= must be True or False; got {listing(levels, 3)}.")
    return np.array([level is True for level in levels])


def _nets_of(codebook: AnyCodebook, shown: Array, nets: Nets) -> dict[Hashable, Array]:
    """The codes of each net that holds any of a question's levels."""
    keys, found = [*map(identity, codebook.levels[shown].tolist())], {}
    for label, members in nets.items():
        if identity(label) in keys:
            raise ValueError(
                f"The net {label!r} is a level of {codebook.name!r}. Give it another label."
            )
        members = _listed(members)
        if isinstance(codebook, Codebook):  # any spelling of a level stands for it
            members = codebook.text.read(members)
        wanted = {*map(identity, members.tolist())}
        if len(codes := shown[[key in wanted for key in keys]]):
            found[label] = codes
    return found
