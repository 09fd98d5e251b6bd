"""Parquet files as partitions: batches of the columns needed, with their text left as codes."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from threading import Lock
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
from pandas.arrays import ArrowExtensionArray

from pdcat._levels.values import factorize, in_order, in_shared_order, index_of
from pdcat._progress import stage
from pdcat._sources.dataset import Dataset
from pdcat._sources.labels import UnknownLabelError, locate
from pdcat._sources.parquet_files import File, find_files, index_fields
from pdcat._sources.parquet_types import CATEGORICAL, FROM_FOLDERS, ORDERED, as_field, is_text
from pdcat._sources.passes import FAN_IN, Result
from pdcat._sources.reader import read_table
from pdcat._sources.request import Call, Column, Given, Plan
from pdcat._sources.source import Source

BATCH_CELLS = 2**23  # rows times columns that a thread holds: some tens of megabytes
BATCH_ROWS = (2**12, 2**20)  # the least and the most
MOST_CODED_TEXTS = 2**14  # distinct ones in a batch
MOST_WHOLE_CELLS = 250_000_000  # that are read at once for a function of the frame


class TooManyCellsError(ValueError):
    """A function of the frame uses more than can be held at once."""


class Piece(NamedTuple):
    """Row groups that make one batch, or a single one that makes several."""

    start: int  # the number of its first row
    rows: int
    groups: list[tuple[File, int]]


@dataclass(frozen=True, eq=False)
class ParquetTable(Dataset):
    """Some Parquet files, read as pandas would read them all into one frame."""

    files: list[File]
    schema: pa.Schema

    opening = ("df",)

    @classmethod
    def of(cls, paths: Sequence[Any]) -> ParquetTable:
        """Find the files, and check that they agree."""
        return cls(*find_files(paths))

    @cached_property
    def rows(self) -> int:
        """The number of rows."""
        return sum(sum(file.row_groups) for file in self.files)

    @property
    def index(self) -> pd.Index:
        """The rows' positions, by which any values are matched with them."""
        return pd.RangeIndex(self.rows)

    @cached_property
    def columns(self) -> pd.Index:
        """The labels that pandas stored, which need not be text. An index is no column."""
        return self._whole([], self.schema.names).columns

    @cached_property
    def _field_of(self) -> dict[Hashable, str]:
        index = index_fields(self.schema)
        names = [name for name in self.schema.names if name not in index]
        return dict(zip(self.columns.tolist(), names, strict=True))

    @cached_property
    def in_folders(self) -> frozenset[Hashable]:  # type: ignore[override]
        """The columns whose values are in the names of folders."""
        fields = self._field_of.items()
        return frozenset(label for label, name in fields if FROM_FOLDERS in self._metadata(name))

    def _metadata(self, name: str) -> dict[bytes, bytes]:
        return self.schema.field(name).metadata or {}

    def text_among(self, columns: Sequence[Column]) -> frozenset[Column]:
        """Those of some columns that hold plain text."""
        names = {c: self._field_of[c] for c in columns if not isinstance(c, Given)}
        return frozenset(
            column
            for column, name in names.items()
            if is_text(self.schema.field(name).type) and CATEGORICAL not in self._metadata(name)
        )

    def open(self, call: Call) -> Source:
        """Text arrives as codes, which must not pass for a Categorical."""
        plan = Plan.of(self.columns, self.index, call)
        text = self.text_among(plan.all_columns)
        return read_table(self, replace(plan, coded_text=text, in_folders=self.in_folders))

    def reduce(
        self,
        columns: Sequence[Column],
        read: Callable[[pd.DataFrame, int], Result],
        pool: Callable[..., Result],
    ) -> Result:
        """Read the files in batches."""
        return _Batches.of(self, len(columns)).reduce(columns, read, pool)

    def only_piece(self, columns: Sequence[Column]) -> pd.DataFrame | None:
        """What fits in one batch is read once."""
        batches = _Batches.of(self, len(columns))
        return batches.only(columns) if self.rows <= batches.size else None

    def rows_for(self, method: str) -> Any:
        """Refuse."""
        raise TypeError(
            f"{method} returns the rows, and those of a Parquet path stay in their files. Use "
            "fit_merge, then its transform on a frame, or its to_sql."
        )

    def map(self, function: Callable[[pd.DataFrame], Any]) -> Any:
        """Refuse."""
        return self.rows_for("Recoding")

    def pieces(self, size: int) -> list[Piece]:
        """Gather small row groups, of one file or of many, into batches of up to `size` rows."""
        pieces, start = [Piece(0, 0, [])], 0
        for file in self.files:
            for group, rows in enumerate(file.row_groups):
                if pieces[-1].rows and pieces[-1].rows + rows > size:
                    pieces.append(Piece(start, 0, []))
                pieces[-1].groups.extend([(file, group)] * bool(rows))
                pieces[-1] = pieces[-1]._replace(rows=pieces[-1].rows + rows)
                start += rows
        return pieces

    def frames(
        self, piece: Piece, labels: Sequence[Hashable], size: int, *, threads: bool
    ) -> Iterator[dict[Hashable, Any]]:
        """The batches of a piece, each as an array for every label."""
        names = [self._field_of[label] for label in labels]
        schema = self._schema_of(names, coded=True)
        text = {name for name in names if is_text(self.schema.field(name).type)}
        coded = [field.name for field in schema if pa.types.is_dictionary(field.type)]
        for table in _tables(piece, schema, size, threads=threads):
            arrays = {
                name: _text(table[name]) if name in text else _categorical(table[name], name)
                for name in coded
            }
            arrays |= {n: ArrowExtensionArray(table[n]) for n in names if _stays_in_arrow(table[n])}
            if plain := [name for name in names if name not in arrays]:
                frame = table.select(plain).to_pandas(split_blocks=True, use_threads=False)
                arrays |= {name: frame.iloc[:, i].array for i, name in enumerate(plain)}
            for name in names:
                if (order := self._metadata(name).get(CATEGORICAL)) is not None:
                    codes, values = factorize(pd.Series(arrays[name]), name)
                    coded_values = pd.Categorical.from_codes(codes, values, order == ORDERED)
                    arrays[name] = coded_values.reorder_categories(in_order(values))
            yield {label: arrays[name] for label, name in zip(labels, names, strict=True)}

    def _schema_of(self, names: Sequence[str], *, coded: bool) -> pa.Schema:
        text = pa.dictionary(pa.int32(), pa.large_string()) if coded else pa.large_string()
        fields = [self.schema.field(name) for name in names]
        fields = [field.with_type(text) if is_text(field.type) else field for field in fields]
        return pa.schema(fields, self.schema.metadata)

    def _whole(self, files: list[File], names: Sequence[str]) -> pd.DataFrame:
        """Some fields in all the rows of some files, as plain values."""
        table = replace(self, files=files)
        if table.rows * len(names) > MOST_WHOLE_CELLS:
            raise TooManyCellsError(
                f"A function gets the whole of the columns that it uses, up to "
                f"{MOST_WHOLE_CELLS:,} cells at once; this one asks for {table.rows * len(names):,}"
                ". Write its result to the files as a column, or use dask.dataframe.read_parquet."
            )
        [piece] = table.pieces(table.rows)
        [rows] = _tables(piece, self._schema_of(names, coded=False), table.rows, threads=True)
        frame = rows.to_pandas()
        return frame if index_fields(self.schema) else frame.reset_index(drop=True)

    def read(self, labels: Sequence[Hashable]) -> pd.DataFrame:
        """The whole of some columns, with any index that was stored."""
        locate(self.columns, labels)
        names = [*(self._field_of[label] for label in labels), *index_fields(self.schema)]
        return self._whole(self.files, names).set_axis(index_of(labels), axis=1)

    def apply(self, function: Callable[[Any], Any], argument: str) -> Any:
        """Call a function of the frame, which sees all the rows: it may well use a median."""
        try:
            values = function(_OnDemand(self))
        except (UnknownLabelError, TooManyCellsError):
            raise
        except Exception:  # it wants more of a frame than columns; any fault of its own will recur
            values = function(self._whole(self.files, self.schema.names))
        if isinstance(values, pd.Series) and len(values) == self.rows:
            stored = index_fields(self.schema)
            if stored and values.index.equals(self._whole(self.files, stored).index):
                return values.reset_index(drop=True)
        return values


class _OnDemand:
    """Stands in for the frame of a function that only picks columns, and reads just those."""

    def __init__(self, table: ParquetTable):
        self.__table = table

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, list) and all(isinstance(label, str) for label in key):
            return self.__table.read(key)
        if not isinstance(key, str) or isinstance(self.__table.columns, pd.MultiIndex):
            raise TypeError(key)
        return self.__table.read([key])[key]

    def __getattr__(self, name: str) -> pd.Series:
        if hasattr(pd.DataFrame, name) or name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    __iter__ = None  # or Python would iterate through __getitem__


def _tables(piece: Piece, schema: pa.Schema, size: int, *, threads: bool) -> Iterator[pa.Table]:
    """The rows of a piece, in the types of a schema."""
    coded = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    parts = [schema.empty_table()] * (not piece.rows)
    for file, own in groupby(piece.groups, key=lambda each: each[0]):
        groups = [group for _, group in own]
        stored = [name for name in schema.names if name not in file.keys]
        with file.open(groups, coded) as opened:
            if piece.rows > size:
                for batch in opened.iter_batches(size, groups, stored, use_threads=threads):
                    yield _conformed(pa.Table.from_batches([batch]), file, schema)
                return
            table = opened.read_row_groups(groups, stored, use_threads=threads)
        parts.append(_conformed(table, file, schema))
    yield pa.concat_tables(parts)


def _conformed(table: pa.Table, file: File, schema: pa.Schema) -> pa.Table:
    """A file's rows with the columns that its folders name, in the types that all files share."""
    columns = []
    for field in schema:
        if field.name in file.keys:
            key = pa.scalar(file.keys[field.name], pa.string())
            kind = getattr(field.type, "value_type", field.type)
            column = pa.repeat(pa.array([key]).cast(kind)[0], table.num_rows)
        else:
            column = table[field.name]
        try:
            columns.append(as_field(column, field))
        except pa.ArrowInvalid as error:
            raise ValueError(
                f"Column {field.name!r} of {str(file.path)!r} has a value that {field.type}, its "
                f"type in the other files, cannot hold ({error}). Write it with one type."
            ) from error
    return pa.Table.from_arrays(columns, schema=schema)


def _stays_in_arrow(column: pa.ChunkedArray) -> bool:
    """Whether pandas would make a Python object of every cell, or round big integers to floats."""
    if column.type in (pa.int64(), pa.uint64()):
        return bool(column.null_count)
    return bool(pa.types.is_date32(column.type) or pa.types.is_decimal128(column.type))


def _text(column: pa.ChunkedArray) -> Any:
    """Text as a Categorical, unless it has so many values that pandas is slow to make one."""
    column = column.unify_dictionaries()
    if column.num_chunks and len(column.chunk(0).dictionary) > MOST_CODED_TEXTS:
        return column.cast(pa.large_string()).to_pandas().array
    return column.to_pandas().array


def _categorical(column: pa.ChunkedArray, name: str) -> pd.Categorical:
    """A dictionary column. Chunks with different categories are joined as partitions are."""
    values = column.to_pandas().array
    first, *others = [chunk.dictionary for chunk in column.chunks if len(chunk.dictionary)] or [
        None
    ]
    if all(other.equals(first) for other in others):
        return values
    if not values.ordered:
        return values.reorder_categories(in_order(values.categories))
    chains = [index_of(dictionary.to_pylist()) for dictionary in (first, *others)]
    return values.reorder_categories(in_shared_order(values.categories, chains, name))


@dataclass(frozen=True, eq=False)
class _Batches:
    """The partitions of a table. Each is numbered by its first row."""

    table: ParquetTable
    size: int

    @classmethod
    def of(cls, table: ParquetTable, columns: int) -> _Batches:
        least, most = BATCH_ROWS
        return cls(table, min(max(BATCH_CELLS // max(columns, 1), least), most))

    @cached_property
    def _pieces(self) -> list[Piece]:
        return self.table.pieces(self.size)

    def _frames(
        self, piece: Piece, columns: Sequence[Column]
    ) -> Iterator[tuple[pd.DataFrame, int]]:
        labels = [column for column in columns if not isinstance(column, Given)]
        given = {c.key: c.values for c in columns if isinstance(c, Given) and c.values is not None}
        threads = len(self._pieces) < pa.cpu_count()  # or each piece has a thread to itself
        start, labels = piece.start, labels or self.table.columns[:1].tolist()
        for arrays in self.table.frames(piece, labels, self.size, threads=threads):
            stop = start + len(arrays[labels[0]])
            arrays |= {key: values.array[start:stop] for key, values in given.items()}
            frame = pd.DataFrame(dict(enumerate(arrays.values())), copy=False)
            frame.columns = index_of(arrays)
            yield frame, start
            start = stop

    def only(self, columns: Sequence[Column]) -> pd.DataFrame:
        """The one batch of a small table."""
        [(frame, _)] = self._frames(self._pieces[0], columns)
        return frame

    def reduce(
        self,
        columns: Sequence[Column],
        read: Callable[[pd.DataFrame, int], Result],
        pool: Callable[..., Result],
    ) -> Result:
        """Read the pieces on PyArrow's number of threads, and pool the results as they come."""

        def results(piece: Piece) -> Iterator[Result]:
            for frame, start in self._frames(piece, columns):
                yield read(frame, start)
                with lock:
                    advance(len(frame))

        lock = Lock()
        with stage("Reading", "rows", self.table.rows) as advance:
            each = _in_threads(lambda piece: _in_a_tree(results(piece), pool), self._pieces)
            return _in_a_tree(each, pool)


def _in_threads(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
    """Map in order. Unlike `Executor.map`, it runs only a little ahead, so nothing piles up."""
    with ThreadPoolExecutor(pa.cpu_count()) as executor:
        running: deque[Future[Result]] = deque()
        for piece in pieces:
            running.append(executor.submit(work, piece))
            if len(running) > pa.cpu_count():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _in_a_tree(results: Iterable[Result], pool: Callable[..., Result]) -> Result:
    """Pool results with others of their own size, so that a large one is seldom gone through."""
    waiting: list[Result] = []
    for done, result in enumerate(results, 1):
        waiting.append(result)
        size = FAN_IN
        while done % size == 0:
            waiting[-FAN_IN:] = [pool(*waiting[-FAN_IN:])]
            size *= FAN_IN
    return waiting[0] if len(waiting) == 1 else pool(*waiting)
