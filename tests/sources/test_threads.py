import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from pdcat import _threads
from tests.tools import survey


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4), raising=False)


def stays_in_its_thread(rows=10**6):
    used = _threads.in_threads(lambda _: threading.get_ident(), range(8), rows)
    return set(used) == {threading.get_ident()}


def test_threads_are_for_large_tables_within_the_limits(monkeypatch):
    assert not stays_in_its_thread()
    assert stays_in_its_thread(rows=1000)
    with ThreadPoolExecutor(1) as worker:
        assert worker.submit(stays_in_its_thread).result()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert stays_in_its_thread()


def test_threads_change_no_result(monkeypatch):
    df = survey().astype("string[pyarrow]")
    df.loc[::7, "job"] = None
    alone = df.astype(object).catassoc.summary(target="y")
    monkeypatch.setattr(_threads, "LEAST_ROWS", 1)
    pd.testing.assert_frame_equal(df.catassoc.summary(target="y"), alone)
