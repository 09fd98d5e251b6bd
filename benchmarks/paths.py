"""Run pdcat on ever more rows of Parquet, and show that time is linear and memory flat.

A set of ten million rows, that of out_of_core.py, is listed as many times as each size takes. So
the files come from the system's cache, and the time is that of decoding and counting, not of a
disk. Each run has a new process, whose peak memory is that run's own. Linux only.
"""

import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pyarrow as pa

import harness
from harness import duration, figure, size
from out_of_core import JOBS, PARTITION_ROWS, parquet_set, peak_resident_bytes

SET_ROWS = 10_000_000


def run(job: str, files: list[Path], threads: int) -> tuple[float, int]:
    """The seconds and the peak bytes."""
    pa.set_cpu_count(threads)
    return harness.timed(JOBS[job], files)[1], peak_resident_bytes()


def main() -> None:
    parser = harness.command_line(__doc__)
    parser.add_argument("folder", type=Path, help="where the Parquet set is kept")
    parser.add_argument("--rows", type=int, nargs="+", default=[10**7, 10**8, 10**9])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=["tau"])
    args = parser.parse_args()
    files = sorted(parquet_set(args.folder, SET_ROWS).glob("*.parquet"))

    def row(job: str, rows: int) -> dict[str, object]:
        listed = list(itertools.islice(itertools.cycle(files), max(rows // PARTITION_ROWS, 1)))
        rows = len(listed) * PARTITION_ROWS
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, peak = process.submit(run, job, listed, args.threads).result()
        return {
            "job": f"`{job}`",
            "rows": f"{rows:,}",
            "time": duration(seconds),
            "million rows a second": figure(rows / seconds / 1e6),
            "peak memory": size(peak),
        }

    harness.print_setup("pyarrow")
    cases = itertools.product(args.jobs, args.rows)
    harness.print_table(f"Parquet paths, {args.threads} threads", itertools.starmap(row, cases))


if __name__ == "__main__":
    main()
