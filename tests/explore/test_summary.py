"""The columns of `summary` that describe gaps, its form without a target, and its notes."""

import numpy as np
import pandas as pd
import pytest

from pdcat import joint
from tests.tools import slow_measures, survey

pytestmark = pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
ROWS = 2000
RNG = np.random.default_rng(0)
Y = RNG.random(ROWS) < 0.4
AMOUNTS = RNG.gamma(4, 40, ROWS).round()
COIN = RNG.random(ROWS)


def note(x, name="x", **options):
    return pd.DataFrame({name: x, "y": Y}).catassoc(**options).summary(target="y")["note"].iloc[0]


@pytest.mark.parametrize("dropna", ["target", True, False])
def test_missing_and_tau_answered(dropna):
    df = survey(600).assign(w=np.arange(600) % 3 + 1)
    df.loc[df["age"] > 60, "job"] = "?"
    reader = df.catassoc(weights="w", missing=["?"], dropna=dropna)
    found, gaps = reader.summary(["job", joint("job", "noise")], target="y"), df["job"] == "?"
    assert found["missing"].tolist() == pytest.approx([np.average(gaps, weights=df["w"])] * 2)
    answered = df[~gaps].pivot_table("w", "job", "y", "sum", fill_value=0)
    assert found.loc["job", "tau_answered"] == pytest.approx(slow_measures(answered)["tau"])


def test_without_a_target_each_column_is_described():
    df = pd.DataFrame({"x": ["a", "b", "b", None] * 2, "n": [3, 3, 3, 4] * 2, "none": np.nan})
    df["twin"] = df["n"] * 2
    found = df.catassoc.summary()
    assert found.index.tolist() == ["x", "n", "none", "twin"]
    assert list(found.loc["x"].items()) == [
        *[("rows", 8), ("levels", 3), ("kind", "nominal"), ("missing", 0.25), ("top", "b")],
        *[("top_share", 0.5), ("entropy", 1.5), ("concentration", 0.375), ("note", "")],
    ]
    assert found["note"].tolist() == ["", "", "constant", "duplicate of n"]
    assert found.loc["none", "missing"] == 1


@pytest.mark.parametrize(
    ("x", "start"),
    [
        (np.where(Y & (COIN < 0.5), None, RNG.choice(["a", "b"], ROWS)), "gaps carry most of tau"),
        (np.where(Y & (COIN < 0.5), "ticked", None), "tick box"),
        ([f"p{i // 4}" for i in range(ROWS)], "many small levels (4 rows each)"),
        (np.arange(ROWS) // 4 * 7, "many small levels (4 rows each)"),
        (np.where(COIN < 0.5, -1, AMOUNTS), "-1 may be off the scale"),
        (np.where(COIN < 0.01, 9999, AMOUNTS + 0.5), "9999 may be off the scale"),
        (np.where(COIN < 0.1, 9, RNG.integers(1, 6, ROWS)), "9 may be off the scale"),
        (RNG.choice(["a", "b", "?"], ROWS), "'?' may mean missing"),
        (RNG.choice(["yes", "no", "Don’t know"], ROWS), "'Don’t know' may mean missing"),
        (RNG.choice(["York", "york ", "Leeds"], ROWS), "several spellings are read as one level"),
        (np.resize(["AA", "Aa", "aa"], ROWS), "one level may have several spellings"),
        (Y ^ (COIN < 0.02), "all but gives the target away"),
        (np.arange(ROWS) < 3, "nearly constant"),
        (np.where(COIN < 0.03, np.char.add("a", AMOUNTS.astype(str)), None), "few answers"),
    ],
)
def test_each_trap_gets_its_note_and_no_other(x, start):
    found = note(x)
    assert found.startswith(start)
    assert ";" not in found


@pytest.mark.parametrize(
    "x",
    [
        AMOUNTS,
        np.where(COIN < 0.6, AMOUNTS // 10 * 10, AMOUNTS),  # rounded by people
        np.where(COIN < 0.06, RNG.permutation(10**5)[:ROWS], np.nan),  # sparse, and no identifier
        np.where(COIN < 0.3, None, Y ^ (COIN > 0.8)),  # the gaps tell nothing
        RNG.integers(-1, 8, ROWS),
        RNG.integers(-3, 4, ROWS),
        RNG.integers(1, 100, ROWS),
        np.append(RNG.poisson(1, ROWS - 1).clip(0, 6), 9),
        RNG.choice(["none", "other", "some"], ROWS),
    ],
)
def test_an_ordinary_column_gets_no_note(x):
    assert note(x) == ""


def test_the_cure_ends_the_note():
    assert note(np.where(COIN < 0.5, -1, AMOUNTS), special=[-1]) == ""
    assert note(np.where(COIN < 0.5, "unknown", COIN < 0.7), missing=["unknown"]) == ""
    assert note(RNG.choice(10**9, ROWS, replace=False), "RespondentID") == "identifier"
    assert note(AMOUNTS // 10, "branch_id") == note(AMOUNTS // 10, "paid") == ""


def test_the_ids_of_an_uneven_panel_are_known_by_their_name():
    ids = np.random.default_rng(0).integers(0, 500, ROWS)
    assert note(ids, "customer").startswith("many small levels")
    assert note(ids, "paid") == ""


def test_a_tick_box_that_pandas_read_as_empty_names_the_cure():
    assert note(np.full(ROWS, np.nan), "Which pies? - None").endswith("keep_default_na=")


def test_a_column_cut_from_the_target_is_noted():
    df = pd.DataFrame({"mood": RNG.integers(0, 4, 400)}).assign(glad=lambda df: df["mood"] == 3)
    assert df.catassoc.summary(target="mood").loc["glad", "note"] == "follows from the target"
