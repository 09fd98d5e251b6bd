"""Tables that would lead to a false conclusion: each is named, in every back end, with a cure."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import pdcat
from pdcat import DataWarning

ROWS = 2000
SCALE = ["low", "mid", "high", "Don't know"]


@pytest.fixture(params=["pandas", "polars", "parquet", "dask"])
def reader(request, tmp_path):
    """Opens a frame through each back end."""
    pytest.importorskip("pyarrow")

    def held(df):
        if request.param == "polars":
            pl, scales = pytest.importorskip("polars"), df.select_dtypes("category")
            return pl.from_pandas(df).cast({c: pl.Enum([*df[c].cat.categories]) for c in scales})
        if request.param == "dask":
            return pytest.importorskip("dask.dataframe").from_pandas(df, 3)
        if request.param == "parquet":
            df.to_parquet(tmp_path / "rows.parquet")
            return tmp_path / "rows.parquet"
        return df

    return lambda df, **options: pdcat.catassoc(held(df), **options)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def warned(call, match):
    """The result of a call, and the one warning that it gives."""
    with pytest.warns(DataWarning, match=match) as caught:
        result = call()
    [warning] = caught
    return result, str(warning.message)


class TestDerivedTarget:
    @staticmethod
    def answers(gap=np.nan):
        return pd.DataFrame({"x": [*"ab"] * 20, "y": [1.0] * 13 + [2] * 13 + [gap] * 14})

    @pytest.mark.parametrize(
        ("gap", "missing"),
        [(np.nan, None), (-9, [-9]), (-9, {"y": [-9]}), (995, [pd.Interval(990, 999, "both")])],
    )
    def test_the_cure_keeps_the_gaps_missing(self, reader, gap, missing):
        table = reader(self.answers(gap), missing=missing)
        hidden, message = warned(
            lambda: table.summary(target=lambda d: d["y"] == 1), r"'y' \(35% of rows\).*False"
        )
        cure = re.search(r"with (\.mask.*\))\. If", message)[1]
        cured = table.summary(target=eval(f"lambda d: (d['y'] == 1){cure}"))
        assert (hidden["rows"].item(), cured["rows"].item()) == (40, 26)

    def test_new_rows_are_checked_too(self):
        df = self.answers()
        fit = df.dropna().catassoc.fit_merge(target=lambda d: d["y"] == 1, groups=2)
        warned(lambda: fit.evaluate(df, target=lambda d: d["y"] == 1), r"35% of rows.*\.mask")
        fit.evaluate(df, target=lambda d: (d["y"] == 1).mask(d["y"].isna()))

    @pytest.mark.parametrize(
        ("derive", "answer"),
        [
            (lambda y: y != 1, True),
            (lambda y: (y > 1).astype(int), False),
            (lambda y: (y > 1) * 1.0, False),
            (lambda y: y.astype("Int64").isin([1]), False),
            (lambda y: (y == 1).to_frame(), False),
        ],
    )
    def test_other_ways_to_hide_them(self, derive, answer):
        df = self.answers()
        warned(lambda: df.catassoc.tau("x", target=derive(df["y"])), f"count as {answer}")

    @pytest.mark.parametrize(
        "derive",
        [
            pd.Series.isna,
            pd.Series.notna,
            lambda y: y - 1,
            lambda y: y.astype("Int64") == 1,
            lambda y: y.fillna(1).astype(int),
            lambda y: (y == 1).rename("other"),
        ],
    )
    def test_targets_that_hide_nothing(self, derive):
        df = self.answers()
        assert df.catassoc.tau("x", target=derive(df["y"])) < 0.1


class TestHeaderRows:
    @staticmethod
    def export(rng, header):
        df = pd.DataFrame({q: rng.choice(["Yes", "No"], ROWS) for q in ("q1", "q2", "q3")})
        names, _, body = (
            df.assign(who=[f"R_{i}" for i in df.index]).to_csv(index=False).partition("\n")
        )
        return "\n".join([names, *header, body])

    @pytest.mark.parametrize("count", [1, 2])
    def test_the_cure(self, reader, rng, count):
        text = self.export(rng, ["Tea?,Coffee?,Milk?,Response", "QID1,QID2,QID3,_id"][:count])
        table = reader(pd.read_csv(io.StringIO(text)))
        found, message = warned(lambda: table.cramers_v("q1", target="q2"), "left out.*skiprows=")
        skipped = eval(re.search(r"skiprows=(\[.*\])", message)[1])
        cured = pd.read_csv(io.StringIO(text), skiprows=skipped)
        assert len(cured) == ROWS
        assert reader(cured).cramers_v("q1", target="q2") == pytest.approx(found)
        assert found < 0.05

    @pytest.mark.parametrize("target", [None, "q1"])
    def test_the_report_finds_them(self, rng, target):
        df = pd.read_csv(io.StringIO(self.export(rng, ["Tea?,Coffee?,Milk?,Response"])))
        report, _ = warned(lambda: df.catassoc.report(target=target), "skiprows=")
        assert "are a header, and are left out" in report.to_html()

    def test_a_header_above_tick_boxes_may_be_their_tick(self, rng):
        df = pd.read_csv(io.StringIO(self.export(rng, ["Response,Response,Response,R_0"])))
        ticks = {f"box{i}": np.where(df.index % (i + 2), None, f"Option {i}") for i in range(5)}
        warned(lambda: df.assign(**ticks).catassoc.tau(target="q1"), r"skiprows=\[1\]")

    def test_a_pilot_of_thirty_gets_one_warning_for_its_numbers_too(self, rng):
        answers = [f"{rng.choice(['Yes', 'No'])},{rng.choice([*'ab'])},{20 + i}" for i in range(30)]
        df = pd.read_csv(io.StringIO("\n".join(["q1,q2,age", "Tea?,Milk?,Age?", *answers])))
        warned(lambda: df.catassoc.tau(target="q1"), r"left out.*skiprows=\[1\]")

    def test_the_first_group_of_a_sorted_table_is_no_header(self):
        senate = pd.DataFrame({"state": range(100), "name": range(100)}) // [2, 1]
        assert senate.astype(str).catassoc.tau("name", target="state") == 1

    def test_names_and_a_lone_first_value_are_no_header(self, rng):
        names = {c: [f"{c}{i}" for i in range(ROWS)] for c in ("first", "last", "street")}
        pd.DataFrame(names).assign(y=rng.choice([*"ab"], ROWS)).catassoc.tau(target="y")
        df = pd.read_csv(io.StringIO(self.export(rng, ["Maybe,Yes,No,R"])))
        df.catassoc.tau(target="q1")


class TestFalseOrder:
    @staticmethod
    def regions(rng, rate):
        codes, names = rng.integers(0, 12, 2 * ROWS), [f"R{i + 1}" for i in range(12)]
        region = pd.Categorical.from_codes(codes, names, ordered=True)
        return pd.DataFrame({"region": region, "y": rng.random(2 * ROWS) < rate(codes)})

    @pytest.mark.parametrize(
        "fit",
        [
            lambda table: table.fit_merge(target="y").table("region"),
            lambda table: table.segment(target="y").rules,
            lambda table: table.forward_select(target="y").steps,
        ],
    )
    def test_the_fit_is_that_without_the_order(self, reader, rng, fit):
        df = self.regions(rng, lambda codes: 0.3 + 0.3 * (codes % 2))
        found = fit(reader(df))
        unordered = df.assign(region=df["region"].cat.as_unordered())
        pd.testing.assert_frame_equal(found, fit(unordered.catassoc))

    def test_a_merge_keeps_it_on_request(self, rng):
        df = self.regions(rng, lambda codes: 0.3 + 0.3 * (codes % 2))
        assert df.catassoc.merge(target="y", ordered=True)["region"].nunique() > 6
        fixed = df.catassoc.merge(target="y", groups=2)
        assert fixed.equals(df.catassoc.merge(target="y", groups=2, ordered=True))

    def test_a_true_order_is_kept(self, rng):
        df = self.regions(rng, lambda codes: 0.2 + 0.05 * codes)
        assert df.catassoc.merge(target="y")["region"].cat.ordered
        assert len(df.catassoc.segment(target="y").rules) > 1


class TestRefusals:
    @staticmethod
    def scales(rng, levels=SCALE):
        codes = {c: rng.integers(0, 4, 400) for c in "xy"}
        x = pd.Categorical.from_codes(codes["x"], levels, ordered=True)
        return pd.DataFrame({"x": x, "y": codes["y"]})

    def test_the_cure(self, rng, reader):
        table = reader(self.scales(rng))
        warned(lambda: table.gamma("x", target="y"), r"'x' has \"Don't know\".*missing=\[\"Don't")
        assert abs(table(missing=["Don't know"]).gamma("x", target="y")) < 0.2

    @pytest.mark.parametrize("last", ["8. Don't know/Refused", "Not sure", 99])
    def test_siblings_targets_and_other_codes(self, rng, last):
        df = self.scales(rng, [1, 2, 3, 99] if last == 99 else [*SCALE[:3], last])
        warned(lambda: df.catassoc.somers_d("y", target="x"), "no answer.*missing=")
        assert str(last) in df.catassoc.summary().loc["x", "note"]

    def test_an_unused_refusal_does_no_harm(self, rng):
        df = self.scales(rng)
        df[df["x"] < "Don't know"].catassoc.gamma("x", target="y")


class TestNumbersInACategorical:
    @staticmethod
    def incomes(rng):
        amounts = rng.integers(1000, 1600, 2 * ROWS).astype(float)
        cells = np.where(rng.random(2 * ROWS) < 0.1, "Refused", amounts.astype(object))
        y = rng.random(2 * ROWS) < (amounts - 1000) / 600
        return pd.DataFrame({"x": pd.Categorical(cells), "y": y})

    def test_the_cure_gives_the_fit_of_the_numbers(self, rng):
        df = self.incomes(rng)
        warned(lambda: df.catassoc.fit_merge(target="y"), "'x' has 'Refused'.*missing=.*bins=")
        marked = df.catassoc(missing=["Refused"])
        _, message = warned(lambda: marked.fit_merge(target="y"), "bins={'x': 'amount'}")
        assert "clusters=" not in message
        plain = df.assign(x=pd.to_numeric(df["x"].astype(object), errors="coerce"))
        pd.testing.assert_frame_equal(
            marked(bins={"x": "amount"}).fit_merge(target="y").table("x"),
            plain.catassoc(bins="amount").fit_merge(target="y").table("x"),
        )
        marked(bins={"x": None}).tau(target="y")

    def test_numbers_alone_may_be_codes(self, rng):
        df = self.incomes(rng).query("x != 'Refused'")
        df["x"] = df["x"].cat.remove_unused_categories()
        df.catassoc.tau(target="y")
        warned(lambda: df.catassoc.fit_merge(target="y"), "clusters=.*bins={'x': 'amount'}")


class TestSeveralAnswers:
    @staticmethod
    def ticked(rng, options, separator, share=0.4):
        ticks = rng.random((ROWS, len(options))) < share
        cells = [separator.join(np.array([*options])[row]) or None for row in ticks]
        return pd.DataFrame({"x": cells, "y": ticks[:, 0]})

    @pytest.mark.parametrize(
        ("options", "separator", "share"),
        [
            ("abcdefghij", ";", 0.5),
            ("0123456789", ",", 0.1),
            (["Tea", "Black coffee", "Milk"], ", ", 0.4),
            (["Yes, at home", "Yes, at work", "On a train", "No"], "|", 0.4),
        ],
    )
    def test_the_note_names_the_separator(self, reader, rng, options, separator, share):
        df = self.ticked(rng, options, separator, share)
        note = reader(df).summary().loc["x", "note"]
        assert note == f'several answers in a cell: see .str.get_dummies("{separator}")'
        assert set(df["x"].str.get_dummies(separator)) == set(options)

    def test_fits_and_the_report_say_so_too(self, rng):
        df = self.ticked(rng, "abcdefghij", ";")
        warned(lambda: df.catassoc.fit_merge(target="y"), r'get_dummies\(";"\)')
        assert "Several answers in a cell" in df.catassoc.report().to_html()

    @pytest.mark.parametrize(
        "texts",
        [
            [f"{town}, {state}" for town in "abcdefgh" for state in "XYZ"],
            [f"{i / 10:.1f}".replace(".", ",") for i in range(25)],
            ["Yes, always", "Yes, often", "Yes, once", "No, never", "No, Yes"],
        ],
    )
    def test_other_commas(self, texts):
        assert "answers" not in pd.DataFrame({"x": texts * 30}).catassoc.summary()["note"].item()

    def test_decimal_commas_in_the_only_column_get_their_conversion(self):
        df = pd.DataFrame({"x": [f"{i / 10:.1f}".replace(".", ",") for i in range(100)] * 30})
        with pytest.raises(ValueError, match=r"locale: 'x' has.*decimal="):
            df.catassoc.summary()


class TestUnmatchedMarks:
    DF = pd.DataFrame({"x": [b"a", b"b"] * 1000 + [b"DK"], "y": [0, 1, 1, 0] * 500 + [None]})

    @pytest.mark.parametrize("option", ["missing", "special"])
    def test_the_cure(self, reader, option):
        df = self.DF.replace({b"a": "a", b"b": "b", b"DK": "DK"})
        wrong = reader(df, **{option: {"x": ["dk", "refused"]}})
        warned(lambda: wrong.tau(target="y"), f"{option}= lists for 'x'.*such as 'a'")
        # One match will do, though it is in the last partition, and in a row without a target.
        reader(df, **{option: {"x": ["DK", "refused"]}}).tau(target="y")
        reader(df, **{option: ["dk"]}).tau(target="y")

    def test_both_options(self):
        table = self.DF.catassoc(missing={"x": ["DK"]}, special={"y": [9]})
        warned(table.entropy, "missing= or special= lists for 'x', 'y'")

    def test_bytes(self):
        warned(lambda: self.DF.catassoc(missing={"x": ["DK"]}).entropy("x"), "such as b'DK'")

    def test_marks_of_the_target_and_of_a_merged_column_have_matched(self):
        table = self.DF.assign(y=[9, 0, 1] * 667).catassoc(missing={"x": [b"DK"], "y": [9]})
        assert table.with_merged(target="y", groups=2).tau("x", target="y") < 0.01
