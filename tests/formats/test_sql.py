import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import sqlglot

from pdcat import joint
from pdcat._formats.sql import Writer
from pdcat._results.recoder import chain_sql

ROWS = 600
rng = np.random.default_rng(0)
ODD_TEXT = ["O'Neil", '"', "$$", "<b>x</b>", "_a", "%s", "'; --", "a\nb", "\\", "\\'", "*/", "`"]
ODD_TEXT += ["é", "e", "E", "e ", "日本", "😀", "", "NULL", "?", ":x", "{0}", None]
SINGLES = np.float32([0.1, 0.2, 1 / 3, 1e-20, 7.7e10, np.nan])


def drawn(values):
    return pd.Series(values).sample(ROWS, replace=True, random_state=rng).array


COLUMNS = {
    "text": drawn(ODD_TEXT),
    'a "quoted" `name`; --\n\\': drawn([1, 2, 3, -4, np.nan]),
    "select": drawn([True, False]),
    "maybe": drawn(pd.array([True, False, None])),
    "float": np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(size=ROWS) / 3),
    "few floats": drawn([0.1, 1 / 3, 1e-20, 24.5, np.inf, -np.inf, np.nan]),
    "infinite edges": drawn([*np.linspace(0, 1, 40), *[np.inf, -np.inf, np.nan] * 12]),
    "single": rng.normal(size=ROWS).astype(np.float32),
    "few singles": drawn(SINGLES),
    "huge": drawn(2**60 + np.arange(40)),
    "few huge": drawn([-(2**63), 2**62, 2**62 + 1, 2**62 + 2, 2**63 - 1]),
    "decimal": drawn([Decimal("0.10"), Decimal("0.3"), Decimal(2), Decimal("-7.25"), None]),
    "moment": drawn(pd.date_range("2020-01-01", periods=200, freq="h")),
    "zoned": drawn(pd.date_range("2020-01-01", periods=50, freq="7h", tz="Asia/Kolkata")),
    "day": drawn(pd.date_range("2020-01-01", periods=5).date),
    "many days": drawn(pd.date_range("2020-01-01", periods=50).date),
    "time": drawn([datetime.time(hour, 30) for hour in range(5)]),
    "rare": [f"v{i}" for i in rng.zipf(1.3, ROWS)],
}
FRAME = pd.DataFrame(COLUMNS).assign(y=lambda df: (df["rare"] == "v1") ^ (rng.random(ROWS) < 0.1))
pytestmark = pytest.mark.filterwarnings("ignore::pdcat.DataWarning")


def plain(values):
    return [None if pd.isna(value) else value for value in values]


def assert_agrees(engine, grouping, frame, output="group", *, standard=True, **storage):
    """In the engine's dialect, and in standard SQL; with gaps as NULL, and as NaN."""
    [feature] = grouping.features
    expected = plain(grouping.transform(frame, "ignore", output)[feature])
    for dialect in [engine.dialect, *[None] * standard]:
        for keep_nan in (False, True):
            sql = grouping.to_sql(feature, output, dialect)
            found = engine.run(sql, frame, keep_nan=keep_nan, **storage)
            if output != "group":
                found = pytest.approx([v if v is None else float(v) for v in found], rel=1e-14)
            assert expected == found


def separating(frame, **options):
    """A default merge of column x in which the levels alternate, so that every edge matters."""
    codes = pd.factorize(frame["x"], sort=True)[0]
    return frame.assign(y=codes // 2 % 2).catassoc(**options).fit_merge("x", target="y")


@pytest.mark.parametrize("feature", [*COLUMNS, joint("maybe", "few floats", "float")], ids=ascii)
def test_engines_give_the_groups_of_transform(engine, feature):
    frame = FRAME[[*getattr(feature, "columns", [feature]), "y"]]
    for dropna, groups in [("target", 20), (True, 3)]:
        grouping = frame[:400].catassoc(dropna=dropna).fit_merge(feature, target="y", groups=groups)
        assert_agrees(engine, grouping, frame)


@pytest.mark.parametrize("output", ["group", "woe", "rate"])
def test_unseen_levels_join_the_pool(engine, output):
    frame = FRAME[["rare", "y"]]
    grouping = frame[:400].catassoc.fit_merge(target="y")
    assert "ELSE NULL" not in grouping.to_sql("rare", output)
    assert_agrees(engine, grouping, frame, output)


def test_bins_that_are_not_neighbours(engine):
    frame = FRAME[["float", "y"]]
    grouping = frame.catassoc.fit_merge(target="y", groups=3, ordered=False)
    assert_agrees(engine, grouping, frame, "woe")


@pytest.mark.parametrize(
    ("seen", "new"),
    [
        (range(8), [-5, 1.5, 1.51, 3.5, 9, np.inf, -np.inf, np.nan]),
        (np.arange(8) / 10, [0.15, 0.1 + 0.05, 0.35, 0.55]),
        ([-np.inf, 0, 1, 2, 3, np.inf], [-1e300, 1e308, np.nan]),
        (np.float32(np.arange(8) / 10), np.float32([0.15, 0.35, 0.55])),
        (2**60 + 3 * np.arange(8), 2**60 + np.arange(24)),
        (
            pd.date_range("2020-01-01", periods=8),
            pd.date_range("2019-12-30", freq="6h", periods=50),
        ),
    ],
)
def test_a_new_number_goes_to_the_nearest_range(engine, seen, new):
    train = pd.DataFrame({"x": seen}).sample(ROWS, replace=True, random_state=0)
    grouping = separating(train)
    rows = pd.concat([pd.DataFrame({"x": new}), pd.DataFrame({"x": seen})])
    assert grouping.summary.loc["x", "groups"] > 2
    assert grouping.transform(rows.dropna())["x"].notna().all()
    assert_agrees(engine, grouping, rows)


@pytest.mark.parametrize("dropna", ["target", True])
@pytest.mark.parametrize(
    "values",
    [[*range(-1, 60), -9, -9, -1, np.nan], [-9, -1, 0, 1, 2, 3, 4], [*"abcd", "Don't know", "n/a"]],
    ids=["bins", "scale", "text"],
)
def test_missing_and_special_values(engine, values, dropna):
    train = pd.DataFrame({"x": values * 30})
    marks = {"missing": [-9, "Don't know"], "special": [-1, 999, "n/a"]}
    grouping = separating(train, dropna=dropna, **marks)
    new = [None, "z"] if isinstance(values[0], str) else [np.nan, 999, 998]
    assert_agrees(engine, grouping, pd.DataFrame({"x": [*values, *new]}))


def test_a_fit_on_single_precision_suits_either_storage(engine):
    train = pd.DataFrame({"x": np.tile(SINGLES, 30), "y": np.arange(180) % 2})
    grouping = train.catassoc.fit_merge(target="y", groups=6)
    for x in (SINGLES, SINGLES.astype(float), [float(str(value)) for value in SINGLES]):
        assert grouping.transform(pd.DataFrame({"x": x}))["x"].nunique() == 6
        assert_agrees(engine, grouping, pd.DataFrame({"x": x}))


@pytest.mark.parametrize("sign", [1, -1])
def test_huge_integers_are_rounded_as_in_a_fit_on_floats(engine, sign):
    floats = sign * (2.0**60 + 256 * np.arange(40))
    grouping = separating(pd.DataFrame({"x": floats.repeat(20)}), bins={"x": sorted(floats[1:8])})
    assert_agrees(engine, grouping, pd.DataFrame({"x": floats}))
    near = sign * (2**60 + np.add.outer(128 * np.arange(18), [-1, 0, 1]).ravel())
    assert_agrees(engine, grouping, pd.DataFrame({"x": near}))


def test_bytes(engine):
    frame = pd.DataFrame({"x": [b"", b"\0'", b"\xff", b"12", None], "y": list("pqrst")})
    grouping = frame.catassoc.fit_merge(target="y", groups=5)
    assert_agrees(engine, grouping, frame, standard=engine.dialect in {"sqlite", "mysql"})
    with pytest.raises(TypeError, match="no way to write b''"):
        grouping.to_sql("x", dialect="oracle")


@pytest.mark.parametrize("stored", [[True, False, None], [3, 0, None], [0.001, 0.0, np.nan]])
def test_sparse_columns_are_present_or_absent(engine, stored):
    train = pd.DataFrame({"x": pd.arrays.SparseArray([0, 1] * 30), "y": list("pq") * 30})
    rows = pd.DataFrame({"x": stored if stored[0] == 0.001 else pd.array(stored)})
    assert_agrees(engine, train.catassoc.fit_merge(target="y"), rows)


def test_edits_reach_the_sql(engine):
    frame = FRAME[["float", "y"]]
    grouping = frame.catassoc.fit_merge(target="y", groups=1).split("float", [-0.1, 0.2], frame)
    grouping = grouping.isolate("float", None).move("float", 0.9, to=-0.9)
    grouping = grouping.rename("float", {"(missing)": "it's\n\\ %s"})
    for output in ("group", "woe", "rate"):
        assert_agrees(engine, grouping, frame, output)


def test_a_condition_holds_of_its_codes_alone(engine):
    frame = pd.DataFrame({"x": [*range(40), -1, -9, np.nan, 999], "y": [0, 1] * 22})
    reader = frame[:-1].catassoc(missing=[-9], special=[-1, 999], bins={"x": 4})
    book = reader.fit_merge(target="y", groups=4)._features[0].codebook
    writer = Writer(engine.dialect)
    for codes in ([], [0], [3], [0, 2, 3], [4], [1, 5], range(6)):
        sql = writer.text(writer.case([(writer.condition(book, codes), 1)], 0))
        expected = np.isin(book.encode(frame.__getitem__), codes).tolist()
        assert engine.run(sql, frame, keep_nan=True) == expected
        assert "NOT NOT" not in sql
    assert "NaN" not in writer.text(writer.condition(book, [0, 1]))


def test_a_long_chain_stays_short(engine):
    frame = pd.DataFrame(rng.integers(0, 3, (ROWS, 6))).add_prefix("x")
    frame["y"] = frame.sum(axis=1) // 2
    selection = frame[:300].catassoc.forward_select(target="y", folds=None, threshold=0.01)
    expected = selection.transform(frame)["segment"]
    assert len(selection.selected) > 3
    for dialect in (engine.dialect, None):
        sql = chain_sql(selection._stages, expected.cat.categories.tolist(), dialect)
        assert engine.run(sql, frame) == plain(expected)


def test_every_dialect_reads_back_its_own_text():
    features = ["text", "float", "select", "moment"]
    frame = FRAME[FRAME["text"] != ""]  # which Oracle cannot hold
    grouping = frame.catassoc.fit_merge(features, target="y", groups=3)
    for dialect in ["bigquery", "mysql", "oracle", "snowflake", "spark", "trino", "tsql"]:
        for feature in features:
            tree = sqlglot.parse_one(grouping.to_sql(feature, dialect=dialect), dialect)
            assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {feature}
            results = {branch.args["true"].name for branch in tree.args["ifs"]}
            assert set(grouping.table(feature).index) <= results


def test_what_cannot_be_written_is_refused():
    frame = FRAME.assign(x=pd.cut(FRAME["float"], 3))
    grouping = frame.catassoc.fit_merge(["x", "select"], target="day", groups=2)
    with pytest.raises(TypeError, match=r"level of 'x'.*bins="):
        grouping.to_sql("x")
    with pytest.raises(ValueError, match="dialect 'postgresql'"):
        grouping.to_sql("select", dialect="postgresql")
    with pytest.raises(ValueError, match="output must be one of"):
        grouping.to_sql("select", "postgres")
    with pytest.raises(ValueError, match="output='woe' needs a target of two classes"):
        grouping.to_sql("select", "woe")
