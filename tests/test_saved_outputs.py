"""What each format saved must give, in every later release, the outputs recorded beside it."""

import json
import pickle
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import pdcat
from tests.engines import SQLite

SAVED = Path(__file__).parent / "saved"
KINDS = ["grouping", "selection", "segmentation"]
# Known and unseen levels, gaps, the marked -9 and -1, and numbers between and past the fit's.
ROWS = pd.DataFrame({
    "plan": ["basic", "gold", "trial", None, "new", "gold", "unknown", "basic", "family", "trial"],
    "calls": [0, 1, 2, 3, 7, 99, -1, -9, np.nan, 4.4],
    "spend": [5.0, 95.0, 50.0, 33.3, 33.4, -1.0, -9.0, np.nan, 1e9, 70.0],
    "load": np.float32([0.1, 0.2, 0.3, 0.1, 0.2, 0.3, 0.1, 0.2, 0.26, np.nan]),
    "weight": np.linspace(1, 3, 10),
    "churn": ["yes", "no", "yes", "no", "yes", "no", "yes", "yes", None, "no"],
})  # fmt: skip
X = ROWS[["plan", "calls", "spend", "load"]]


def grouping_outputs(grouping, run):
    for output in ("group", "woe", "rate"):
        yield output, grouping.transform(ROWS, "ignore", output).drop(columns=ROWS.columns)
        yield f"{output} in SQL", {f: run(grouping.to_sql(f, output)) for f in grouping.features}
    yield "summary", grouping.summary
    yield "table", grouping.table().drop(columns="levels")
    yield "evaluate", grouping.evaluate(ROWS)
    yield "a given label, moved", grouping.move("plan", "trial", to="premium").mapping("plan")


def segment_outputs(result, run):
    yield "transform", result.transform(ROWS)["segment"]
    yield "SQL", {"segment": run(result.to_sql())}
    yield "predict_proba", result.predict_proba(ROWS)
    yield "evaluate", result.evaluate(ROWS)
    if isinstance(result, pdcat.Selection):
        yield from {"steps": result.steps, "profile": result.profile()}.items()
    else:
        yield "rules", result.rules.drop(columns="conditions")


def transformer_outputs(transformers, run):
    for name, transformer in transformers.items():
        yield name, transformer.transform(X)


def outputs(kind, saved):
    """Each output as plain columns, with its index as the first of them."""
    of = {"grouping": grouping_outputs, "transformers": transformer_outputs}
    engine = SQLite()
    with closing(engine.connection):
        frames = dict(of.get(kind, segment_outputs)(saved, lambda sql: engine.run(sql, ROWS)))
    return {
        name: {
            str(label): [None if pd.isna(cell) else cell for cell in column.tolist()]
            for label, column in pd.DataFrame(frame).reset_index().items()
        }
        for name, frame in frames.items()
    }


def assert_as_recorded(kind, saved, version):
    recorded = json.loads((SAVED / f"outputs-{version}.json").read_bytes())[kind]
    found = outputs(kind, saved)
    assert found.keys() == recorded.keys()
    for name, columns in recorded.items():
        for label, cells in columns.items():  # a later release may append columns
            expected = [pytest.approx(c, rel=1e-9) if isinstance(c, float) else c for c in cells]
            assert found[name][label] == expected, (name, label)


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
@pytest.mark.parametrize("form", ["json", "pickle"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", [2, 3])
def test_a_result_gives_what_it_gave(kind, form, version):
    path = SAVED / f"{kind}-{version}.{form}"
    saved = pdcat.load(path) if form == "json" else pickle.loads(path.read_bytes())
    assert type(saved).__name__.lower() == kind
    assert_as_recorded(kind, saved, version)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
def test_the_transformers_give_what_they_gave():
    transformers = pickle.loads((SAVED / "transformers-2.pickle").read_bytes())
    assert_as_recorded("transformers", transformers, 2)
    assert clone(transformers["woe"]).special == [-1]
