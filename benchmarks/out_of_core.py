"""Run pdcat through Dask on a Parquet set several times larger than the workers' memory.

Each job gets a new cluster on this machine, so that the peak memory is that job's own. Linux only.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.utils import parse_bytes
from distributed import Client, LocalCluster

import harness
import pdcat.dask
from harness import duration, figure, size, times

PARTITION_ROWS = 500_000
LEVELS = [12, 50, 5, 200, 8, 3, 1_000, 30]
TEXT = ["x1", "x3", "x5", "x7"]
JOBS = {
    "tau": lambda data: pdcat.catassoc(data).tau(target="y"),
    "summary": lambda data: pdcat.catassoc(data).summary(target="y"),
    "fit_merge": lambda data: pdcat.catassoc(data).fit_merge(target="y"),
    "forward_select": lambda data: pdcat.catassoc(data).forward_select(
        target="y", max_features=3, progress=False
    ),
}


def made_up_partition(rows: int, seed: int) -> pd.DataFrame:
    frame = harness.made_up_frame(rows, LEVELS, seed).astype(dict.fromkeys(TEXT, "string[pyarrow]"))
    noise = np.random.default_rng([2, seed]).normal(size=rows)
    return frame.assign(amount=np.exp(noise + frame["y"].cat.codes / 2).round(2))


def parquet_set(folder: Path, rows: int) -> Path:
    """The path of the set with so many rows, which is written unless it is there."""
    path = folder / f"{rows}-rows"
    if not path.exists():
        unfinished = path.with_suffix(".unfinished")  # an interrupted run leaves no short set
        unfinished.mkdir(parents=True, exist_ok=True)
        for number, start in enumerate(range(0, rows, PARTITION_ROWS)):
            partition = made_up_partition(min(PARTITION_ROWS, rows - start), number)
            partition.to_parquet(unfinished / f"part-{number:05}.parquet", index=False)
        unfinished.rename(path)
    return path


def print_data(path: Path, rows: int, workers: int, memory_limit: int) -> None:
    files = sorted(path.glob("*.parquet"))
    first = pd.read_parquet(files[0])
    in_memory = first.memory_usage(deep=True).sum() * rows / len(first)
    print(
        f"{rows:,} rows of {first.shape[1]} columns in {len(files)} Parquet files: "
        f"{size(sum(file.stat().st_size for file in files))} on disk and {size(in_memory)} in "
        f"pandas. That is {times(in_memory / (workers * memory_limit))} the memory of all "
        f"{workers} workers, which have one thread and {size(memory_limit)} each.\n"
    )


def peak_resident_bytes() -> int:
    """The kernel's high-water mark: sampling misses spikes, and ru_maxrss inherits the parent's."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", status)[1])


def run(job: Callable, path: Path, workers: int, memory_limit: int) -> tuple[float, list[int], int]:
    """The seconds, each worker's peak bytes, and how many of the workers were replaced."""
    cluster = LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        # Dask serves its health routes even without a dashboard, by default on port 8787.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        processes=True,
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=memory_limit,
    )
    with cluster, Client(cluster) as client:
        original = set(client.run(os.getpid).values())
        _, seconds = harness.timed(job, dd.read_parquet(path))
        client.wait_for_workers(workers)
        replaced = original - set(client.run(os.getpid).values())
        return seconds, sorted(client.run(peak_resident_bytes).values()), len(replaced)


def main() -> None:
    parser = harness.command_line(__doc__)
    parser.add_argument("folder", type=Path, help="where the Parquet set is kept")
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory-limit", type=parse_bytes, default="1GB", help="of each worker")
    harness.add_choice(parser, "--jobs", JOBS)
    args = parser.parse_args()
    path = parquet_set(args.folder, args.rows)

    def row(job: str) -> dict[str, object]:
        seconds, peaks, replaced = run(JOBS[job], path, args.workers, args.memory_limit)
        return {
            "job": f"`{job}`",
            "time": duration(seconds),
            "million rows a second": figure(args.rows / seconds / 1e6),
            "peak memory of each worker": ", ".join(map(size, peaks)),
            "workers restarted": f"{replaced}, whose earlier peak is lost" if replaced else "none",
        }

    harness.print_setup("dask", "distributed", "pyarrow")
    print_data(path, args.rows, args.workers, args.memory_limit)
    harness.print_table("Out of core", map(row, args.jobs))


if __name__ == "__main__":
    main()
