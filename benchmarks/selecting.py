"""Compare the default forward selection of five columns with other models, on held-out rows.

The merged variable is set beside a decision tree that has as many leaves and may use every column.
The tree is a fair one: it sees the raw numbers, and minimises the squared error that τ scores, with
20 rows a leaf. The chosen columns are set beside those of four mutual-information filters, with
boosted trees as the judge; those read every column as unordered levels. Figures are means over
three splits, each fitted on 70% of the rows.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import harness
import pdcat

PICKS = 5
CASES = [
    ("adult", "income"),
    ("bank_marketing", "y"),
    ("gss_cat", "partyid"),
    ("hmeq", "BAD"),
    ("income_survey", "OCCUPATION"),
    ("income_survey", "HOME.TYPE"),
    ("kr_vs_kp", "class"),
    ("mushroom", "class"),
    ("nursery", "class"),
    ("splice", "Class"),
    ("synthetic_rules", "y"),
    ("telco", "Churn"),
]
LEFT_OUT = {
    "adult": ["education_num", "fnlwgt"],  # a copy of education, and a survey weight
    "bank_marketing": ["duration"],  # known only once the outcome is
    "telco": ["customerID"],
}


def read_case(folder: Path, table: str, target: str) -> pd.DataFrame:
    frame = harness.read_table(folder, table, target).drop(columns=LEFT_OUT.get(table, []))
    if table == "telco":  # eleven of these amounts are a space
        frame["TotalCharges"] = pd.to_numeric(frame["TotalCharges"], errors="coerce")
    return frame


def fair_tree(leaves: int) -> DecisionTreeRegressor:
    """A tree to fit to indicators of the classes, so that it minimises the error that τ scores."""
    return DecisionTreeRegressor(max_leaf_nodes=max(leaves, 2), min_samples_leaf=20, random_state=0)


def tree_tau(train: pd.DataFrame, test: pd.DataFrame, target: str, leaves: int) -> float:
    """The fair tree's held-out τ. Numbers stay raw; each level, and missing, is a column."""
    inputs = pd.get_dummies(pd.concat([train, test]).drop(columns=target), dummy_na=True)
    seen, new = inputs.iloc[: len(train)], inputs.iloc[len(train) :]
    classes = pd.get_dummies(train[target], dtype=float)
    tree = fair_tree(leaves).fit(seen.to_numpy(float), classes)
    shares = pd.DataFrame(tree.predict(new.to_numpy(float)), columns=classes.columns)
    return harness.held_out_tau(shares, train[target], test[target])


def encode(column: pd.Series) -> np.ndarray:
    """Codes from 0, which is missing. Numbers get 20 quantile bins, much as in pdcat."""
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 25:
        # A heavily tied value gets its own code, or it would swallow most of the quantiles.
        tied = column.map(column.value_counts(normalize=True)) > 1 / 4
        bins = pd.qcut(column.mask(tied), 20, labels=False, duplicates="drop")
        column = bins.mask(tied, -column.rank(method="dense"))
    return column.factorize(sort=True)[0] + 1


def filter_picks(codes: pd.DataFrame, y: np.ndarray) -> dict[str, list[str]]:
    """The columns that each filter picks. None of this uses pdcat."""
    relevance = codes.apply(mutual_info_score, args=(y,))

    @cache
    def redundancy(chosen: str) -> pd.Series:
        return codes.apply(mutual_info_score, args=(codes[chosen],))

    @cache
    def gain(chosen: str) -> pd.Series:
        joints = codes.mul(codes[chosen].max() + 1).add(codes[chosen], axis=0)
        return joints.apply(mutual_info_score, args=(y,)) - relevance[chosen]

    def greedy(merit: Callable[[list[str]], pd.Series]) -> list[str]:
        picks = [relevance.idxmax()]
        while len(picks) < PICKS:
            picks.append(merit(picks).drop(picks).idxmax())
        return picks

    return {
        "top": greedy(lambda _: relevance),
        "mRMR": greedy(lambda picks: relevance - sum(map(redundancy, picks)) / len(picks)),
        "CMIM": greedy(lambda picks: pd.DataFrame(map(gain, picks)).min()),
        "JMI": greedy(lambda picks: sum(map(gain, picks))),
    }


def score_split(
    train: pd.DataFrame, test: pd.DataFrame, codes: pd.DataFrame, target: str
) -> dict[tuple[str, str], float]:
    seen, new, y = codes.loc[train.index], codes.loc[test.index], train[target].to_numpy()

    def tau(predicted: pd.DataFrame) -> float:
        return harness.held_out_tau(predicted, train[target], test[target])

    @cache  # the filters often agree
    def boosted(*columns: str) -> float:
        model = HistGradientBoostingClassifier(
            categorical_features=[True] * len(columns),
            max_iter=60,
            max_depth=4,
            l2_regularization=3,
            early_stopping=False,
            random_state=0,
        ).fit(seen[list(columns)].to_numpy(), y)
        shares = model.predict_proba(new[list(columns)].to_numpy())
        return tau(pd.DataFrame(shares, columns=model.classes_))

    selection = pdcat.catassoc(train).forward_select(
        target=target, max_features=PICKS, progress=False
    )
    groups = int(selection.steps["groups"].iloc[-1])
    picks = {"pdcat": selection.selected, **filter_picks(seen, y)}
    return {
        ("size", "columns"): len(selection.selected),
        ("size", "groups"): groups,
        ("alone", "pdcat"): tau(selection.predict_proba(test.drop(columns=target))),
        ("alone", "tree"): tree_tau(train, test, target, groups),
        **{("boosted", picker): boosted(*sorted(columns)) for picker, columns in picks.items()},
    }


def score_case(frame: pd.DataFrame, target: str) -> pd.Series:
    codes = frame.drop(columns=target).apply(encode)
    scores = [pd.Series(score_split(*pair, codes, target)) for pair in harness.splits(frame, 0.7)]
    return pd.DataFrame(scores).mean()


def print_scores(title: str, scores: pd.DataFrame, sizes: pd.DataFrame) -> None:
    """Print a table with the best score of each case in bold."""
    scores = scores.round(3)
    cells = scores.map("{:.3f}".format)
    cells = cells.mask(scores.eq(scores.max(axis=1), axis=0), "**" + cells + "**")
    cells = sizes.map("{:.1f}".format).join(cells)
    harness.print_table(title, ({"case": case, **row} for case, row in cells.iterrows()))


def print_results(results: pd.DataFrame) -> None:
    sizes, alone, boosted = results["size"], results["alone"], results["boosted"]
    print_scores("Held-out τ of the merged variable", alone, sizes[["groups"]])
    print_scores("Held-out τ of boosted trees on the chosen columns", boosted, sizes[["columns"]])
    over_tree = alone["pdcat"] / alone["tree"]
    over_boosting = alone["pdcat"] / boosted.max(axis=1)
    over_own = alone["pdcat"] / boosted["pdcat"]
    over_filters = boosted["pdcat"] / boosted.drop(columns="pdcat").max(axis=1)
    print(
        f"The merged variable has {over_tree.median():.2f} times the τ of the tree at the median, "
        f"and {over_boosting.mean():.3f} times that of the best boosted trees on average; at "
        f"worst it has {over_own.min():.2f} of what they get from the same columns. Its "
        f"columns score {over_filters.mean():.3f} times those of each case's best filter."
    )


def main() -> None:
    parser = harness.command_line(__doc__, tables=True)
    harness.add_choice(parser, "--cases", dict(CASES))
    args = parser.parse_args()
    harness.print_setup("scikit-learn")
    threadpool_limits(1)  # on tables this small, the boosting threads mostly wait for each other
    results = {}
    for table, target in CASES:
        if table in args.cases:
            frame = read_case(args.tables, table, target)
            results[f"{table}: `{target}`"] = score_case(frame, target)
    print_results(pd.DataFrame(results).T)


if __name__ == "__main__":
    main()
