"""What all the public methods of an accessor share: a progress bar, warnings, and whole help."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, TypeVar

from pdcat._findings.log import warning_once
from pdcat._progress import showing

Class = TypeVar("Class", bound=type)

# An entry of a docstring's parameters that only points to those of another function.
_POINTER = re.compile(r"^(\w[\w, ]*)\n    As for :(?:meth|func):`(?:[~\w.]+\.)?(\w+)`\.\n", re.M)
_ENTRY = r"^(?:\w+, )*{}(?:(?:, \w+)*| : .*)\n(?:    .*\n)*"


def as_public_calls(accessor: Class) -> Class:
    """Run each public method under its `progress` or the accessor's, and warn when it ends."""

    def shown(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(self: Any, *args: Any, **keywords: Any) -> Any:
            own = keywords.get("progress")
            with showing(self._options.progress if own is None else own), warning_once():
                return method(self, *args, **keywords)

        return call

    for name, method in _public_methods(accessor):
        if name != "__call__":
            setattr(accessor, name, shown(method))
    return accessor


def spell_out_parameters(accessor: type, find: Callable[[str], Any]) -> None:
    """Copy the text of each parameter that is "As for" another function's, for Shift-Tab."""

    def spelled_out(function: Any) -> str:
        def entries(pointer: re.Match[str]) -> str:
            other = spelled_out(find(pointer[2]))
            patterns = (_ENTRY.format(name) for name in pointer[1].split(", "))
            return "".join(dict.fromkeys(re.findall(each, other, re.M)[0] for each in patterns))

        return _POINTER.sub(entries, inspect.cleandoc(function.__doc__ or ""))

    for _, method in _public_methods(accessor):
        method.__doc__ = spelled_out(method)


def _public_methods(accessor: type) -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, method in inspect.getmembers(accessor, inspect.isfunction):
        if name == "__call__" or not name.startswith("_"):
            yield name, method
