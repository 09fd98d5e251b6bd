"""What a long call shows in a log and in a terminal."""

import re
import sys
import traceback
from types import SimpleNamespace

from pdcat import _progress
from tests.tools import survey


def test_a_log_gets_a_whole_line_every_two_seconds(capsys, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, strftime=lambda _: "noon")
    monkeypatch.setattr(_progress, "time", clock)
    monkeypatch.setattr(_progress, "PATIENCE_SECONDS", 2)
    _progress.tracked(range(5), "Adding", "rows", lambda _: setattr(clock, "now", clock.now + 1))
    assert capsys.readouterr().err == "noon Adding, rows: 2 of 5\nnoon Adding, rows: 4 of 5\n"


def test_a_terminal_gets_a_bar_without_a_speed(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with _progress.showing(True):
        _progress.tracked(range(5), "Adding", "rows", str)
    assert re.match(r"\rAdding, rows: 0 of 5 \[00:00] \| +\|\r", capsys.readouterr().err)


def test_the_long_loops_of_a_fit_keep_the_bar_alive(monkeypatch):
    callers = set()

    def note(*_):
        callers.update(frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe()))

    monkeypatch.setattr(_progress._Progress, "advance", note)
    survey(900).catassoc.fit_effects(target="y")
    assert {"eliminate", "merge_columns", "_refitted", "shapley_shares"} <= callers
