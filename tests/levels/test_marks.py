"""Missing and special values, scales, tick boxes, and the other ways to say what is read."""

import datetime

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import pdcat.dask
from pdcat import DataWarning, joint
from pdcat._formats.migrations import migrated
from pdcat._levels import value_counts
from pdcat._levels.codebook import codebook_from, codebook_state
from pdcat._sources.request import EachOther
from pdcat._sources.source import Context
from tests.tools import opened, survey


@pytest.fixture(params=["pandas", "dask"])
def held(request):
    """Holds a frame in one back end or the other."""
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
        yield (lambda df: df) if request.param == "pandas" else lambda df: dd.from_pandas(df, 3)


def book_of(values, held=lambda df: df, **options):
    data = held(pd.DataFrame({"x": values}))
    return opened(data, "x", None, **options).codebook(0)


def codes(book, values):
    """The codes of new values, which a saved copy of the book must give too."""
    column = pd.Series(values)
    found = book.encode_column(column).tolist()
    assert codebook_from(codebook_state(book)).encode_column(column).tolist() == found
    return found


@pytest.mark.parametrize("dropna", ["target", True, False])
@pytest.mark.parametrize(
    "missing", [["refused", -9], {"job": ["refused"], "age": -9, "y": {"refused"}}]
)
def test_missing_values_read_as_gaps_do(held, missing, dropna):
    df = survey(600).assign(day=pd.Timestamp("2024-01-01"), flag=[True, False] * 300)
    marked, blank = df.copy(), df.copy()
    for step, column, value in [(5, "job", "refused"), (7, "age", -9), (11, "y", "refused")]:
        marked.loc[::step, column], blank.loc[::step, column] = value, np.nan
    found = held(marked).catassoc(missing=missing, dropna=dropna)
    for call in (lambda r: r.tau(), lambda r: r.phi(joint("job", "flag"), target="y")):
        pd.testing.assert_frame_equal(call(found), call(blank.catassoc(dropna=dropna)))


def test_a_mark_matches_its_own_type_alone():
    assert book_of([True, False], missing=[0, 1, "True"]).levels.tolist() == [False, True]
    assert book_of([1.0, 2.0, 3.0], missing=[True, 2]).values.tolist() == [1, 3]


@pytest.mark.parametrize("option", ["missing", "special"])
@pytest.mark.parametrize(
    ("values", "marks", "cell"),
    [(["a", "-9", "refused"], ["refused", -9], "-9"), ([1.0, -9.0], ["-9"], -9.0)],
)
def test_a_mark_that_misses_by_its_type_alone(held, option, values, marks, cell):
    with pytest.warns(DataWarning, match=f"does not match its text.*'x' has {cell!r}"):
        assert book_of(values, held, **{option: marks}).in_sequence == 2
    assert book_of(values, held, **{option: [*marks, cell]}).in_sequence == 1


def test_text_is_numbers_once_the_words_among_it_are_marked():
    assert book_of([*map(str, range(99)), "refused"], missing=["refused"]).binned
    assert book_of(["1", "-9", "refused"], missing=["refused", -9]).values.tolist() == [1]
    postcodes = [f"{code:05}" for code in range(1000, 1099)]
    assert book_of([*postcodes, "refused"], missing=["refused"]).values.tolist() == postcodes


@pytest.mark.parametrize(
    ("values", "mark"),
    [
        (pd.to_datetime(["1900-01-01", "2024-01-01"]), "1900-01-01"),
        (pd.to_datetime(["1900-01-01", "2024-01-01"], utc=True), datetime.date(1900, 1, 1)),
        ([datetime.date.max, datetime.date(2024, 1, 1)], "9999-12-31"),
        (np.float32([-9.9, 1]), -9.9),
        (pd.array([-9, 1], "Int64"), np.int8(-9)),
        (pd.Categorical(["?", "a"]), "?"),
    ],
)
def test_a_mark_is_read_as_the_column_would_hold_it(values, mark):
    assert codes(book_of(values, missing=[mark, "other"]), values) == [1, 0]


def test_numbers_are_cut_once_the_text_among_them_is_marked(held):
    book = book_of([*np.arange(60) / 4, "n/a", "never"], held, missing="n/a", special="never")
    assert (book.binned, codes(book, [99, "never", "n/a"])) == (True, [19, 20, 21])


def test_special_values_stand_outside_the_bins(held, monkeypatch):
    monkeypatch.setattr(value_counts, "MOST_EXACT_VALUES", 50)
    values = [*[-1] * 500, *np.linspace(-5, 5, 400), 999, None]
    book = book_of(values, held, special=[999, -1, -2, None], bins=4)
    assert (book.in_sequence, book.special_codes.tolist(), book.missing_code) == (4, [4, 5, 6], 6)
    assert book.cuts.tolist() == pytest.approx([-2.5, 0, 2.5], abs=0.3)
    assert codes(book, [-1.5, -1, 999, 1000, None, -2]) == [1, 4, 5, 3, 6, -1]


def test_special_values_do_not_swap_two_classes():
    df = pd.DataFrame({"x": [0, 1, 2, 2], "y": [0, 1, 0, 1]})
    source = opened(df, "x", "y", special=[0])
    assert [source.codebook(v).levels.tolist() for v in (0, 1)] == [[1, 2, 0], [0, 1]]


def test_options_survive_a_merge(held):
    df = survey(600).assign(age=lambda d: d["age"].mask(d.index % 3 == 0, -1), id=0)
    options = {"bins": {"age": [40, 60]}, "special": {"age": [-1]}, "exclude": "id"}
    merged = held(df).catassoc(**options).merge(target="y", groups=20)
    expected = df.catassoc(**options).tau(target="y")
    pd.testing.assert_series_equal(merged.catassoc(**options).tau(target="y"), expected)
    assert opened(merged, "age", "y", **options).codebook(0).special == ("-1",)


@pytest.mark.parametrize(
    ("seen", "new", "expected"),
    [
        ([0, 1, 4], [-5, 0.5, 0.6, 2.5, 3, 9, np.inf], [0, 0, 1, 1, 2, 2, 2]),
        ([-np.inf, 0, np.inf], [-np.inf, -1e9, 1e9, np.inf], [0, 1, 1, 2]),
        (2**60 + np.array([0, 1, 4]), 2**60 + np.arange(5), [0, 1, 1, 2, 2]),
        (pd.to_datetime(["1700-01-01", "2200-01-01"]), pd.to_datetime(["1949", "1951"]), [0, 1]),
        ([0, 1, 4], ["0", 4], [-1, 2]),
    ],
)
def test_on_a_scale_a_new_value_goes_to_the_nearest(seen, new, expected):
    assert codes(book_of(seen).on_scale(), new) == expected


@pytest.mark.parametrize("values", [[True, False], pd.Categorical([1, 2]), ["1", "2"]])
def test_only_plain_numbers_and_dates_have_a_scale(values):
    assert not book_of(values).is_number


def test_a_codebook_of_version_1_knows_no_scale():
    state = codebook_state(book_of([0, 1, 4]).on_scale())
    saved = {name: state[name] for name in ("name", "missing", "ordered", "presence", "levels")}
    content = {"reading": {}, "features": [{"variable": saved}]}
    [feature] = migrated("Grouping", 1, content)["features"]
    assert codes(codebook_from(feature["variable"]), [1, 9]) == [1, -1]


def test_fine_bins_are_round_and_can_be_joined(held):
    values = np.random.default_rng(0).uniform(20_000, 90_000, 5000)
    book, usual = book_of(values, held, fine_bins=True), book_of(values, held)
    assert (len(book) > 5 * len(usual), np.median(book.cuts % 10)) == (True, 0)
    assert np.bincount(codes(book, values)).min() > 0
    bin_of = np.arange(len(book)) // 30
    assert codes(book.coarsened(bin_of), values) == bin_of[codes(book, values)].tolist()
    for bins in (5, {"x": 5}):
        assert not book_of(values, fine_bins=True, bins=bins).refinable


def test_a_recoded_source_counts_the_joined_bins(held):
    df = survey(600)
    source = opened(held(df), "age", "y")
    bin_of = np.arange(20) // 10
    book = source.codebook(0).coarsened(bin_of)
    cells = source.recoded({0: (book, bin_of)}).count_once([0], Context(source.target))
    expected = pd.crosstab(df["age"] > book.cuts[0], df["y"]).to_numpy()
    assert cells.mass.tolist() == expected[cells.row, cells.column].tolist()


def test_exclude(held):
    reader = held(survey(200)).catassoc(exclude=["job", "age"])
    assert reader.tau(target="y").index.tolist() == ["noise"]
    assert reader.tau().columns.tolist() == ["noise", "y"]
    assert reader.tau("job", target="y") > 0


@pytest.mark.parametrize(
    "options", [{"exclude": "agee"}, {"missing": {"agee": [1]}}, {"special": {"agee": [1]}}]
)
def test_an_option_for_an_unknown_column(held, options):
    with pytest.raises(KeyError, match=f"{next(iter(options))}=.*Did you mean 'age'"):
        held(survey(50)).catassoc(**options).tau("job", target="y")


def test_a_function_as_target(held):
    df = survey(300)
    found = held(df).catassoc.tau(target=lambda d: d["age"] > d["age"].mean())
    pd.testing.assert_series_equal(found, df.catassoc.tau(target=df["age"] > df["age"].mean()))
    with pytest.raises(TypeError, match="must return a Series"):
        held(df).catassoc.tau(target=lambda d: "y")


def test_polars():
    pl = pytest.importorskip("polars")
    df = survey(300).assign(size=pd.Categorical(["S", "M", None] * 100, ["S", "M"], ordered=True))
    frame = pl.from_pandas(df.astype({"size": object})).cast(
        {"job": pl.Categorical, "size": pl.Enum(["S", "M"])}
    )
    reader = pdcat.catassoc(frame)
    pd.testing.assert_frame_equal(reader.summary(target="y"), df.catassoc.summary(target="y"))
    assert reader.tau("job", target=frame["y"]) == df.catassoc.tau("job", target="y")
    found = reader.fit_merge("job", target="y").transform(frame)["job"]
    pd.testing.assert_series_equal(found, df.catassoc.merge("job", target="y")["job"])


def with_ticks():
    df = survey(600).sort_values("y", ignore_index=True)  # so some partitions have no tick
    df.loc[::4, "job"] = df.loc[::5, "noise"] = None
    return df.assign(box=df["y"].where(df["y"] == "yes"), old=np.where(df["age"] > 60, 1, np.nan))


def test_the_gaps_of_a_tick_box_are_its_first_class(held):
    df = with_ticks()
    with pytest.warns(DataWarning, match="tick boxes.*'box'"):
        source = opened(held(df), "age", "box")
    assert codes(source.codebook(source.target), ["yes", None, "other"]) == [1, 0, -1]
    ticked = df.assign(box=df["box"].notna(), old=df["old"].notna()).catassoc
    for target in ("box", None, joint("box", "old")):
        with pytest.warns(DataWarning, match="tick boxes") as caught:
            found = held(df).catassoc.tau(["age", "job"], target=target)
        assert len(caught) == 1
        np.testing.assert_allclose(found, ticked.tau(["age", "job"], target=target))
    assert np.isnan(held(df).catassoc(dropna=True).tau("age", target="box"))


def test_a_tick_box_is_told_from_the_whole_column(held):
    df = pd.DataFrame({"x": list("ab") * 1000, "y": ["yes", None] * 1000, "w": 1})
    df.loc[1999] = "a", "no", 0
    assert np.isnan(held(df).catassoc(weights="w").tau("x", target="y"))


@pytest.mark.filterwarnings("ignore:Read as tick boxes")
@pytest.mark.parametrize("dropna", ["target", True, False])
@pytest.mark.parametrize("name", ["cramers_v", "mutual_info"])
def test_symmetric_matrices(held, name, dropna):
    df = with_ticks()
    matrix = getattr(held(df).catassoc(dropna=dropna), name)()
    pair = df[["job", "noise"]] if dropna is False else df[["job", "noise"]].dropna()
    alone = getattr(pair.catassoc(dropna=False), name)("job", target="noise")
    assert matrix.loc["job", "noise"] == pytest.approx(alone)
    if dropna is not True:  # there a tick box is a constant, which has no V as a target
        np.testing.assert_allclose(matrix, matrix.T, atol=1e-12)


def test_features_against_each_other_and_beside_a_variable(held):
    data = held(survey(100))
    source = opened(data, ["job", "y"], EachOther)
    assert source.names(source.targets).tolist() == ["job", "y"]
    source = opened(data, None, "y", exclude="noise", conditioning=["age"])
    assert (source.feature_names.tolist(), source.names(source.conditioning)[0]) == (["job"], "age")


class TestDerivedTarget:
    PAID = pd.DataFrame({"x": list("ab") * 100, "paid": [True, False] * 90 + [False, True] * 10})

    @pytest.mark.parametrize("method", ["fit_merge", "segment", "forward_select"])
    def test_the_raw_column_is_not_taken_for_it_in_silence(self, method, tmp_path):
        getattr(self.PAID.catassoc, method)("x", target=lambda d: ~d.paid).save(tmp_path / "fit")
        fit = pdcat.load(tmp_path / "fit")
        with pytest.warns(DataWarning, match="derived from 'paid'"):
            fit.evaluate(self.PAID)
        score = fit.evaluate(self.PAID, lambda d: ~d.paid)["tau_held_out"].iloc[-1]
        assert score == pytest.approx(0.64, abs=0.01)

    @pytest.mark.parametrize("dtype", [bool, "category"])
    def test_the_column_itself_is_not_derived(self, dtype):
        fit = self.PAID.catassoc.fit_merge("x", target=self.PAID["paid"].astype(dtype))
        assert fit.evaluate(self.PAID).loc["x", "tau"] == pytest.approx(0.64)

    def test_the_columns_own_options_do_not_apply_to_it(self):
        df = pd.DataFrame({"k": [0, 1, 2, 5, 8, 9] * 50}).assign(x=lambda d: d.k > 3)
        assert df.catassoc(bins={"k": [2, 6]}).tau("x", target=lambda d: 1 * (d.k > 3)) == 1
        reader = df.catassoc(missing={"k": [0]})
        assert reader.crosstab("x", target=lambda d: d.k // 4, show="counts").sum().sum() == 300
        assert reader.crosstab("x", target=df["k"], show="counts").sum().sum() == 250


@pytest.mark.parametrize("option", ["special", "missing"])
def test_a_marked_day_is_the_same_as_a_date_and_as_a_midnight(option):
    stamps = pd.DataFrame(
        {"d": pd.date_range("2020-01-01", periods=200), "y": np.arange(200) > 120}
    )
    stamps.loc[:29, "d"] = pd.Timestamp("1900-01-01")
    frames = [stamps, stamps.assign(d=stamps["d"].dt.date)]
    for fitted in frames:
        fit = fitted.catassoc(**{option: ["1900-01-01"]}).fit_merge("d", target="y", groups=3)
        first, second = (fit.transform(frame)["d"] for frame in frames)
        pd.testing.assert_series_equal(first, second)


def test_weights_given_as_values_are_not_lost_in_silence():
    df = pd.DataFrame({"x": list("ab") * 100, "y": [0, 1] * 90 + [1, 0] * 10})
    df["w"] = 1 + 8 * df["y"]
    by_label, by_series, by_array = (
        df.catassoc(weights=w).fit_merge("x", target="y")
        for w in ("w", df["w"], df["w"].to_numpy())
    )
    pd.testing.assert_frame_equal(by_series.evaluate(df), by_label.evaluate(df))
    for fit, rows in [(by_array, df), (by_label, df.drop(columns="w"))]:
        with pytest.warns(DataWarning, match="The fit was weighted"):
            fit.evaluate(rows)
