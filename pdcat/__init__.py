"""Measure, merge, select and plot categorical data. Importing it registers ``df.catassoc``."""

import importlib
from types import ModuleType

from pdcat import measures
from pdcat._accessor.catassoc import CatAssoc, catassoc
from pdcat._errors import DataWarning
from pdcat._levels.amount import amount
from pdcat._levels.joint import joint
from pdcat._report.page import Report
from pdcat._results.effects import Effects
from pdcat._results.grouping import Grouping
from pdcat._results.io import load
from pdcat._results.segmentation import Segmentation
from pdcat._results.selection import Selection

__version__ = "0.1.0"
__all__ = [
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


def __getattr__(name: str) -> ModuleType:
    # These bring heavy or optional packages, so they load on first use.
    if name in {"plot", "sklearn", "dask"}:
        return importlib.import_module(f"pdcat.{name}")
    raise AttributeError(f"module 'pdcat' has no attribute {name!r}")
