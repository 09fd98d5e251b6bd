"""Measure, merge, select and plot categorical data. Importing it registers ``df.catassoc``."""

from pdcat import measures
from pdcat._accessor.catassoc import CatAssoc, catassoc
from pdcat._errors import DataWarning
from pdcat._formats.page import Report
from pdcat._levels.amount import amount
from pdcat._levels.joint import joint
from pdcat._results.banner import Banner
from pdcat._results.effects import Effects
from pdcat._results.grouping import Grouping
from pdcat._results.saving import load
from pdcat._results.segmentation import Segmentation
from pdcat._results.selection import Selection

__version__ = "0.1.0"
__all__ = [
    "Banner",
    "CatAssoc",
    "DataWarning",
    "Effects",
    "Grouping",
    "Report",
    "Segmentation",
    "Selection",
    "amount",
    "catassoc",
    "joint",
    "load",
    "measures",
]
# These modules load on first use, since each brings a heavy or optional package.
_LAZY = {"plot": "seaborn", "sklearn": "sklearn", "dask": "dask"}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name in _LAZY:
        return import_module(f"pdcat.{name}")
    raise AttributeError(f"module 'pdcat' has no attribute {name!r}")


def __dir__() -> list[str]:
    from importlib.util import find_spec

    return [*__all__, *(name for name, package in _LAZY.items() if find_spec(package))]
