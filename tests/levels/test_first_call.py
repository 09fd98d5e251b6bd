"""A raw table gives the clean table's result at the first call, in every back end and in SQL."""

import pickle
from io import StringIO

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit

import pdcat
from pdcat._sources import parquet
from pdcat.sklearn import LevelMerger


def clean_table(rows=1200):
    rng = np.random.default_rng(0)
    age, plan = rng.integers(18, 90, rows), rng.choice(["Basic plan", "Café", "Gold"], rows)
    spend, day = rng.lognormal(4, 1, rows).round(2), rng.integers(0, 400, rows)
    score = -2.0 + (age > 50) + (plan == "Gold") + (spend > 60) + (day > 200)
    return pd.DataFrame({
        "age": age,
        "plan": plan,
        "spend": spend,
        "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D"),
        "price": (200_000 + 30_000 * score + rng.normal(0, 20_000, rows)).astype(int),
        "churn": np.where(rng.random(rows) < expit(1.5 * score), "yes", "no"),
    })  # fmt: skip


CLEAN = clean_table()
CLEAN.loc[CLEAN.index % 40 == 7, "spend"] = np.nan
FEATURES = ["age", "plan", "spend", "day"]


def spoilt():
    plan, turn = CLEAN["plan"], CLEAN.index % 20
    plan = plan.mask(turn == 3, plan.str.upper()).mask(turn == 4, plan + "\xa0")
    return CLEAN.assign(
        plan=plan.mask(turn == 5, plan.str.normalize("NFD")),
        spend=CLEAN["spend"].map(lambda v: " " if np.isnan(v) else f"{v}" + "\xa0" * (v > 300)),
        day=CLEAN["day"].dt.strftime("%Y-%m-%d"),
    )


def with_header(frame, cells=None):
    cells = cells or {label: f"What is your {label}?" for label in frame}
    text = pd.concat([pd.DataFrame([cells], columns=frame.columns), frame.astype(object)])
    return pd.read_csv(StringIO(text.to_csv(index=False)))


RAW = spoilt()


@pytest.fixture(params=["pandas", "polars", "dask", "parquet"])
def held(request, tmp_path, monkeypatch):
    def as_files(frame):
        monkeypatch.setattr(parquet, "BATCH_ROWS", (500, 500))
        frame.to_parquet(tmp_path / "t.parquet")
        return tmp_path / "t.parquet"

    return {
        "pandas": lambda frame: frame,
        "polars": pl.from_pandas,
        "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
        "parquet": as_files,
    }[request.param]


def groups_of(data, target="churn", **options):
    return pdcat.catassoc(data, **options).fit_merge(FEATURES, target=target).table().iloc[:, 1:]


def test_spoilt_cells_change_nothing(held):
    pd.testing.assert_frame_equal(groups_of(held(RAW)), groups_of(CLEAN))


def test_nor_do_they_under_weights():
    weights = 1 + CLEAN["spend"].fillna(1).to_numpy() / 50
    pd.testing.assert_frame_equal(*(groups_of(df, weights=weights) for df in (RAW, CLEAN)))


@pytest.mark.parametrize("target", ["churn", "price"])
@pytest.mark.parametrize("cells", [None, {"age": "years", "spend": "USD", "price": "USD"}])
def test_header_rows_are_left_out_with_one_warning(held, target, cells):
    with pytest.warns(pdcat.DataWarning, match=r"left out.*skiprows=\[1\]") as caught:
        found = groups_of(held(with_header(CLEAN, cells)), target)
    assert len(caught) == 1
    pd.testing.assert_frame_equal(found, groups_of(CLEAN, target))


def test_header_rows_come_back_as_unseen_and_are_not_evaluated():
    raw = with_header(CLEAN.assign(w=2.0))
    with pytest.warns(pdcat.DataWarning, match="header") as caught:
        merged = raw.catassoc(weights="w").merge(["age", "plan"], target=raw["churn"].to_numpy())
    assert (len(caught), len(merged), merged["age"].isna().tolist()[:2]) == (1, 1201, [True, False])
    with pytest.warns(pdcat.DataWarning, match="header"):
        effects = raw.catassoc(weights="w").fit_effects(FEATURES, target="price")
    pd.testing.assert_frame_equal(effects.evaluate(raw), effects.evaluate(CLEAN.assign(w=2.0)))


@pytest.mark.parametrize("copy", ["same", "json", "pickle"])
def test_a_fit_takes_text_or_numbers(copy, tmp_path):
    fit = RAW.catassoc.fit_merge(FEATURES, target="churn")
    fit.save(tmp_path / "g.json")
    fit = {"same": fit, "json": pdcat.load(tmp_path / "g.json")}.get(copy, fit)
    fit = pickle.loads(pickle.dumps(fit)) if copy == "pickle" else fit
    pd.testing.assert_frame_equal(fit.transform(RAW), fit.transform(CLEAN))


@pytest.mark.parametrize("method", ["fit_merge", "segment", "fit_effects"])
@pytest.mark.parametrize("day", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M+02:00", "months"])
def test_sql_casts_the_text_and_matches_the_spellings(method, day, engine):
    text = CLEAN["day"].dt.strftime(day)
    if day == "months":
        months = (CLEAN["day"] - CLEAN["day"].min()).dt.days // 10
        text = (2020 + months // 12).astype(str) + (months % 12 + 1).map("-{:02}".format)
    raw = RAW.assign(day=text, age=RAW["age"].astype(str).replace("89", "89 or older"))
    fit = getattr(raw.catassoc, method)(FEATURES, target="churn")
    new = raw[FEATURES].head(300).astype(object)
    new.iloc[0], new.iloc[1] = ["n/a", "gOLD", "1.2.3", "soon"], ["", None, "", ""]
    if method == "fit_merge":
        for name, groups in fit.transform(new, unseen="ignore").items():
            expected = groups.astype(object).where(groups.notna(), None).tolist()
            assert engine.run(fit.to_sql(name, dialect=engine.dialect), new) == expected
    elif method == "segment":
        assert engine.run(fit.to_sql(engine.dialect), new) == fit.transform(new)["segment"].tolist()
    else:
        found = np.array(engine.run(fit.to_sql(engine.dialect), new), float)
        np.testing.assert_allclose(found, fit.predict_proba(new, unseen="ignore")["yes"])


def test_a_word_among_numbers_is_a_level_of_its_own_and_no_amount():
    df = CLEAN.assign(age=CLEAN["age"].astype(str).replace("89", "89 or older"))
    table = df.catassoc.fit_merge("age", target="churn").table("age")
    assert table.index[0].startswith("≤")
    assert table["levels"].iloc[-1] == ["89 or older"]
    with pytest.raises(TypeError, match="'89 or older'"):
        df.catassoc.tau("plan", target=pdcat.amount("age"))
    marked = df.catassoc(missing=["89 OR OLDER", 18]).summary("age", target="churn")
    assert marked["missing"].item() == pytest.approx(CLEAN["age"].isin([18, 89]).mean())


def test_a_target_in_text_loses_its_blanks():
    for target in ("spend", pdcat.amount("spend")):
        assert RAW.catassoc.tau("age", target=target) == CLEAN.catassoc.tau("age", target="spend")
    flags = CLEAN.assign(churn=(CLEAN["churn"] == "yes").astype(int).astype(str))
    flags.loc[CLEAN["spend"].isna(), "churn"] = " "
    found, clean = (
        df.catassoc.fit_effects(FEATURES, target="churn") for df in (flags, CLEAN.dropna())
    )
    pd.testing.assert_frame_equal(found.table(), clean.table())


@pytest.mark.parametrize(
    "cells",
    [
        [f"{n:05}" for n in range(500, 600)] + [" "],
        [str(n) for n in range(500, 600)],
        [f"{n}.1" for n in range(200, 280)] + [f"V{n}" for n in range(20)],
        ["0", "1", "2", "3+"],
        [str(10**18 + n) for n in range(40)] + [" "],
        pd.Categorical(["Yes", "yes", *(f"{n}.5" for n in range(40))]),
    ],
)
def test_codes_are_left_alone(cells):
    x = pd.Series(cells).take(CLEAN.index % len(cells)).reset_index(drop=True)
    found = CLEAN.assign(x=x).catassoc.summary("x", target="churn")
    assert found[["levels", "kind"]].iloc[0].tolist() == [len(cells), "nominal"]


@pytest.mark.parametrize("cells", [["AA", "Aa", "aa", "aa "], ["a", "A", "other", "OTHER"]])
def test_a_case_that_may_matter_is_kept(cells):
    df = CLEAN.assign(x=np.resize(cells, len(CLEAN)))
    with pytest.warns(pdcat.DataWarning, match="differ only in case are kept apart"):
        assert df.catassoc.summary("x", target="churn")["levels"].item() == 3


@pytest.mark.parametrize(
    "write",
    [
        "${:,}".format,
        "{} kg".format,
        lambda n: f"{n:,}".replace(",", "."),
        lambda n: "1,200" if n == 900 else str(n % 1000),
        lambda n: (pd.Timestamp("2024-01-01") + pd.Timedelta(days=n)).strftime("%d/%m/%Y"),
    ],
)
def test_local_forms_are_left_out_or_refused(write):
    df = CLEAN[["plan", "churn"]].assign(x=[write(900 + 7 * (n % 60)) for n in CLEAN.index])
    with pytest.warns(pdcat.DataWarning, match="left out: 'x' has.*pd.to_"):
        assert df.catassoc.tau(target="churn").index.tolist() == ["plan"]
    with pytest.raises(ValueError, match=r"locale: 'x' has.*pd\.to_"):
        df.catassoc.tau("x", target="churn")


def test_many_numbers_are_an_amount_unless_the_call_needs_classes(held):
    reader = pdcat.catassoc(held(CLEAN))
    assert reader.tau("plan", target="price") == reader.tau("plan", target=pdcat.amount("price"))
    binned = CLEAN.catassoc(bins={"price": 20})
    assert reader.lam("plan", target="price") == pytest.approx(binned.lam("plan", target="price"))
    assert reader.rank(FEATURES, target="price").name == "tau"
    assert "threshold" not in reader.merge_path("plan", target="price")
    classes = reader(bins=None).crosstab("plan", target="price")
    assert classes.shape[1] == CLEAN["price"].nunique()


@pytest.mark.parametrize(("name", "step"), [("class", 1), ("branch_code", 7)])
def test_numbered_classes_stay_classes_with_a_warning(name, step):
    df = CLEAN.assign(**{name: CLEAN.index % 40 * step})
    with pytest.warns(pdcat.DataWarning, match="40 classes.*pdcat.amount.*bins="):
        assert df.catassoc.crosstab("plan", target=name).shape[1] == 40


def test_whole_numbers_are_codes_only_if_they_predict_better_apart(held):
    rng = np.random.default_rng(0)
    df = pd.DataFrame(rng.integers(0, 100, (3000, 3)), columns=["shop", "days", "zip"])
    df["y"] = rng.random(3000) < expit(rng.normal(0, 1.5, 100)[df["shop"]] + 4 * (df["days"] > 97))
    reader = pdcat.catassoc(held(df))
    kinds = reader.summary(target="y")["kind"].to_dict()
    assert kinds == {"shop": "nominal", "days": "binned", "zip": "binned"}
    assert reader.tau("shop", target="y") == pytest.approx(
        df.astype(str).catassoc.tau("shop", target="y")
    )
    assert reader.summary()["kind"].tolist()[:3] == ["binned", "binned", "nominal"]


def test_an_amount_of_a_cluster_is_no_code():
    rng, person = np.random.default_rng(0), np.arange(3000) // 10
    df = pd.DataFrame({"income": rng.integers(0, 10**5, 300)[person], "person": person})
    df["y"] = rng.random(3000) < rng.beta(0.5, 0.5, 300)[person]
    assert df.catassoc(clusters="person").summary(target="y")["kind"].item() == "binned"


@pytest.mark.parametrize("is_scale", [False, True])
def test_an_order_that_means_nothing_is_ignored(is_scale):
    rng = np.random.default_rng(1)
    x, shares = rng.integers(0, 12, 6000), rng.uniform(0.1, 0.9, 12)
    shares = 0.5 + 0.4 * np.sin(np.arange(12) * 0.7) if is_scale else shares
    df = pd.DataFrame({"x": pd.Categorical(x, ordered=True), "y": rng.random(6000) < shares[x]})
    assert df.catassoc.summary(target="y")["kind"].item() == ("ordered" if is_scale else "nominal")
    assert df.catassoc.merge(target="y")["x"].cat.ordered == is_scale
    assert df.catassoc.merge(target="y", groups=3)["x"].cat.ordered


def test_an_identifier_gets_no_measure_and_passes_through():
    df = CLEAN[["plan", "churn"]].assign(key=[f"k{n}" for n in CLEAN.index], row=CLEAN.index)
    assert df.catassoc.tau(target="churn").isna().tolist() == [False, True, True]
    assert df.catassoc.summary(target="churn")["tau"].isna().sum() == 2
    assert df.catassoc.rank(target="churn").isna().tolist() == [False, True, True]
    assert df.catassoc.tau("key", target="churn") == 1
    merged = df.catassoc.merge(target="churn")
    pd.testing.assert_frame_equal(merged[["key", "row"]], df[["key", "row"]])
    assert df[["key", "churn"]].catassoc.merge(target="churn").equals(df[["key", "churn"]])
    assert LevelMerger().fit_transform(df[["plan", "key"]], df["churn"])["key"].nunique() == 1


def test_a_measurement_that_never_repeats_in_a_small_table_is_no_identifier():
    df = pd.DataFrame({"age": range(18, 81), "y": np.arange(63) > 30})
    assert df.catassoc.merge(target="y")["age"].nunique() == 2
    assert df[20:40].assign(age=df["age"] / 7).catassoc.tau(target="y").notna().all()


def test_one_odd_row_comes_last():
    df = CLEAN[["plan", "churn"]].assign(odd=CLEAN.index == 5)
    assert df.catassoc.rank(target="churn").index.tolist() == ["plan", "odd"]
    assert df.astype({"odd": "Sparse[bool]"}).catassoc.rank(target="churn").index[0] == "odd"


def test_no_label_takes_a_derived_target_for_its_column():
    reader, target = CLEAN.catassoc, lambda d: d["churn"] == "no"
    effects = reader.fit_effects("plan", target=target)
    axes = [reader.plot.groups("plan", target=target), effects.plot("plan")]
    axes += [effects.grouping.plot("plan"), reader.plot.mosaic("plan", target=target)]
    for text in [
        repr(effects),
        *(ax.get_xlabel() + ax.get_ylabel() + ax.get_title() for ax in axes),
    ]:
        assert "from churn" in text
        assert "churn = True" not in text


def test_a_transformer_reads_many_numbers_as_an_amount():
    auto, named = (LevelMerger(output="mean", target_type=kind) for kind in ("auto", "continuous"))
    found, expected = (m.fit_transform(RAW[FEATURES], CLEAN["price"]) for m in (auto, named))
    pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(TypeError, match="to_pandas"):
        auto.fit(pa.Table.from_pandas(CLEAN[FEATURES]), CLEAN["price"])


def test_the_report_lists_the_decisions():
    text = str(RAW.catassoc.report("price"))
    for words in ("read as an amount", "spend is text, read as numbers", "as dates", "plan spells"):
        assert words in text


@pytest.mark.skipif(not hasattr(pa, "bool8"), reason="an older PyArrow")
def test_arrows_booleans_of_a_byte():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array(CLEAN["age"] > 50).cast(pa.int8()))
    df = CLEAN.assign(x=pd.arrays.ArrowExtensionArray(flags), z=CLEAN["age"] > 50)
    assert df.catassoc.tau("x", target="churn") == df.catassoc.tau("z", target="churn")


def test_dates_in_two_time_zones():
    utc = CLEAN["day"].dt.tz_localize("UTC")
    mixed = [t.tz_convert("Asia/Tokyo") if i % 2 else t for i, t in enumerate(utc)]
    found, clean = (
        CLEAN.assign(day=d).catassoc.fit_merge("day", target="churn") for d in (mixed, utc)
    )
    assert found.table()["rows"].tolist() == clean.table()["rows"].tolist()


def test_a_hudi_table_is_refused(tmp_path):
    (tmp_path / ".hoodie").mkdir()
    CLEAN.to_parquet(tmp_path / "old.parquet")
    with pytest.raises(ValueError, match="Hudi table"):
        pdcat.catassoc(tmp_path)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", [*map(str, range(250, 300)), "V57", "E909"]),
        ("zip", [*map(str, range(90_000, 90_050)), "unknown"]),
        ("x", [f"{chapter}.{section}" for chapter in (1, 2, 3) for section in range(1, 12)]),
    ],
)
def test_codes_with_a_few_words_are_left_alone(name, cells):
    df = CLEAN.assign(**{name: np.resize(cells, len(CLEAN))})
    assert df.catassoc.summary(name, target="churn")["levels"].item() == len(cells)


def test_genotypes_beside_a_word_stay_apart():
    df = CLEAN.assign(x=np.resize(["AABB", "AaBb", "aabb", "unknown"], len(CLEAN)))
    with pytest.warns(pdcat.DataWarning, match="kept apart"):
        assert df.catassoc.summary("x", target="churn")["levels"].item() == 4


def test_a_name_keeps_a_measurement_from_being_a_code_or_an_identifier():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"year": range(1700, 2900), "income": rng.permutation(100).repeat(12)})
    df["y"] = rng.random(100).repeat(12) < 0.5
    found = df.catassoc.summary(target="y")
    assert (found["kind"] == "binned").all()
    assert found["tau"].notna().all()


def test_the_event_may_be_any_of_its_spellings():
    df = CLEAN.assign(churn=CLEAN["churn"].mask(CLEAN.index % 9 == 0, CLEAN["churn"].str.upper()))
    found, clean = df.catassoc.fit_merge, CLEAN.catassoc.fit_merge
    pd.testing.assert_frame_equal(
        found("plan", target="churn", event="NO").table(),
        clean("plan", target="churn", event="no").table(),
    )
