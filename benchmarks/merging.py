"""Compare the default merge with five other tools at their defaults, on held-out rows.

Each tool groups the levels of one text column, with missing as a level, on half of the rows.
The groups' class shares are counted there and scored on the other half; a level that the tool
leaves without a group is predicted by the overall shares. Figures are means over three splits.
"""

import os
import signal
import sys
import sysconfig
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import harness
import pdcat
from harness import duration, times

TIME_LIMIT = 20  # seconds for one fit
SIGNAL = 0.004  # below this τ, a ratio of two scores is mostly noise
MISSING = "(missing)"
TABLES = {
    "amazon_access": ("ACTION", ["RESOURCE", "MGR_ID", "ROLE_DEPTNAME", "ROLE_TITLE"]),
    "diabetes130": (
        "readmitted",
        ["diag_1", "diag_2", "medical_specialty", "discharge_disposition_id"],
    ),
    "adult": ("income", ["occupation", "native_country"]),
    "gss_cat": ("partyid", ["denom", "relig"]),
    "income_survey": ("OCCUPATION", ["INCOME"]),
    "bank_marketing": ("y", ["month"]),
    "mushroom": ("class", ["odor"]),
    "german_credit": ("class", ["purpose"]),
}
CASES = {
    feature: (table, target) for table, (target, features) in TABLES.items() for feature in features
}

# A tool is fitted to the columns "x" (text) and "y" (class numbers). Peers are imported on use,
# so that only the chosen ones need be installed.
Grouper = Callable[[pd.DataFrame], ArrayLike]
Tool = Callable[[pd.DataFrame], Grouper]


def fit_pdcat(train: pd.DataFrame) -> Grouper:
    grouping = pdcat.catassoc(train).fit_merge("x", target="y")
    return lambda rows: grouping.transform(rows)["x"]


def fit_optbinning(train: pd.DataFrame) -> Grouper:
    from optbinning import MulticlassOptimalBinning, OptimalBinning

    def values(rows: pd.DataFrame) -> np.ndarray:
        x = rows["x"].mask(rows["x"] == MISSING)  # it keeps a bin for real missing values
        return (x if place is None else x.map(place)).to_numpy()

    if train["y"].nunique() == 2:
        binning, place = OptimalBinning(dtype="categorical"), None
    else:  # its multiclass mode takes only numbers, so it gets the levels in a telling order
        binning = MulticlassOptimalBinning()
        place = first_correspondence_axis(train.value_counts().unstack("y", fill_value=0))
    binning.fit(values(train), train["y"])

    def groups(rows: pd.DataFrame) -> ArrayLike:
        bins = binning.transform(values(rows), metric="indices", metric_missing=-1)
        return np.where(rows["x"].isin(train["x"]), bins, np.nan)

    return groups


def first_correspondence_axis(counts: pd.DataFrame) -> pd.Series:
    shares = counts.to_numpy() / counts.to_numpy().sum()
    expected = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    axes = np.linalg.svd((shares - expected) / np.sqrt(expected), full_matrices=False).U
    return pd.Series(axes[:, 0] / np.sqrt(shares.sum(axis=1)), counts.index)


def fit_autocarver(train: pd.DataFrame) -> Grouper:
    from AutoCarver import BinaryCarver, Features, MulticlassCarver

    kind = BinaryCarver if train["y"].nunique() == 2 else MulticlassCarver
    carver = kind(Features(categoricals=["x"])).fit(train[["x"]], train["y"])

    def groups(rows: pd.DataFrame) -> ArrayLike:
        if len(carver.features) == 0:  # it drops a column in which it finds no groups
            return np.zeros(len(rows))
        seen = rows.loc[rows["x"].isin(train["x"]), ["x"]]  # it may refuse unseen levels
        return carver.transform(seen)["x"].reindex(rows.index)

    return groups


def fit_chaid(train: pd.DataFrame) -> Grouper:
    from CHAID import Tree

    tree = Tree.from_pandas_df(train, {"x": "nominal"}, "y", max_depth=1)
    group_of = {level: node.node_id for node in tree for level in node.choices}
    return lambda rows: rows["x"].map(group_of if group_of else lambda _: 0)


def fit_khiops(train: pd.DataFrame) -> Grouper:
    from khiops.sklearn import KhiopsEncoder

    # By default it drops a column that it leaves in one group.
    encoder = KhiopsEncoder(informative_features_only=False).fit(train[["x"]], train["y"])
    return lambda rows: np.asarray(encoder.transform(rows[["x"]]))[:, 0]


class ClassShares(TargetEncoder):
    """A level's own class shares, without the cross-fitting that would scatter its rows."""

    def fit_transform(self, X: pd.DataFrame, y: pd.Series) -> np.ndarray:
        return self.fit(X, y).transform(X)


def fit_tree(train: pd.DataFrame) -> Grouper:
    """A tree on the levels' class shares, pruned by cross-validation."""

    # "neg_brier_score" would choose alike, but refuses a fold that lacks a rare class.
    def tau_in_fold(model: Pipeline, rows: pd.DataFrame, y: pd.Series) -> float:
        predicted = pd.DataFrame(model.predict_proba(rows), columns=model.classes_)
        return harness.held_out_tau(predicted, train["y"], y)

    search = GridSearchCV(
        make_pipeline(ClassShares(smooth=0.0), DecisionTreeClassifier(random_state=0)),
        {"decisiontreeclassifier__ccp_alpha": [1, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5]},
        scoring=tau_in_fold,
        cv=3,
        error_score="raise",
    )
    shares, tree = search.fit(train[["x"]], train["y"]).best_estimator_
    return lambda rows: tree.apply(shares.transform(rows[["x"]]))


PEERS = {
    "optbinning": fit_optbinning,
    "AutoCarver": fit_autocarver,
    "CHAID": fit_chaid,
    "khiops": fit_khiops,
    "tree": fit_tree,
}


class Outcome(NamedTuple):
    tau: float = np.nan
    groups: float = np.nan
    seconds: float = np.nan
    failure: str = ""


class OutOfTime(BaseException):
    """Not an Exception, which a peer might catch and carry on."""


@contextmanager
def time_limit(seconds: int) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def score(fit: Tool, train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, int, float]:
    with time_limit(TIME_LIMIT):
        grouper, seconds = harness.timed(fit, train)
    seen, new = (np.asarray(grouper(rows[["x"]]), dtype=object) for rows in (train, test))
    predicted = harness.group_shares(seen, train["y"], new)
    groups = pd.Series(seen).nunique()
    return harness.held_out_tau(predicted, train["y"], test["y"]), groups, seconds


def attempt(name: str, fit: Tool, frame: pd.DataFrame) -> Outcome:
    """The means over the splits. The first split that fails or runs out of time ends the case."""
    try:
        return Outcome(*np.mean([score(fit, *pair) for pair in harness.splits(frame, 0.5)], axis=0))
    except OutOfTime:
        return Outcome(seconds=np.inf, failure=f"over {TIME_LIMIT} s")
    except Exception as error:
        print(f"{name} failed: {error!r}")
        return Outcome(failure="failed")


def warm_up(fit: Tool) -> None:
    """Keep imports and first-call costs out of the times."""
    frame = pd.DataFrame({"x": list("aaabbbccc") * 50, "y": [0, 0, 1, 0, 1, 1, 1, 1, 0] * 50})
    with suppress(Exception):  # a real case will report it
        fit(frame)


def read_case(tables: Path, feature: str) -> pd.DataFrame:
    table, target = CASES[feature]
    frame = harness.read_table(tables, table, target)
    return pd.DataFrame(
        {"x": frame[feature].fillna(MISSING), "y": frame[target].factorize(sort=True)[0]}
    ).astype({"x": object})


def compare(tables: Path, features: list[str], tools: dict[str, Tool]) -> pd.DataFrame:
    """A row for each case, and a column for each (field of an outcome, tool)."""
    for fit in tools.values():
        warm_up(fit)
    outcomes = {}
    for feature in features:
        frame = read_case(tables, feature)
        case = f"{CASES[feature][0]}: `{feature}` ({frame['x'].nunique():,} levels)"
        print(case, flush=True)
        outcomes[case] = {
            (field, name): value
            for name, fit in tools.items()
            for field, value in attempt(name, fit, frame)._asdict().items()
        }
    return pd.DataFrame.from_dict(outcomes, orient="index")


def print_field(title: str, results: pd.DataFrame, field: str, show: Callable) -> None:
    cells = results[field].map(show).where(results["failure"] == "", results["failure"])
    harness.print_table(title, ({"case": case, **row} for case, row in cells.iterrows()))


def print_verdict(results: pd.DataFrame) -> None:
    ours, peers = results["tau", "pdcat"], results["tau"].drop(columns="pdcat")
    best = peers.max(axis=1)
    ratios = (ours / best)[best > SIGNAL]
    lowest = " and ".join(f"{ratio:.3f} on {case}" for case, ratio in ratios.nsmallest(2).items())
    print(
        f"Where the best peer's τ exceeds {SIGNAL} ({len(ratios)} of {len(results)} cases), "
        f"pdcat has {ratios.mean():.3f} times that τ on average; the lowest are {lowest}. "
        f"Its median number of groups is {results['groups', 'pdcat'].median():.1f}.\n"
    )
    if "optbinning" in peers:
        # A fit that ran out of time counts as the slowest; a case with a failure is left out.
        seconds = results["seconds"][["pdcat", "optbinning"]].dropna()
        our_median, their_median = seconds.median()
        print(
            f"The median fit over {len(seconds)} cases takes {duration(our_median)} in pdcat and "
            f"{duration(their_median)} in optbinning: {times(their_median / our_median)} as long.\n"
        )
    best, ours = best.round(4), ours.round(4)
    wins = [
        {
            "case": case,
            "best peer": peers.loc[case].idxmax(),
            "its τ": f"{best[case]:.4f}",
            "pdcat's τ": f"{ours[case]:.4f}",
            "difference": f"{best[case] - ours[case]:.4f}",
        }
        for case in results.index[best > ours]
    ]
    if wins:
        harness.print_table("Where a peer wins", wins, labels=2)
    else:
        print("No peer has a higher τ in any case, to four decimals.")


def main() -> None:
    parser = harness.command_line(__doc__, tables=True)
    harness.add_choice(parser, "--peers", PEERS)
    harness.add_choice(parser, "--cases", CASES)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    # khiops looks for its programs on the PATH, and on one column gains nothing by starting MPI.
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")
    os.environ.setdefault("KHIOPS_PROC_NUMBER", "1")
    harness.print_setup("scikit-learn", *(peer for peer in args.peers if peer != "tree"))
    tools = {"pdcat": fit_pdcat} | {peer: PEERS[peer] for peer in args.peers}
    with redirect_stdout(sys.stderr):  # progress, and whatever the peers print, is not Markdown
        results = compare(args.tables, args.cases, tools)
    print_field("Held-out τ", results, "tau", "{:.4f}".format)
    print_field("Groups", results, "groups", "{:.1f}".format)
    print_field("Fit time", results, "seconds", duration)
    print_verdict(results)


if __name__ == "__main__":
    main()
