"""What Spark, Hive, DuckDB and pandas write reads as the frame that was written."""

import datetime as dt
import pickle

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pdcat
from pdcat._sources import parquet

ROWS = np.arange(600)
Y = np.where(ROWS % 3 == 0, "yes", "no")
DAYS = pd.date_range("2024-01-01", periods=30)


@pytest.fixture(params=[200, 10_000], ids=["batches", "one batch"], autouse=True)
def batch_rows(request, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", (request.param, request.param))


def frame_of(values):
    return pd.DataFrame({"x": pd.Series(values).take(ROWS % len(values)).array, "y": Y})


def assert_reads_as(path, frame):
    for call in (lambda r: r.summary(target="y"), lambda r: r.fit_merge(target="y").table("x")):
        pd.testing.assert_frame_equal(call(pdcat.catassoc(path)), call(frame.catassoc))


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_text_stored_as_deltas(tmp_path, encoding):
    frame = frame_of(["ab", "ac", None])
    table, options = pa.table(frame), {"use_dictionary": ["y"], "column_encoding": {"x": encoding}}
    pq.write_table(table[:300], tmp_path / "0.parquet", **options)
    pq.write_table(table[300:], tmp_path / "1.parquet")
    assert_reads_as(tmp_path, frame)


def test_what_duckdb_writes_in_version_2(tmp_path):
    frame, path = frame_of([f"v{i}" for i in ROWS]), tmp_path / "v2.parquet"
    with duckdb.connect() as connection:
        connection.execute(f"COPY frame TO '{path}' (parquet_version v2)")
    assert "DELTA" in "".join(pq.read_metadata(path).row_group(0).column(0).encodings)
    found = pdcat.catassoc(path).summary(target="y")
    pd.testing.assert_frame_equal(found, frame.catassoc.summary(target="y"))


@pytest.mark.parametrize("store_schema", [False, True])
def test_far_dates_in_96_bits(tmp_path, store_schema):
    frame = frame_of(np.array(["1000-01-01", "2024-01-03", "9999-12-31"], "datetime64[us]"))
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    pq.write_table(pa.table(frame), tmp_path / "0.parquet", **options)
    assert_reads_as(tmp_path, frame)
    assert pdcat.catassoc(tmp_path).tau("y", target=lambda d: d["x"].dt.year == 1000) == 1


def test_a_value_that_the_common_type_cannot_hold(tmp_path):
    for unit, day in [("us", "9999-12-31"), ("ns", "2024-01-03")]:
        frame_of(np.array([day], f"datetime64[{unit}]")).to_parquet(tmp_path / f"{unit}.parquet")
    with pytest.raises(ValueError, match=r"Column 'x' of .*us\.parquet.*one type"):
        pdcat.catassoc(tmp_path).tau(target="y")


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("values", [range(27, 0, -1), [2, None, 1], np.arange(27) / 2, DAYS[:27]])
@pytest.mark.parametrize("with_pandas_notes", [False, True])
def test_categoricals_of_any_type(tmp_path, values, ordered, with_pandas_notes):
    frame = frame_of(pd.Categorical(values, ordered=ordered))
    table = pa.table(frame) if with_pandas_notes else pa.table(frame).replace_schema_metadata()
    pq.write_table(table, tmp_path / "0.parquet", row_group_size=20)
    assert_reads_as(tmp_path, frame)


@pytest.mark.skipif(not hasattr(pa, "json_"), reason="older PyArrow reads JSON as bytes")
def test_json_is_text(tmp_path):
    frame = frame_of(['{"a":1}', "[]", None])
    with duckdb.connect() as connection:
        connection.execute(f"COPY (SELECT x::JSON AS x, y FROM frame) TO '{tmp_path}/0.parquet'")
    assert_reads_as(tmp_path, frame)
    frame.to_parquet(tmp_path / "1.parquet")
    assert_reads_as(tmp_path, pd.concat([frame] * 2))


@pytest.mark.parametrize("widened", [False, True])
def test_single_and_double_precision_agree(tmp_path, widened):
    frame = frame_of([0.1, 0.7, np.nan, 2.0**30])
    single = frame.astype({"x": "float32"})
    double = (single if widened else frame).astype({"x": float})
    precise = frame_of([2.0**30 + 1, 0.1 + 1e-12])
    for number, part in enumerate([single, double, precise]):
        part.to_parquet(tmp_path / f"{number}.parquet")
    found = pdcat.catassoc(tmp_path).crosstab("x", target="y")
    expected = pd.concat([frame, frame, precise]).catassoc.crosstab("x", target="y")
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


KEYS = {
    "days": DAYS[:3].date,
    "many days": DAYS.date.reshape(3, 10).T.ravel(),
    "midnights": DAYS[:3],
    "hours": pd.date_range("2024-01-01", periods=3, freq="5h"),
    "zoned": pd.date_range("2024-01-01", periods=3, freq="5h", tz="UTC"),
    "booleans": [True, False, False],
    "fractions": [0.5, 1.0, 2.0],
    "padded": ["01", "02", "10"],
    "versions": ["1.1", "1.10", "1.2"],
    "months": ["2024-01", "2024-02", "2024-03"],
    "digits": ["1", "2", "3"],
    "categories": pd.Categorical([1, 2, 3]),
}


@pytest.mark.parametrize("batch_rows", [200], indirect=True)
@pytest.mark.parametrize("writer", ["pandas", "duckdb"])
@pytest.mark.parametrize("kind", KEYS)
def test_a_fit_on_folders_recodes_either_frame(tmp_path, kind, writer):
    written, folder = frame_of(KEYS[kind]), tmp_path / "table"
    if writer == "pandas":
        written.to_parquet(folder, partition_cols=["x"])
    else:
        with duckdb.connect() as connection:
            connection.execute(f"COPY written TO '{folder}' (FORMAT parquet, PARTITION_BY (x))")
    reader, read = pdcat.catassoc(folder), pd.read_parquet(folder)
    assert reader.tau("x", target="y") == pytest.approx(written.catassoc.tau("x", target="y"))
    reader.fit_merge(target="y").save(tmp_path / "fit.json")
    exact = pickle.loads(pickle.dumps(reader.fit_merge(target="y", groups=2)))
    for grouping in (pdcat.load(tmp_path / "fit.json"), exact):
        for frame in (written, read):
            sizes = grouping.transform(frame, unseen="error")["x"].value_counts()
            assert sizes.to_dict() == grouping.table("x")["rows"].to_dict()


@pytest.mark.parametrize("kind", ["days", "booleans", "padded"])
def test_a_fit_on_either_frame_is_checked_on_the_folders(tmp_path, kind):
    written = frame_of(KEYS[kind])
    written.to_parquet(tmp_path, partition_cols=["x"])
    for frame in (written, pd.read_parquet(tmp_path)):
        for feature, target in ("xy", "yx"):
            for data, rows in [(frame, tmp_path), (tmp_path, frame)]:
                fit = pdcat.catassoc(data).segment(feature, target=target)
                pd.testing.assert_frame_equal(fit.evaluate(rows), fit.evaluate(data))


def test_null_is_a_gap_unless_pandas_wrote_it(tmp_path):
    written = frame_of(pd.array([None, 1, 2]))
    for name, rows in written.groupby(written["x"].astype("string").fillna("NULL")):
        (folder := tmp_path / "sql" / f"x={name}").mkdir(parents=True)
        pq.write_table(pa.table({"y": rows["y"].tolist()}), folder / "0.parquet")
    grouping = pdcat.catassoc(tmp_path / "sql").fit_merge(target="y")
    for frame in (written, pd.read_parquet(tmp_path / "sql")):
        groups = grouping.transform(frame, unseen="error")["x"]
        assert ((groups == "(missing)") == (frame["y"] == "yes")).all()
    frame_of(["NULL", "a", "b"]).to_parquet(tmp_path / "pandas", partition_cols=["x"])
    grouping = pdcat.catassoc(tmp_path / "pandas").fit_merge(target="y")
    assert grouping.transform(frame_of(["NULL"]))["x"].unique().tolist() == ["NULL"]


def test_only_the_same_folder_matches(tmp_path):
    frame_of(["01", "02", "10"]).to_parquet(tmp_path, partition_cols=["x"])
    grouping = pdcat.catassoc(tmp_path).fit_merge(target="y")
    for values in (["1"], [3], [True], [dt.date(2024, 1, 1)]):
        assert grouping.transform(frame_of(values), unseen="ignore")["x"].isna().all()
