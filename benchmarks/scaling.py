"""Time and peak memory at ten times the rows, the columns and the levels, and at extreme sizes.

Peak memory is what a call allocates beyond its input, as tracemalloc sees it.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse

import harness
import pdcat
from harness import duration, made_up_frame, size, times

COLUMNS, LEVELS = 10, 20
JOBS = {
    "`tau`": lambda frame: frame.catassoc.tau(target="y"),
    "`tau`, all pairs": lambda frame: frame.catassoc.tau(),
    "`fit_merge`": lambda frame: frame.catassoc.fit_merge(target="y"),
    "`forward_select`, 5 columns": lambda frame: frame.catassoc.forward_select(
        target="y", max_features=5, progress=False
    ),
}


def measure(work: Callable[[], object]) -> tuple[float, int]:
    """Seconds and peak bytes, from separate runs because tracing slows allocation."""
    seconds = harness.best_seconds(work)
    tracemalloc.start()
    try:
        work()
        return seconds, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def code_bytes(frame: pd.DataFrame) -> int:
    return sum(column.array.codes.nbytes for _, column in frame.items())


def growth(rows: int) -> Iterator[dict[str, str]]:
    shapes = {
        "base": (rows, [LEVELS] * COLUMNS),
        "10× rows": (10 * rows, [LEVELS] * COLUMNS),
        "10× columns": (rows, [LEVELS] * 10 * COLUMNS),
        "10× levels": (rows, [10 * LEVELS] * COLUMNS),
    }
    frames = {shape: made_up_frame(*arguments) for shape, arguments in shapes.items()}
    for job, work in JOBS.items():
        seconds = {}
        for shape, frame in frames.items():
            seconds[shape], peak = measure(partial(work, frame))
            yield {
                "job": job,
                "frame": shape,
                "time": duration(seconds[shape]),
                "time / base": times(seconds[shape] / seconds["base"]),
                "peak memory": size(peak),
                "codes": size(code_bytes(frame)),
                "peak / codes": times(peak / code_bytes(frame)),
            }


def made_up_words(documents: int, words: int) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Documents of 100 words drawn by Zipf's law, and a label that 200 of the words sway."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(1, words + 1)
    drawn = rng.choice(words, documents * 100, p=frequency / frequency.sum())
    cells = np.repeat(np.arange(documents), 100), drawn
    matrix = scipy.sparse.csr_array((np.ones(len(drawn), bool), cells), (documents, words))
    effects = np.zeros(words)
    effects[rng.choice(2_000, 200, replace=False)] = rng.normal(scale=2, size=200)
    propensity = matrix @ effects + rng.logistic(size=documents)
    return matrix, propensity > np.median(propensity)


def extremes(rows: int) -> Iterator[dict[str, str]]:
    def row(job: str, input_bytes: int, work: Callable[[], object]) -> dict[str, str]:
        seconds, peak = measure(work)
        return {
            "job": job,
            "time": duration(seconds),
            "peak memory": size(peak),
            "codes or matrix": size(input_bytes),
        }

    # With few rows, the time shows the cost of each pair rather than that of counting.
    wide = made_up_frame(rows // 100, [LEVELS] * 199)
    job = f"`tau`, all pairs of 200 columns, {len(wide):,} rows"
    yield row(job, code_bytes(wide), wide.catassoc.tau)

    frame = made_up_frame(rows, [2, 3, 5, 8, 12, 20, 50, 100, 7, 4] * 3)
    frame["y"] = frame["y"].cat.codes.eq(0).astype("category")
    job = f"`fit_effects`, 30 columns, {rows:,} rows, 2 classes"
    yield row(job, code_bytes(frame), partial(frame.catassoc.fit_effects, target="y"))

    fine = made_up_frame(rows, [100_000])
    fine["binary"] = fine["y"].cat.codes.eq(0).astype("category")
    shape = f"{fine['x0'].nunique():,} levels, {rows:,} rows"
    for target, classes in {"binary": 2, "y": 3}.items():
        frame = fine[["x0", target]]
        for call, groups in {"`fit_merge`": None, "`fit_merge(groups=10)`": 10}.items():
            work = partial(frame.catassoc.fit_merge, target=target, groups=groups)
            yield row(f"{call}, {shape}, {classes} classes", code_bytes(frame), work)

    matrix, label = made_up_words(rows // 20, 100_000)
    yield row(
        f'`rank(by="cmim", top=60)`, 100,000 sparse words, {len(label):,} documents',
        matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes,
        lambda: pdcat.catassoc(matrix).rank(target=label, by="cmim", top=60),
    )


def main() -> None:
    parser = harness.command_line(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the base frame")
    rows = parser.parse_args().rows
    harness.print_setup("scipy")
    title = f"Growth from {rows:,} rows of {COLUMNS} columns with {LEVELS} levels each"
    harness.print_table(title, growth(rows), labels=2)
    harness.print_table("Extreme sizes", extremes(rows))


if __name__ == "__main__":
    main()
