"""Name a target that is a number."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

ARGUMENTS = {"column": "amount", "per": "per"}  # how messages name the parts of an amount


@dataclass(frozen=True, eq=False)
class Amount:
    """A number to predict, perhaps per unit of exposure. Made by :func:`pdcat.amount`."""

    column: Any
    per: Any = None

    @property
    def parts(self) -> dict[str, Any]:
        """Its columns, by argument: the amount, and any exposure that is not the constant 1."""
        is_constant = self.per is None or (isinstance(self.per, Real) and self.per == 1)
        return {"column": self.column} | ({} if is_constant else {"per": self.per})

    def __repr__(self) -> str:
        column, per = (repr(getattr(part, "name", part)) for part in (self.column, self.per))
        return f"amount({column})" if self.per is None else f"amount({column}, per={per})"


def check_no_amount(value: Any) -> None:
    """Refuse an amount that stands anywhere but in ``target=``."""
    if isinstance(value, Amount):
        raise TypeError(f"{value} is a target. Anywhere else, name the column by its label.")


def amount(column: Any, per: Any = None) -> Amount:
    """Take a number as the target: a group then predicts its mean, or its rate.

    A row without its amount or its exposure is left out, and so is a row of no exposure.

    Parameters
    ----------
    column : label, Series, array or function of the frame
        Any finite numbers, such as prices. Tau is then η², the share of their variance that lies
        between the levels.
    per : label, Series, array, function of the frame or 1, optional
        The exposure, such as the years that a policy ran. A group then predicts Σ column / Σ per,
        tau is the share of the Poisson deviance removed, and neither may be negative. 1 is always
        the constant, which takes the amount as a count for each row.

    Returns
    -------
    Amount
        Usable as ``target=``. Its columns are left out of the default features.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"zone": list("aabb"), "claims": [0, 1, 2, 4], "years": [1, 3, 1, 2]})
    >>> round(df.catassoc.tau("zone", target=pdcat.amount("claims")), 3)
    0.714
    >>> df.catassoc.crosstab("zone", target=pdcat.amount("claims", per="years"))["mean"].tolist()
    [0.25, 2.0]
    """
    for argument, value in {"column": column, "per": per}.items():
        if isinstance(value, list | Amount) or getattr(value, "ndim", 1) > 1 or column is None:
            raise TypeError(
                f"In pdcat.amount, {argument} takes one column label, a Series, a NumPy array or a "
                f"function of the frame; got {type(value).__name__}."
            )
    return Amount(column, per)
