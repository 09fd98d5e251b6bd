"""Banner tables against pandas and plain z-tests, and what a client gets."""

import io
from itertools import permutations

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pypdf
import pytest
from scipy import stats

import pdcat
from tests.report.test_report import browser  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:Whole rows")


def poll(rows=1500):
    rng = np.random.default_rng(0)
    age, sex = rng.integers(0, 4, rows), rng.choice(["F", "M", None], rows, p=[0.5, 0.45, 0.05])
    liking = np.digitize(0.25 * age + rng.normal(size=rows), [0, 1])
    return pd.DataFrame({
        "id": [f"r{i}" for i in range(rows)],
        "age": np.array(["18", "30", "45", "60"])[age],
        "sex": sex,
        "liking": np.where(rng.random(rows) < 0.2, None, np.array(["=1+1", "<b>", "$1$"])[liking]),
        "Pie? - Apple": np.where(rng.random(rows) < 0.3 + 0.2 * (sex == "F"), "Apple", None),
        "Pie? - Pecan": np.where(rng.random(rows) < 0.3, "Pecan", None),
        "spend": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(50 + 3 * age, 15)),
        "w": rng.lognormal(0, 0.5, rows),
    })  # fmt: skip


DF = poll()
QUESTIONS = ["liking", "Pie? - Apple", "Pie? - Pecan", pdcat.amount("spend")]
BANNER = DF.catassoc.banner(QUESTIONS, by=["age", "sex"])


@pytest.mark.parametrize("weights", [None, "w"])
def test_shares_are_of_those_who_answered(weights):
    banner, df = DF.catassoc(weights=weights).banner(QUESTIONS, by=["age", "sex"]), DF
    w = df["w"] if weights else pd.Series(1.0, df.index)
    assert banner.shares.columns.tolist()[:2] == [("all", "all"), ("age", "18")]
    for by in ("age", "sex"):
        expected = pd.crosstab(df["liking"], df[by], w, aggfunc="sum", normalize="columns")
        np.testing.assert_allclose(banner.shares.loc["liking", by], expected)
        assert banner.bases.loc["liking", by].tolist() == df.groupby(by)["liking"].count().tolist()
        means = (w * df["spend"]).groupby(df[by]).sum() / w[df["spend"].notna()].groupby(
            df[by]
        ).sum()
        np.testing.assert_allclose(banner.shares.loc[("spend", "mean"), by], means)
    ticked = banner.shares.loc["Pie? - Apple"]
    assert ticked.index.tolist() == ["Apple"]
    expected = np.average(df["Pie? - Apple"].notna(), weights=w)
    assert ticked["all", "all"].item() == pytest.approx(expected)
    assert banner.bases["all", "all"].tolist() == [
        df["liking"].count(),
        1500,
        1500,
        df["spend"].count(),
    ]


@pytest.mark.parametrize("confidence", [0.5, 0.8, 0.95, 0.999])
def test_letters_are_z_tests_with_bonferroni_in_each_row(confidence):
    banner = DF.catassoc.banner(QUESTIONS, by=["age", "sex"], confidence=confidence)
    for (feature, level), found in banner.letters.iterrows():
        answers = DF[feature] if "Pie" in feature else DF[feature].dropna()
        y = answers if level == "mean" else (answers == level).fillna(False) * 1.0
        for by in ("age", "sex"):
            groups = [own for _, own in y.groupby(DF[by])]
            alpha, expected = (
                (1 - confidence) / (len(groups) * (len(groups) - 1) / 2),
                [""] * len(groups),
            )
            for (i, a), (j, b) in permutations(enumerate(groups), 2):
                variance = a.var(ddof=0) / len(a) + b.var(ddof=0) / len(b)
                variance = max(variance, pd.concat([a, b]).var(ddof=0) * (1 / len(a) + 1 / len(b)))
                z = (a.mean() - b.mean()) / np.sqrt(variance)
                expected[i] += "ABCD"[j] * int(2 * stats.norm.sf(z) < alpha)
            assert found[by].tolist() == expected
        assert found["all", "all"] == ""
    assert banner.letters.to_numpy().any()


def two_groups(*cells):
    return pd.DataFrame({"by": list("aabb"), "q": ["no", "yes"] * 2, "n": cells}).catassoc(
        counts="n"
    )


def test_a_rare_answer_that_a_small_group_lacks_is_no_finding():
    assert not two_groups(40, 0, 980, 20).banner(by="by").letters.to_numpy().any()
    assert two_groups(40, 0, 0, 40).banner(by="by").letters["by"].to_numpy().tolist() == [
        ["B", ""],
        ["", "A"],
    ]


@pytest.mark.parametrize("per", [None, "years"])
def test_a_rare_claim_that_a_small_group_lacks_is_no_finding(per):
    def letters(claims_of_the_few):
        df = pd.DataFrame({"by": ["few"] * 40 + ["many"] * 1000, "years": [0.5, 1.5] * 520})
        df["claims"] = np.isin(df.index, [*range(claims_of_the_few), *range(40, 60)]) * 1.0
        return df.catassoc.banner(pdcat.amount("claims", per), by="by").letters.iloc[0].tolist()

    assert letters(0) == ["", "", ""]
    assert letters(12) == ["", "B", ""]


def test_a_small_base_is_flagged_and_not_tested():
    banner = two_groups(29, 0, 0, 400).banner(by="by")
    assert not banner.letters.to_numpy().any()
    assert "29*" in banner.to_html()
    assert "under 30" in banner.to_html()


@pytest.mark.parametrize("strata", [None, "stratum"])
@pytest.mark.parametrize("between", [True, False], ids=["between clusters", "within them"])
def test_letters_keep_their_level_under_clusters(between, strata):
    rng, town = np.random.default_rng(0), np.arange(3000) // 50
    rates = rng.beta(3, 3, (60, 300))[town]
    df = pd.DataFrame(rng.random(rates.shape) < rates).assign(town=town, stratum=town // 20)
    df["by"], df["w"] = (town if between else df.index) % 3, rng.lognormal(0, 0.4, 3000)

    def false_alarms(**design):
        letters = df.catassoc(weights="w", **design).banner(range(300), by="by").letters
        return letters.xs(True, level="level").astype(bool).any(axis=1).mean()

    assert 0.01 < false_alarms(clusters="town", strata=strata) < 0.075
    assert not between or false_alarms() > 0.3


def test_the_same_people_in_two_waves_show_a_smaller_change():
    before = np.arange(400) % 2 == 0
    df = pd.DataFrame({"q": np.append(before, before | (np.arange(400) < 30))})
    df["wave"], df["person"] = np.repeat([1, 2], 400), np.tile(np.arange(400), 2)
    assert not df.catassoc.banner("q", by="wave").letters.to_numpy().any()
    paired = df.catassoc(clusters="person").banner("q", by="wave")
    assert paired.letters.loc[("q", True), "wave"].tolist() == ["", "A"]


@pytest.mark.parametrize("clusters", [None, np.arange(2000) // 20], ids=["rows", "clusters"])
def test_strata_remove_their_part_of_the_variance(clusters):
    rng, stratum = np.random.default_rng(0), np.arange(2000) % 2
    df = pd.DataFrame(
        {"by": np.arange(2000) // 1000, "stratum": stratum + np.arange(2000) // 1000 * 2}
    )
    df["y"] = 100 * stratum + df["by"] + rng.normal(size=2000)
    plain, stratified = (
        df.catassoc(strata=s, clusters=clusters if s else None).banner(pdcat.amount("y"), by="by")
        for s in (None, "stratum")
    )
    assert [each.letters.iloc[0, -1] for each in (plain, stratified)] == ["", "A"]


def test_by_default_identifiers_are_left_out_and_named():
    banner = DF.catassoc(weights="w").banner(by="age")
    assert banner.bases.index.tolist() == ["sex", "liking", *QUESTIONS[1:3], "spend"]
    assert "'id'" in repr(banner).splitlines()[-1]


def test_a_number_is_cut_alike_for_shares_and_for_means():
    banner = DF.catassoc(bins={"w": 3}).banner(["sex", pdcat.amount("spend")], by="w")
    expected = DF["spend"].groupby(
        pd.cut(DF["w"], pd.IntervalIndex(banner.bases["w"].columns)), observed=True
    )
    assert banner.bases.loc["spend", "w"].tolist() == expected.count().tolist()


def test_dask_and_parquet_give_the_frames_banner(tmp_path):
    DF.to_parquet(tmp_path / "poll.parquet")
    for data in (dd.from_pandas(DF, npartitions=3), tmp_path / "poll.parquet"):
        assert repr(pdcat.catassoc(data).banner(QUESTIONS, by=["age", "sex"])) == repr(BANNER)


def test_html_is_escaped_and_tick_boxes_share_their_question():
    html = BANNER.to_html()
    assert html == BANNER._repr_html_()
    assert "&lt;b&gt;" in html
    assert "mathjax_ignore" in html
    assert html.count(">Pie?<") == 1


def test_the_workbook_holds_numbers_letters_and_text(tmp_path):
    BANNER.to_excel(tmp_path / "banner.xlsx")
    page = openpyxl.load_workbook(tmp_path / "banner.xlsx").active
    rows = {row[0].value: row for row in page.iter_rows()}
    assert rows["=1+1"][0].data_type == "s"
    shares, letters = (each.loc[("liking", "=1+1")] for each in (BANNER.shares, BANNER.letters))
    assert [cell.value for cell in rows["=1+1"][1::2]] == pytest.approx(shares.tolist())
    assert [cell.value or "" for cell in rows["=1+1"][2::2]] == letters.tolist()
    assert rows["=1+1"][1].number_format == "0%"
    assert [page["D1"].value, page["D2"].value] == ["age", "18 (A)"]
    assert page.column_dimensions["A"].width > 30
    assert any("Bonferroni" in str(cell.value) for cell in page["B"])


def test_the_workbook_shows_small_and_large_means_in_full(tmp_path):
    df = pd.DataFrame({"by": list("ab") * 40, "tiny": [2e-5, 4e-5] * 40, "huge": [1e12, 2e12] * 40})
    df.catassoc.banner([*map(pdcat.amount, ["tiny", "huge"])], by="by").to_excel(
        tmp_path / "b.xlsx"
    )
    page = openpyxl.load_workbook(tmp_path / "b.xlsx").active
    assert [page[cell].number_format for cell in ("B5", "B8")] == ["#,##0.0000000", "#,##0"]
    assert page.column_dimensions["B"].width > len("1,500,000,000,000")


def test_levels_that_would_read_alike_are_told_apart():
    df = pd.DataFrame({"by": [1, "1"] * 2, "q": [1, "1", "z" * 70 + "a", "z" * 70 + "b"]})
    lines = repr(df.catassoc.banner("q", by="by")).splitlines()
    assert lines[1].split() == ["1", "(A)", '"1"', "(B)"]
    assert len({line.split()[0] for line in lines[4:8]}) == 4


def test_the_sheet_says_what_was_counted():
    accessor = DF.assign(nobody=None).catassoc(dropna=False)
    assert "The base includes missing answers." in accessor.banner("liking", by="age").to_html()
    questions = ["nobody", pdcat.amount(DF["spend"].abs(), per="w")]
    html = accessor(dropna=True).banner(questions, by="age").to_html()
    assert "Nobody answered &#x27;nobody&#x27;." in html
    assert ">per w<" in html
    with pytest.raises(ValueError, match="by='nobody' is missing in every row"):
        accessor(dropna=True).banner("liking", by="nobody")
    designed = accessor(weights="w", strata="age", clusters="id").banner("liking", by="sex")
    assert "allow for weights, strata and clusters." in designed.to_html()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"by": "id"}, ValueError, "by='id' has 1,500 values"),
        ({"by": []}, TypeError, "by must be"),
        ({"by": "agee"}, KeyError, "Did you mean"),
        ({"by": "age", "features": "id"}, ValueError, "'id' has 1,500 levels"),
        ({"by": "age", "features": []}, ValueError, "empty"),
        ({"by": "age", "confidence": 95}, ValueError, "confidence"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        DF.catassoc.banner(**arguments)


@pytest.mark.parametrize(("statistic", "letter"), [(2.1, ""), (2.7, "A")])
def test_letters_among_few_clusters_follow_students_t(statistic, letter):
    # Six clusters a side leave five degrees of freedom, at which 95% takes 2.57, and not 1.96.
    spread = np.tile([-1.0, 1.0], 6)
    error = np.sqrt(2 * spread[:6].var(ddof=1) / 6)  # Welch's, on the means of the clusters
    means = spread + np.repeat([0, statistic * error], 6)
    df = pd.DataFrame({"village": np.arange(12).repeat(40), "spend": means.repeat(40)})
    df = df.assign(side=df["village"] // 6, spend=df["spend"] + np.tile([-9, 9], 240))
    banner = df.catassoc(clusters="village").banner([pdcat.amount("spend")], by="side")
    assert banner.letters.iloc[0, -1] == letter


def poll(rows=900):
    rng = np.random.default_rng(3)
    df = pd.DataFrame(
        {"feast": rng.choice(["Yes", "No"], rows, p=[0.7, 0.3]), "w": rng.uniform(1, 5, rows)}
    )
    df["region"], df["age"] = rng.choice(list("abcdefghi"), rows), rng.choice(list("vwxyz"), rows)
    df["view"] = rng.choice(["Agree", "Strongly agree", "Disagree"], rows)
    df["view"] = df["view"].mask((df["age"] == "v") & (rng.random(rows) < 0.6), "Disagree")
    for dish in ("Corn", "Yams", "Rolls"):
        is_ticked = (df["feast"] == "Yes") & (rng.random(rows) < 0.5)
        df[f"Sides - {dish}"] = pd.Series(dish, df.index).where(is_ticked)
    return df.assign(spend=rng.gamma(2, 5, rows), village=np.arange(rows) // 6)


POLL, NETS = poll(), {"Agree (net)": ["Agree", "Strongly agree"]}


def assert_same(banner, other):
    for part in ("shares", "bases"):
        np.testing.assert_allclose(getattr(banner, part), getattr(other, part))
    assert banner.letters.to_numpy().tolist() == other.letters.to_numpy().tolist()


def test_a_net_is_tested_as_the_recoded_answer_is():
    reader = POLL.assign(top=POLL["view"] != "Disagree").catassoc(weights="w", clusters="village")
    found, recoded = (
        reader.banner(["view", "feast"], by="age", nets=NETS),
        reader.banner("top", by="age"),
    )
    assert len(found.shares) == 6
    np.testing.assert_allclose(found.shares.iloc[3], recoded.shares.iloc[1])
    assert found.letters.iloc[3].tolist() == recoded.letters.iloc[1].tolist() == ["", "", *"AAAA"]
    assert_same(found, reader.banner(["view", "feast"], by="age", nets={"view": NETS}))
    with pytest.raises(ValueError, match="is a level of 'view'"):
        reader.banner("view", by="age", nets={"Agree": ["Agree"]})


def test_a_tick_box_is_based_on_those_who_were_asked():
    found = POLL.catassoc.banner("Sides - Corn", by="age")
    assert_same(found, POLL.query("feast == 'Yes'").catassoc.banner("Sides - Corn", by="age"))
    assert "answered “No” to “feast”" in found.to_html()
    everyone = POLL.catassoc.banner(
        "Sides - Corn", by="age", base={"Sides - Corn": np.ones(900, bool)}
    )
    assert everyone.bases.iloc[0, 0] == 900


@pytest.mark.parametrize("question", ["view", pdcat.amount("spend")])
def test_a_condition_gives_the_base_and_its_weight(question):
    rows = POLL.assign(spend=POLL["spend"].where(POLL["region"] != "a"))
    found = rows.catassoc(weights="w").banner(
        [question], by="age", base={question: lambda d: d["w"] > 2}
    )
    asked = rows[rows["w"] > 2].dropna(subset=getattr(question, "column", question))
    assert_same(found, asked.catassoc(weights="w").banner([question], by="age"))
    np.testing.assert_allclose(
        found.weighted_bases["age"].iloc[0], asked.groupby("age")["w"].sum() / rows["w"].mean()
    )
    with pytest.raises(TypeError, match="True or False"):
        rows.catassoc.banner([question], by="age", base={question: rows["region"]})


def test_unused_categories_empty_questions_and_tick_boxes_across():
    rows = POLL.assign(
        view=pd.Categorical(POLL["view"], [*POLL["view"].unique(), "Never"]), spend=np.nan
    )
    rows["Sides - None"] = np.nan
    found = rows.catassoc.banner(["view", pdcat.amount("spend"), "Sides - None"], by="Sides - Corn")
    assert found.shares.iloc[-1].tolist() == [0, 0, 0]
    assert found.shares["Sides - Corn"].columns.tolist() == ["ticked", "not ticked"]
    assert "Nobody answered &#x27;spend" in found.to_html()
    assert "keep_default_na" in found.to_html()


def test_the_page_and_the_workbook_round_alike_and_hold_any_text(tmp_path):
    levels = ["_x0041_", "a\uffff", "long " * 900]
    rows = pd.DataFrame(
        {"q": pd.Categorical(levels * 2), "by": [*"aaabbb"], "n": [1, 0, 399, 1, 3, 4]}
    )
    banner = rows.catassoc(counts="n").banner(by="by")
    assert all(text in banner.to_html() for text in ("&lt;1%", "&gt;99%", ">13%"))
    banner.save(tmp_path / "b.xlsx")
    page = openpyxl.load_workbook(tmp_path / "b.xlsx").active
    assert (page["A5"].value, page["D5"].value, page["D5"].number_format) == (
        "_x0041_",
        1 / 400,
        '"<1%"',
    )
    assert max(row.height for row in page.row_dimensions.values()) == pytest.approx(408.9, abs=0.2)
    assert (page.page_setup.orientation, page.print_title_rows, page.freeze_panes) == (
        "landscape",
        "$1:$2",
        "B3",
    )
    with pytest.raises(ValueError, match=r"\.html or \.xlsx"):
        banner.save(tmp_path / "b.csv")
    with pytest.raises(ValueError, match=r"\.xlsx"):
        banner.to_excel(tmp_path / "b.xls")


@pytest.mark.parametrize("name", ["b.xlsx", "b.html", "report.html"])
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, name):
    def fail(_):
        raise OSError("The disk is full.")

    result = POLL[["view", "age"]].catassoc.report() if "report" in name else BANNER
    (path := tmp_path / name).write_text("old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="full"):
        result.save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_the_page_keeps_its_headings_on_screen_and_every_column_in_print(browser, tmp_path):  # noqa: F811
    rows = POLL.assign(word=[f"مرحبا 你好 {i % 40}" for i in range(900)])
    rows.catassoc.banner(["view", "word"], by=["region", "age"]).save(path := tmp_path / "b.html")
    page = browser.new_page(viewport={"width": 500, "height": 400})
    page.goto(path.as_uri())
    page.evaluate("document.querySelector('table').parentNode.scrollTo(300, 500)")
    assert page.locator("thead").first.bounding_box()["y"] > 0
    assert page.get_by_text("مرحبا 你好 20").first.bounding_box()["x"] > 0
    sizes = set()
    printed = pypdf.PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True))).pages
    texts = [
        each.extract_text(
            visitor_text=lambda t, cm, tm, _, size: t.strip() and sizes.add(size * cm[0])
        )
        for each in printed
    ]
    page.close()
    assert min(sizes) >= 8
    assert len(texts) > 2
    assert all(
        ("i (I)" in text) != ("z (E)" in text) for text in texts if "%" in text and "Base" in text
    )
    assert sum("i (I)" in text for text in texts) == sum("z (E)" in text for text in texts) > 1


def test_a_filter_skips_by_every_answer_and_never_part_of_a_question():
    unsure = POLL.assign(
        feast=POLL["feast"].mask((POLL["feast"] == "No") & (POLL["w"] > 3), "Unsure")
    )
    assert unsure.catassoc.banner("Sides - Corn", by="age").bases.iloc[0, 0] == sum(
        POLL["feast"] == "Yes"
    )
    asked = POLL.assign(**{"Sides - Salad": pd.Series("Salad", POLL.index).where(POLL["w"] > 2)})
    assert asked.catassoc.banner("Sides - Corn", by="age").bases.iloc[0, 0] == len(POLL)


def test_a_mistyped_net_is_named():
    banner = POLL.catassoc.banner("view", by="age", nets={"Top": ["Agree", "Strongly agre"]})
    assert "A net names “Strongly agre”" in banner.to_html()
