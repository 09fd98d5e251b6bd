"""All that knows of format versions: it brings what earlier releases saved up to the present."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from itertools import chain, combinations, islice
from typing import Any

import numpy as np
import pandas as pd

from pdcat._formats.tagged import as_floats, checksum, digest, from_json
from pdcat._levels.bins import is_open_end
from pdcat._levels.codebook import Codebook, State, codebook_state
from pdcat._levels.values import index_of

VERSION = 4

MOST_GUESSES = 256  # at which lists of levels were floats; each costs a pass over the file
_FLOAT_FIELDS = {"edges", "prior", "shares", "tau_held_out"}
_WEIGHTED_FIELDS = {"counts", "squared_weights", "rows"}


def check_version(version: int, subject: str) -> None:
    """Refuse what a later release saved."""
    if version > VERSION:
        raise ValueError(
            f"{subject} has format version {version}, newer than the {VERSION} that this release "
            "reads. Upgrade pdcat."
        )


def matches_checksum(kind: str, version: Any, content: State, expected: Any) -> bool | None:
    """Whether a file's JSON is as it was saved; None if that cannot be told."""
    if isinstance(version, bool) or version not in range(1, VERSION + 1):
        return False
    if version == 1:
        return _matches_version_1(kind, content, expected)
    return checksum(kind, content) == expected


def migrated_json(kind: str, version: int, content: State) -> State:
    """A file's JSON as present content. Version 1 wrote even the largest integers as numbers."""
    return migrated(kind, version, from_json(content, exact_integers=version == 1))


def migrated_estimator(estimator: type, state: State) -> State:
    """The attributes of a pickled estimator, with those that it lacks."""
    parameters = inspect.signature(estimator).parameters.values()
    added = {p.name: p.default for p in parameters if p.default is not p.empty}
    if "_gives_labels" in state:
        added["_saw_frame"] = state["_gives_labels"]
    return added | state


def migrated(kind: str, version: int, content: State) -> State:
    """The content of a file or a pickle of any earlier version, as the present one has it."""
    for step in range(version, VERSION):
        content = _with_fields(_STEPS[step][kind](content), _VARIABLE_FIELDS[step])
    return content


def _grouping_from_1(content: State) -> State:
    added = {"event": 1, "renamed": []}  # the second class was always the event
    return content | {"features": [feature | added for feature in content["features"]]}


def _selection_from_1(content: State) -> State:
    """It kept only the classes of its target, and not the name of any column of weights."""
    classes = index_of(content["classes"])
    missing, values = bool(classes.hasnans), index_of(classes.dropna())
    # Bins have open ends, which the intervals of pd.cut lack.
    binned = isinstance(values, pd.IntervalIndex) and is_open_end(values[0].left)
    reading = {
        "target": codebook_state(Codebook(content["target"], values, missing, binned=binned)),
        "weighting": None,
        "survey": any("squared_weights" in step for step in content["steps"]),
        "missing_is_class": missing,
    }
    return content | {
        "reading": reading,
        "class_codes": list(range(len(classes))),
        "overall": None,
        "measure": "tau",
        "steps": [step | {"typical": None} for step in content["steps"]],
    }


def _grouping_from_2(content: State) -> State:
    features = [feature | {"population": None} for feature in content["features"]]
    return content | {"features": features}


def _segments_from_2(content: State) -> State:
    return content | {"population": None}


def _from_3(content: State) -> State:
    """The event of Effects counts as named, so that they give the points that they gave."""
    if "grouping" in content:
        terms = [term | _usual_bounds(term) for term in content["terms"]]
        content = content | {"grouping": _from_3(content["grouping"]), "terms": terms}
    if "features" in content:
        features = [feature | {"design_effects": None} for feature in content["features"]]
        content = content | {"features": features}
    reading = content["reading"]
    is_named = "features" not in content or any(f["event"] != 1 for f in content["features"])
    added: State = {"event_named": is_named, "derived_exposure": False, "had_header": False}
    added |= {"clusters": [], "like_outputs": []}
    if reading.get("family", {}).get("name") == "Poisson":
        added["family"] = reading["family"] | {"whole": False}
    notes = {"cap_note": ""} if "tree" in content else {}
    return notes | content | {"reading": {"family": None, "exposure": None} | reading | added}


def _usual_bounds(term: State) -> State:
    """The interval that was plotted: 1.96 errors on either side of the effect."""
    effects, errors = np.array([term["effects"], term["errors"]], float)
    return {"low": (effects - 1.96 * errors).tolist(), "high": (effects + 1.96 * errors).tolist()}


def _with_fields(content: Any, added: State) -> Any:
    """Give some fields to each variable, wherever it is in the content."""
    if isinstance(content, list):
        return [_with_fields(item, added) if isinstance(item, dict) else item for item in content]
    if not isinstance(content, dict):
        return content
    if "levels" in content or "edges" in content:
        return added | content
    return {key: _with_fields(item, added) for key, item in content.items()}


# Under each version: the fields that make its variables read rows in the next as they did.
_VARIABLE_FIELDS: dict[int, State] = {
    1: {
        **{name: [] for name in ("missing_values", "special_values", "special_levels")},
        **dict.fromkeys(("missing_apart", "is_number", "nearest", "single", "tick"), False),
    },
    2: {
        **{name: [] for name in ("missing_ranges", "special_ranges", "special_places")},
        **dict.fromkeys(("time_of_day", "from_folders"), False),
    },
    3: {"text_form": "", "padding": "", "spellings": []},
}
# Under each version: how each kind of result becomes that of the next.
_STEPS: dict[int, dict[str, Callable[[State], State]]] = {
    1: {"Grouping": _grouping_from_1, "Selection": _selection_from_1},
    2: {
        "Grouping": _grouping_from_2,
        "Selection": _segments_from_2,
        "Segmentation": _segments_from_2,
    },
    3: dict.fromkeys(("Grouping", "Selection", "Segmentation", "Effects"), _from_3),
}


def _matches_version_1(kind: Any, content: Any, expected: Any) -> bool | None:
    """Check the content of a version-1 file, and restore in it the floats that lost their ``.0``.

    Its checksum told 1.0 from 1. The format says which fields were floats, except for levels,
    where the checksum itself must decide. None means that there were too many guesses to try.
    """
    if digest(kind, content) == expected:
        return True
    if any(type(n) is float and repr(n).endswith(".0") for n in _leaves(content)):
        return False  # no tool has rewritten the numbers
    doubtful = [(content, "classes")] if kind == "Selection" and "classes" in content else []
    for record in list(_records(content)):
        floats = _FLOAT_FIELDS | (_WEIGHTED_FIELDS if "squared_weights" in record else set())
        record.update({key: as_floats(record[key]) for key in floats & record.keys()})
        doubtful += [(record, "levels")] if "levels" in record else []
    readings = []  # the likelier one first: gaps or fractions make a column of floats
    for record, key in doubtful:
        types = set(map(type, _leaves(record[key])))
        if int in types:
            both = [record[key], as_floats(record[key])]
            readings.append(
                (record, key, both[::-1] if record.get("missing") or float in types else both)
            )
    positions = range(len(readings))
    surprises = chain.from_iterable(combinations(positions, n) for n in range(len(readings) + 1))
    for surprising in islice(surprises, MOST_GUESSES):
        for position, (record, key, both) in enumerate(readings):
            record[key] = both[position in surprising]
        if digest(kind, content) == expected:
            return True
    return False if 2 ** len(readings) <= MOST_GUESSES else None


def _records(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for item in _items(value):
        yield from _records(item)


def _leaves(value: Any) -> Iterator[Any]:
    if not isinstance(value, list | dict):
        yield value
    for item in _items(value):
        yield from _leaves(item)


def _items(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
