"""Measure, merge, select and plot categorical data."""

from pdcat._errors import DataWarning

__version__ = "0.1.0"
__all__ = ["DataWarning"]
