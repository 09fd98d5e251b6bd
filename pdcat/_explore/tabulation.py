"""The numbers of a banner table: questions down, and groups of respondents across."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from pdcat._explore.summary import Summary
from pdcat._levels.amount import Amount
from pdcat._levels.codebook import AnyCodebook
from pdcat._levels.codes import Array
from pdcat._levels.text import level_text
from pdcat._sources.batches import each_batch
from pdcat._sources.dataset import Dataset
from pdcat._sources.opening import open_source
from pdcat._sources.request import EVIDENCE, Options, is_label, read_features
from pdcat._sources.source import Context, Source
from pdcat._stats.inference import pairwise_p_values
from pdcat._stats.tables import Tables, ratio

LEAST_BASE = 30  # rows, as survey practice has it; fewer are flagged, and not tested
MOST_ROWS_A_QUESTION = 1_000
MOST_ROWS_UNASKED = 60  # of a question that `features` does not name


class Question(NamedTuple):
    """The rows of one question. The arrays have the total first, and then every group."""

    name: Hashable
    levels: list[Any]
    values: Array  # (levels, columns): shares, or means
    letters: Array  # likewise
    bases: Array  # (columns,)
    is_mean: bool = False
    is_tick_box: bool = False
    per: str = ""  # the exposure of a rate


class Tabulation(NamedTuple):
    """All that a banner shows."""

    questions: list[Question]
    groups: list[tuple[Hashable, list[Any]]]  # each `by` column, with its values
    confidence: float
    allowed_for: list[str]  # which of weights, strata and clusters
    left_out: list[Hashable]
    unanswered: list[Hashable]
    missing_is_answer: bool


def tabulate(
    data: Dataset, options: Options, features: Any, by: Sequence[Any], confidence: float
) -> Tabulation:
    """Count and test every question within the values of each `by` column."""
    named = None if features is None else read_features(features)
    if named == []:
        raise ValueError("features is empty. Name at least one question.")
    plain = named and ([each for each in named if not isinstance(each, Amount)] or by)
    source = open_source(data, plain, None, options, by, EVIDENCE)
    groups = [_groups_of(source, variable) for variable in source.conditioning]
    asked = source.features.tolist() if named else _readable(source)
    found = _questions(source, source.conditioning, asked, groups, confidence)
    questions: list[Question] = []
    for feature in named or asked:
        if isinstance(feature, Amount):
            needs = EVIDENCE.reading_as(
                codebook for codebook, _ in groups
            )  # whatever rows have an amount
            own = open_source(data, list(by), feature, options, needs=needs)
            [means] = _questions(own, own.features, [own.target], groups, confidence)
            questions.append(means._replace(per=_exposure_name(feature)))
        else:
            questions.append(next(found))
    designs = {"weights": options.weights, "strata": options.strata, "clusters": options.clusters}
    return Tabulation(
        [question for question in questions if question.levels],
        [(codebook.name, codebook.levels[codes].tolist()) for codebook, codes in groups],
        confidence,
        [name for name, given in designs.items() if given is not None],
        source.names(np.setdiff1d(source.features, asked)).tolist(),
        [question.name for question in questions if not question.levels],
        options.dropna is False,
    )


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
    codebook, cells = (
        source.codebook(variable),
        replace(source, dropna=False).count_once([variable], Context()),
    )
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


def _questions(
    source: Source,
    by: Array,
    asked: Sequence[int],
    groups: Sequence[tuple[AnyCodebook, Array]],
    confidence: float,
) -> Iterator[Question]:
    """Count the questions as targets, in a pass for each `by` column."""
    for codebook in map(source.codebook, asked):
        if len(codebook) > MOST_ROWS_A_QUESTION:
            raise ValueError(
                f"{codebook.name!r} has {len(codebook):,} levels, and a banner shows up to "
                f"{MOST_ROWS_A_QUESTION:,}. Pool the rare ones, or take it out of features."
            )
    parts = []
    for variable, (codebook, codes) in zip(by, groups, strict=True) if asked else ():
        alone = replace(source, features=np.array([variable]), dropna=False)
        [(_, counted)] = each_batch(alone, asked, by_unit=True)
        position = np.full(len(codebook) + 1, len(codes))  # the last is for rows in no group
        position[codes] = np.arange(len(codes))
        position = position[codebook.codes_of(source.codebook(variable))]
        in_groups = (tables.regrouped(position[tables.x.code]) for tables in counted)
        within = partial(_within_groups, source, len(codes), confidence)
        parts.append(list(map(within, asked, in_groups)))
    for first, *others in zip(*parts, strict=True):
        joined = {
            name: np.concatenate(
                [getattr(first, name), *(getattr(o, name)[..., 1:] for o in others)], -1
            )
            for name in ("values", "letters", "bases")
        }
        yield first._replace(**joined)


def _within_groups(
    source: Source, groups: int, confidence: float, question: int, tables: Tables
) -> Question:
    """One question in all the rows, and in the groups of one `by` column."""
    codebook, family = source.codebook(question), source.family
    is_mean = not family.has_classes
    if not is_mean:
        tables = tables.where(_answers(codebook, source.dropna)[tables.cells.column])
    cells = tables.cells
    levels = cells.tally.laid_out(
        (cells.row, cells.column), (groups + 1, int(source.sizes[question]))
    )
    shown = np.flatnonzero(levels.rows.any(axis=0))
    if is_mean or codebook.is_tick_box:
        shown = np.array([1 if is_mean else 0])
    columns = levels.map(lambda values: np.vstack([values.sum(axis=0), values[:-1]]))
    bases = np.rint(columns.rows.sum(axis=1)).astype(np.int64)
    values = ratio(columns.mass, columns.mass.sum(axis=1, keepdims=True), np.nan).T[shown]

    letters = np.full(values.shape, "", object)
    is_tested = np.minimum.outer(bases[1:], bases[1:]) >= LEAST_BASE
    alpha = (1 - confidence) / max(groups * (groups - 1) / 2, 1)
    for row, column in enumerate(shown.tolist() if is_tested.sum() > 1 else ()):
        p = pairwise_p_values(tables, levels, column, of_classes=not is_mean)[:-1, :-1]
        beats = is_tested & (p < alpha) & np.greater.outer(values[row, 1:], values[row, 1:])
        letters[row, 1:] = ["".join(compress(ascii_uppercase, own)) for own in beats]
    if is_mean:
        return Question(
            codebook.name, ["mean"], family.mean(columns.mass.T)[None], letters, bases, True
        )
    return Question(
        codebook.name,
        codebook.levels[shown].tolist(),
        values,
        letters,
        bases,
        False,
        codebook.is_tick_box,
    )
