"""Measures of many columns at once: summaries and rankings."""
