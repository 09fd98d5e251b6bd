"""What each format saved must give, in every later release, the outputs recorded beside it."""

import json
import pickle
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import pdcat
from tests.engines import SQLite

SAVED = Path(__file__).parents[1] / "saved"
KINDS = ["grouping", "selection", "segmentation", "effects"]
# Known and unseen levels, gaps, the marked -9 and -1, and numbers between and past the fit's.
ROWS = pd.DataFrame({
    "plan": ["basic", "gold", "trial", None, "new", "gold", "unknown", "basic", "family", "trial"],
    "calls": [0, 1, 2, 3, 7, 99, -1, -9, np.nan, 4.4],
    "spend": [5.0, 95.0, 50.0, 33.3, 33.4, -1.0, -9.0, np.nan, 1e9, 70.0],
    "load": np.float32([0.1, 0.2, 0.3, 0.1, 0.2, 0.3, 0.1, 0.2, 0.26, np.nan]),
    "weight": np.linspace(1, 3, 10),
    "cost": [120.0, 0, 35.5, 900, 0, np.nan, 64, 10, 2500, 48],
    "claims": [1, 0, 0, 3, 0, 1, np.nan, 0, 7, 1],
    "years": [1, 0.5, 2, 1.5, 0, 0.25, 1, 3, 1, np.nan],
    "churn": ["yes", "no", "yes", "no", "yes", "no", "yes", "yes", None, "no"],
})  # fmt: skip
X = ROWS[["plan", "calls", "spend", "load"]]


def grouping_outputs(grouping, run, is_amount):
    for output in ("group", "mean") if is_amount else ("group", "woe", "rate"):
        yield output, grouping.transform(ROWS, "ignore", output).drop(columns=ROWS.columns)
        yield f"{output} in SQL", {f: run(grouping.to_sql(f, output)) for f in grouping.features}
    yield "summary", grouping.summary
    yield "table", grouping.table().drop(columns="levels")
    yield "evaluate", grouping.evaluate(ROWS)
    yield "a given label, moved", grouping.move("plan", "trial", to="premium").mapping("plan")


def segment_outputs(result, run, is_amount):
    yield "transform", result.transform(ROWS)["segment"]
    yield "SQL", {"segment": run(result.to_sql())}
    prediction = "predict" if is_amount else "predict_proba"
    yield prediction, getattr(result, prediction)(ROWS)
    yield "evaluate", result.evaluate(ROWS)
    if isinstance(result, pdcat.Selection):
        yield from {"steps": result.steps, "profile": result.profile()}.items()
    else:
        yield "rules", result.rules.drop(columns="conditions")


def effects_outputs(effects, run, is_amount):
    yield "transform", effects.transform(ROWS)[effects.features]
    yield "SQL", {"prediction": run(effects.to_sql())}
    yield "prediction", effects.predict(ROWS) if is_amount else effects.predict_proba(ROWS)
    yield "table", effects.table().drop(columns="levels")
    yield from {"drivers": effects.drivers, "evaluate": effects.evaluate(ROWS)}.items()


def transformer_outputs(transformers, run, is_amount):
    for name, transformer in transformers.items():
        yield name, transformer.transform(X)


def outputs(kind, saved):
    """Each output as plain columns, with its index as the first of them."""
    target, _, kind = kind.rpartition("-")
    by_kind = {"grouping": grouping_outputs, "effects": effects_outputs}
    of = (by_kind | {"transformers": transformer_outputs}).get(kind, segment_outputs)
    engine = SQLite()
    with closing(engine.connection):
        frames = dict(of(saved, lambda sql: engine.run(sql, ROWS), bool(target)))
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
@pytest.mark.parametrize(
    ("target", "kind", "version"),
    [
        *product([""], KINDS[:3], [2]),
        *product(["", "amount-", "rate-"], KINDS, [3]),
        *product([""], KINDS, [4]),
        *product(["amount-", "rate-"], ["grouping", "effects"], [4]),
    ],
)
def test_a_result_gives_what_it_gave(target, kind, form, version):
    path = SAVED / f"{target}{kind}-{version}.{form}"
    saved = pdcat.load(path) if form == "json" else pickle.loads(path.read_bytes())
    assert type(saved).__name__.lower() == kind
    assert_as_recorded(target + kind, saved, version)


def test_a_fit_of_format_3_gives_points_whatever_its_event():
    effects = pdcat.load(SAVED / "effects-3.json")
    assert effects._reading.event_named
    assert effects.points()["points"].gt(0).all()


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("version", [2, 3])
def test_the_transformers_give_what_they_gave(version):
    transformers = pickle.loads((SAVED / f"transformers-{version}.pickle").read_bytes())
    assert_as_recorded("transformers", transformers, version)
    assert clone(transformers["woe"]).special == [-1]
