"""Real SQL engines, each of which runs an expression on the rows of a frame."""

import datetime
import os
import sqlite3
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

# By what pandas infers of a column's values. Anything else is stored as text.
TYPES = {
    "boolean": "BOOLEAN",
    "bytes": "BYTEA",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "decimal": "DECIMAL(30, 6)",
    "floating": "DOUBLE PRECISION",
    "integer": "BIGINT",
    "time": "TIME",
}


def cells(column, keep_nan):
    keep_nan = keep_nan and column.dtype.kind == "f"
    return [None if pd.isna(cell) and not keep_nan else cell for cell in column.tolist()]


def column_type(column):
    if column.dtype == np.float32:
        return "FLOAT4"
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return "TIMESTAMPTZ"
    return TYPES.get(pd.api.types.infer_dtype(column.dropna().astype(object)), "TEXT")


class Engine:
    def run(self, expression, frame, *, keep_nan=False, types=None):
        """The expression's value for each row. A gap is NULL, or with `keep_nan` a stored NaN."""
        query = f"SELECT {expression} FROM tested ORDER BY row_place"
        return [row[0] for row in self._execute(query, frame, "tested", keep_nan, types).fetchall()]

    def query(self, statement, frame, table):
        """What a statement returns from a table of this name, with `row_place` as its index."""
        cursor = self._execute(statement, frame, table)
        names = [column[0] for column in cursor.description]
        return pd.DataFrame(cursor.fetchall(), columns=names).set_index("row_place")

    def _execute(self, statement, frame, table, keep_nan=False, types=None):
        names = [self.quoted(str(name)) for name in frame.columns]
        kinds = [(types or {}).get(name) or self.type_of(column) for name, column in frame.items()]
        columns = ", ".join(map(" ".join, zip(names, kinds, strict=True)))
        cursor = self.connection.cursor()
        cursor.execute("DROP TABLE IF EXISTS tested")
        cursor.execute(f"CREATE TEMPORARY TABLE tested (row_place INTEGER, {columns})")
        values = [cells(column, keep_nan) for _, column in frame.items()]
        self.insert(cursor, list(zip(range(len(frame)), *values, strict=True)), len(names) + 1)
        if table != "tested":
            cursor.execute(f"DROP TABLE IF EXISTS {self.quoted(table)}")
            cursor.execute(f"CREATE TEMPORARY TABLE {self.quoted(table)} AS SELECT * FROM tested")
        cursor.execute(statement)
        return cursor

    def quoted(self, name):
        return '"' + name.replace('"', '""') + '"'

    def type_of(self, column):
        return column_type(column)


class SQLite(Engine):
    dialect = "sqlite"

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def insert(self, cursor, rows, width):
        as_text = datetime.date | datetime.time | Decimal
        rows = [[str(cell) if isinstance(cell, as_text) else cell for cell in row] for row in rows]
        cursor.executemany(f"INSERT INTO tested VALUES ({', '.join('?' * width)})", rows)


class DuckDB(Engine):
    dialect = "duckdb"

    def __init__(self):
        import duckdb

        self.connection = duckdb.connect(config={"threads": 1})

    def insert(self, cursor, rows, width):
        import pyarrow as pa

        if rows:
            columns = [pa.array(column) for column in zip(*rows, strict=True)]
            cursor.from_arrow(pa.table(columns, list(map(str, range(width))))).insert_into("tested")


class PostgreSQL(Engine):
    dialect = "postgres"

    def __init__(self):
        address = os.environ.get("PDCAT_TEST_POSTGRES")
        if not address:
            pytest.skip("PDCAT_TEST_POSTGRES does not hold the address of a server")
        import psycopg

        self.connection = psycopg.connect(address, autocommit=True, prepare_threshold=None)
        self.connection.execute("SET search_path = pg_temp")  # no lasting table is ever touched

    def insert(self, cursor, rows, width):
        with cursor.copy("COPY tested FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


ENGINES = [SQLite, DuckDB, PostgreSQL]
