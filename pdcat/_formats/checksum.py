"""The checksum of a saved file, which outlasts a tool that rewrites the JSON.

jq and JavaScript hold every number as a float, and write ``1.0`` as ``1``.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from itertools import chain, combinations, islice
from typing import Any

MOST_GUESSES = 256  # at which lists of levels were floats; each costs a pass over the file
_FLOAT_FIELDS = {"edges", "prior", "shares", "tau_held_out"}
_WEIGHTED_FIELDS = {"counts", "squared_weights", "rows"}


def checksum(kind: Any, content: Any) -> str:
    """Of the values, with every number as a float."""
    return _digest(kind, as_floats(content))


def _digest(kind: Any, content: Any) -> str:
    return hashlib.sha256(json.dumps([kind, content], sort_keys=True).encode()).hexdigest()


def as_floats(value: Any) -> Any:
    """The same JSON value with floats for all its numbers, and no minus sign on zero."""
    if isinstance(value, list):
        return [as_floats(item) for item in value]
    if isinstance(value, dict):
        return {key: as_floats(item) for key, item in value.items()}
    return value + 0.0 if type(value) in (int, float) else value


def matches_version_1(kind: Any, content: Any, expected: Any) -> bool | None:
    """Check the content of a version-1 file, and restore in it the floats that lost their ``.0``.

    Its checksum told 1.0 from 1. The format says which fields were floats, except for levels,
    where the checksum itself must decide. None means that there were too many guesses to try.
    """
    if _digest(kind, content) == expected:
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
    places = range(len(readings))
    surprises = chain.from_iterable(combinations(places, n) for n in range(len(readings) + 1))
    for surprising in islice(surprises, MOST_GUESSES):
        for place, (record, key, both) in enumerate(readings):
            record[key] = both[place in surprising]
        if _digest(kind, content) == expected:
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
