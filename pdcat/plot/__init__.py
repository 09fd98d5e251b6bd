"""Draw results that are already computed.

Each function takes plain pandas objects, draws on `ax` and returns it. Without `ax` it makes a
figure sized for the content. Fonts and backgrounds follow the current theme.
"""

from pdcat.plot._curves import drift, merge_path, selection
from pdcat.plot._estimates import calibration, compare, drivers, effects, means, ranking
from pdcat.plot._map import map
from pdcat.plot._matrices import association, class_effects, phi
from pdcat.plot._ranks import entropy, uc
from pdcat.plot._shares import groups, mosaic, rates
from pdcat.plot._trees import dendrogram, tree

__all__ = [
    "association",
    "calibration",
    "class_effects",
    "compare",
    "dendrogram",
    "drift",
    "drivers",
    "effects",
    "entropy",
    "groups",
    "map",
    "means",
    "merge_path",
    "mosaic",
    "phi",
    "ranking",
    "rates",
    "selection",
    "tree",
    "uc",
]
