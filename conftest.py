"""Settings and fixtures that the tests and the doctests share."""

import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

import pdcat  # noqa: F401  (registers the accessor)
from tests.engines import ENGINES

plt.switch_backend("agg")
settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(autouse=True)
def _no_progress_bars(monkeypatch):
    """What a test prints must not depend on the machine's speed."""
    monkeypatch.setattr("pdcat._progress.PATIENCE_SECONDS", 1e6)


@pytest.fixture(scope="session", params=ENGINES, ids=lambda engine: engine.dialect)
def engine(request):
    """Each SQL engine in turn: ``engine.run(expression, frame)`` gives a value for each row."""
    engine = request.param()
    yield engine
    engine.connection.close()
