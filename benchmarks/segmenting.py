"""Compare `segment` with scikit-learn's decision tree, in quality and in time.

Quality is the held-out τ of eight segments and of eight leaves, on the cases and with the fair tree
of selecting.py: means over three splits, each fitted on 70% of the rows.

Time is that of one fit of each on a made-up frame of 30 columns. `segment` starts from the frame,
and also chooses its size on held-out rows. The tree starts from a ready float32 array in which a
category is its code, which is its fastest input, and grows just the one tree.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import harness
import pdcat
import selecting

SEGMENTS = 8
LEVELS = [2, 3, 5, 8, 12, 20, 50, 100, 7, 4] * 3
NUMBERS = {"categories": 0, "half numbers": 15, "numbers": 30}  # how many of the columns


def score_split(train: pd.DataFrame, test: pd.DataFrame, target: str) -> dict[str, float]:
    fit = pdcat.catassoc(train).segment(target=target, max_segments=SEGMENTS)
    return {
        "segments": len(fit.rules),
        "pdcat": harness.held_out_tau(fit.predict_proba(test), train[target], test[target]),
        "tree": selecting.tree_tau(train, test, target, SEGMENTS),
    }


def print_quality(folder: Path, tables: list[str]) -> None:
    means = {}
    for table, target in selecting.CASES:
        if table in tables:
            splits = harness.splits(selecting.read_case(folder, table, target), 0.7)
            scores = pd.DataFrame([score_split(*pair, target) for pair in splits])
            means[f"{table}: `{target}`"] = scores.mean()
    results = pd.DataFrame(means).T
    title = f"Held-out τ of up to {SEGMENTS} segments"
    selecting.print_scores(title, results[["pdcat", "tree"]], results[["segments"]])
    ratios = results["pdcat"] / results["tree"]
    print(
        f"The segments have {ratios.mean():.3f} times the τ of the tree on average, "
        f"{ratios.median():.3f} at the median and {ratios.min():.3f} at worst.\n"
    )


def as_numbers(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Spread the codes of every other column, and then of the rest, into distinct floats."""
    rng, features = np.random.default_rng(0), frame.columns[:-1]
    names = [*features[::2], *features[1::2]][:count]
    return frame.assign(**{name: frame[name].cat.codes + rng.random(len(frame)) for name in names})


def race(frame: pd.DataFrame) -> dict[str, str]:
    codes = frame.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    inputs, y = np.asfortranarray(codes.drop(columns="y"), np.float32), codes["y"].to_numpy()
    tree = DecisionTreeClassifier(max_leaf_nodes=SEGMENTS, min_samples_leaf=20, random_state=0)
    ours = harness.best_seconds(lambda: frame.catassoc.segment(target="y", max_segments=SEGMENTS))
    theirs = harness.best_seconds(lambda: tree.fit(inputs, y))
    return {
        "pdcat": harness.duration(ours),
        "tree": harness.duration(theirs),
        "faster by": harness.times(theirs / ours),
    }


def races(rows: int) -> Iterator[dict[str, object]]:
    frame = harness.made_up_frame(rows, LEVELS)
    for name, count in NUMBERS.items():
        yield {"columns": name, **race(as_numbers(frame, count))}


def main() -> None:
    parser = harness.command_line(__doc__, tables=True)
    harness.add_choice(parser, "--jobs", ["quality", "time"])
    harness.add_choice(parser, "--cases", dict(selecting.CASES))
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the timed frame")
    args = parser.parse_args()
    harness.print_setup("scikit-learn")
    if "quality" in args.jobs:
        print_quality(args.tables, args.cases)
    if "time" in args.jobs:
        harness.print_table(f"Time for {args.rows:,} rows by 30 columns", races(args.rows))


if __name__ == "__main__":
    main()
