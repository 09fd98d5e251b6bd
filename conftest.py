"""Settings that the tests and the doctests share."""

import matplotlib.pyplot as plt
import pytest
from hypothesis import settings

plt.switch_backend("agg")
settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")
