"""Made-up data, and the measures written out the slow and obvious way."""

import tracemalloc
from math import log2, sqrt

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pdcat._sources.opening import as_dataset, open_source
from pdcat._sources.request import Needs, Options

ASSOCIATIONS = ["tau", "lam", "uc", "theils_u", "mutual_info", "cramers_v"]
MEASURES = [*ASSOCIATIONS, "gini_reliability"]


def slow_measures(table):
    p = np.asarray(table, float)
    p = p[p.any(axis=1)][:, p.any(axis=0)] / p.sum()
    px, py = p.sum(axis=1), p.sum(axis=0)
    cells = [(i, j) for i in range(len(px)) for j in range(len(py))]
    bits = sum(p[i, j] * log2(p[i, j] / px[i] / py[j]) for i, j in cells if p[i, j])
    contingency = sum((p[i, j] - px[i] * py[j]) ** 2 / (px[i] * py[j]) for i, j in cells)
    omega = sum(p[i, j] ** 2 / px[i] for i, j in cells)
    return {
        "tau": (omega - py @ py) / (1 - py @ py),
        "lam": (sum(map(max, p)) - max(py)) / (1 - max(py)),
        "uc": bits / -sum(v * log2(v) for v in px),
        "theils_u": bits / -sum(v * log2(v) for v in py),
        "mutual_info": bits,
        "cramers_v": sqrt(contingency / (min(p.shape) - 1)),
        "gini_reliability": 1 - sum(p[i, j] ** 2 / py[j] for i, j in cells),
    }


def count_tables(most_levels=6, most_classes=4, least_levels=2):
    """Tables with no empty level or class."""
    shapes = st.tuples(st.integers(least_levels, most_levels), st.integers(2, most_classes))
    tables = arrays(int, shapes, elements=st.integers(0, 12), fill=st.nothing())
    return tables.filter(lambda t: t.any(axis=0).all() and t.any(axis=1).all())


def as_cells(table, ordered=False):
    """A table as a frame of x, y and their frequency n."""
    x, y = np.indices(np.shape(table)).reshape(2, -1)
    return pd.DataFrame({"x": pd.Categorical(x, ordered=ordered), "y": y, "n": np.ravel(table)})


def as_rows(table, ordered=False):
    cells = as_cells(table, ordered)
    return cells.loc[cells.index.repeat(cells["n"]), ["x", "y"]].reset_index(drop=True)


def survey(rows=3000, seed=0):
    """`job` has three true groups and `age` a trend; `noise` tells nothing of `y`."""
    rng = np.random.default_rng(seed)
    job, age = rng.integers(0, 12, rows), rng.uniform(18, 80, rows)
    odds = np.exp(1.5 * (job % 3 - 1) + (age - 49) / 20)
    return pd.DataFrame({
        "job": [f"job {j:02}" for j in job],
        "age": age,
        "noise": rng.choice(list("abcde"), rows),
        "y": np.where(rng.random(rows) < odds / (1 + odds), "yes", "no"),
    })  # fmt: skip


def noise(rows, levels, seed, columns=1, shares=(0.5, 0.5)):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(0, levels, (rows, columns))).add_prefix("x")
    return frame.astype("category").assign(y=rng.choice(len(shares), rows, p=shares))


def partition(grouping, feature="x"):
    """The groups as a set of sets of levels."""
    return {frozenset(levels) for levels in grouping.table(feature)["levels"]}


def brier_tau(shares, y, prior):
    truth = y.to_numpy()[:, None] == shares.columns.to_numpy()
    baseline = ((prior[shares.columns].to_numpy() - truth) ** 2).sum()
    return 1 - ((shares.to_numpy() - truth) ** 2).sum() / baseline


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def opened(data, features, target, conditioning=(), *, evidence=False, fine_bins=False, **options):
    """The source behind a call."""
    needs = Needs(evidence=evidence, fine_bins=fine_bins)
    return open_source(as_dataset(data), features, target, Options(**options), conditioning, needs)
