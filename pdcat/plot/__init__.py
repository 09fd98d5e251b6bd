"""Draw results that are already computed.

Each function takes plain pandas objects, draws on `ax` and returns it. Without `ax` it makes a
figure sized for the content. Fonts and backgrounds follow the current theme.
"""

from pdcat.plot._dendrogram import dendrogram
from pdcat.plot._drift import drift
from pdcat.plot._effects import drivers, effects
from pdcat.plot._groups import groups
from pdcat.plot._intervals import compare, ranking
from pdcat.plot._map import map
from pdcat.plot._matrices import association, phi
from pdcat.plot._means import means
from pdcat.plot._paths import merge_path, selection
from pdcat.plot._ranks import entropy, uc
from pdcat.plot._shares import mosaic, rates, tree

__all__ = [
    "association",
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
