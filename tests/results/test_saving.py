import datetime
import enum
import json
import os
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdcat
from pdcat._formats import migrations, tagged
from tests.tools import survey

SAVED = Path(__file__).parents[1] / "saved"
Colour = enum.Enum("Colour", "RED BLUE")
COLUMNS = {
    "text": ["é", "$type", "", None],
    "mixed": pd.Series([1, "1", True, 2.5], dtype=object),
    "large": [2**62 + 1, 2**62, -1, 0],
    "float": [0.1, np.inf, -np.inf, np.nan],
    "whole floats": [1.0, 0.0, 1.2345678901234567e20, np.nan],
    "single": np.float32([0.1, 0.2, 3, 4]),
    "boolean": pd.array([True, False, None, True]),
    "moment": pd.to_datetime(
        ["2020-01-01 00:00:00.000000001", "1999-12-31 00:00:00.0", None, None]
    ),
    "zoned": pd.date_range("2020-01-01", periods=4, freq="90D", tz="America/New_York"),
    "day": pd.date_range("2020-01-01", periods=4).date,
    "time": [datetime.time(hour) for hour in range(4)],
    "duration": pd.to_timedelta([1, -2, 3, 4], unit="s"),
    "month": pd.period_range("2020-01", periods=4, freq="M"),
    "interval": pd.cut([1, 2, 3, 4], [0, 1, 3, 5]),
    "decimal": [Decimal("0.10"), Decimal(2), Decimal(3), None],
    "tuple": [(1, "a"), (1, "b"), (2, (3,)), ()],
    "ordered": pd.Categorical(list("lmhl"), list("lmhx"), ordered=True),
    "cut": np.linspace(0, 1, 40),
    "cut dates": pd.date_range("2020-01-01", periods=40, freq="9D", tz="Europe/Paris"),
}


def as_javascript_writes(text):
    """Every number passes through a float, and a whole one loses its point."""

    def number(digits):
        value = float(digits)
        return int(Decimal(repr(value))) if value.is_integer() and abs(value) < 1e21 else value

    return json.dumps(json.loads(text, parse_float=number, parse_int=number))


@pytest.fixture(params=["json", "reformatted", "pickle"])
def round_trip(request, tmp_path):
    def through_a_file(result):
        result.save(path := tmp_path / "result.json")
        if request.param == "reformatted":
            path.write_text(as_javascript_writes(path.read_bytes()))
        return pdcat.load(path)

    return (
        (lambda r: pickle.loads(pickle.dumps(r))) if request.param == "pickle" else through_a_file
    )


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "groups.json"
    survey(500).catassoc.fit_merge("job", target="y").save(path)
    return path


@pytest.mark.parametrize("kind", COLUMNS)
def test_levels_keep_their_types(kind, round_trip):
    df = pd.DataFrame({"x": COLUMNS[kind]})
    df["y"] = np.arange(len(df)) % 2
    grouping = df.catassoc.fit_merge(target="y", groups=2)
    loaded = round_trip(grouping)
    levels = [
        [(type(v), str(v)) for v in g.mapping("x").index.tolist()] for g in (grouping, loaded)
    ]
    assert levels[0] == levels[1]
    pd.testing.assert_frame_equal(loaded.transform(df, unseen="error"), grouping.transform(df))
    bins = {"bins": {"x": 20}} if kind == "cut" else {}  # or it would be an amount
    selection = df.catassoc(dropna=False, **bins).forward_select(target="x")
    assert str(round_trip(selection).predict_proba(df)) == str(selection.predict_proba(df))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"dropna": True}, {"dropna": False}])
@pytest.mark.filterwarnings("ignore:.*many small levels")
def test_a_grouping_comes_back_whole(options, round_trip):
    df = survey(1000).assign(w=np.linspace(1, 3, 1000))
    df.loc[::9, "job"] = df.loc[::11, "y"] = None
    features = ["job", "age", pdcat.joint("job", "age")]
    grouping = df.catassoc(**options).fit_merge(features, target="y", suffix="_g")
    loaded = round_trip(grouping)
    assert loaded._repr_html_() == grouping._repr_html_()
    for call in (
        lambda g: g.transform(df, unseen="ignore"),
        lambda g: g.evaluate(df),
        lambda g: g.table("job+age"),
        lambda g: g.move("job", "job 00", to="job 01").summary,
    ):
        pd.testing.assert_frame_equal(call(loaded), call(grouping), check_exact=True)
    assert loaded.to_sql("age") == grouping.to_sql("age")


@pytest.mark.parametrize("rule", [{}, {"folds": None, "merge": False}, {"features": "noise"}])
def test_a_selection_comes_back_whole(rule, round_trip):
    selection, new = survey(1000).catassoc.forward_select(target="y", **rule), survey(300, seed=1)
    loaded = round_trip(selection)
    assert loaded._repr_html_() == selection._repr_html_()
    pd.testing.assert_frame_equal(loaded.steps, selection.steps, check_exact=True)
    pd.testing.assert_frame_equal(loaded.predict_proba(new), selection.predict_proba(new))


def test_the_file_is_strict_json_with_a_version(saved):
    document = json.loads(saved.read_text(encoding="utf-8"), parse_constant=pytest.fail)
    assert (document["format"], document["version"], document["kind"]) == ("pdcat", 4, "Grouping")
    assert "job 00" in document["content"]["features"][0]["variable"]["levels"]


def test_another_layout_of_the_same_json_loads(saved):
    text = json.dumps(json.loads(saved.read_bytes()), indent=4, sort_keys=True)
    saved.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert pdcat.load(saved).features == ["job"]


def with_checksum(data):
    document = json.loads(data)
    document["sha256"] = tagged.checksum(document["kind"], document["content"])
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda data: data[:200], "not JSON"),
        (lambda data: b"", "not JSON"),
        (pickle.dumps, "not JSON"),
        (lambda data: b"[1, 2]", "not a pdcat file"),
        (lambda data: b'{"version": 1}', "not a pdcat file"),
        (lambda data: data.replace(b'"version": 4', b'"version": 5'), "version 5, newer.*Upgrade"),
        (lambda data: data.replace(b'"version": 4', b'"version": true'), "damaged"),
        (lambda data: data.replace(b'"groups": [0', b'"groups": [1' + b"0" * 400), "damaged"),
        (lambda data: data.replace(b'"groups": [0', b'"groups": [1' + b"0" * 5000), "damaged"),
        (lambda data: data.replace(b'"groups": [0', b'"groups": [1e400'), "damaged"),
        (lambda data: data.replace(b"[0,", b"[" * 700 + b"]" * 699 + b",", 1), "damaged"),
        (lambda data: with_checksum(data.replace(b'"groups"', b'"group"')), "damaged"),
        (lambda data: with_checksum(data.replace(b'"job 00"', b'{"$date": 1}')), "damaged"),
        (lambda data: data.replace(b'"groups": [0', b'"groups": [1'), "damaged"),
        (lambda data: data.replace(b'"content"', b'"contents"'), "damaged"),
        (lambda data: data.replace(b'"Grouping"', b'"Forest"'), "kind 'Forest'.*Upgrade"),
        (lambda data: data.replace(b'"Grouping"', b"[]"), "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(saved, damage, problem):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match=f"groups.json.*{problem}"):
        pdcat.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(_):
        raise OSError("no space left")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        survey(500).catassoc.forward_select(target="y").save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name != "posix", reason="permissions are POSIX's")
def test_saving_over_a_file_keeps_its_permissions(saved):
    saved.chmod(0o600)
    pdcat.load(saved).save(saved)
    assert saved.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("path", ["here", "here/", "absent/", "absent/groups.json"])
def test_a_path_that_cannot_be_a_file_is_named(saved, path, monkeypatch):
    monkeypatch.chdir(saved.parent)
    Path("here").mkdir()
    with pytest.raises(OSError, match=f"Cannot save to '{path}'"):
        pdcat.load(saved).save(path)
    assert sorted(os.listdir()) == ["groups.json", "here"]


def test_marks_scales_events_and_labels_are_saved(round_trip):
    df = pd.DataFrame({"x": [0, 1, 4, 7, -1, -9] * 40, "y": list("ppqqpq") * 40})
    grouping = df.catassoc(missing=[-9], special=[-1, None]).fit_merge(target="y", event="p")
    grouping = grouping.rename("x", {"-1": "never"})
    loaded, new = round_trip(grouping), pd.DataFrame({"x": [2, 9, -1, -9]})
    assert loaded.transform(new)["x"].tolist() == ["0 … 1", "4 … 7", "never", "(missing)"]
    assert loaded.to_sql("x", "woe") == grouping.to_sql("x", "woe")
    assert "never" in loaded.move("x", 0, to="never").table("x").index


def test_other_objects_can_be_pickled_but_not_saved(tmp_path):
    df = pd.DataFrame({"x": list(Colour) * 20, "y": list("pq") * 20})
    grouping = df.catassoc.fit_merge(target="y")
    with pytest.raises(TypeError, match="Cannot save <Colour"):
        grouping.save(tmp_path / "groups.json")
    assert set(pickle.loads(pickle.dumps(grouping)).mapping("x").index) == set(Colour)


def load_fixture(name):
    path = SAVED / name
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else pdcat.load(path)


NEW_ROWS = pd.DataFrame({
    "plan": ["basic", "gold", None],
    "spend": [5.0, 95.0, 50.0],
    "joined": pd.to_datetime(["2020-02-01", "2021-06-01", "2020-02-01"]),
})  # fmt: skip


@pytest.mark.parametrize("name", ["grouping-1.json", "grouping-1.pickle"])
def test_a_grouping_of_format_1_still_opens(name):
    grouping = load_fixture(name)
    merged = grouping.transform(NEW_ROWS)
    assert merged["plan_group"].tolist() == ["basic | (missing)", "gold", "basic | (missing)"]
    assert merged["spend_group"].tolist() == ["≤ 50", "> 50", "≤ 50"]
    assert merged["plan+joined_group"].cat.codes.tolist() == [0, 1, 0]
    assert grouping.table("plan")["rows"].tolist() == [80, 40]
    assert grouping.summary.loc["plan", "tau_after"] == pytest.approx(0.25)


@pytest.mark.parametrize("name", ["selection-1.json", "selection-1.pickle"])
def test_a_selection_of_format_1_still_opens(name):
    selection = load_fixture(name)
    assert selection.selected == ["plan", "spend"]
    assert selection.predict(NEW_ROWS).tolist() == [True, False, True]
    assert selection.steps["tau"].tolist() == pytest.approx([0.25, 1])
    assert selection.table()["rows"].tolist() == [80, 40]


def test_new_methods_work_on_a_grouping_of_format_1(tmp_path):
    grouping = load_fixture("grouping-1.json").isolate("plan", None)
    grouping.rename("spend", {"≤ 50": "low"}).save(tmp_path / "edited.json")
    loaded = pdcat.load(tmp_path / "edited.json")
    assert loaded.transform(NEW_ROWS, output="rate")["spend_group"].tolist() == [2 / 3, 0, 2 / 3]
    assert loaded.summary["trend"].tolist() == [None, "falling", None]
    assert loaded.table("spend", NEW_ROWS.assign(churn=True))["rows"].to_dict() == {
        "low": 2,
        "> 50": 1,
    }


def test_an_empty_selection_of_format_1_keeps_its_shares_when_saved_again(round_trip):
    selection = round_trip(load_fixture("nothing-selected-1.json"))
    found = selection.evaluate(pd.DataFrame({"y": list("pppq")})).iloc[0]
    assert found[["tau_held_out", "target_psi"]].tolist() == [0, 0]


@pytest.mark.parametrize("name", ["grouping-1.json", "selection-1.json", "whole-floats-1.json"])
def test_a_reformatted_file_of_format_1_opens_unless_it_was_edited(name, tmp_path):
    text, path = as_javascript_writes((SAVED / name).read_bytes()), tmp_path / name
    path.write_text(text)
    assert repr(pdcat.load(path).__getstate__()) == repr(load_fixture(name).__getstate__())
    path.write_text(text.replace('"missing": false', '"missing": true', 1))
    with pytest.raises(ValueError, match="damaged"):
        pdcat.load(path)


def test_a_checksum_of_format_1_that_cannot_be_verified_is_said_to_be(tmp_path, monkeypatch):
    monkeypatch.setattr(migrations, "MOST_GUESSES", 1)
    path = tmp_path / "groups.json"
    path.write_text(as_javascript_writes((SAVED / "whole-floats-1.json").read_bytes()))
    with pytest.warns(pdcat.DataWarning, match="reformatted"):
        assert pdcat.load(path).features == ["floats", "integers", "gaps"]
