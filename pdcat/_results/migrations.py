"""Bring what earlier releases saved up to the present format, one version at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pdcat._formats.document import VERSION
from pdcat._levels.state import State


def migrated(kind: str, version: int, content: State) -> State:
    """The content of a file or a pickle of any earlier version, as the present one has it."""
    for step in range(version, VERSION):
        content = _STEPS[step][kind](content)
    return content


def _grouping_from_1(content: State) -> State:
    added = {"event": 1, "renamed": []}  # the second class was always the event
    return content | {"features": [feature | added for feature in content["features"]]}


def _selection_from_1(content: State) -> State:
    not_kept = {"reading": None, "class_codes": None, "overall": None}
    steps = [step | {"typical": None} for step in content["steps"]]
    return content | not_kept | {"measure": "tau", "steps": steps}


def _grouping_from_2(content: State) -> State:
    features = [feature | {"population": None} for feature in content["features"]]
    return _variables_from_2(content | {"features": features})


def _segments_from_2(content: State) -> State:
    return _variables_from_2(content | {"population": None})


def _variables_from_2(content: Any) -> Any:
    """Give each variable the fields of version 3. An interval among its marks is no range."""
    if isinstance(content, list):
        return [_variables_from_2(item) if isinstance(item, dict) else item for item in content]
    if not isinstance(content, dict):
        return content
    if "levels" in content or "edges" in content:
        lists: State = {name: [] for name in ("missing_ranges", "special_ranges", "special_places")}
        return content | lists | {"time_of_day": False, "from_folders": False}
    return {key: _variables_from_2(item) for key, item in content.items()}


# Under each version: how each kind of result becomes that of the next.
_STEPS: dict[int, dict[str, Callable[[State], State]]] = {
    1: {"Grouping": _grouping_from_1, "Selection": _selection_from_1},
    2: {
        "Grouping": _grouping_from_2,
        "Selection": _segments_from_2,
        "Segmentation": _segments_from_2,
    },
}
