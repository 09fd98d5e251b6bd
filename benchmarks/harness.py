"""What the benchmarks share: the tables, the splits, the score, the clock and the report."""

import argparse
import os
import platform
import time
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

SPLITS = 3


def command_line(description: str, *, tables: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if tables:
        parser.add_argument("tables", type=_folder, help="the folder of public tables")
    return parser


def add_choice(parser: argparse.ArgumentParser, flag: str, names: Iterable[str]) -> None:
    """Add an option that picks some of `names`; all of them by default."""
    names = list(names)
    listing = f"any of {', '.join(names)}; all by default"
    parser.add_argument(flag, nargs="+", choices=names, default=names, metavar="NAME", help=listing)


def _folder(path: str) -> Path:
    if not Path(path).is_dir():
        raise argparse.ArgumentTypeError(f"{path} is not a folder")
    return Path(path)


def read_table(folder: Path, name: str, target: str) -> pd.DataFrame:
    """The labelled rows of a public table, with integer codes as text so that none is binned."""
    frame = pd.read_csv(folder / f"{name}.csv.gz", low_memory=False)
    codes = frame.columns if name == "amazon_access" else frame.filter(regex="_id$").columns
    return frame.astype(dict.fromkeys(codes, str)).dropna(subset=target)


def categorical(codes: np.ndarray, levels: int) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, [f"level {code}" for code in range(levels)])


def made_up_frame(rows: int, levels: list[int], seed: int = 0) -> pd.DataFrame:
    """Category columns x0, x1, ... with these numbers of levels, and a target y of three classes.

    The first five columns move the target, each less than the one before; the rest are noise.
    The seed draws the rows alone, so frames of different seeds are samples of one population.
    """
    population, sample = np.random.default_rng(0), np.random.default_rng([1, seed])
    columns, propensity = {}, sample.logistic(size=rows)
    for position, count in enumerate(levels):
        codes = sample.integers(count, size=rows)
        columns[f"x{position}"] = categorical(codes, count)
        if position < 5:
            propensity += population.normal(scale=0.8**position, size=count)[codes]
    return pd.DataFrame(columns | {"y": categorical(np.digitize(propensity, [-1, 1]), 3)})


def splits(
    frame: pd.DataFrame, train_share: float, count: int = SPLITS
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Random (train, test) pairs. RandomState draws the same ones under every NumPy version."""
    cut = int(train_share * len(frame))
    for seed in range(count):
        shuffled = frame.iloc[np.random.RandomState(seed).permutation(len(frame))]
        yield shuffled.iloc[:cut], shuffled.iloc[cut:]


def group_shares(seen: np.ndarray, train_y: pd.Series, new: np.ndarray) -> pd.DataFrame:
    """For each new row, the class shares of its group among the training rows."""
    counts, prior = pd.crosstab(seen, train_y.to_numpy()), train_y.value_counts(normalize=True)
    # One more row in each group, at the overall shares, keeps tiny groups from certainty.
    return (counts + prior).div(counts.sum(axis=1) + 1, axis=0).reindex(new).fillna(prior)


def held_out_tau(predicted: pd.DataFrame, train_y: pd.Series, test_y: pd.Series) -> float:
    """The share of the training prior's Brier score that `predicted` (rows × classes) removes.

    For class shares scored on the rows they were counted from, it is Goodman and Kruskal's τ.
    """
    classes = pd.Index(pd.concat([train_y, test_y]).unique())
    truth = np.eye(len(classes))[classes.get_indexer(test_y)]
    prior = train_y.value_counts(normalize=True).reindex(classes, fill_value=0).to_numpy()
    shares = predicted.reindex(columns=classes, fill_value=0).to_numpy(float)
    return 1 - np.square(shares - truth).sum() / np.square(prior - truth).sum()


def timed(work: Callable, *arguments: object) -> tuple[object, float]:
    """The result of one run, and its seconds."""
    start = time.perf_counter()
    result = work(*arguments)
    return result, time.perf_counter() - start


def best_seconds(work: Callable[[], object], runs: int = 5, budget: float = 3) -> float:
    """The fastest of `runs` runs, or of those that start within `budget` seconds."""
    times: list[float] = []
    while len(times) < runs and sum(times) < budget:
        times.append(timed(work)[1])
    return min(times)


def figure(value: float) -> str:
    """Three significant digits, or a whole number from 100 up."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


def size(n_bytes: float) -> str:
    return f"{figure(n_bytes / 1e9)} GB" if n_bytes >= 1e9 else f"{figure(n_bytes / 1e6)} MB"


def times(ratio: float) -> str:
    return f"{figure(ratio)}×"


def print_table(title: str, rows: Iterable[dict[str, object]], *, labels: int = 1) -> None:
    """Print Markdown, each row as it comes. Columns past the first `labels` align right."""
    print(f"### {title}\n")
    for position, row in enumerate(rows):
        if position == 0:
            _print_row(row.keys())
            _print_row(["---"] * labels + ["--:"] * (len(row) - labels))
        _print_row(row.values())
    print()


def _print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_setup(*packages: str) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    versions = ", ".join(
        f"{name} {version(name)}" for name in dict.fromkeys(["pdcat", "pandas", "numpy", *packages])
    )
    print(
        f"Measured on {_processor()}, {os.cpu_count()} logical cores, "
        f"{size(memory)} of memory, {platform.system()}; "
        f"Python {platform.python_version()}, {versions}.\n"
    )


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")  # platform.processor() names no model on Linux
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
