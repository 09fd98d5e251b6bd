"""The forward search of ``forward_select``."""
