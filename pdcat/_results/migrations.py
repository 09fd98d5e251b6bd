"""Bring what earlier releases saved up to the present format, one version at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pdcat._formats.document import VERSION
from pdcat._levels.state import State


def migrated(kind: str, version: int, content: State) -> State:
    """The content of a file or a pickle of any earlier version, as the present one has it."""
    for step in range(version, VERSION):
        content = _with_fields(_STEPS[step][kind](content), _VARIABLE_FIELDS[step])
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
    return content | {"features": features}


def _segments_from_2(content: State) -> State:
    return content | {"population": None}


def _from_3(content: State) -> State:
    """The event of Effects counts as named, so that they give the points that they gave."""
    if "grouping" in content:
        content = content | {"grouping": _from_3(content["grouping"])}
    if (reading := content["reading"]) is None:
        return content
    is_named = "features" not in content or any(f["event"] != 1 for f in content["features"])
    added: State = {"event_named": is_named, "derived_exposure": False}
    if reading.get("family", {}).get("name") == "Poisson":
        added["family"] = reading["family"] | {"whole": False}
    return content | {"reading": reading | added}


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
    3: {},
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
