"""By simulation: how often intervals cover the truth, and how often noise passes for signal."""

import warnings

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
# Rows, levels, class shares, and the spread of the weights.
NOISE = {
    "60 rows, 3 levels": (60, 3, [0.5, 0.5], 0),
    "2,000 rows, 20 levels, 5 classes": (2000, 20, [0.2] * 5, 0),
    "3,000 rows, 600 levels, a class of 3%": (3000, 600, [0.97, 0.03], 0),
    "1,000 rows, 5 levels, uneven weights": (1000, 5, [0.5, 0.5], 1),
}


def coverage(
    runs: int, population: np.ndarray, chance: np.ndarray, spread: float, rows: int
) -> dict:
    rng, covered = np.random.default_rng(0), []
    truth = pd.Series({name: getattr(pdcat.measures, name)(population) for name in MEASURES})
    drawn = (population * chance).ravel()
    for _ in range(runs):
        cell = rng.choice(drawn.size, rows, p=drawn / drawn.sum())
        weights = rng.lognormal(0, spread, rows) / chance.ravel()[cell]
        reader = pd.DataFrame({"x": cell // 3}).catassoc(weights=weights, bins=None)
        bounds = reader.inference(target=cell % 3).loc["x"]
        covered.append(truth.between(bounds["low"], bounds["high"]))
    return {name: f"{share:.1%}" for name, share in pd.DataFrame(covered).mean().items()}


def false_alarms(runs: int, rows: int, levels: int, shares: list[float], spread: float) -> dict:
    rng, alarms = np.random.default_rng(0), []
    for _ in range(runs):
        weights = rng.lognormal(0, spread, rows) if spread else None
        reader = pd.DataFrame(rng.integers(levels, size=(rows, 10))).catassoc(
            weights=weights, bins=None
        )
        y = rng.choice(len(shares), rows, p=shares)
        splits = reader.fit_merge(target=y).summary["groups"] > 1
        alarms.append([splits.mean(), bool(reader.forward_select(target=y).selected)])
    split, picked = np.mean(alarms, axis=0)
    return {
        "`merge` splits a column": f"{split:.1%}",
        "`forward_select` picks any": f"{picked:.1%}",
    }


def main() -> None:
    parser = harness.command_line(__doc__)
    parser.add_argument("--samples", type=int, default=2000, help="for each row of coverage")
    parser.add_argument("--frames", type=int, default=400, help="for each row of noise")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pdcat.DataWarning)
    harness.print_setup("pandas", "numpy")
    harness.print_table(
        "Coverage of 95% intervals",
        [{"sample": name, **coverage(arguments.samples, *case)} for name, case in SAMPLES.items()],
    )
    harness.print_table(
        "Ten columns of pure noise",
        [{"frame": name, **false_alarms(arguments.frames, *case)} for name, case in NOISE.items()],
    )


if __name__ == "__main__":
    main()
