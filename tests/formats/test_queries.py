"""Whole statements against `transform`, and what the engines that are only read need."""

import datetime
import re

import numpy as np
import pandas as pd
import pytest
import sqlglot

import pdcat

pytestmark = pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
TABLE, TEXT, NUMBER = 'my "table"; --', 'a "quoted"\nname', "select"
LEVELS = ["O'Neil", "a\nb", "\\", "${brand}", "'; --", "é"]
rng = np.random.default_rng(0)
DF = pd.DataFrame({TEXT: rng.choice(LEVELS, 900), NUMBER: rng.normal(size=900)})
SCORE = DF[TEXT].isin(LEVELS[::2]) + DF[NUMBER] + rng.normal(size=900)
DF["y"], DF["cost"] = SCORE > 0.5, SCORE.round(3)
FEATURES = [TEXT, NUMBER]
NEW = DF[:60].assign(**{TEXT: [*LEVELS, "new", None, "O'Neil", "é"] * 6})
NEW.loc[5, NUMBER] = np.nan


def plain(values):
    return [None if pd.isna(value) else value for value in values]


def found_by(engine, fit, frame=NEW, **arguments):
    return engine.query(fit.to_query(TABLE, engine.dialect, **arguments), frame, TABLE)


@pytest.mark.parametrize("suffix", [None, " (merged)"])
def test_a_grouping_adds_a_column_for_each_feature(engine, suffix):
    grouping = DF.catassoc.fit_merge(FEATURES, target="y", suffix=suffix)
    found, expected = found_by(engine, grouping), grouping.transform(NEW, "ignore")
    assert list(found) == [*NEW, *(name + (suffix or "_group") for name in FEATURES)]
    for name, column in zip(FEATURES, found.columns[-2:], strict=True):
        assert plain(found[column]) == plain(expected[name + (suffix or "")])


@pytest.mark.parametrize("dropna", ["target", True])
@pytest.mark.parametrize("unseen", ["ignore", "overall"])
@pytest.mark.parametrize("output", ["woe", "rate", "mean"])
def test_scores_and_unseen_levels(engine, output, unseen, dropna):
    target = pdcat.amount("cost") if output == "mean" else "y"
    grouping = DF.catassoc(dropna=dropna).fit_merge(FEATURES, target=target)
    found = found_by(engine, grouping, columns=["row_place"], output=output, unseen=unseen)
    expected = grouping.transform(NEW, unseen, output)[FEATURES]
    assert list(found) == [f"{name}_{output}" for name in FEATURES]
    np.testing.assert_allclose(found.astype(float), expected)
    overall = {"woe": 0, "rate": DF["y"].mean(), "mean": DF["cost"].mean()}[output]
    assert expected[TEXT][6] == pytest.approx(
        overall if unseen == "overall" else np.nan, nan_ok=True
    )
    alone = engine.run(grouping.to_sql(TEXT, output, engine.dialect, unseen), NEW)
    np.testing.assert_allclose(np.array(alone, float), expected[TEXT])


def test_no_group_stands_for_all_the_rows():
    grouping = DF.catassoc.fit_merge(TEXT, target="y")
    for call, first in [("transform", NEW), ("to_sql", TEXT), ("to_query", TABLE)]:
        with pytest.raises(ValueError, match='output="rate"'):
            getattr(grouping, call)(first, unseen="overall")


@pytest.mark.parametrize("columns", [None, ["row_place", TEXT]])
@pytest.mark.parametrize("method", ["segment", "forward_select"])
def test_segments(engine, method, columns):
    fit = getattr(DF.catassoc, method)(FEATURES, target="y")
    found = found_by(engine, fit, columns=columns)
    assert plain(found["segment"]) == plain(fit.transform(NEW)["segment"])
    assert [name for name in found if "pdcat_step" not in name][-2:] == [
        TEXT if columns else "cost",
        "segment",
    ]
    assert columns is None or found.shape[1] == 2


@pytest.mark.parametrize("columns", [None, "row_place"])
@pytest.mark.parametrize("target", ["y", pdcat.amount("cost"), pdcat.amount("y", per=1)], ids=str)
def test_effects(engine, target, columns):
    effects = DF.catassoc.fit_effects(FEATURES, target=target)
    found = found_by(engine, effects, columns=columns)
    assert list(found)[-3:] == [f"{TEXT}_effect", f"{NUMBER}_effect", "prediction"]
    expected = effects.transform(NEW)[FEATURES]
    expected["p"] = effects.predict_proba(NEW)[True] if target == "y" else effects.predict(NEW)
    np.testing.assert_allclose(found.iloc[:, -3:].astype(float), expected)


def test_a_table_that_was_scored_before_is_scored_afresh(engine):
    effects = DF.catassoc.fit_effects(FEATURES, target="cost")
    scored = NEW.assign(**{f"{NUMBER}_effect": 100.0, "prediction": 0.0})
    found = found_by(engine, effects, scored, columns="row_place")
    np.testing.assert_allclose(found["prediction"].astype(float), effects.predict(NEW))


@pytest.mark.parametrize("method", ["segment", "forward_select", "fit_effects"])
def test_a_fit_that_found_nothing(engine, method):
    fit = getattr(DF.assign(one=1).catassoc, method)("one", target="y")
    assert found_by(engine, fit).iloc[:, -1].nunique() == 1


def test_a_selection_of_fifteen_steps_keeps_its_rows_in_order(engine):
    df = pd.DataFrame(rng.integers(0, 3, (2000, 15))).add_prefix("x")
    df["y"] = df.sum(axis=1) + rng.normal(size=2000) > 15
    selection = df.catassoc.forward_select(target="y", keep=list(df)[:15], max_groups=8)
    new = df[:300].assign(x9=np.where(np.arange(300) % 50, df["x9"][:300], 7))
    statement = selection.to_query(TABLE, engine.dialect)
    assert len(sqlglot.parse_one(statement, engine.dialect).ctes) == 15
    assert statement.count("SELECT") == 16
    found = engine.query(statement, new, TABLE)
    assert found.index.tolist() == list(range(300))
    assert plain(found["segment"]) == plain(selection.transform(new)["segment"])


@pytest.mark.parametrize("dialect", ["spark", "tsql", "oracle", "bigquery", "snowflake", "mysql"])
@pytest.mark.parametrize("method", ["fit_merge", "segment", "forward_select", "fit_effects"])
def test_sqlglot_reads_the_statement_back(method, dialect):
    fit = getattr(DF.catassoc, method)(FEATURES, target="y")
    statement = sqlglot.parse_one(fit.to_query(("a b", "c"), dialect), dialect)
    tables = [(table.db, table.name) for table in statement.find_all(sqlglot.exp.Table)]
    assert ("a b", "c") in tables


def test_bad_names_are_refused():
    fit = DF.catassoc.segment(FEATURES, target="y")
    with pytest.raises(TypeError, match="table must be a name"):
        fit.to_query(DF)
    with pytest.raises(ValueError, match="adds 'segment' itself"):
        fit.to_query("t", columns=["id", "segment"])
    with pytest.raises(ValueError, match="as a variable"):
        fit.to_query("${t}", "spark")


def sql_of(levels, dialect, **reading):
    df = pd.DataFrame({"x": levels * 2, "y": np.arange(2 * len(levels)) % len(levels) == 0})
    grouping = df.catassoc(bins=None, **reading).fit_merge("x", target="y", groups=2)
    return grouping.to_sql("x", dialect=dialect)


def test_spark_sees_no_variable_in_a_level():
    sql = sql_of(["${brand}", "b"], "spark")
    assert "${" not in sql
    assert "IN (CONCAT('$', '{brand}')) THEN CONCAT('$', '{brand}')" in sql


def test_oracle_gets_literals_of_its_own():
    assert "IN (DATE '2024-01-02')" in sql_of([datetime.date(2024, 1, d) for d in (2, 3)], "oracle")
    moments = list(pd.date_range("2024-01-02", periods=2, tz="Asia/Kolkata"))
    assert "IN (TIMESTAMP '2024-01-02 00:00:00 +05:30')" in sql_of(moments, "oracle")
    assert re.findall(r"IN \((.*?)\)", sql_of([True, False], "oracle")) == ["0", "1"]
    lists = re.findall(r"IN \((.*?)\)", sql_of([f"v{i}" for i in range(1201)], "oracle"))
    assert sorted(each.count(",") + 1 for each in lists) == [1, 200, 1000]
    with pytest.raises(ValueError, match=r"empty text as NULL.*'x'"):
        sql_of(["", "a"], "oracle")
    assert "''" not in sql_of(["", "a", "b"], "oracle", missing=[""])


def test_sql_server_keeps_cases_apart():
    assert "[x] COLLATE Latin1_General_100_BIN2 IN ('a')" in sql_of(["a", "A"], "tsql")
