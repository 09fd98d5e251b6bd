"""The size limit that the searches share with merging."""

from pdcat._merging.runs import RUN_BLOCKS

__all__ = ["RUN_BLOCKS"]
