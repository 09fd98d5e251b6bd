"""Draw results that are already computed.

Each function takes plain pandas objects, draws on `ax` and returns it. Without `ax` it makes a
figure sized for the content. Fonts and backgrounds follow the current theme.
"""

from pdcat.plot._groups import groups
from pdcat.plot._matrices import association, phi
from pdcat.plot._paths import merge_path, selection
from pdcat.plot._ranks import entropy, uc

__all__ = ["association", "entropy", "groups", "merge_path", "phi", "selection", "uc"]
