"""Gather the findings of one call, so that each kind is warned of once, when the call ends."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pdcat._errors import DataWarning
from pdcat._findings.catalogue import Finding, warnings_of

_INTERNAL = ("pdcat", "contextlib")  # a warning points at the first line outside these
_current: ContextVar[list[Finding] | None] = ContextVar("findings", default=None)


def record(findings: Iterable[Finding]) -> None:
    """Hand findings to the call that is under way. Outside one, as on a worker, warn at once."""
    if (log := _current.get()) is not None:
        log.extend(findings)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _INTERNAL:
        frame, level = frame.f_back, level + 1
    for text in warnings_of(findings):
        warnings.warn(text, DataWarning, stacklevel=level)


@contextmanager
def gathering() -> Iterator[list[Finding]]:
    """Keep the findings of some work in a list, for the caller to use or to drop."""
    log: list[Finding] = []
    token = _current.set(log)
    try:
        yield log
    finally:
        _current.reset(token)


@contextmanager
def warning_once() -> Iterator[None]:
    """Warn of the findings of a call when it ends. If it fails, they may say why."""
    try:
        with gathering() as log:
            yield
    finally:
        record(log)
