"""Compare pdcat with optbinning as a credit modeller would, on rows that neither has seen.

Cuts: each tool, at its defaults, cuts one number column on half of the rows, and its groups' class
shares are scored on the other half. The tree has 20 rows a leaf, and a cross-validated size.

Scorecards: on 70% of the rows, each column gets at most five groups of 5% or more, with one turn at
most and missing apart. A logistic regression on the weights of evidence is scored on the other 30%.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from optbinning import OptimalBinning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

import harness
import pdcat

# The target, its event, the columns to leave out, and the number columns to cut.
TABLES = {
    "adult": ("income", ">50K", ["fnlwgt"], ["age", "capital_gain", "hours_per_week"]),
    "bank_marketing": ("y", "yes", ["duration"], ["age", "pdays"]),
    "german_credit": ("class", "bad", [], []),
    "hmeq": ("BAD", 1, [], ["CLAGE", "DEBTINC", "LOAN", "VALUE"]),
    "telco": ("Churn", "Yes", ["customerID"], ["MonthlyCharges", "tenure"]),
}
Encoder = Callable[[pd.DataFrame], pd.DataFrame]


def read(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    target, event, left_out, _ = TABLES[name]
    frame = pd.read_csv(folder / f"{name}.csv.gz", na_values=" ")
    return frame.drop(columns=[target, *left_out]), frame[target] == event


def fit_optbinning(rows: pd.DataFrame, y: pd.Series, metric: str, **limits: float) -> Encoder:
    def fit(column: pd.Series) -> OptimalBinning:
        kind = "numerical" if pd.api.types.is_numeric_dtype(column) else "categorical"
        return OptimalBinning(dtype=kind, **limits).fit(column.to_numpy(), y.to_numpy(int))

    fits = {name: fit(column) for name, column in rows.items()}
    return lambda new: pd.DataFrame({
        name: each.transform(new[name].to_numpy(), metric=metric, metric_missing="empirical")
        for name, each in fits.items()
    })  # fmt: skip


def fit_tree(rows: pd.DataFrame, y: pd.Series) -> Encoder:
    tree = DecisionTreeRegressor(min_samples_leaf=20, random_state=0)
    sizes = {"max_leaf_nodes": [2, 3, 4, 6, 8, 12, 16, 24, 32]}
    best = GridSearchCV(tree, sizes, cv=3).fit(rows, y).best_estimator_
    return lambda new: pd.DataFrame(best.apply(new))


def pdcat_scores(rows: pd.DataFrame, y: pd.Series) -> Encoder:
    reader = pdcat.catassoc(rows, special=[None])
    fit = reader.fit_merge(target=y.to_numpy(), max_groups=5, min_size=0.05, trend="auto", alpha=1)
    return lambda new: fit.transform(new, output="woe")


CUTTERS = {
    "pdcat": lambda rows, y: pdcat.catassoc(rows).fit_merge(target=y.to_numpy()).transform,
    "optbinning": lambda rows, y: fit_optbinning(rows, y, "indices"),
    "tree": fit_tree,
}
SCORERS = {
    "pdcat": pdcat_scores,
    "optbinning": lambda rows, y: fit_optbinning(rows, y, "woe", max_n_bins=5, min_bin_size=0.05),
}


def tau_of_cuts(fit: Callable, train: pd.DataFrame, test: pd.DataFrame, y: pd.Series) -> list:
    encode, fitted_y = fit(train, y[train.index]), y[train.index]
    seen, new = (encode(rows).iloc[:, 0].to_numpy(object) for rows in (train, test))
    shares = harness.group_shares(seen, fitted_y, new)
    return [harness.held_out_tau(shares, fitted_y, y[test.index]), len(pd.unique(seen))]


def gini(fit: Callable, train: pd.DataFrame, test: pd.DataFrame, y: pd.Series) -> float:
    encode = fit(train, y[train.index])
    model = LogisticRegression(max_iter=500).fit(encode(train).fillna(0), y[train.index])
    return 2 * roc_auc_score(y[test.index], model.decision_function(encode(test).fillna(0))) - 1


def print_cuts(tables: dict, splits: int) -> None:
    rows, ratios = [], []
    for name, (frame, y) in tables.items():
        for column in TABLES[name][-1]:
            pairs = list(harness.splits(frame[[column]], 0.5, splits))
            means = {
                tool: np.mean([tau_of_cuts(fit, *pair, y) for pair in pairs], axis=0)
                for tool, fit in CUTTERS.items()
            }
            taus = {tool: f"{tau:.4f}" for tool, (tau, _) in means.items()}
            rows.append(
                {"case": f"{name}: `{column}`", "groups": f"{means['pdcat'][1]:.1f}", **taus}
            )
            ratios.append(means.pop("pdcat")[0] / max(tau for tau, _ in means.values()))
    harness.print_table("Held-out τ of a number column", rows)
    print(f"Against the better peer: mean {np.mean(ratios):.3f}, least {min(ratios):.3f}.\n")


def print_scorecards(tables: dict, splits: int) -> None:
    rows, ratios = [], []
    for name, (frame, y) in tables.items():
        pairs = list(harness.splits(frame, 0.7, splits))
        scores = pd.DataFrame({t: [gini(f, *p, y) for p in pairs] for t, f in SCORERS.items()})
        lead = scores["pdcat"] - scores["optbinning"]
        means = scores.mean().map("{:.4f}".format)
        rows.append(
            {"table": name, **means, "difference": f"{lead.mean():+.4f} ± {lead.sem():.4f}"}
        )
        ratios.append(scores["pdcat"].mean() / scores["optbinning"].mean())
    harness.print_table("Test Gini of a scorecard", rows)
    print(f"Against optbinning: mean {np.mean(ratios):.3f}, least {min(ratios):.3f}.")


def main() -> None:
    parser = harness.command_line(__doc__, tables=True)
    harness.add_choice(parser, "--cases", TABLES)
    parser.add_argument("--splits", type=int, default=10)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    harness.print_setup("scikit-learn", "optbinning")
    tables = {name: read(arguments.tables, name) for name in arguments.cases}
    print_cuts(tables, arguments.splits)
    print_scorecards(tables, arguments.splits)


if __name__ == "__main__":
    main()
