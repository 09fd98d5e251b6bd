"""The report: what it says, that its lines run, and how a browser shows it."""

import html
import io
import pickle
import re
import shutil
import unicodedata
from collections import Counter

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pdcat
from pdcat._levels.text import percent
from tests.tools import noise, survey

pytestmark = pytest.mark.filterwarnings("ignore::pdcat.DataWarning")
HOSTILE = "</code></title><img src=x onerror=\"document.title='hit'\">{{ 7*7 }} {} $a$ '\\"
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def messy(rows=900):
    """A survey with one of each fault."""
    df, rng = survey(rows), np.random.default_rng(1)
    coin = rng.random((4, rows))
    return df.assign(
        id=[f"row {i}" for i in range(rows)],
        flat=1,
        empty=np.nan,
        trade=df["job"].str.upper(),
        old=df["age"] > 50,
        days=np.where(coin[0] < 0.4, -1, rng.integers(1, 300, rows)),
        region=rng.choice(["north", "south", "unknown"], rows),
        skipped=np.where((df["y"] == "yes") & (coin[1] < 0.7), None, rng.choice(["a", "b"], rows)),
        amount=[" ", *(f"{v:.2f}" for v in coin[2, 1:] * 900)],
        pie=np.where(coin[3] < 0.3, "Pie", None),
        shop_id=rng.integers(0, 40, rows),
        w=1 + np.arange(rows) % 3,
    )


def hostile():
    df = messy(400).replace({"job": {"job 00": HOSTILE}, "y": {"yes": HOSTILE + "y"}})
    return df.rename(columns={"job": HOSTILE, "y": HOSTILE + "!", "days": "x" * 400})


def lines_of(report):
    return [
        html.unescape(line)
        for line in re.findall(r"<code[^>]*>(.*?)</code>", report.to_html(), re.S)
    ]


def test_the_report_answers_five_questions_in_order():
    df = messy()
    faults, telling, added, alike, repeats = str(df.catassoc.report("y")).split("\n\n")[1:]
    for start in [
        "amount is text, read as numbers",
        "skipped tells",
        "days holds a number",
        "region has text",
    ]:
        assert f"- {start}" in faults
    for start in [
        "id has a different",
        "pie holds one",
        "empty has no",
        "flat has",
    ]:
        assert f"- {start}" in faults
    assert "Apart from skipped, flagged above, job tells most" in telling
    rates = (df["y"] == "yes").groupby(df["old"]).mean()
    assert (
        f"old is True, y is yes in {rates[True]:.0%} of the rows, against {rates[False]:.0%}"
        in telling
    )
    assert "noise" not in telling
    assert "job adds most" in added
    groups = len(df.catassoc.fit_merge("job", target="y").table("job"))
    assert f"its 12 levels come down to {groups} groups" in alike
    assert "job and trade say the same" in repeats


def findings_of(report):
    """Each sentence with its first line of code."""
    return [(str(f.sentence), f.lines[0]) for s in report._sections for f in s.findings]


@pytest.mark.parametrize("options", [{}, {"weights": "w", "clusters": np.arange(900) // 2}])
def test_the_figures_of_a_sentence_come_from_its_line(options):
    df, checked = messy(), 0
    for sentence, line in findings_of(df.catassoc(**options).report("y")):
        table = eval(line, {"df": df, **options})
        figures = pd.Series(table.select_dtypes("number").to_numpy().ravel()).dropna()
        for figure in re.findall(r"[\d.]+%", sentence):
            assert figure in set(figures.map(percent)), sentence
            checked += 1
        for groups in re.findall(r"(\d+) groups", sentence):
            assert len(table) == int(groups)
    assert checked > 8


def test_a_trend_is_told_by_ranges_and_not_by_one_bin():
    said = str(survey(3000).catassoc.report("y"))
    assert re.search(r"Where age is > [\d.]+, y is yes in .* where it is ≤ [\d.]+\.", said)


def filtered(rows=900):
    """Only owners are asked about their cars, and their answers are unrelated."""
    rng = np.random.default_rng(0)
    owns, coin = rng.random(rows) < 0.6, rng.random((5, rows)) < 0.7
    df = pd.DataFrame({"owns": np.where(owns, "yes", "no")})
    for name, heads in zip(["radio", "roof"], coin, strict=False):
        df[name] = np.where(owns & heads, "ticked", None)
    for name, heads in zip(["leased", "insured"], coin[2:], strict=False):
        df[name] = np.where(owns, np.where(heads, "yes", "no"), "no car")
    return df.assign(y=rng.random(rows) < np.where(owns, 0.4 + 0.3 * coin[2], 0.05))


def test_skipped_questions_are_named_and_not_taken_for_findings():
    df = filtered()
    report = df.catassoc.report("y")
    said = str(report)
    assert re.search(r"(radio and roof|roof and radio) have no value wherever owns is no,", said)
    assert "leased and insured say no car wherever owns is no," in said
    assert re.search(r"Where leased is yes, .* where it is no\.", said)
    assert "but that counts the rows that were not asked" in said
    cure = next(line for line in lines_of(report) if line.startswith("# Without"))
    assert eval(cure, {"df": df})["rows"].max() == (df["owns"] == "yes").sum()


@pytest.mark.parametrize("target", ["owns", "radio"])
def test_a_target_may_be_the_filter_or_be_skipped(target):
    report = filtered().drop(columns=["leased", "insured", "y"]).catassoc.report(target)
    assert "have no value wherever owns is no" in str(report)
    assert "tells most, but is flagged above" in str(report)


@pytest.mark.parametrize(
    ("target", "meaning"),
    [
        (lambda df: df["age"] > 40, "age is > 40"),
        (lambda df: df["age"].between(30, 60), "age is (30, 60]"),
        (lambda df: df["visits"] >= 12, "visits is > 11"),
        (lambda df: df["y"] == "no", "y is no"),
        (lambda df: df["job"] != "job 02", "job is not job 02"),
        (lambda df: df["job"].isin(["job 02", "job 05"]), "job is job 02 or job 05"),
    ],
)
def test_a_derived_target_says_what_true_means(target, meaning):
    df = survey(2000).assign(visits=np.arange(2000) % 20)
    hint = target(df) ^ (np.arange(2000) % 3 == 0)
    said = str(df.assign(hint=hint).catassoc.report(target))
    assert f"The target is True where {meaning}." in said
    assert f"Where hint is True, {meaning} in {target(df)[hint].mean():.0%} of the rows" in said


def test_a_condition_on_two_columns_is_not_put_down_to_one():
    said = str(
        survey(900).catassoc.report(lambda df: df["age"] > 40 + 20 * (df["y"].values == "no"))
    )
    assert "True marks the rows that meet your condition." in said
    assert "the target is True in" in said


@pytest.mark.parametrize("labels", [[1, 2, 3, 4, 5, 6], list("fedcba")])
def test_a_sentence_speaks_of_the_whole_scale(labels):
    y = pd.Categorical(labels * 2, labels, ordered=True) if "a" in labels else labels * 2
    counts = [30, 30, 20, 10, 5, 5]
    df = pd.DataFrame({"x": list("ppppppqqqqqq"), "y": y, "n": counts + counts[::-1]})
    run = "y is {3} to {5} rather than {0} to {2}".format(*labels)
    assert f"Where x is q, {run} in 80% of the rows, against 20%" in str(
        df.catassoc(counts="n").report("y")
    )


def test_sentences_name_the_merged_groups():
    df = pd.DataFrame({"x": list("abcd") * 2, "y": list("ppppqqqq"), "rank": [1, 2, 3, 4] * 2})
    df["n"] = [201, 200, 51, 50, 50, 50, 200, 200]
    said = str(df.drop(columns="rank").catassoc(counts="n").report("y"))
    assert "In x, a and b are alike for guessing y; so are c and d:" in said
    said = str(df.drop(columns="x").catassoc(counts="n").report("y"))
    assert re.search("come down to 2 groups: 1 . 2 and 3 . 4", said)


def test_sentences_say_that_clusters_were_allowed_for():
    reader = noise(600, 3, seed=0, columns=2).catassoc(clusters=np.arange(600) // 3)
    said = str(reader.report("y"))
    assert "Tests allow for the 200 clusters." in said
    assert said.count("than chance would, allowing for the clusters.") == 2


def test_sentences_on_one_column_agree_in_number():
    df = survey(900)
    assert "The only column has gaps." in str(df[["job"]].shift().catassoc.report())
    assert "job tells more than chance would:" in str(df[["job", "y"]].catassoc.report("y"))
    assert "The other column<" in df[["job", "y"]].assign(flat=1).catassoc.report("y").to_html()


def bars_of(report, tag):
    findings = (f for section in report._sections for f in section.findings)
    return next(f for f in findings if f.tag == tag).pictures[0].bars


@pytest.mark.parametrize("target", [None, "y"])
def test_the_skipped_share_is_weighted(target):
    df = filtered()
    skipped = df["owns"] == "no"
    [bar] = bars_of(df.catassoc(weights=1 + 4 * skipped.values).report(target), "Skipped questions")
    assert bar.lengths == pytest.approx([5 * skipped.sum() / (len(df) + 4 * skipped.sum())])
    assert bar.aside == f"{skipped.sum()} rows"


@pytest.mark.parametrize("target", [None, "y"])
def test_a_column_with_another_note_is_still_mostly_missing(target):
    df = survey(900).assign(rare=["a", "unknown", *[None] * 7] * 100)
    df["tick"] = df["same"] = ["x", None, None, None] * 225
    [bar] = bars_of(df.catassoc.report(target), "Mostly missing")
    assert (str(bar.label), bar.value) == ("rare", "78%")


@pytest.mark.parametrize("pattern", ["{0} {1}", "{0} {1} {0}", "{0}{1}{0}{1}"])
@pytest.mark.parametrize("target", [None, "y"])
def test_long_levels_read_differently(pattern, target):
    texts = [pattern.format("words " * 40, word) for word in ("north", "south", "soul", "sou")]
    df = pd.DataFrame(
        {"x": texts * 2, "y": list("ppppqqqq"), "n": [90, 90, 50, 10, 10, 10, 50, 90]}
    )
    for section in df.catassoc(counts="n").report(target)._sections:
        for picture in (p for finding in section.findings for p in finding.pictures):
            labels = [str(bar.label) for bar in picture.bars]
            assert len(set(labels)) == len(labels)
            assert all(len(label) < 2 * len(texts[0]) for label in labels)
            assert len(labels) < 3 or "north" in "".join(labels)


def test_options_of_like_questions_name_their_question():
    question = "How satisfied were you with your last visit to our {} store this year? - {}"
    names = {"job": question.format("Leeds", "Price"), "age": question.format("York", "Staff")}
    said = str(survey(900).rename(columns=names).catassoc.report("y"))
    assert "“How satisfied were you with… Leeds store this year? - Price” tells most" in said
    assert "… York store this year? - Staff”" in said


def test_too_few_clusters_leave_out_the_fits_and_name_strata():
    df = survey(900).assign(psu=np.arange(900) % 3, stratum=np.arange(900) // 90)
    said = str(df.catassoc(clusters="psu").report("y"))
    assert "only 3 clusters" in said
    assert "pass strata=" in said
    assert "Which levels are alike" not in said
    assert "Which levels are alike" in str(
        df.catassoc(clusters="psu", strata="stratum").report("y")
    )


def test_a_refused_section_leaves_the_others(monkeypatch):
    monkeypatch.setattr("pdcat._effects.columns.MOST_CROSSED_CELLS", 1)
    _, faults, *others = str(survey(900).catassoc.report("y")).split("\n\n")
    assert "“What each column adds to the others” is left out. The features' cross" in faults
    assert len(others) == 3


def test_a_cut_list_counts_the_rest():
    df = noise(100, 2, seed=0, columns=499)
    page = df.assign(copy=df["y"]).catassoc.report("y").to_html()
    assert re.search("The 499 other columns.*and 299 more.*</details>", page, re.S)


@pytest.mark.parametrize("kind", ["classes", "amount", "rate"])
def test_a_column_that_only_goes_with_a_driver_is_named(kind):
    df, rng = survey(), np.random.default_rng(1)
    is_yes = df["y"] == "yes"
    df["id"], df["leak"] = [f"row {i}" for i in df.index], is_yes
    df["grey"] = df["age"] + rng.normal(0, 15, len(df)) > 50
    target = {
        "classes": "y",
        "amount": pdcat.amount("y"),
        "rate": pdcat.amount("y", per=1),
    }[kind]
    df["y"] = is_yes.astype(int)
    [finding] = next(s for s in df.catassoc.report(target)._sections if s.key == "added").findings
    assert "grey only goes with those kept" in str(finding.sentence)
    assert "does not show that it is a cause" in str(finding.sentence)
    drivers = eval(finding.lines[0], {"df": df, "pdcat": pdcat})
    assert drivers.index.tolist() == ["job", "age", "grey"]
    bars = finding.pictures[0].bars
    assert [bar.value for bar in bars] == [*map(percent, drivers["share"])]
    added = [f"adds {percent(tau)}" for tau in drivers["added"].iloc[:2]]
    assert [bar.aside for bar in bars] == [*added, "dropped"]


def test_more_classes_have_no_additive_model():
    assert "adds to the others" not in str(messy().catassoc.report("job"))


def test_copies_dummies_and_chance_gaps_are_no_skips():
    df, rng = survey(900)[["noise"]], np.random.default_rng(0)
    df["copy"] = df["again"] = df["noise"] = df["noise"].replace("b", "never")
    df["is_a"] = df["also_a"] = np.where(df["noise"] == "a", "yes", "no")
    df["rare"], df["rarer"] = np.where(rng.random((2, 900)) < 0.003, "x", None)
    assert "as if not asked" not in str(df.catassoc.report())


def test_ranges_of_codes_are_not_explained():
    df = noise(3000, 300, seed=0).astype(int).rename(columns={"x0": "shop_id"})
    said = str(df.assign(y=df["y"] & (df["shop_id"] < 100)).catassoc.report("y"))
    assert "shop_id tells more than chance would, but is flagged above" in said
    assert "Where shop_id" not in said


def test_noise_gives_no_findings():
    said = str(noise(500, 5, seed=0, columns=30).catassoc.report("y"))
    assert [line[:5] for line in said.splitlines() if line.startswith("-")] == ["- No "] * 4


def test_chance_likeness_in_a_small_table_makes_no_family():
    df = noise(40, 2, seed=0, columns=40)
    assert df.catassoc.cluster_features()["cluster"].duplicated().any()
    assert "of their information" not in str(df.catassoc.report())


def test_a_rare_level_is_not_named_for_its_extreme_share():
    df = pd.DataFrame({"x": list("aabbc"), "y": list("pqpqq"), "n": [70, 30, 30, 70, 1]})
    said = str(df.catassoc(counts="n").report("y"))
    assert "Where x is b, y is q in 70% of the rows" in said
    assert "In x, only rare levels join others" in said


@pytest.mark.parametrize(
    ("make", "target", "options"),
    [
        (messy, None, {}),
        (messy, "pie", {"exclude": "flat"}),
        (messy, "y", {"dropna": True}),
        (filtered, None, {"weights": np.arange(900) % 3 + 1}),
        (messy, "job", {"weights": "w", "missing": ["a"], "bins": {"age": [30, 50]}}),
        (messy, lambda df: df["age"] > 40, {"clusters": np.arange(900) // 3}),
        (messy, pdcat.joint("y", "old"), {"special": {"days": [1]}}),
        (hostile, HOSTILE + "!", {}),
        (
            lambda: survey(400).set_axis(pd.date_range("2020", periods=4), axis=1),
            pd.Timestamp("2020-01-04"),
            {},
        ),
        (lambda: survey(400).set_axis([("a", 1), 2, 0.5, 0], axis=1), 0, {}),
    ],
)
def test_every_line_of_code_runs(make, target, options):
    df = make()
    lines = lines_of(df.catassoc(**options).report(target))
    assert len(lines) > 3
    for line in set(lines):
        found = eval(line, {"df": df, "pdcat": pdcat, "target": target, **options})
        assert len(found.summary if isinstance(found, pdcat.Grouping) else found)


def test_the_lines_carry_the_options():
    lines = lines_of(survey(400).assign(w=2).catassoc(weights="w").report("y"))
    assert "df.catassoc(weights='w').crosstab('job', target='y')" in lines


@pytest.mark.parametrize("target", [None, "y"])
def test_dask_gives_the_same_report(target):
    df = messy(400)
    with dask.config.set(scheduler="synchronous"):
        found = pdcat.catassoc(dd.from_pandas(df, npartitions=2)).report(target)
    assert str(found) == str(df.catassoc.report(target))


def test_a_parquet_path_gives_the_same_report_and_lines_that_run(tmp_path):
    df = filtered().assign(age=survey(900)["age"])
    df.to_parquet(path := tmp_path / "poll.parquet")
    report = pdcat.catassoc(path).report("y")
    assert str(report) == str(df.catassoc.report("y"))
    for line in set(lines_of(report)):
        assert eval(line, {"df": path, "pdcat": pdcat}) is not None


def test_a_wide_matrix_is_compared_among_its_best_columns():
    matrix = sparse.random(300, 400, 0.2, format="csr", random_state=0)
    target = matrix[:, [350]].toarray().ravel() > 0
    report = pdcat.catassoc(matrix).report(target)
    assert "among the 200 that tell most" in str(report)
    assert "350 all but gives the target away" in str(report)


def test_a_report_warns_once_of_each_kind_and_shows_progress(capsys):
    df = messy().assign(paid=lambda df: "$" + df["amount"], gene=["AA", "Aa", "aa"] * 300)
    with pytest.warns(pdcat.DataWarning) as caught:
        report = df.catassoc.report("y", progress=True)
    starts = [str(warning.message)[:20] for warning in caught]
    assert sorted(starts) == ["Levels that differ o", "Numbers stored as te"]
    assert "Reporting" in capsys.readouterr().err
    assert pickle.loads(pickle.dumps(report)).to_html() == report.to_html()


@pytest.mark.parametrize(
    ("target", "message"), [("flat", "constant"), (["y", "old"], "one target")]
)
def test_a_target_that_cannot_be_reported_on(target, message):
    with pytest.raises((ValueError, TypeError), match=message):
        messy(100).catassoc.report(target)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.mark.parametrize(
    ("scheme", "width", "target"), [("dark", 360, HOSTILE + "!"), ("light", 1200, None)]
)
def test_the_saved_file_stands_alone_and_fits_the_screen(browser, tmp_path, scheme, width, target):
    hostile().catassoc.report(target).save(path := tmp_path / "report.html")
    page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("img, script").count() == 0
    assert HOSTILE[:30] in page.locator("body").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == width
    ink, paper = (
        int(re.findall(r"\d+", page.evaluate(f"getComputedStyle(document.body).{part}"))[0])
        for part in ("color", "backgroundColor")
    )
    assert (ink - paper) * (1 if scheme == "dark" else -1) > 200
    tracks = page.locator(".pdcat-track").evaluate_all("all => all.map(one => one.offsetWidth)")
    assert min(tracks) >= 48


def test_a_notebook_keeps_its_style_and_lends_its_colours(browser, tmp_path):
    around = "<h1>a</h1><h2>b</h2><section><div><code>c</code><span>d</span></div></section>"
    styles = """all => all.map(one => getComputedStyle(one)).map(
        style => [...style].map(name => style.getPropertyValue(name)).join())"""
    seen, page = [], browser.new_page()
    for report in ["", messy(400).catassoc.report("y")._repr_html_()]:
        path = tmp_path / "notebook.html"
        path.write_text(
            '<!DOCTYPE html><meta charset="utf-8"><body style="color:rgb(1, 2, 3)">'
            f'<main>{around}</main><div style="height:9px;overflow:hidden">{report}</div>',
            "utf-8",
        )
        page.goto(path.as_uri())
        seen.append(page.locator("html, body, main *").evaluate_all(styles))
    assert seen[0] == seen[1]
    colour = page.locator(".pdcat-sentence").first.evaluate("one => getComputedStyle(one).color")
    assert colour == "rgb(1, 2, 3)"


def wordy():
    """With long lines of code, and many cards or a folded list."""
    df = messy(400)
    question = "Which of these did you have at your last family dinner? Select all that apply - {}"
    more = {
        question.format(i): df["region"].sample(frac=1, random_state=i).values for i in range(9)
    }
    return df.assign(**more)


@pytest.mark.parametrize(("target", "margin"), [(None, "0"), (None, "2cm"), ("y", "1cm")])
def test_a_printed_report_is_whole_and_legible(browser, target, margin):
    pypdf, page, sizes = pytest.importorskip("pypdf"), browser.new_page(), []
    page.set_content(wordy().catassoc.report(target).to_html())
    margins = dict.fromkeys(["top", "right", "bottom", "left"], margin)
    sheets = pypdf.PdfReader(io.BytesIO(page.pdf(format="A4", margin=margins))).pages

    def measure(text, page_matrix, text_matrix, font, size):
        sizes.extend([abs(size * page_matrix[0] * text_matrix[0])] * bool(text.strip()))

    def letters(text):
        return "".join(unicodedata.normalize("NFKC", text).split())

    printed = letters("".join(sheet.extract_text(visitor_text=measure) for sheet in sheets))
    assert min(sizes) >= 8
    assert page.locator("details").count() == (target is not None)
    # Folded text is part of the page's text content, and so must be on paper as often.
    pieces = page.locator("p, code, .pdcat-label, .pdcat-aside, .pdcat-caption").all_text_contents()
    for piece, times in Counter(map(letters, pieces)).items():
        assert printed.count(piece) >= times, piece
    page.emulate_media(media="print")
    assert page.locator("code").evaluate_all(
        "all => all.every(one => one.scrollHeight <= one.clientHeight)"
    )


def test_a_report_without_its_style_reads_as_tables(browser):
    df, page = wordy().assign(y=lambda d: d["y"] + d["old"].astype(str)), browser.new_page()
    shown = df.catassoc.report("y")._repr_html_()
    page.set_content(re.sub("<style>.*</style>", "", shown, flags=re.S))
    lines = [line.split("\t") for line in page.locator("body").inner_text().splitlines()]
    shares = pd.crosstab(df["old"], df["y"], normalize="index").loc[True]
    assert [" · ".join(shares.index)] in lines
    assert ["True", " · ".join(map(percent, shares))] in [line[:2] for line in lines]
    assert ["# If so:"] in lines
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


def test_a_chart_of_many_levels_shows_the_highest_and_the_lowest_though_they_are_rare():
    place = np.arange(30).repeat([4, *[100] * 28, 4])
    price = 10 * place + np.random.default_rng(0).normal(size=len(place))
    df = pd.DataFrame({"place": [f"p{i * 7 % 30}" for i in place], "price": price})
    chart = df.catassoc.report("price").to_html().split("Bars show")[1].split("</table>")[0]
    labels = re.findall(r">(p\d+)<", chart)
    assert (labels[0], labels[-1], len(labels)) == (f"p{29 * 7 % 30}", "p0", 12)


@pytest.mark.parametrize("target", ["y", "age"])
def test_sentences_and_captions_need_no_glossary(target):
    page = messy().catassoc.report(target).to_html()
    prose = " ".join(re.findall(r'pdcat-(?:sentence|caption|footnote|tag)">(.*)', page))
    assert not re.findall(r"(?i)\btau\b|held-out|cramér|additive|variance|whisker|interval", prose)


def test_a_long_line_of_code_is_shown_whole(browser):
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.set_content(
        messy(400).add_suffix("_long" * 20).catassoc.report("y" + "_long" * 20).to_html()
    )
    sizes = "all => all.map(c => [c.scrollHeight - c.clientHeight, c.scrollWidth - c.clientWidth])"
    assert np.max(page.locator("code").evaluate_all(sizes)) == 0
