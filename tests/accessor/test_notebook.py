"""What a notebook's user meets beside the results: progress bars, help and completion."""

import inspect
import io
import re
import sys

import numpy as np
import pandas as pd
import pytest

import pdcat
from pdcat import _progress

DF = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (300, 5)), columns=list("abcde"))
DF["y"] = DF["a"] + DF["b"] > 2
CALLS = {
    "Pairing": lambda reader, **more: reader.pairs(**more),
    "Pairing columns": lambda reader, **more: reader.cluster_features(**more),
    "Growing": lambda reader, **more: reader.segment(target="y", **more),
    "Selecting": lambda reader, **more: reader.forward_select(target="y", **more),
    "Merging": lambda reader, **more: reader.fit_merge("a", target="y", **more),
    "Fitting effects": lambda reader, **more: reader.fit_effects(target="y", **more),
    "Reporting": lambda reader, **more: reader.report("y", **more),
    "Counting": lambda reader, **more: reader.summary(target="y", **more),
}


@pytest.mark.parametrize("title", CALLS)
def test_a_long_call_shows_a_bar_unless_told_not_to(title, capsys, monkeypatch):
    CALLS[title](DF.catassoc)
    assert not capsys.readouterr().err
    CALLS[title](DF.catassoc(progress=False), progress=True)
    assert title in capsys.readouterr().err
    monkeypatch.setattr(_progress, "PATIENCE_SECONDS", 0)
    CALLS[title](DF.catassoc)
    assert title in capsys.readouterr().err
    CALLS[title](DF.catassoc, progress=False)
    CALLS[title](DF.catassoc(progress=False))
    assert not capsys.readouterr().err


def test_in_a_notebook_the_bar_keeps_off_the_red_stream_and_clears_its_line(capsys, monkeypatch):
    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stderr", stream)
    DF.catassoc(progress=True).plot.association()
    shown = capsys.readouterr()
    assert not stream.getvalue()
    assert "Counting" in shown.out
    assert not shown.out.rstrip("\r").split("\r")[-1].strip()


def test_options_that_a_call_leaves_out_stay():
    reader = DF.catassoc(exclude="a", bins=3)(exclude=None)(dropna=False)
    assert (reader._options.exclude, reader._options.bins) == (None, 3)
    with pytest.raises(TypeError, match="wieghts"):
        DF.catassoc(wieghts="a")


METHODS = [
    method
    for owner in (DF.catassoc, DF.catassoc.plot)
    for name, method in inspect.getmembers(owner, inspect.ismethod)
    if method.__qualname__.endswith("CatAssoc.__call__") or not name.startswith("_")
]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__qualname__)
def test_help_has_real_defaults_and_every_parameter(method):
    for name, parameter in inspect.signature(method).parameters.items():
        assert parameter.default is not Ellipsis
        assert re.search(rf"^(\w+, )*{name}\b", method.__doc__, re.MULTILINE), name
    assert not re.search(r"As for \S+`\.$", method.__doc__, re.MULTILINE)


def test_the_accessor_and_the_package_show_the_way():
    assert ".report(target)" in repr(DF.catassoc)
    assert all(f".{name} " in repr(DF.catassoc.plot) for name in ("ranking", "mosaic", "map"))
    assert set(dir(pdcat)) == {*pdcat.__all__, "plot", "sklearn", "dask"}
