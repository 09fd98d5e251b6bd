"""Levels and groups as SQL. Importing this module imports SQLGlot, which does all the quoting."""

from __future__ import annotations

import datetime
import math
import operator
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
import pandas as pd
from sqlglot import Dialect, exp

from pdcat._errors import listing
from pdcat._levels.codebook import AnyCodebook, Codebook, JointCodebook
from pdcat._levels.codes import Array
from pdcat._levels.marks import Range, date_forms, split_ranges
from pdcat._levels.values import index_of, kinds_of

Expression: TypeAlias = Any  # a node of SQLGlot's tree
Named: TypeAlias = Mapping[str, Expression]  # new columns
Branch: TypeAlias = tuple[Expression, Any]  # a condition, and a plain value or an expression

# SQL has no word for infinity, so it is found as what lies past (nearly) the largest float.
_NEARLY_INFINITE = 1.797693134862315e308
_PLAIN_DIGITS = 7  # a decimal this short becomes a float exactly, where a float can hold it
_LONGEST_CHAIN = 64  # of conditions joined by OR

# What the engines need that SQLGlot does not know. None stands for no dialect.
_NEVER_STORE_NAN = {"sqlite", "mysql", "tsql"}
_MIX_TYPES = {None, "sqlite"}  # a column of numbers may hold text too
_STRICT_BOOLEANS = {None, "postgres", "duckdb"}
_READ_DATES_FROM_TEXT = {None, "sqlite", "duckdb", "postgres", "mysql"}
# DuckDB copies the operand of a CASE into every branch, so a long chain names it in a subquery.
_COPY_THE_OPERAND = {None, "duckdb"}
_MOST_COPIES = 32
_OPERAND = "pdcat_group_so_far"
_REPLACE_VARIABLES = {"spark", "spark2", "databricks", "hive"}  # ${name}, even within quotes
_TRY_CAST = {"duckdb", "spark", "databricks", "snowflake", "bigquery", "trino", "presto", "tsql"}
_CAST_NAN = {"duckdb", "spark", "databricks", "snowflake"}  # and sort it above every number
_MATCH_PATTERNS = {"postgres", "redshift", "mysql", "oracle"}
_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"
_MOMENT = "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ][0-9:.Z+-]+)?$"
_NUMBER_IN_SQLITE = [
    "GLOB '*[0-9]*'",
    *(f"NOT GLOB '*{p}*'" for p in ("[^0-9.eE+-]", "[0-9][+-]", ".*.")),
]
_UTC_IN_SQLITE = " || '+00:00'"  # where moments are compared as text
_LONGEST_ORACLE_LIST, _LARGEST_ORACLE_NUMBER = 1_000, 1e126
_LONGEST_POSTGRES_NAME = 63  # bytes; it cuts a longer one in silence
_A_LEVEL: Any = object()


class Writer:
    """Builds expressions that agree with a codebook's `encode`, in one dialect."""

    def __init__(self, dialect: str | None):
        if not (dialect is None or isinstance(dialect, str)):
            raise TypeError(f'dialect must be a name, such as "postgres"; got {dialect!r}.')
        self._dialect = Dialect.get_or_raise(dialect and dialect.lower())
        self._name = type(self._dialect).__name__.lower() if dialect else None
        self._written: dict[tuple[Codebook, int], str] = {}

    def text(self, expression: Expression, indent: str = "") -> str:
        """Write an expression out, with a line for each branch of a CASE."""
        if not isinstance(expression, exp.Case):
            return self._written_out(expression)
        inner, operand = indent + "  ", expression.this
        if self._name in _COPY_THE_OPERAND and _copies(expression) > _MOST_COPIES:
            named = exp.Case(**expression.args | {"this": exp.column(_OPERAND)})
            earlier = f"(SELECT {self.text(operand, inner)} AS {_OPERAND}) AS earlier"
            return f"(SELECT {self.text(named, inner)}\n{inner}FROM {earlier})"
        lines = [
            f"{inner}WHEN {self.text(branch.this)} THEN {self.text(branch.args['true'], inner)}"
            for branch in expression.args["ifs"]
        ]
        lines.append(f"{inner}ELSE {self.text(expression.args['default'], inner)}")
        opening = "CASE" if operand is None else f"CASE {self.text(operand, inner)}"
        return "\n".join([opening, *lines, f"{indent}END"])

    def query(
        self,
        table: Any,
        columns: Any,
        outputs: Named,
        steps: Sequence[Named] = (),
        *,
        known: Iterable[Hashable] = (),
    ) -> str:
        """A statement that gives some `columns` of a table, or all, and then the `outputs`.

        Each of the `steps` is a common table expression that adds columns for later ones to read.
        `known` are columns that the fitted table had.
        """
        parts = table if isinstance(table, tuple) else (table,)
        if not (0 < len(parts) <= 3 and all(isinstance(part, str) and part for part in parts)):
            raise TypeError(
                f'table must be a name, or up to three as in ("schema", "name"); got {table!r}.'
            )
        names = None if columns is None else [str(name) for name in _as_list(columns)]
        kept_names = {str(name).casefold() for name in (known if names is None else names)}
        if taken := [name for name in outputs if name.casefold() in kept_names]:
            cure = "Take it out of columns=."
            if names is None:
                cure = "The fitted table had that column, so list the others in columns=."
            raise ValueError(f"The query adds {listing(taken)} itself. {cure}")
        cut = _LONGEST_POSTGRES_NAME if self._name == "postgres" else None
        keys = pd.Index([name.casefold().encode(errors="replace")[:cut] for name in outputs])
        if keys.has_duplicates:
            raise ValueError(
                f"A database cannot tell {listing(pd.Index(outputs)[keys.duplicated(False)])} "
                "apart. Shorten or rename the columns or classes behind them, and fit again."
            )

        def select(source: Expression, kept: Sequence[str] | None, added: Named) -> str:
            star = exp.Column(this=exp.Star(), table=source.this.copy())  # as Oracle needs it
            items = [star] if kept is None else [*map(named, kept)]
            items += [verbatim(self.text(own, "  ")).as_(_quoted(n)) for n, own in added.items()]
            lines = ",\n  ".join(map(self.text, items))
            return f"SELECT\n  {lines}\n{self.text(exp.From(this=source))}"

        # SQLGlot writes each part. Its own layout would also indent a line break within a level.
        source, tables = exp.table_(*map(_quoted, reversed(parts))), []
        for number, step in enumerate(steps, 1):
            kept = names if number == len(steps) else None  # or an old column may hide a new one
            tables.append(f"pdcat_after_{number} AS (\n{select(source, kept, step)}\n)")
            source = exp.table_(f"pdcat_after_{number}")
        if names is None:  # the star brings what the steps added
            outputs = {n: own for n, own in outputs.items() if not any(n in s for s in steps)}
        return f"WITH {', '.join(tables)}\n" * bool(tables) + select(source, names, outputs)

    def _written_out(self, expression: Expression) -> str:
        if self._name in _REPLACE_VARIABLES:
            names = [each.name for each in expression.find_all(exp.Identifier) if "${" in each.name]
            if names:
                raise ValueError(f"Spark reads the name {names[0]!r} as a variable. Rename it.")
        if self._name == "sqlite":
            expression = expression.transform(_in_backticks)
        return str(expression.sql(self._dialect))

    def clipped(self, number: str, most: int) -> str:
        """The text of a number, kept between -most and most."""
        greatest, least = ("MAX", "MIN") if self._name == "sqlite" else ("GREATEST", "LEAST")
        return f"{least}({greatest}({number}, -{most}), {most})"

    def case(self, branches: Iterable[Branch], otherwise: Any, of: Expression = None) -> Expression:
        """The result of the first condition that holds; with `of`, of the first value it equals."""
        branches = list(branches)
        ifs = [exp.If(this=self._result(when), true=self._result(then)) for when, then in branches]
        default = self._result(otherwise)
        if self._name == "postgres" and any(map(_is_float, [otherwise, *(b[1] for b in branches)])):
            default = exp.cast(default, "double")  # or the whole would be `numeric`
        return exp.Case(this=of, ifs=ifs, default=default) if ifs else default

    def lookup(
        self,
        codebook: AnyCodebook,
        groups: Array,
        results: Sequence[Any],
        otherwise: Any,
        gaps: Any = _A_LEVEL,
    ) -> Expression:
        """Give each row the result of its code's group, and `otherwise` if that is negative.

        Unless missing is a level, a row with a missing value gives `gaps`.
        """

        def result(code: int) -> Any:
            return otherwise if code < 0 or groups[code] < 0 else results[groups[code]]

        skip_gaps = gaps is not _A_LEVEL
        branches = [(self._is_missing(part), gaps) for part in codebook.parts if skip_gaps]
        if isinstance(codebook, Codebook) and not codebook.presence:
            # What lies outside the scale is settled first, so that the ranges need no exceptions.
            if not skip_gaps and (codebook.missing or _in_ranges(codebook)):
                branches.append((self._is_missing(codebook), result(codebook.missing_code)))
            for code, value in enumerate(codebook.special, codebook.in_sequence):
                branches += [(test, result(code)) for test in self._is_marked(codebook, [value])]
            if _in_ranges(codebook):
                unseen = [
                    value for value in codebook.marks.special if value not in codebook.special
                ]
                branches += [(test, otherwise) for test in self._is_marked(codebook, unseen)]
        for group, codes in pd.Series(groups).groupby(groups).indices.items():
            if group >= 0:
                branches += [(test, results[group]) for test in self._ordinary(codebook, codes)]
        return self.case(branches, otherwise)

    def condition(self, codebook: AnyCodebook, codes: Array) -> Expression:
        """What is true of the rows with these codes. Of other rows it is false or NULL."""
        codes = np.unique(codes).astype(np.intp)
        tests = self._ordinary(codebook, codes)
        if isinstance(codebook, JointCodebook):
            return _any(tests)
        if tests and _in_ranges(codebook):
            tests = [_all([_any(tests), *self._guards(codebook, codes)])]
        special = [
            v for code, v in enumerate(codebook.special, codebook.in_sequence) if code in codes
        ]
        tests += self._is_marked(codebook, special)
        return _any(
            [*tests, self._is_missing(codebook)] if codebook.missing_code in codes else tests
        )

    def _combinations(self, codebook: JointCodebook, codes: Array) -> list[Expression]:
        whole = codes[codes < len(codebook.combinations)]
        rows = codebook.combinations[whole].tolist()
        tests = [exp.var(" AND ".join(map(self._part_text, codebook.parts, row))) for row in rows]
        if len(whole) < len(codes):
            tests.append(_any([self._is_missing(part) for part in codebook.parts]))
        return tests

    def _part_text(self, part: Codebook, code: int) -> str:
        """The test for one level of a joint's column, written once for all its combinations."""
        if (part, code) not in self._written:
            test = self.condition(part, np.array([code]))
            self._written[part, code] = self.text(
                exp.paren(test) if isinstance(test, exp.Or) else test
            )
        return self._written[part, code]

    def _ordinary(self, codebook: AnyCodebook, codes: Array) -> list[Expression]:
        """Conditions, one of which holds for each of the ordinary levels among some codes."""
        if isinstance(codebook, JointCodebook):
            return self._combinations(codebook, codes)
        codes = codes[codes < codebook.in_sequence]
        if not len(codes):
            return []
        if codebook.presence:
            absent = self._is_absent(codebook)
            return [exp.not_(absent) if code else absent for code in codes]
        if _in_ranges(codebook):
            runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
            return [self._range(codebook, run[0], run[-1]) for run in runs]
        return [self._is_among(codebook, codebook.values[codes].tolist())]

    def _range(self, codebook: Codebook, first: int, last: int) -> Expression:
        cuts, bounds = codebook.cuts, []
        if first > 0:
            bounds.append(self._compared(codebook, exp.GT, cuts[first - 1]))
        if last < len(cuts):
            bounds.append(self._compared(codebook, exp.LTE, cuts[last]))
        return _all(bounds) if bounds else self._column(codebook).is_(exp.null()).not_()

    def _compared(self, codebook: Codebook, comparison: Any, edge: Any) -> Expression:
        column = self._column(codebook)
        if _is_float(edge):
            if edge == math.inf:
                return _any([]) if comparison is exp.GT else column.is_(exp.null()).not_()
            edge = max(edge, -_NEARLY_INFINITE)
            if 2**53 <= abs(edge) < 2**64:  # pandas rounded such whole numbers before comparing
                edge = _last_rounding_to(edge)
        return comparison(
            this=column, expression=self._literal(codebook.bound(edge), codebook.name)
        )

    def _is_among(self, codebook: Codebook, values: Sequence[Any]) -> Expression:
        values = [form for value in values for form in codebook.forms(value)]
        infinite = [value for value in values if _is_float(value) and math.isinf(value)]
        listed = [self._literal(value, codebook.name) for value in values if value not in infinite]
        column = self._column(codebook)
        if all(isinstance(value, str) for value in values):  # usual collations are blind to case
            if self._name == "mysql":
                column = exp.cast(exp.cast(column, "char"), "binary")
            if self._name == "tsql":
                column = exp.Collate(this=column, expression=exp.var("Latin1_General_100_BIN2"))
        size = _LONGEST_ORACLE_LIST if self._name == "oracle" else len(listed) + 1
        lists = [listed[start : start + size] for start in range(0, len(listed), size)]
        tests = [exp.In(this=column.copy(), expressions=each) for each in lists]
        for value in infinite:
            # NaN may sort above infinity, but it alone stays there when its sign is turned.
            high, low = (self._column(codebook), self._mirrored(codebook))[
                :: 1 if value > 0 else -1
            ]
            tests.append(_all([high > self._literal(_NEARLY_INFINITE, codebook.name), low < 0]))
        return _any(tests)

    def _is_missing(self, codebook: Codebook) -> Expression:
        marked = self._is_marked(codebook, codebook.marks.missing)
        marked += [self._is_blank(codebook)] if codebook.text.form else self._is_nan(codebook)
        return _any([named(codebook.name).is_(exp.null()), *marked])

    def _is_marked(self, codebook: Codebook, values: Sequence[Any]) -> list[Expression]:
        """Tests for missing or special values. An option may list some of the wrong type."""
        if codebook.text.form and (words := [v for v in values if isinstance(v, str)]):
            others = [value for value in values if not isinstance(value, str)]
            listed = [self._literal(word, codebook.name) for word in words if word.strip()]
            return [named(codebook.name).isin(*listed)] * bool(listed) + self._is_marked(
                codebook, others
            )
        own = _kinds(codebook.values.right if codebook.binned else codebook.values) or _kinds(
            codebook.special
        )
        own = {"time"} if codebook.time_of_day else own
        values, ranges = split_ranges(values)
        if self._name == "oracle":  # where empty text is NULL already
            values = [value for value in values if not (isinstance(value, str) and not value)]
        fitting = [value for value in values if not own or _kinds([value]) <= own]
        tests = [self._is_among(codebook, fitting)] if fitting else []
        tests += [
            self._is_within(codebook, r) for r in ranges if not own or _kinds([r.left]) <= own
        ]
        texts = [value for value in values if isinstance(value, str) and value not in fitting]
        if texts and self._name in _MIX_TYPES:
            as_text = exp.cast(self._column(codebook), f"char({max(map(len, texts)) + 1})")
            tests.append(as_text.isin(*(self._literal(text, codebook.name) for text in texts)))
        others = [v for v in values if v in codebook.special and v not in [*fitting, *texts]]
        return [*tests, self._is_among(codebook, others)] if others else tests

    def _is_within(self, codebook: Codebook, marked: Range) -> Expression:
        tests = []
        for compare, bound in marked.bounds():
            if compare in (operator.ge, operator.lt):  # as text, a day sorts before its midnight
                bound = date_forms(bound)[-1]
            tests.append(compare(self._column(codebook), self._literal(bound, codebook.name)))
        return _all(tests) if tests else self._column(codebook).is_(exp.null()).not_()

    def _guards(self, codebook: Codebook, codes: Array) -> list[Expression]:
        """Tests that keep out the stored values which these codes' ranges would take by mistake."""
        marked = self._is_marked(codebook, [*codebook.marks.missing, *codebook.marks.special])
        guards = [exp.not_(_any(marked))] if marked else []
        ends = [*codebook.cuts.tolist(), math.inf]
        is_open = any(ends[code] == math.inf for code in codes[codes < codebook.in_sequence])
        return guards + (self._is_nan(codebook, negated=True) if is_open else [])

    def _is_nan(self, codebook: Codebook, *, negated: bool = False) -> list[Expression]:
        """The test for NaN, or for a number that is not, if the column could hold it.

        Engines either sort NaN above every number or make its comparisons false. Either way, it
        alone is on neither side of zero.
        """
        if self._name in _NEVER_STORE_NAN or codebook.text.form or not _holds_numbers(codebook):
            return []
        has_side = exp.or_(self._column(codebook) <= 0, self._mirrored(codebook) <= 0)
        test = exp.paren(has_side) if negated else exp.not_(has_side)
        test.add_comments(["not NaN" if negated else "NaN"])
        return [test]

    def _is_absent(self, codebook: Codebook) -> Expression:
        """The test for zero, false or a gap, in a column of numbers or of booleans."""
        column = self._column(codebook)
        if self._name not in _STRICT_BOOLEANS:
            return exp.Coalesce(this=column, expressions=[_number(0)]).eq(0)
        # A quoted zero takes the column's type. Text finds NaN, and zero in an untyped column.
        as_text = exp.cast(column, "char(8)").isin("0", "0.0", "NaN", "nan", "-nan")
        return _any([column.is_(exp.null()), column.eq("0"), as_text])

    def _column(self, codebook: Codebook) -> Expression:
        """A column's values: cast, if the fit read them from text."""
        if not codebook.text.form:
            return named(codebook.name)
        return verbatim(self._cast(codebook))

    def _mirrored(self, codebook: Codebook) -> Expression:
        return _number("-1e0") * self._column(codebook)  # a minus sign can overflow an integer

    def _trimmed(self, codebook: Codebook) -> Expression:
        text = named(codebook.name)
        for space in codebook.text.padding:
            arguments = [text, self._literal(space, codebook.name), exp.Literal.string(" ")]
            text = exp.Anonymous(this="REPLACE", expressions=arguments)
        return exp.Trim(this=text)

    def _cast(self, codebook: Codebook) -> str:
        """Text as a number or a moment; NULL for a word, in the dialects that can tell."""
        form, trimmed = codebook.text.form, self._trimmed(codebook)
        if form == "months":
            trimmed = exp.paren(exp.DPipe(this=trimmed, expression=exp.Literal.string("-01")))
        if form == "zoned dates" and self._name == "duckdb":  # before version 2, it needs seconds
            trimmed = verbatim(
                rf"REGEXP_REPLACE({self.text(trimmed)}, '^(.{{16}})([Z+-])', '\1:00\2')"
            )
        kind = {"numbers": "double", "zoned dates": "timestamptz"}.get(form, "timestamp")
        kind = "datetime2" if self._name == "tsql" and kind == "timestamp" else kind
        text, cast = self.text(trimmed), self.text(exp.cast(trimmed, kind))
        if self._name in _TRY_CAST:
            cast = self.text(exp.TryCast(this=trimmed, to=exp.DataType.build(kind), safe=True))
            if form == "numbers" and self._name in _CAST_NAN:
                return f"NULLIF({cast}, CAST('NaN' AS DOUBLE))"
            return cast
        if self._name == "sqlite" and form != "numbers":
            return f"(DATETIME({text}){_UTC_IN_SQLITE * (form == 'zoned dates')})"
        if self._name == "sqlite":
            test = " AND ".join(f"{text} {test}" for test in _NUMBER_IN_SQLITE)
        elif self._name in _MATCH_PATTERNS:
            pattern = exp.Literal.string(_NUMBER if form == "numbers" else _MOMENT)
            test = self.text(exp.RegexpLike(this=trimmed, expression=pattern))
        else:
            words = [v for v in (*codebook.marks.missing, *codebook.special) if isinstance(v, str)]
            listed = [self._literal(word, codebook.name) for word in dict.fromkeys(["", *words])]
            test = self.text(
                exp.not_(_any([self._is_blank(codebook), named(codebook.name).isin(*listed)]))
            )
            cast = (
                cast.replace(" AS DOUBLE)", " AS DOUBLE PRECISION)") if self._name is None else cast
            )
        return f"CASE WHEN {test} THEN {cast} END"

    def _is_blank(self, codebook: Codebook) -> Expression:
        trimmed = self._trimmed(codebook)
        return trimmed.is_(exp.null()) if self._name == "oracle" else trimmed.eq("")

    def _result(self, value: Any) -> Expression:
        if hasattr(value, "sql"):
            return value
        if _is_float(value):
            return exp.null() if math.isnan(value) else _float(value)
        return exp.null() if value is None else self._literal(value, "the result")

    def _literal(self, value: Any, column: Hashable) -> Expression:
        if self._name == "oracle" and (own := _oracle_literal(value, column)) is not None:
            return own
        if self._name in _REPLACE_VARIABLES and isinstance(value, str) and "${" in value:
            pieces = [self._literal(piece, column) for piece in re.split(r"(?<=\$)(?=\{)", value)]
            return exp.Anonymous(this="CONCAT", expressions=pieces)
        if isinstance(value, bool | np.bool_):
            return exp.convert(bool(value))
        if _is_float(value):
            return _number(_short_decimal(value)) if _short_decimal(value) else _float(value)
        if isinstance(value, int | np.integer | Decimal):
            return _number(value)
        if isinstance(value, str) and "\0" not in value:
            is_wide = self._name == "tsql" and not value.isascii()
            return exp.National(this=value) if is_wide else exp.Literal.string(value)
        if isinstance(value, datetime.date | datetime.time | UUID):
            text = exp.Literal.string(str(value))
            return text if self._name in _READ_DATES_FROM_TEXT else exp.cast(text, _type_of(value))
        if isinstance(value, bytes) and self._name == "postgres":  # older SQLGlot writes bits
            return exp.var(f"DECODE('{value.hex()}', 'hex')")
        # Standard SQL writes bytes as SQLite does. Where there are none, SQLGlot writes a number.
        dialect = self._name or "sqlite"
        if isinstance(value, bytes) and not exp.HexString(this="ff").sql(dialect).isdigit():
            return exp.var(exp.HexString(this=value.hex()).sql(dialect))
        raise TypeError(
            f"SQL has no way to write {value!r}, a level of {column!r}. Turn the column into text "
            "before fitting; for intervals, fit on the numbers with bins={column: edges}."
        )


def _oracle_literal(value: Any, column: Hashable) -> Expression | None:
    """A value that Oracle needs in a form of its own, which no setting of a session changes."""
    if isinstance(value, datetime.time) or (isinstance(value, str) and not value):
        raise ValueError(
            f"Oracle has no times of day, and reads empty text as NULL, so it cannot hold "
            f"{value!r}, a level of {column!r}. Replace it before fitting, or use missing=."
        )
    if isinstance(value, bool | np.bool_):
        return _number(int(value))
    if isinstance(value, datetime.datetime):
        text = re.sub(r"(?=[+-]\d\d:\d\d$)", " ", value.isoformat(" "))
        return exp.var(f"TIMESTAMP '{text}'")
    if isinstance(value, datetime.date):
        return exp.var(f"DATE '{value.isoformat()}'")
    if _is_float(value) and abs(value) >= _LARGEST_ORACLE_NUMBER:
        return exp.var(f"{float(value)!r}d")
    return None


def _as_list(columns: Any) -> list[Any]:
    return list(columns) if pd.api.types.is_list_like(columns) else [columns]


def _copies(case: Expression) -> int:
    """How often the innermost operand would stand, if every CASE were written without one."""
    return len(case.args["ifs"]) * _copies(case.this) if isinstance(case.this, exp.Case) else 1


def _in_ranges(codebook: Codebook) -> bool:
    return codebook.binned or codebook.nearest


def _kinds(values: Iterable[Any]) -> set[str]:
    """The kinds of some values, between which an engine may refuse to compare."""
    return {kind.replace("timestamps", "dates") for kind in kinds_of(index_of(values))}


def _holds_numbers(codebook: Codebook) -> bool:
    return (codebook.values.right if codebook.binned else codebook.values).dtype.kind in "iuf"


def _is_float(value: Any) -> bool:
    return isinstance(value, float | np.floating)


def named(column: Hashable) -> Expression:
    """A column, by its quoted name."""
    return exp.Column(this=_quoted(column))


def _in_backticks(node: Expression) -> Expression:
    """SQLite reads a name in double quotes as text, if the table has no such column."""
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier):
        return verbatim(f"`{node.name.replace('`', '``')}`")
    return node


def verbatim(text: str) -> Expression:
    """SQL that is already written."""
    return exp.var(text)


def _quoted(name: Hashable) -> Expression:
    return exp.Identifier(this=str(name), quoted=True)


def _number(value: Any) -> Expression:
    return exp.Literal(this=str(value), is_string=False)


def _float(value: float) -> Expression:
    """With an exponent, a number is read as a float, and not as a decimal to be rounded again."""
    text = repr(float(value))
    return _number(text if "e" in text else f"{text}e0")


def _last_rounding_to(value: float) -> int:
    """The largest whole number that becomes this float. It parts integers and floats alike."""
    middle = (int(value) + int(math.nextafter(value, math.inf))) // 2
    return middle if float(middle) == value else middle - 1


def _short_decimal(value: float) -> str | None:
    """A float's digits, if they are few and exact, as those of 24 and 0.5 are."""
    text = f"{value:.{_PLAIN_DIGITS}g}"
    return text if Decimal(text) == Decimal(float(value)) and "e" not in text else None


def _type_of(value: datetime.date | datetime.time | UUID) -> str:
    if isinstance(value, datetime.datetime):
        return "timestamp" if value.tzinfo is None else "timestamptz"
    return type(value).__name__.lower()


def _any(tests: Sequence[Expression]) -> Expression:
    """Joined by halves, because engines limit the depth of an expression."""
    if len(tests) > _LONGEST_CHAIN:
        return _any([_any(tests[: len(tests) // 2]), _any(tests[len(tests) // 2 :])])
    return exp.or_(*tests, copy=False) if tests else _number(1).eq(0)


def _all(tests: Sequence[Expression]) -> Expression:
    return exp.and_(*tests, copy=False)
