"""By simulation: how often intervals cover the truth, and how often noise passes for signal."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

import harness
import pdcat

MEASURES = ["tau", "lam", "uc", "theils_u"]
CLEAR = np.array([[0.20, 0.06, 0.04], [0.08, 0.22, 0.05], [0.07, 0.10, 0.18]])
INDEPENDENT = np.outer(CLEAR.sum(axis=1), CLEAR.sum(axis=0))
EVEN = np.ones((3, 3))
# The population, each cell's chance of being sampled, the spread of the weights, and the rows.
SAMPLES = {
    "1,000 rows": (CLEAR, EVEN, 0, 1000),
    "100 rows": (CLEAR, EVEN, 0, 100),
    "1,000 rows, random weights": (CLEAR, EVEN, 0.7, 1000),
    "1,000 rows, classes sampled 1:3:9": (CLEAR, EVEN * [1, 3, 9], 0, 1000),
    "1,000 rows, cells sampled 1 to 8": (
        CLEAR,
        np.array([[1, 6, 2], [5, 1, 3], [2, 8, 1]]),
        0,
        1000,
    ),
    "1,000 rows, 99 levels": (CLEAR.repeat(33, axis=0) / 33, np.ones((99, 3)), 0, 1000),
    "1,000 rows, faint association": (0.1 * CLEAR + 0.9 * INDEPENDENT, EVEN, 0, 1000),
}
# Strata, the clusters in each, and the rows in a cluster.
CLUSTERED = {
    "500 customers, 5 rows each": (1, 500, 5),
    "100 villages, 30 rows each": (1, 100, 30),
    "15 strata of 2 villages, 100 rows each": (15, 2, 100),
}
ALIKE = 4  # Dirichlet's concentration: two rows of a cluster have a correlation of 1 / (1 + this)
# Cases, levels, class shares, the spread of the weights, and the rows of a case.
NOISE = {
    "60 rows, 3 levels": (60, 3, [0.5, 0.5], 0, 1),
    "2,000 rows, 20 levels, 5 classes": (2000, 20, [0.2] * 5, 0, 1),
    "3,000 rows, 600 levels, a class of 3%": (3000, 600, [0.97, 0.03], 0, 1),
    "1,000 rows, 5 levels, uneven weights": (1000, 5, [0.5, 0.5], 1, 1),
    "500 customers, 5 like rows each, `clusters=`": (500, 6, [0.7, 0.3], 0, 5),
}
UNEVEN = np.ceil(np.random.default_rng(0).lognormal(3, 1.3, 40)).astype(int)
# The sizes of the villages, and the classes.
VILLAGES = {
    "6 villages of 100 rows": (np.full(6, 100), 2),
    "12 villages of 100 rows": (np.full(12, 100), 2),
    "40 villages of lognormal size": (UNEVEN, 2),
    "the same, 5 classes": (UNEVEN, 5),
    "one village of 1,000 rows, 300 of three": (np.array([1000] + [3] * 300), 2),
    "60 villages of 50 rows": (np.full(60, 50), 2),
}


def coverage(population: np.ndarray, readers: Iterable[pdcat.CatAssoc]) -> dict:
    truth = pd.Series({name: getattr(pdcat.measures, name)(population) for name in MEASURES})
    intervals = (reader.inference("x", target="y").loc["x"] for reader in readers)
    covered = [truth.between(bounds["low"], bounds["high"]) for bounds in intervals]
    return {name: f"{share:.1%}" for name, share in pd.DataFrame(covered).mean().items()}


def rows_of(cell: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"x": cell // 3, "y": cell % 3})


def weighted_samples(
    runs: int, population: np.ndarray, chance: np.ndarray, spread: float, rows: int
) -> Iterator[pdcat.CatAssoc]:
    rng, drawn = np.random.default_rng(0), (population * chance).ravel()
    for _ in range(runs):
        cell = rng.choice(drawn.size, rows, p=drawn / drawn.sum())
        weights = rng.lognormal(0, spread, rows) / chance.ravel()[cell]
        yield rows_of(cell).catassoc(weights=weights, bins=None)


def clustered_samples(
    runs: int, strata: int, clusters: int, rows: int, *, named: bool
) -> Iterator[pdcat.CatAssoc]:
    """Each cluster has cell shares of its own, whose mean is the population's."""
    rng = np.random.default_rng(0)
    cluster = np.arange(strata * clusters).repeat(rows)
    design = {"clusters": cluster, "strata": cluster // clusters} if named else {}
    for _ in range(runs):
        counts = rng.multinomial(rows, rng.dirichlet(ALIKE * CLEAR.ravel(), strata * clusters))
        cell = np.tile(np.arange(CLEAR.size), len(counts)).repeat(counts.ravel())
        yield rows_of(cell).catassoc(**design)


def noise(
    runs: int, cases: int, levels: int, shares: list[float], spread: float, copies: int
) -> Iterator[tuple[pdcat.CatAssoc, np.ndarray]]:
    rng, case = np.random.default_rng(0), np.arange(cases).repeat(copies)
    for _ in range(runs):
        frame = pd.DataFrame(rng.integers(levels, size=(cases, 10))[case]).astype("category")
        reader = frame.catassoc(
            weights=rng.lognormal(0, spread, cases)[case] if spread else None,
            clusters=case if copies > 1 else None,
        )
        yield reader, rng.choice(len(shares), cases, p=shares)[case]


def village_noise(
    runs: int, sizes: np.ndarray, classes: int
) -> Iterator[tuple[pdcat.CatAssoc, np.ndarray]]:
    """Each village has one of four levels of every column, and class shares of its own."""
    rng, village = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
    for _ in range(runs):
        frame = pd.DataFrame(rng.integers(4, size=(len(sizes), 10))[village]).astype("category")
        shares = rng.dirichlet(np.full(classes, ALIKE / classes), len(sizes))
        yield frame.catassoc(clusters=village), rng.multinomial(1, shares[village]).argmax(axis=1)


def false_alarms(samples: Iterable[tuple[pdcat.CatAssoc, np.ndarray]]) -> dict:
    alarms = [
        {
            "`p_value` under 0.05": (reader.summary(target=y)["p_value"] < 0.05).mean(),
            "`merge` splits a column": (reader.fit_merge(target=y).summary["groups"] > 1).mean(),
            "`forward_select` picks any": bool(reader.forward_select(target=y).selected),
            "`segment` splits": len(reader.segment(target=y).rules) > 1,
        }
        for reader, y in samples
    ]
    return {name: f"{share:.1%}" for name, share in pd.DataFrame(alarms).mean().items()}


def main() -> None:
    parser = harness.command_line(__doc__)
    parser.add_argument("--samples", type=int, default=2000, help="for each row of coverage")
    parser.add_argument("--frames", type=int, default=400, help="for each row of noise")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pdcat.DataWarning)
    harness.print_setup("pandas", "numpy")
    harness.print_table(
        "Coverage of 95% intervals",
        [
            {"sample": name, **coverage(case[0], weighted_samples(arguments.samples, *case))}
            for name, case in SAMPLES.items()
        ],
    )
    harness.print_table(
        "Coverage under clusters",
        [
            {
                "sample": name,
                "design": "named" if named else "ignored",
                **coverage(CLEAR, clustered_samples(arguments.samples, *case, named=named)),
            }
            for name, case in CLUSTERED.items()
            for named in (True, False)
        ],
        labels=2,
    )
    for title, draw, cases in (
        ("Ten columns of pure noise", noise, NOISE),
        ("Ten columns that describe villages", village_noise, VILLAGES),
    ):
        harness.print_table(
            title,
            [
                {"frame": name, **false_alarms(draw(arguments.frames, *case))}
                for name, case in cases.items()
            ],
        )


if __name__ == "__main__":
    main()
