"""A fit sees no drift in its own rows, though the target is missing for most of one level."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pdcat
from tests.tools import survey

FRAME = survey(1500).assign(w=np.arange(1500) % 3 + 1)
FRAME.loc[(FRAME["job"] < "job 04") & (FRAME.index % 10 > 0), "y"] = None
FRAME.loc[FRAME["y"].isna() & (FRAME.index % 7 == 0), "job"] = "never labelled"
FRAME.loc[::11, "job"] = None
LABELLED = FRAME.dropna(subset="y")
FITS = ["fit_merge", "forward_select", "segment"]
pytestmark = pytest.mark.filterwarnings("ignore::pdcat.DataWarning")


def assert_no_drift(fit, *frames):
    for rows in frames:
        assert fit.evaluate(rows)["psi"].max() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"counts": "w"}])
@pytest.mark.parametrize("method", FITS)
def test_with_the_target_or_without(method, options, tmp_path):
    getattr(FRAME.catassoc(**options), method)(["job", "age"], target="y").save(tmp_path / "fit")
    assert_no_drift(pdcat.load(tmp_path / "fit"), FRAME, LABELLED, FRAME.drop(columns="y"))


@pytest.mark.parametrize("dropna", ["target", True])
@pytest.mark.parametrize("min_size", [None, 50])
def test_with_marks_pools_and_joints(dropna, min_size):
    frame = FRAME.fillna({"y": "refused"})
    reader = frame.catassoc(missing=["refused"], dropna=dropna)
    features = ["job", pdcat.joint("job", "noise", "w")]
    assert_no_drift(reader.fit_merge(features, target="y", min_size=min_size), frame)


def test_on_other_back_ends(tmp_path):
    FRAME.to_parquet(tmp_path / "rows.parquet")
    with dask.config.set(scheduler="synchronous"):
        for data in (tmp_path / "rows.parquet", dd.from_pandas(FRAME, 3)):
            assert_no_drift(pdcat.catassoc(data).fit_merge("job", target="y"), FRAME)
    words = sparse.csr_array(pd.get_dummies(FRAME["job"]).to_numpy())
    assert_no_drift(pdcat.catassoc(words).segment(target=FRAME["y"].to_numpy()), words)


def test_after_edits():
    grouping = FRAME.catassoc(bins=4).fit_merge(["job", "age"], target="y")
    assert_no_drift(grouping.isolate("job", "job 01"), FRAME)
    assert grouping.split("age", 25, data=FRAME).evaluate(FRAME)["psi"].max() < 0.01


def test_a_real_shift_among_the_rows_without_a_target_shows():
    grouping = FRAME.catassoc.fit_merge("job", target="y")
    more = pd.concat([FRAME, *[FRAME[FRAME["y"].isna()]] * 3])
    then, now = (
        grouping.transform(rows)["job"].value_counts(normalize=True, dropna=False, sort=False)
        for rows in (FRAME, more)
    )
    expected = ((now - then) * np.log(now / then)).sum()
    assert grouping.evaluate(more).loc["job", "psi"] == pytest.approx(expected)
    assert expected > 0.1


@pytest.mark.parametrize(
    ("periods", "expected"),
    [
        (["Jan", "Feb", "Mar"], ["Jan", "Feb", "Mar"]),
        (["11/2023", "12/2023", "01/2024"], ["11/2023", "12/2023", "01/2024"]),
        (["2024-02", "2023-12", "2024-01"], ["2023-12", "2024-01", "2024-02"]),
        (pd.Categorical(["Jan", "Feb", "Mar"]), ["Feb", "Jan", "Mar"]),
    ],
)
def test_periods_of_text_come_as_they_first_appear(periods, expected, tmp_path):
    rows = FRAME.assign(month=pd.Series(periods).repeat([400, 500, 600]).array)
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=300)
    fit = FRAME.catassoc.fit_merge("job", target="y")
    apart = [fit.evaluate(rows[rows["month"] == month])["psi"].item() for month in expected]
    with dask.config.set(scheduler="synchronous"):
        for data in (rows, tmp_path / "rows.parquet", dd.from_pandas(rows, 4)):
            table = fit.evaluate(data, by="month")
            assert table.index.get_level_values("month").tolist() == expected
            np.testing.assert_allclose(table["psi"], apart)
