"""Time everyday jobs in pdcat and in the tools that people otherwise use for them.

The tools take turns for five rounds, so that a busy spell of the machine falls on all of them.
Each time is the fastest seen. Boosting takes minutes, and runs once.
"""

import itertools
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import dask
import dask.dataframe as dd
import duckdb
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from dython.nominal import associations
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SequentialFeatureSelector, chi2, mutual_info_classif
from sklearn.tree import DecisionTreeClassifier

import harness
import pdcat.dask
from harness import best_seconds, duration, times

ROWS = 1_000_000
LEVELS = [2, 3, 5, 8, 12, 20, 50, 100, 7, 4] * 3
WORDS = 5_000
PAIR_ROWS = 200_000
FILES = 4


class Race(NamedTuple):
    job: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    rounds: int = 5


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


def amounts(_: Path) -> Race:
    frame = random_categories().assign(y=np.random.default_rng(1).lognormal(size=ROWS))
    features, lazy = frame.columns.drop("y"), pl.from_pandas(frame).lazy()
    return Race(
        f"τ of {len(features)} category columns for an amount, {ROWS:,} rows",
        lambda: frame.catassoc.tau(target=pdcat.amount("y")),
        {
            "polars `group_by`, counts and sums only": lambda: pl.collect_all(
                [lazy.group_by(name).agg(pl.len(), pl.sum("y")) for name in features]
            )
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


def all_pairs(levels: list[int]) -> Race:
    rng = np.random.default_rng(0)
    codes = [rng.integers(count, size=PAIR_ROWS) for count in levels]
    frame = pd.DataFrame({f"x{i}": harness.categorical(codes[i], k) for i, k in enumerate(levels)})
    pairs = list(itertools.combinations(range(len(levels)), 2))
    return Race(
        f"τ of all pairs of {len(levels)} columns, up to {max(levels)} levels, {PAIR_ROWS:,} rows",
        lambda: frame.catassoc.tau(),
        {
            "a `np.bincount` for each pair, counts only": lambda: [
                np.bincount(codes[a] * levels[b] + codes[b]) for a, b in pairs
            ]
        },
    )


def few_levels(_: Path) -> Race:
    return all_pairs([2, 3, 4, 5, 7] * 20)


def many_levels(_: Path) -> Race:
    return all_pairs(LEVELS * 2)


@cache
def text_files() -> tempfile.TemporaryDirectory:
    """Ten text columns and a target in Parquet. From here on, PyArrow has one thread."""
    folder, part = tempfile.TemporaryDirectory(), random_categories().iloc[:, -11:].astype(str)
    for number in range(FILES):
        part.to_parquet(Path(folder.name, f"{number}.parquet"), index=False)
    pa.set_cpu_count(1)
    return folder


def parquet(_: Path) -> Race:
    folder, database = text_files().name, duckdb.connect(config={"threads": 1})
    features = pdcat.catassoc(folder).entropy().index.drop("y")
    counting = f"count(*) FROM '{folder}/*.parquet' GROUP BY"
    sets = ", ".join(f"({name}, y)" for name in features)
    return Race(
        f"τ of {len(features)} text columns, {FILES * ROWS:,} rows of Parquet, one thread",
        lambda: pdcat.catassoc(folder).tau(target="y"),
        {
            "DuckDB `GROUPING SETS`, counts only": lambda: database.sql(
                f"SELECT {counting} GROUPING SETS ({sets})"
            ).fetchall(),
            "DuckDB, a query for each column, counts only": lambda: [
                database.sql(f"SELECT {counting} {name}, y").fetchall() for name in features
            ],
        },
    )


def through_dask(_: Path) -> Race:
    frame = dd.read_parquet(text_files().name)
    encoded = frame.map_partitions(lambda rows: len([pd.factorize(rows[name]) for name in rows]))
    return Race(
        f"τ of {frame.shape[1] - 1} text columns, {FILES * ROWS:,} rows through Dask, one thread",
        lambda: frame.catassoc.tau(target="y"),
        {"reading and `pd.factorize` only": encoded.compute},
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


def effects(tables: Path) -> Race:
    frame = harness.read_table(tables, "adult", "income")
    features = frame.drop(columns="income")
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), object))
    boosting = ExplainableBoostingClassifier(interactions=0, n_jobs=-1)
    return Race(
        f"effects of the {features.shape[1]} columns of adult",
        lambda: frame.catassoc.fit_effects(target="income"),
        {"explainable boosting, no interactions": lambda: boosting.fit(features, frame["income"])},
        rounds=1,
    )


def boosting(name: str, target: str, tables: Path) -> Race:
    """Both give a model and its held-out score. LightGBM's has every interaction."""
    frame = harness.read_table(tables, name, target)
    x = frame.drop(columns=[target, "customerID"], errors="ignore")
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    y, options = pd.factorize(frame[target])[0], {"objective": "binary", "verbose": -1}

    def five_folds_and_all_rows() -> None:
        lightgbm.cv(options, lightgbm.Dataset(x, y))
        lightgbm.train(options, lightgbm.Dataset(x, y))

    return Race(
        f"effects of {name}, with a held-out score",
        lambda: frame.catassoc.fit_effects(target=target),
        {"LightGBM, five folds and a last fit": five_folds_and_all_rows},
        rounds=3,
    )


BOOSTED = {"adult": "income", "bank_marketing": "y", "hmeq": "BAD", "telco": "Churn"}
IN_MEMORY = (categories, amounts, text, pairs, few_levels, many_levels, words, selection, effects)
JOBS = {job.__name__: job for job in (*IN_MEMORY, parquet, through_dask)}
JOBS |= {f"boosting_{name}": partial(boosting, name, y) for name, y in BOOSTED.items()}


def run(race: Race) -> Iterator[dict[str, str]]:
    works = [race.ours, *race.peers.values()]
    rounds = [[best_seconds(work, budget=1) for work in works] for _ in range(race.rounds)]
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
    dask.config.set(scheduler="synchronous")
    peers = "scikit-learn", "polars", "pyarrow", "dython", "duckdb", "dask", "interpret-core"
    harness.print_setup(*peers, "lightgbm")
    rows = (row for job in args.jobs for row in run(JOBS[job](args.tables)))
    harness.print_table("Speed", rows, labels=2)


if __name__ == "__main__":
    main()
