"""Parquet paths and Dask frames give the results of pandas, in every method and option."""

import warnings
from functools import cache
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdcat.dask
from pdcat import joint
from pdcat._sources import early, folds, parquet
from tests.tools import peak_megabytes, survey


def make_frame(rows=1200):
    rng = np.random.default_rng(5)
    frame = survey(rows).sort_values("job", ignore_index=True)  # so partitions have other levels
    is_yes = frame["y"] == "yes"
    frame["grade"] = pd.Categorical.from_codes(
        rng.integers(0, 2, rows) + is_yes, ["low", "mid", "high", "top"], ordered=True
    )
    frame["calls"] = np.where(rng.random(rows) < 0.2, -1, rng.poisson(2 + is_yes))
    frame["tick"] = np.where(rng.random(rows) < 0.2 + 0.4 * is_yes, "ticked", None)
    frame["w"] = np.append(rng.integers(0, 4, rows - 1), 300)
    frame["home"] = [f"home {i}" for i in rng.integers(0, 150, rows)]
    frame["area"] = rng.integers(0, 3, rows)
    frame.loc[::13, "noise"] = frame.loc[::17, "y"] = frame.loc[::19, "age"] = None
    frame.loc[::170, ["job", "y"]] = ["only without a target", None]
    return frame


FRAME = make_frame()
BOUNDS = [0, 0, 5, 400, 400, 900, 1199, 1200]
PARTS = [FRAME[start:stop] for start, stop in pairwise(BOUNDS)]
READINGS = {
    "plain": ({"exclude": ["home", "w"]}, "y"),
    "weights": ({"weights": "w", "dropna": False, "exclude": "home"}, "y"),
    "counts": ({"counts": "w", "bins": {"age": [30, 50]}, "exclude": "home"}, "y"),
    "marks": ({"missing": ["a"], "special": {"calls": [-1]}, "exclude": ["home", "w"]}, "y"),
    "survey": ({"weights": "w", "clusters": "home", "strata": "area"}, "y"),
    "strata": ({"strata": "area", "exclude": ["home", "w"]}, "tick"),
    "function": ({"exclude": ["home", "w", "y"]}, lambda d: d["age"] > d.age.mean()),
}


def drawn(axes):
    axes.figure.canvas.draw()
    return pd.Series([label.get_text() for label in axes.get_yticklabels()])


CALLS = {
    "tau": lambda r, y: r.tau(target=y),
    "all pairs": lambda r, y: r.cramers_v(["job", "noise", "tick", "calls"]),
    "entropy": lambda r, y: r.entropy(),
    "given": lambda r, y: r.mutual_info(["job", "age"], target=y, given="calls"),
    "given two": lambda r, y: r.tau(["job", "age"], target=y, given=["calls", "noise"]),
    "ordinal": lambda r, y: r.somers_d(["age", "calls"], target="grade"),
    "phi": lambda r, y: r.phi(joint("job", "noise"), target=y),
    "summary": lambda r, y: r.summary(target=y),
    "columns": lambda r, y: r.summary(),
    "inference": lambda r, y: r.inference(target=y),
    "crosstab": lambda r, y: r.crosstab("job", target=y, show="residuals"),
    "compare": lambda r, y: r.compare(["job", "age"], target=y, by="noise"),
    "pairs": lambda r, y: r.pairs(["job", "noise", "grade", "tick"]),
    "families": lambda r, y: r.cluster_features(),
    "rank": lambda r, y: r.rank(target=y, by="cmim", aggregate="max", top=3),
    "fit_merge": lambda r, y: r.fit_merge(["job", "age", "calls"], target=y).table(),
    "merge_path": lambda r, y: r.merge_path("job", target=y),
    "forward_select": lambda r, y: r.forward_select(target=y, max_features=2).steps,
    "segment": lambda r, y: r.segment(target=y, max_segments=3).rules,
    "plot": lambda r, y: drawn(r.plot.ranking(target=y)),
    "report": lambda r, y: pd.Series(
        str(r.report(y)).replace("pdcat.catassoc(df, ", "df.catassoc(")
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for number, part in enumerate(PARTS):
        part.to_parquet(folder / f"{number}.parquet", index=False)
    return folder


@pytest.fixture(params=["dask", "batches", "one batch"])
def data(request, folder, monkeypatch):
    monkeypatch.setattr(folds, "SHUFFLED_ROWS", 256)
    monkeypatch.setattr(early, "MOST_FLOATS", 500)  # so that age waits for a second pass
    if request.param == "batches":
        monkeypatch.setattr(parquet, "BATCH_ROWS", (450, 450))
    lazy = dd.from_map(lambda i: PARTS[i], range(len(PARTS)), meta=FRAME[:0])
    with dask.config.set(scheduler="synchronous"):
        yield lazy if request.param == "dask" else folder


def outcome(data, call, reading):
    options, target = READINGS[reading]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", pdcat.DataWarning)
        result = CALLS[call](pdcat.catassoc(data, **options), target)
    return pd.DataFrame(result), sorted(str(each.message) for each in caught)


@cache
def in_pandas(call, reading):
    return outcome(FRAME, call, reading)


# Each call meets one of the readings, and each reading three of the calls.
CASES = [(call, list(READINGS)[(i + 3) % 7]) for i, call in enumerate(CALLS)]


@pytest.mark.parametrize(("call", "reading"), CASES)
def test_results_and_warnings_are_those_of_pandas(data, call, reading):
    (found, said), (expected, warned) = outcome(data, call, reading), in_pandas(call, reading)
    pd.testing.assert_frame_equal(found, expected)
    assert said == warned


@pytest.mark.parametrize("reading", ["plain", "counts"])
def test_folds_are_those_of_pandas(data, reading):
    found, expected = (outcome(each, "forward_select", reading)[0] for each in (data, FRAME))
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("kind", ["pandas", "dask", "path"])
def test_memory_follows_the_rows_however_many_clusters(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", (20_000, 20_000))
    rows = np.arange(60_000)
    frame = pd.DataFrame({"id": rows // 2, "x": rows % 7, "shop": rows % 900, "y": rows % 11 > 4})
    frame.to_parquet(path := tmp_path / "rows.parquet")
    data = {"pandas": frame, "dask": dd.from_pandas(frame, 3), "path": path}[kind]
    reader = pdcat.catassoc(data, clusters="id", bins=None)
    with dask.config.set(scheduler="synchronous"):
        # A slot for each cluster in each shop would take 216 MB.
        assert peak_megabytes(lambda: reader.compare("x", target="y", by="shop")) < 60
