import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from pdcat import joint

rng = np.random.default_rng(0)
ODD_TEXT = [
    "O'Neil",
    '"',
    "$$",
    "<b>x</b>",
    "_a",
    "%",
    "'; --",
    "a\nb",
    "\\",
    "é",
    "",
    "NULL",
    None,
]
COLUMNS = {
    "text": rng.choice(np.array(ODD_TEXT, object), 2000),
    'a "quoted" name': rng.choice([1, 2, 3, -4, np.nan], 2000),
    "select": rng.random(2000) < 0.5,
    "float": np.where(rng.random(2000) < 0.1, np.nan, rng.normal(size=2000) / 3),
    "few floats": rng.choice([0.1, 1 / 3, 1e-20, np.inf, -np.inf], 2000),
    "moment": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 200, 2000), unit="h"),
    "day": rng.choice(pd.date_range("2020-01-01", periods=5).date, 2000),
    "many days": rng.choice(pd.date_range("2020-01-01", periods=50).date, 2000),
    "rare": [f"v{i}" for i in rng.zipf(1.3, 2000)],
}
FRAME = pd.DataFrame(COLUMNS).assign(y=lambda df: (df["rare"] == "v1") ^ (rng.random(2000) < 0.1))


def assert_same_groups(grouping, feature):
    with closing(sqlite3.connect(":memory:")) as database:
        FRAME.to_sql("t", database)
        found = database.execute(f"SELECT {grouping.to_sql(feature)} FROM t").fetchall()
    groups = grouping.transform(FRAME, unseen="ignore")[getattr(feature, "name", feature)]
    assert [row[0] for row in found] == [None if pd.isna(group) else group for group in groups]


@pytest.mark.parametrize("dropna", ["target", True])
@pytest.mark.parametrize("feature", [*COLUMNS, joint("text", "float", "moment")], ids=str)
def test_sqlite_gives_the_groups_of_transform(feature, dropna):
    train = FRAME[:1500].catassoc(dropna=dropna)
    assert_same_groups(train.fit_merge(feature, target="y", groups=4), feature)


def test_bins_that_are_not_neighbours():
    grouping = FRAME.catassoc.fit_merge("float", target="y", groups=3, ordered=False)
    assert_same_groups(grouping, "float")


def test_unseen_levels_join_the_pool():
    grouping = FRAME[:1000].catassoc.fit_merge("rare", target="y")
    assert "ELSE NULL" not in grouping.to_sql("rare")
    assert_same_groups(grouping, "rare")


def test_levels_that_sql_cannot_hold_are_refused():
    grouping = FRAME.assign(x=pd.cut(FRAME["float"], 3)).catassoc.fit_merge(
        "x", target="y", groups=2
    )
    with pytest.raises(TypeError, match=r"level of 'x'.*bins="):
        grouping.to_sql("x")
