"""The lines of code that a report prints under its findings."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pdcat._levels.amount import Amount
from pdcat._levels.joint import Joint
from pdcat._sources.dataset import Dataset
from pdcat._sources.request import ROW_OPTIONS, Options, columns_of, is_label, name_of


@dataclass(frozen=True, eq=False)
class Calls:
    """Writes calls of pdcat on a table called `df`, read with the report's own options."""

    leading: Sequence[str]  # the first arguments of pdcat.catassoc, if `df` has no accessor
    columns: pd.Index
    options: Options
    target: Any
    stand_ins: set[str] = field(default_factory=set)  # arguments that were not labels
    as_amount: bool = False  # the target was given as a plain number

    @classmethod
    def of(cls, data: Dataset, options: Options, target: Any) -> Calls:
        """For any kind of data."""
        stand_ins = {"columns"} if "columns=columns" in data.opening else set()
        return cls(data.opening, pd.Index(data.columns), options, target, stand_ins)

    @property
    def target_labels(self) -> list[Hashable]:
        """The columns that the target names, and the name of a joint."""
        parts = [] if self.target is None else [name_of(self.target), *columns_of(self.target)]
        return [*dict.fromkeys(filter(is_label, parts))]

    @property
    def allowance(self) -> str:
        """The end of a sentence that rests on a test."""
        return "" if self.options.clusters is None else ", allowing for the clusters"

    def __call__(self, method: str, *arguments: Any, target: bool = True, **options: Any) -> str:
        """A call, with some options changed. A `method` may end in keywords: ``pairs(top=5``."""
        name, _, keywords = method.partition("(")
        written = [self.literal(argument, "features") for argument in arguments]
        if target and self.target is not None:
            code = self.literal(self.target, "target")
            written.append(f"target=pdcat.amount({code})" if self.as_amount else f"target={code}")
        return f"{self.reader(**options)}.{name}({', '.join(filter(None, [*written, keywords]))})"

    def reader(self, **changes: Any) -> str:
        """The accessor, with the options that are not at their defaults."""
        written = list(self.leading)
        for option, default in vars(Options()).items():
            value = changes.get(option, getattr(self.options, option))
            if not (type(value) is type(default) and value == default):
                written.append(f"{option}={self.literal(value, option)}")
        start = "pdcat.catassoc" if self.leading else "df.catassoc"
        return f"{start}({', '.join(written)})" if written else start

    def without_rows(self, column: Hashable, value: Any) -> str | None:
        """The accessor on the rows that lack a value, where one expression can give it."""
        given = [getattr(self.options, option) for option in ROW_OPTIONS]
        label, values = self._code(column), self._code([value])
        if self.leading or not (label and values and all(map(is_label, given))):
            return None
        return f"df[~df[{label}].isin({values})]{self.reader().removeprefix('df')}"

    def extended(self, option: str, values: Mapping[Hashable, Sequence[Any]]) -> Any:
        """`missing` or `special` with more values for some columns."""
        given = getattr(self.options, option)
        by_column = dict(given) if isinstance(given, Mapping) else {}
        if given is None or isinstance(given, Mapping):
            return by_column | {c: [*by_column.get(c, []), *more] for c, more in values.items()}
        return list(dict.fromkeys(chain(given, *values.values())))

    def literal(self, value: Any, argument: str) -> str:
        """Python for a value, or else the name of the argument that it was passed as."""
        if (code := self._code(value)) is None:
            self.stand_ins.add(argument)
        return code or argument

    def _code(self, value: Any) -> str | None:
        if isinstance(value, set | frozenset | range | pd.Index):
            value = list(value)
        if isinstance(value, list | Mapping | Joint | Amount):
            return self._code_of_parts(value)
        value = value.item() if isinstance(value, np.number | np.str_ | np.bool_) else value
        if not pd.api.types.is_hashable(value) or callable(value) or hasattr(value, "ndim"):
            return None
        try:
            ast.literal_eval(repr(value))
        except (ValueError, SyntaxError):  # such as a date
            positions = np.flatnonzero(self.columns.to_flat_index().isin([value]))
            return f"df.columns[{positions[0]}]" if len(positions) else None
        return repr(value)

    def _code_of_parts(self, value: list[Any] | Mapping[Any, Any] | Joint | Amount) -> str | None:
        if isinstance(value, Amount):
            parts = [value.column, value.per][: 1 if value.per is None else 2]
            pattern = "pdcat.amount({})" if value.per is None else "pdcat.amount({}, per={})"
        elif isinstance(value, Mapping):
            parts, pattern = [*chain(*value.items())], ", ".join(["{}: {}"] * len(value))
            pattern = "{{" + pattern + "}}"
        else:
            parts = list(value.columns) if isinstance(value, Joint) else value
            pattern = ", ".join(["{}"] * len(parts))
            pattern = f"pdcat.joint({pattern})" if isinstance(value, Joint) else f"[{pattern}]"
        codes = [self._code(part) for part in parts]
        return None if None in codes else pattern.format(*codes)
