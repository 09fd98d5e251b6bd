"""The tree of ``segment``."""
