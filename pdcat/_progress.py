"""The one progress bar. A call opens it, and the loops below advance it without being handed it."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from pdcat._errors import check_choice

Item = TypeVar("Item")

PATIENCE_SECONDS = 2  # before the bar appears, and between the lines of a log


@dataclass
class _Progress:
    """How far a call has come. tqdm is imported only once the bar is due."""

    due: float
    what: str = "Counting"
    unit: str = "tables"
    total: int | None = None
    done: int = 0
    in_stage: bool = False
    bar: Any = None
    next_line: float = 0  # when a log may get one

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        if self.bar is not None:
            self.bar.update(steps)
        elif time.monotonic() >= max(self.due, self.next_line):
            # A notebook paints the error stream red, and keeps the strip once the bar has gone.
            in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
            stream = sys.stdout if in_notebook else sys.stderr
            # Steps differ in length, so a rate or a time left would be false.
            text = f"{self.what}, {self.unit}: {{n}}" + f" of {self.total}" * bool(self.total)
            if in_notebook or (stream and stream.isatty()):
                from tqdm import tqdm

                text += " [{elapsed}]" + " |{bar:20}|" * bool(self.total)
                style = {"bar_format": text, "leave": False, "miniters": 0, "file": stream}
                self.bar = tqdm(total=self.total, initial=self.done, **style)
            else:  # a log cannot redraw a line
                print(time.strftime("%X"), text.format(n=self.done), file=stream, flush=True)
                self.next_line = time.monotonic() + PATIENCE_SECONDS

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


_current: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def showing(progress: bool | None = None) -> Iterator[_Progress]:
    """Show a bar at once if `progress` is True, never if it is False, and else after a while.

    A call within another follows the outer one.
    """
    check_choice("progress", progress, [None, True, False])
    if (outer := _current.get()) is not None:
        yield outer
        return
    delay = {None: PATIENCE_SECONDS, True: 0, False: math.inf}[progress]
    with _as_current(_Progress(time.monotonic() + delay)) as own:
        yield own


@contextmanager
def stage(what: str, unit: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Give the bar to a loop, and yield the function that advances it.

    Within another stage, that function only keeps the outer one's bar alive.
    """
    with showing() as outer:
        if outer.in_stage:
            yield lambda steps=1: outer.advance(0)
            return
        outer.close()
        outer.bar = None
        with _as_current(_Progress(outer.due, what, unit, total, in_stage=True)) as own:
            own.advance(0)
            yield own.advance


def tracked(
    items: Collection[Item], what: str, unit: str, work: Callable[[Item], Any]
) -> list[Any]:
    """Do some work on every item, as a stage."""
    results = []
    with stage(what, unit, len(items)) as advance:
        for item in items:
            results.append(work(item))
            advance()
    return results


def counted(tables: int = 0) -> None:
    """Keep the bar alive. Tables counted are the progress of a call that has no stage."""
    if (progress := _current.get()) is not None:
        progress.advance(0 if progress.in_stage else tables)


@contextmanager
def _as_current(progress: _Progress) -> Iterator[_Progress]:
    token = _current.set(progress)
    try:
        yield progress
    finally:
        _current.reset(token)
        progress.close()
