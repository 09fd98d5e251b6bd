"""Time five everyday jobs in pdcat and in the tools that people otherwise use for them.

The tools take turns for five rounds, so that a busy spell of the machine falls on all of them.
Each time is the fastest seen.
"""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from dython.nominal import associations
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SequentialFeatureSelector, chi2, mutual_info_classif
from sklearn.tree import DecisionTreeClassifier

import harness
import pdcat
from harness import best_seconds, duration, times

ROWS = 1_000_000
LEVELS = [2, 3, 5, 8, 12, 20, 50, 100, 7, 4] * 3
WORDS = 5_000
ROUNDS = 5


class Race(NamedTuple):
    job: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]


def random_categories() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    levels = {f"x{i}": count for i, count in enumerate(LEVELS)} | {"y": 5}
    return pd.DataFrame(
        {name: harness.categorical(rng.integers(k, size=ROWS), k) for name, k in levels.items()}
    )


def categories(_: Path) -> Race:
    frame = random_categories()
    features, lazy = frame.columns.drop("y"), pl.from_pandas(frame).lazy()
    return Race(
        f"τ of {len(features)} category columns, {ROWS:,} rows",
        lambda: frame.catassoc.tau(target="y"),
        {
            "`pd.crosstab`, counts only": lambda: [
                pd.crosstab(frame[name], frame["y"]) for name in features
            ],
            "polars `group_by`, counts only": lambda: pl.collect_all(
                [lazy.group_by(name, "y").len() for name in features]
            ),
        },
    )


def text(_: Path) -> Race:
    frame = random_categories().astype(str)
    return Race(
        f"τ of {len(LEVELS)} text columns, {ROWS:,} rows",
        lambda: frame.catassoc.tau(target="y"),
        {"`pd.factorize`, encoding only": lambda: [pd.factorize(frame[name]) for name in frame]},
    )


def pairs(tables: Path) -> Race:
    adult = harness.read_table(tables, "adult", "income")
    frame = adult.select_dtypes(exclude="number").fillna("?").astype(object)
    return Race(
        f"Theil's U of all pairs of {frame.shape[1]} text columns of adult",
        lambda: frame.catassoc.theils_u(),
        {"dython": lambda: associations(frame, nom_nom_assoc="theil", compute_only=True)},
    )


def words(tables: Path) -> Race:
    stories = pd.read_csv(tables / "reuters.csv.gz", keep_default_na=False)
    matrix = CountVectorizer(binary=True, max_features=WORDS).fit_transform(stories["text"])
    on_grain = stories["topics"].str.contains("grain").to_numpy()
    return Race(
        f"rank {WORDS:,} words of {len(stories):,} Reuters stories",
        lambda: pdcat.catassoc(matrix).rank(target=on_grain),
        {
            "`mutual_info_classif`": lambda: mutual_info_classif(matrix, on_grain),
            "`chi2`": lambda: chi2(matrix, on_grain),
        },
    )


def selection(tables: Path) -> Race:
    frame = harness.read_table(tables, "adult", "income")
    codes = frame.drop(columns="income").apply(lambda column: column.factorize(sort=True)[0])
    high_income = frame["income"] == ">50K"
    wrapper = SequentialFeatureSelector(
        DecisionTreeClassifier(min_samples_leaf=20),
        n_features_to_select=5,
        scoring="neg_brier_score",
    )
    return Race(
        f"select 5 of the {codes.shape[1]} columns of adult",
        lambda: frame.catassoc.forward_select(target="income", max_features=5, progress=False),
        {"`SequentialFeatureSelector` on a tree": lambda: wrapper.fit(codes, high_income)},
    )


JOBS = {job.__name__: job for job in (categories, text, pairs, words, selection)}


def run(race: Race) -> Iterator[dict[str, str]]:
    works = [race.ours, *race.peers.values()]
    rounds = [[best_seconds(work, budget=1) for work in works] for _ in range(ROUNDS)]
    ours, *others = np.min(rounds, axis=0)
    for peer, theirs in zip(race.peers, others, strict=True):
        yield {
            "job": race.job,
            "peer": peer,
            "peer's time": duration(theirs),
            "pdcat's time": duration(ours),
            "speed-up": times(theirs / ours),
        }


def main() -> None:
    parser = harness.command_line(__doc__, tables=True)
    harness.add_choice(parser, "--jobs", JOBS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    harness.print_setup("scikit-learn", "polars", "pyarrow", "dython")
    rows = (row for job in args.jobs for row in run(JOBS[job](args.tables)))
    harness.print_table("Speed", rows, labels=2)


if __name__ == "__main__":
    main()
