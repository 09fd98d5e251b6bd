"""Measures of many columns at once: summaries, rankings, cross-tables, pairs and families."""
