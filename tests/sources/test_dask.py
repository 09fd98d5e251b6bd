import os
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import pdcat.dask
from pdcat import joint
from pdcat._levels import value_counts
from tests.tools import survey

FRAME = survey(3000).sort_values("job", ignore_index=True)  # so partitions have other levels
FRAME["w"] = np.arange(3000) % 4
FRAME.loc[::13, "noise"] = FRAME.loc[::17, "y"] = None
CALLS = {
    "pairs": lambda reader: reader.tau(),
    "entropy": lambda reader: reader.entropy().to_frame(),
    "phi": lambda reader: reader.phi(joint("job", "noise"), target="y"),
    "summary": lambda reader: reader.summary(target="y"),
    "inference": lambda reader: reader.inference(target="y"),
    "cmim": lambda reader: reader.rank(target="y", by="cmim", aggregate="max").to_frame(),
    "threshold": lambda reader: reader.fit_merge("age", target="y", threshold=0.01).table("age"),
    "groups": lambda reader: reader.fit_merge("job", target="y", groups=4).table("job"),
    "default": lambda reader: reader.fit_merge(["job", "age"], target="y").summary,
}


def in_parts(*frames):
    """A Dask frame of exactly these partitions, whose categories are unknown."""
    return dd.from_map(
        lambda i: frames[i], range(len(frames)), meta=frames[0][:0]
    ).clear_divisions()


def partitioned(frame=FRAME):
    bounds = [0, 0, 5, 400, 400, 900, 1500, 1600, 2000, 2500, 2999, 3000]
    return in_parts(*(frame[a:b] for a, b in pairwise(bounds)))


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    "options", [{}, {"weights": "w", "dropna": True}, {"counts": "w"}], ids=str
)
def test_results_equal_those_of_pandas(call, options):
    found = call(partitioned().catassoc(**options))
    pd.testing.assert_frame_equal(found, call(FRAME.catassoc(**options)))


def test_unknown_categories():
    frame = partitioned().astype({"job": "category", "y": "category"})
    assert not frame["job"].cat.known
    pd.testing.assert_frame_equal(
        frame.catassoc.summary(target="y"), FRAME.catassoc.summary(target="y")
    )


def test_partitions_piece_an_order_together():
    def part(*levels):
        return pd.DataFrame({"x": pd.Categorical(levels, levels, True), "y": range(len(levels))})

    def levels_of(*parts):
        frame = dd.from_delayed([dask.delayed(p) for p in parts], parts[0][:0], verify_meta=False)
        return frame.catassoc.phi("x", target="y").index.tolist()

    assert levels_of(part("mid", "high"), part("low", "mid")) == ["low", "mid", "high"]
    with pytest.raises(ValueError, match="order its categories differently"):
        levels_of(part("mid", "high"), part("high", "mid"))


def test_many_measurements_get_nearly_even_bins(monkeypatch):
    monkeypatch.setattr(value_counts, "MOST_EXACT_VALUES", 400)
    grouping = partitioned().catassoc(dropna=False).fit_merge("age", target="y", groups=20)
    assert grouping.table("age")["rows"].between(135, 165).all()


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(value_counts, "MOST_EXACT_VALUES", 400)
    monkeypatch.setattr(value_counts, "MOST_LEVELS", 1000)
    with pytest.raises(ValueError, match="'age' has over 1,000 levels"):
        partitioned().catassoc(bins=None).tau(target="y")


def test_results_for_rows_stay_lazy():
    frame = partitioned()
    grouping = FRAME.catassoc.fit_merge(["job", "age"], target="y")
    selection = frame.catassoc.forward_select(["job", "age", "noise"], target="y")
    assert selection.selected == ["job", "age"]
    for method in (
        grouping.transform,
        selection.transform,
        selection.predict_proba,
        selection.predict,
    ):
        lazy = method(frame)
        assert dask.is_dask_collection(lazy)
        found, expected = (
            pd.DataFrame(rows).iloc[:, -1] for rows in (lazy.compute(), method(FRAME))
        )
        pd.testing.assert_series_equal(found, expected, check_dtype=False, check_index_type=False)
    merged = frame.catassoc.merge("job", target="y")["job"]
    pd.testing.assert_series_equal(merged.compute(), grouping.transform(FRAME)["job"])
    pd.testing.assert_frame_equal(grouping.evaluate(frame), grouping.evaluate(FRAME))


def test_shares_of_a_missing_class_have_their_meta():
    selection = FRAME.catassoc(dropna=False).forward_select("job", target="y")
    lazy, expected = selection.predict_proba(partitioned()), selection.predict_proba(FRAME)
    pd.testing.assert_series_equal(lazy.dtypes, expected.dtypes)
    pd.testing.assert_frame_equal(lazy.compute(), expected, check_index_type=False)


def test_one_pass_serves_a_whole_step():
    reads = []

    def logged(part):
        reads.append(1)
        return part

    frame = dd.from_pandas(FRAME, npartitions=1).map_partitions(logged, meta=FRAME[:0])
    passes = []
    for steps in (1, 2):
        reads.clear()
        frame.catassoc.forward_select(target="y", max_features=steps)
        passes.append(len(reads))
    assert passes[1] == passes[0] + 1


def test_a_series_as_target_and_plots():
    frame = partitioned()
    found = frame.catassoc.tau("job", target=frame["age"] > 40)
    assert found == pytest.approx(FRAME.catassoc.tau("job", target=FRAME["age"] > 40))
    assert pdcat.catassoc(frame).plot.groups("job", target="y").figure.get_axes()
    with pytest.raises(TypeError, match="With Dask"):
        frame.catassoc.tau(target=np.zeros(3000))
    with pytest.raises(ValueError, match="no rows"):
        frame[frame["age"] < 0].catassoc.tau(target="y")


def die_on_second_read(folder, part, partition_info=None):
    """End the worker's process once, in the middle of a counting pass."""
    if partition_info and partition_info["number"] == 5:
        reads = len(list(folder.iterdir()))
        (folder / str(reads)).touch()
        if reads == 1:
            os._exit(1)
    return part


def test_a_cluster_of_processes_survives_a_lost_worker(tmp_path):
    (marks := tmp_path / "marks").mkdir()
    dd.from_pandas(FRAME, npartitions=10).to_parquet(tmp_path / "data")
    frame = dd.read_parquet(tmp_path / "data")
    expected = frame.catassoc.forward_select(target="y")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster),
    ):
        fragile = frame.map_partitions(partial(die_on_second_read, marks), meta=frame._meta)
        summary = fragile.catassoc.summary(target=fragile["y"])
        selection = frame.catassoc.forward_select(target="y")
        shares = selection.predict_proba(frame).compute()
    assert len(list(marks.iterdir())) >= 3  # the first pass, the fatal read, and its repeat
    pd.testing.assert_frame_equal(summary, FRAME.catassoc.summary(target="y"))
    pd.testing.assert_frame_equal(shares, expected.predict_proba(FRAME), check_index_type=False)


@pytest.mark.filterwarnings("ignore:The gaps of")
def test_dask_values_never_stand_in_for_the_column_of_their_name():
    def results(df):
        older, reader = df["age"] > 40, df.catassoc(weights=df["w"] + 1)
        grouping = reader.fit_merge("job", target=df["y"], groups=3)
        return [
            reader.uc(["age", "job"], target=older).to_frame(),
            reader.label_scores(["age", "job"], target=df[["y"]].assign(y=older)),
            grouping.evaluate(df, df["y"]),
        ]

    for found, expected in zip(results(partitioned()), results(FRAME), strict=True):
        pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(TypeError, match="Compute it first"):
        FRAME.catassoc.tau(target=partitioned()["y"])


@pytest.fixture(scope="module")
def unindexed(tmp_path_factory):
    """Files whose rows all count from 0, and so wide that Dask would join narrow reads."""
    folder = tmp_path_factory.mktemp("unindexed")
    wide = FRAME.assign(**{f"extra {i}": FRAME["age"] for i in range(9)})
    dd.from_pandas(wide, npartitions=6).to_parquet(folder, write_index=False)
    return folder


def test_series_are_matched_by_partition_where_the_index_repeats(unindexed):
    frame = dd.read_parquet(unindexed)
    expected = FRAME.catassoc(weights="w").tau("job", target="y")
    for data, other in [(frame.persist(), frame), (frame, frame.persist()), (frame, frame)]:
        found = data.catassoc(weights=other["w"]).tau("job", target=other["y"])
        assert found == pytest.approx(expected)
    grouping = FRAME.catassoc.fit_merge("job", target="y")
    found = grouping.evaluate(frame.persist(), frame["y"])
    pd.testing.assert_frame_equal(found, grouping.evaluate(FRAME))


def test_series_of_other_rows_are_refused(unindexed):
    frame = dd.read_parquet(unindexed)
    with pytest.raises(ValueError, match="has 2 partitions and the frame 6"):
        frame.catassoc.tau("job", target=frame["y"].repartition(npartitions=2))
    for target in (frame["y"][frame["w"] > 0], frame["y"].sample(frac=1, random_state=0)):
        with pytest.raises(ValueError, match="does not have the frame's index"):
            frame.catassoc.tau("job", target=target)


def test_series_with_known_divisions_are_cut_as_the_frame_is():
    found = dd.from_pandas(FRAME, 3).catassoc.tau("job", target=dd.from_pandas(FRAME["y"], 7))
    assert found == pytest.approx(FRAME.catassoc.tau("job", target="y"))


def test_a_pass_reads_only_its_columns_and_one_often_serves():
    reads = []

    def read(_, columns=None):
        reads.append(set(part := FRAME[columns or FRAME.columns]))
        return part

    def passes(call):
        reads.clear()
        call(dd.from_map(read, [0], meta=FRAME[:0]).catassoc)
        return reads

    assert passes(lambda r: r.summary("job", target="y")) == [{"job", "y"}]
    assert passes(lambda r: r.fit_merge("job", target=lambda d: d["w"] > 1, groups=2)) == [
        {"job", "w"}
    ]
    grouping = FRAME.catassoc.fit_merge("job", target="y")
    assert passes(lambda r: grouping.evaluate(r.frame))[0] == {"job", "y"}
    assert passes(lambda r: r.compare("job", target="y", by="w")) == [{"job", "y", "w"}]
    assert passes(lambda r: r.cramers_v(["job", "w"], target=["y", "noise"])) == [
        set(FRAME) - {"age"}
    ]
    assert passes(lambda r: r.tau(target="y")) == [set(FRAME), {"age", "y"}]


@pytest.mark.parametrize(
    "x",
    [
        [date(2024, 1, 1) + timedelta(int(age)) for age in FRAME["age"]],
        [Decimal(int(age)) / 4 for age in FRAME["age"]],
        pd.arrays.SparseArray(FRAME["age"].round() * (FRAME["age"] > 60), fill_value=0),
    ],
    ids=["dates", "decimals", "sparse"],
)
def test_types_read_as_in_pandas(x):
    frame = FRAME[["job", "y"]].assign(x=x)
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = partitioned(frame)
    for call in (lambda r: r.summary(target="y"), lambda r: r.forward_select(target="y").steps):
        pd.testing.assert_frame_equal(call(lazy.catassoc), call(frame.catassoc))


def test_multiindex_columns_beside_a_series():
    frame = FRAME.set_axis(pd.MultiIndex.from_product([["a"], FRAME.columns]), axis=1)
    found, expected = (
        each.catassoc(weights=each["a", "w"]).tau(target=each["a", "y"])
        for each in (dd.from_pandas(frame, 3), frame)
    )
    pd.testing.assert_series_equal(found, expected)
