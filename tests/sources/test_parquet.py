import datetime as dt
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pdcat
from pdcat._sources import parquet
from tests.tools import peak_megabytes, survey

FRAME = survey(900)
FRAME["year"] = 2020 + np.arange(900) // 300


@pytest.fixture(params=[100, 10_000], ids=["batches", "one batch"], autouse=True)
def batch_rows(request, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", (request.param, request.param))
    return request.param


@pytest.fixture
def write(tmp_path):
    def write(*parts, **options):
        for number, part in enumerate(parts):
            table = pa.Table.from_pandas(part) if isinstance(part, pd.DataFrame) else pa.table(part)
            pq.write_table(table, tmp_path / f"{number}.parquet", **options)
        return tmp_path

    return write


@pytest.fixture
def reads(monkeypatch):
    """The names of the columns, and the thread, of every batch that is read."""
    found, conformed = [], parquet._conformed

    def logged(table, file, schema):
        found.append((set(table.column_names), len(table), threading.get_ident()))
        return conformed(table, file, schema)

    monkeypatch.setattr(parquet, "_conformed", logged)
    return found


def same_summary(path, frame, target="y", **options):
    found, expected = (pdcat.catassoc(d, **options).summary(target=target) for d in (path, frame))
    pd.testing.assert_frame_equal(found, expected)


def test_a_file_a_folder_and_a_list(write):
    folder = write(FRAME[:450], FRAME[450:], row_group_size=40)
    (folder / "_SUCCESS").write_text("done")
    same_summary(folder, FRAME)
    same_summary(str(folder / "0.parquet"), FRAME[:450])
    same_summary([folder / "1.parquet", str(folder / "0.parquet")], FRAME)


def test_text_of_many_values_is_read_plain(write, monkeypatch):
    monkeypatch.setattr(parquet, "MOST_CODED_TEXTS", 2)
    frame = FRAME.sort_values("job")  # so some batches are coded, and some are not
    same_summary(write(frame, row_group_size=90), frame, clusters="job")
    same_summary(write(frame, row_group_size=90), frame)


def test_a_file_counts_as_often_as_it_is_listed(write):
    folder = write(FRAME[:30], row_group_size=20)
    counts = pdcat.catassoc([folder / "0.parquet"] * 6 + [folder]).crosstab(
        "noise", target="y", show="counts"
    )
    assert (counts == 7 * pd.crosstab(FRAME["noise"][:30], FRAME["y"][:30])).all(axis=None)


def test_hive_partitions(tmp_path):
    frame = FRAME.assign(noise=FRAME["noise"].replace({"a": None, "b": "x=1/2 é"}))
    root = tmp_path / "run=7" / "table"
    pq.write_to_dataset(pa.Table.from_pandas(frame), root, ["year", "noise"])
    frame = frame[["job", "age", "y", "year", "noise"]]
    same_summary(root, frame)
    same_summary(sorted(root.glob("year=*"))[1:], frame[frame["year"] > 2020])
    found = pdcat.catassoc(root).crosstab("noise", target="year")
    pd.testing.assert_frame_equal(found, frame.catassoc.crosstab("noise", target="year"))


def test_empty_files_add_nothing(write):
    folder = write(pd.DataFrame({"job": [], "other": []}), FRAME[:0], FRAME)
    (folder / "3.parquet").touch()
    same_summary(folder, FRAME)
    with pytest.raises(ValueError, match="no rows"):
        pdcat.catassoc(folder / "1.parquet").tau(target="y")


@pytest.mark.parametrize(
    ("ordered", "levels"), [(False, ["high", "low", "mid"]), (True, ["low", "mid", "high"])]
)
def test_dictionaries_that_differ(write, ordered, levels):
    def part(*own):
        x = pd.Categorical(own * 40, own, ordered)
        return pd.DataFrame({"x": x, "y": x == "mid"})

    folder = write(part("mid", "high"), part("low", "mid"))
    table = pdcat.catassoc(folder).crosstab("x", target="y", show="counts")
    assert table.index.tolist() == levels
    assert table.loc[["low", "mid", "high"]].to_numpy().tolist() == [[40, 0], [0, 80], [40, 0]]


def test_types_that_differ_but_agree(write):
    y = ["p", "q"] * 40
    folder = write(
        {"x": pa.nulls(80), "n": pa.array([1, 2] * 40, pa.int8()), "y": y},
        {"y": pa.array(y).dictionary_encode(), "x": y, "n": [2.0, 2.5] * 40},
        {"x": pa.array(y[::-1], pa.large_string()), "n": [None, 300] * 40, "y": y},
    )
    frame = pd.DataFrame({
        "x": [None] * 80 + y + y[::-1],
        "n": [1, 2] * 40 + [2, 2.5] * 40 + [None, 300] * 40,
        "y": y * 3,
    })  # fmt: skip
    same_summary(folder, frame)


@pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
def test_every_type_reads_as_in_pandas(write):
    k = pd.Series(np.random.default_rng(0).integers(0, 60, 300))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(k, "D")
    frame = pd.DataFrame({
        "date": days.dt.date,
        "zoned": days.dt.tz_localize("Asia/Tokyo"),
        "month": days.dt.to_period("M"),
        "wait": pd.to_timedelta(k % 9, "s"),
        "time": [dt.time(i % 7) for i in k],
        "decimal": [Decimal(i) / 4 for i in k],
        "huge": (2**60 + k).astype("Int64").mask(k < 5),
        "single": (k / 10).astype("float32"),
        "flag": (k > 20).astype(object).mask(k < 3),
        "bytes": [bytes([i % 5]) for i in k],
        "a.b": (k % 4 - 1).astype(str),
        "digits": (k * 1.5).astype(str),
        "declared": pd.Categorical.from_codes(k % 2, ["z", "a", "unused"], ordered=True),
        "list": [[i] for i in k],
        "y": k + np.arange(300) % 30 > 45,
    }).set_axis(pd.Index(k + 5, name="id"))  # fmt: skip
    same_summary(write(frame), frame, special=[-1])


@pytest.mark.parametrize("labels", [[3, 1], pd.MultiIndex.from_tuples([("a", "x"), ("b", "y")])])
def test_labels_that_are_not_text(write, labels):
    frame = FRAME[["job", "y"]].set_axis(labels, axis=1)
    reader, expected = pdcat.catassoc(write(frame)), frame.catassoc.tau(target=labels[1])
    pd.testing.assert_series_equal(reader.tau(target=labels[1]), expected)
    pd.testing.assert_series_equal(reader.tau(target=lambda d: d[labels[1]]), expected)


def test_big_integers_with_gaps_stay_apart(write):
    x = [None, *(2**60 + i % 20 for i in range(299))]
    folder = write({"x": x, "y": [bool(value and value % 2) for value in x]})
    assert pdcat.catassoc(folder).tau("x", target="y") == pytest.approx(1)


def test_pandas_notes_that_fit_only_the_first_file(write):
    frame = FRAME[["year", "y"]].astype({"year": "Int64"})
    first, halves = frame[frame["y"] == "yes"], frame[frame["y"] == "no"].astype({"year": float})
    folder = write(first, halves.assign(year=halves["year"] + 0.5).reset_index(drop=True))
    assert pdcat.catassoc(folder).tau(target="y").to_dict() == {"year": pytest.approx(1)}


def test_only_the_columns_needed_are_read_and_once(write, reads):
    pdcat.catassoc(write(FRAME)).summary(["job", "age"], target="y")
    assert all(columns == {"job", "age", "y"} for columns, _, _ in reads)
    assert sum(rows for _, rows, _ in reads) == len(FRAME)


def test_fits_are_checked_on_a_path(write, reads):
    frame = FRAME.assign(w=FRAME["age"] / 40, spare=0)
    folder, reader = write(frame), frame[:600].catassoc(weights="w")
    grouping = reader.fit_merge(["job", "age"], target="y")
    selection = reader.forward_select(["job", "age"], target="y")
    segmentation = reader.segment(["job", "age"], target="y")
    for check in [
        lambda data: grouping.evaluate(data, by="noise"),
        lambda data: grouping.evaluate(data, lambda d: d["y"].where(d["year"] > 2020)),
        lambda data: grouping.table(data=data),
        selection.against_unmerged,
        segmentation.evaluate,
    ]:
        pd.testing.assert_frame_equal(check(folder), check(frame))
    assert not any("spare" in columns for columns, _, _ in reads)
    with pytest.raises(KeyError, match="Did you mean 'noise'"):
        grouping.evaluate(folder, by="nois")


def test_a_function_sees_every_row_of_the_columns_that_it_picks(write, reads):
    folder = write(FRAME.set_axis(FRAME.index[::-1].to_numpy() // 2))
    functions = [
        lambda d: d.year == d["year"].max(),
        lambda d: np.where(d[["year"]].sum(axis=1) > 2020, "late", "early"),
        lambda d: [year % 2 for year in d["year"]],
        lambda d: d.eval("age > 40"),
    ]
    for function in functions:
        assert not any("age" in columns for columns, _, _ in reads)
        found = pdcat.catassoc(folder).tau("job", target=function)
        assert found == pytest.approx(FRAME.catassoc.tau("job", target=function))
    with pytest.raises(KeyError, match="Did you mean 'year'"):
        pdcat.catassoc(folder).tau("job", target=lambda d: d["yaer"] > 0)


def test_a_function_of_too_many_cells_is_refused(write, monkeypatch):
    monkeypatch.setattr(parquet, "MOST_WHOLE_CELLS", 500)
    with pytest.raises(ValueError, match="up to 500 cells at once; this one asks for 900"):
        pdcat.catassoc(write(FRAME)).tau("job", target=lambda d: d["age"] > 40)


def test_values_are_matched_by_position(write):
    reader, w = pdcat.catassoc(write(FRAME)), FRAME["age"].to_numpy()
    expected = FRAME.catassoc(weights=w).tau("job", target="y")
    assert reader(weights=w).tau("job", target=FRAME["y"]) == pytest.approx(expected)
    with pytest.raises(ValueError, match="does not have the frame's index"):
        reader.tau("job", target=FRAME["y"][::-1])


@pytest.mark.parametrize("batch_rows", [100], indirect=True)
def test_threads_follow_pyarrow(write, reads, monkeypatch):
    folder, sizes = write(FRAME, row_group_size=100), []
    executor = parquet.ThreadPoolExecutor
    monkeypatch.setattr(parquet, "ThreadPoolExecutor", lambda n: sizes.append(n) or executor(n))
    for threads in (1, 3):
        monkeypatch.setattr(pa, "cpu_count", lambda threads=threads: threads)
        same_summary(folder, FRAME)
    assert sizes == [1, 3]


@pytest.mark.parametrize("batch_rows", [100], indirect=True)
def test_progress_shows_on_a_long_read(write, capsys, monkeypatch):
    reader = pdcat.catassoc(write(FRAME))
    reader.tau(target="y")
    monkeypatch.setattr("pdcat._progress.PATIENCE_SECONDS", 0)
    reader.forward_select(target="y", max_features=1, progress=False)
    assert capsys.readouterr().err == ""
    reader.tau(target="y")
    assert "Reading" in capsys.readouterr().err


@pytest.mark.parametrize("batch_rows", [10_000], indirect=True)
def test_memory_does_not_grow_with_the_rows(write):
    path = write(survey(10_000)[["job", "y"]]) / "0.parquet"
    assert peak_megabytes(lambda: pdcat.catassoc([path] * 200).tau(target="y")) < 2


def test_bad_paths_and_files(write):
    folder = write(FRAME, FRAME.assign(job=1), FRAME.drop(columns="age"))
    first, numbers, narrow = sorted(folder.iterdir())
    (text := folder / "table.csv").write_text("a,b\n1,2\n")
    (empty := folder / "empty").mkdir()
    (folder / "delta" / "_delta_log").mkdir(parents=True)
    for paths, error, message in [
        (folder / "gone", FileNotFoundError, "No file or folder .*gone"),
        (empty, FileNotFoundError, "no Parquet files in"),
        (folder / "delta", ValueError, "is a Delta table"),
        ([], ValueError, "list of Parquet paths is empty"),
        (text, ValueError, "table.csv' is not a Parquet file"),
        ([first, numbers], ValueError, "'job' is .*string in .*0.parquet' and int64 in .*1.parq"),
        ([first, narrow], ValueError, "only one of .*0.parquet' and .*2.parquet' has 'age'"),
    ]:
        with pytest.raises(error, match=message):
            pdcat.catassoc(paths)
    reader = pdcat.catassoc(first)
    FRAME[:5].to_parquet(first)
    with pytest.raises(ValueError, match="has changed since it was opened"):
        reader.tau(target="y")


def test_the_rows_stay_in_their_files(write):
    reader = pdcat.catassoc(write(FRAME))
    for method in (reader.merge, reader.with_merged, lambda target: reader.frame):
        with pytest.raises(TypeError, match="Use fit_merge"):
            method(target="y")


@pytest.mark.parametrize("batch_rows", [100], indirect=True)
def test_polars_keeps_big_integers_too():
    x = [None, *(2**60 + i % 20 for i in range(299))]
    frame = pl.DataFrame({"x": x, "y": [bool(value and value % 2) for value in x]})
    assert pdcat.catassoc(frame).tau("x", target="y") == pytest.approx(1)


def test_text_in_rows_without_a_target_is_no_level(write):
    frame = FRAME.copy()
    frame.loc[::50, ["job", "y"]] = ["JOB 01", None]  # as a level, it would get a warning
    same_summary(write(frame), frame)
