"""Name the combination of several columns."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True)
class Joint:
    """Several columns read as one variable. Made by :func:`pdcat.joint`."""

    columns: tuple[Hashable, ...]
    name: Hashable

    def __repr__(self) -> str:
        return f"joint({', '.join(map(repr, self.columns))}, name={self.name!r})"


def joint(*columns: Hashable, name: Hashable | None = None) -> Joint:
    """Read several columns as one variable, whose levels are their observed combinations.

    Parameters
    ----------
    *columns : label
        Two or more columns. A joint among them adds its own.
    name : label, optional
        The variable's name in results; by default the labels joined by ``+``.

    Returns
    -------
    Joint
        Usable wherever a feature or a target is named.

    Examples
    --------
    Neither column tells anything of `y` alone; together they tell all.

    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"a": list("0011"), "b": list("0101"), "y": list("pqqp")})
    >>> df.catassoc.tau(["a", "b", pdcat.joint("a", "b")], target="y")
    feature
    a      0.0
    b      0.0
    a+b    1.0
    Name: y, dtype: float64
    """
    labels: list[Hashable] = []
    for column in columns:
        if not isinstance(column, Hashable):
            raise TypeError('joint takes column labels one by one: joint("a", "b"), joint(*names).')
        labels.extend(column.columns if isinstance(column, Joint) else [column])
    if len(labels) < 2 or len(set(labels)) < len(labels):
        raise ValueError(f"joint needs two or more different columns; got {labels}.")
    return Joint(tuple(labels), "+".join(map(str, labels)) if name is None else name)
