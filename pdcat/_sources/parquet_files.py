"""Find the Parquet files behind some paths, and the one table that they make."""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from pdcat._errors import listing
from pdcat._levels.folders import HIVE_NULL, SQL_NULL
from pdcat._sources import parquet_types as types

# Spark and Hive store timestamps in 96 bits. In nanoseconds, 9999-12-31 would wrap round to 1816.
_open = partial(pq.ParquetFile, coerce_int96_timestamp_unit="us")


@dataclass(frozen=True, eq=False)
class File:
    """What is remembered of a file's footer, and of the folders above it."""

    path: Path
    stamp: tuple[int, int]
    row_groups: tuple[int, ...]  # the rows of each
    keys: dict[str, str | None]  # from folders named as in year=2024

    def open(self, groups: Sequence[int], coded: Collection[str]) -> pq.ParquetFile:
        """Open the file again, unless it has been rewritten, to read some row groups.

        The `coded` columns come as dictionaries, except where PyArrow cannot decode them so.
        """
        if _stamp(self.path) != self.stamp:
            raise ValueError(
                f"{str(self.path)!r} has changed since it was opened. Call pdcat.catassoc again."
            )
        footer, wanted = pq.read_metadata(self.path), set(coded)
        positions = [i for i in range(footer.num_columns) if footer.schema.column(i).path in wanted]
        chunks = [
            footer.row_group(group).column(position) for group in groups for position in positions
        ]
        as_deltas = {c.path_in_schema for c in chunks if "DELTA" in "".join(c.encodings)}
        readable = {chunk.path_in_schema for chunk in chunks} - as_deltas
        return _open(self.path, metadata=footer, read_dictionary=list(readable))


class Found(NamedTuple):
    """The files with rows, in order and as often as they were listed, and their common schema."""

    files: list[File]
    schema: pa.Schema


def find_files(given: Sequence[Any]) -> Found:
    """Read the footers of files, and of all the files in folders."""
    roots = [Path(os.path.abspath(os.path.expanduser(path))) for path in given]
    within = {
        root: list(_files_in(root, path))
        for root, path in dict(zip(roots, given, strict=True)).items()
    }
    top = Path(os.path.commonpath([root if root.is_dir() else root.parent for root in within]))
    files: dict[Path, File] = {}
    kinds: list[tuple[File, pa.Schema]] = []  # the first file of each schema
    for path in dict.fromkeys(path for paths in within.values() for path in paths):
        if path.stat().st_size:  # some writers leave a file of no bytes for an empty partition
            file, schema = _read_footer(path, top)
            files[path] = file
            if not any(_same_kind(file, schema, *kind) for kind in kinds):
                kinds.append((file, schema))
    if not files:
        raise FileNotFoundError(f"There are no Parquet files in {listing(map(str, given), 3)}.")
    # The types of a file without rows are often guesses, and nothing is read from it.
    kinds = [kind for kind in kinds if any(kind[0].row_groups)] or kinds[:1]
    listed = [files[path] for root in roots for path in within[root] if path in files]
    filled = [file for file in listed if any(file.row_groups)]
    return Found(filled, _common_schema(kinds, filled or listed[:1]))


def _files_in(path: Path, as_given: Any) -> Iterator[Path]:
    if not path.exists():
        raise FileNotFoundError(
            f"No file or folder {os.fspath(as_given)!r}. Give the path of a Parquet file or of a "
            "folder on this machine, or a list of them, such as sorted(glob.glob(pattern))."
        )
    if not path.is_dir():
        yield path
        return
    for kind, log in {"Delta": "_delta_log", "Hudi": ".hoodie"}.items():
        if (path / log).exists():
            raise ValueError(
                f"{str(path)!r} is a {kind} table, whose folder keeps the files of old versions "
                "too. Pass the list of its current files."
            )
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(("_", ".")):  # as _SUCCESS, _metadata and checksums are
            yield from _files_in(entry, entry)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _read_footer(path: Path, top: Path) -> tuple[File, pa.Schema]:
    try:
        with _open(path) as opened:
            footer, schema = opened.metadata, opened.schema_arrow
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # the system's own complaint, as of permissions
            raise
        raise ValueError(
            f"{str(path)!r} is not a Parquet file, or is cut short. Leave it out of the paths; or "
            "read it with pandas, as with pd.read_csv, and pass the frame."
        ) from error
    notes = _pandas_notes(schema)
    folders = (name.partition("=") for name in path.parent.relative_to(top).parts)
    named = {unquote(key): unquote(value) for key, equals, value in folders if equals}
    keys = {
        # pandas has only one name for a gap, so in its folders NULL is text.
        key: None if value == HIVE_NULL or (value == SQL_NULL and key not in notes) else value
        for key, value in named.items()
        if key not in schema.names
    }
    rows = tuple(footer.row_group(group).num_rows for group in range(footer.num_row_groups))
    as_written = (footer.metadata or {}).get(b"ARROW:schema")
    return File(path, _stamp(path), rows, keys), schema.with_metadata(
        {**(schema.metadata or {}), b"as_written": as_written or b""}
    )


def _pandas_notes(schema: pa.Schema) -> dict[str, Any]:
    """What pandas stored of each column's dtype, also of those that it turned into folders."""
    columns = (schema.pandas_metadata or {}).get("columns", [])
    return {note.get("field_name", note["name"]): note for note in columns}


def _categoricals(schema: pa.Schema) -> dict[str, bool]:
    """The columns that were written as Categoricals, and whether each was ordered."""
    notes = _pandas_notes(schema).items()
    found = {k: n["metadata"]["ordered"] for k, n in notes if n["pandas_type"] == "categorical"}
    if stored := schema.metadata[b"as_written"]:
        fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
        found |= {f.name: f.type.ordered for f in fields if pa.types.is_dictionary(f.type)}
    return found


def _same_kind(file: File, schema: pa.Schema, other: File, its_schema: pa.Schema) -> bool:
    same_rows = any(file.row_groups) == any(other.row_groups)
    return same_rows and file.keys.keys() == other.keys.keys() and schema.equals(its_schema)


def _common_schema(kinds: Sequence[tuple[File, pa.Schema]], files: Sequence[File]) -> pa.Schema:
    """The types that hold every file's values, with pandas' notes on the first."""
    first, schema = kinds[0]
    keys = {name: _key_type(name, files, schema) for file, _ in kinds for name in file.keys}
    stored = [
        {f.name: types.plain_type(f.type) for f in own} | {name: keys[name] for name in file.keys}
        for file, own in kinds
    ]
    common = stored[0]
    index = {name for _, own in kinds for name in index_fields(own)}
    witness = dict.fromkeys(common, first)
    for (file, _), own in zip(kinds[1:], stored[1:], strict=True):
        odd = sorted(own.keys() ^ common.keys())
        if strays := [name for name in odd if name not in index]:
            raise ValueError(
                f"The files' schemas disagree: only one of {str(first.path)!r} and "
                f"{str(file.path)!r} has {listing(strays)}. Pass files with the same columns."
            )
        common = {name: kind for name, kind in common.items() if name in own}
        for name, before in common.items():
            try:
                common[name] = types.wider_type(before, own[name])
            except pa.ArrowException as error:
                raise ValueError(
                    f"The files' schemas disagree: column {name!r} is {before} in "
                    f"{str(witness[name].path)!r} and {own[name]} in {str(file.path)!r}. Write it "
                    "with one type, or pass only the files that agree."
                ) from error
            witness[name] = witness[name] if common[name] == before else file
    fields, categoricals = [], _categoricals(schema)
    for name, kind in common.items():
        metadata = {types.FROM_FOLDERS: b""} if name in keys else {}
        if kind == pa.float64() and any(own[name] == pa.float32() for own in stored):
            metadata[types.PARTLY_SINGLE] = b""
        # Parquet gives back only text as a dictionary. The order of any other is lost: that of
        # numbers or dates is taken to be their own, and that of folders' names to be unknown.
        if name in categoricals and not pa.types.is_dictionary(kind):
            is_ordered = categoricals[name] and not types.is_text(kind)
            metadata[types.CATEGORICAL] = types.ORDERED * is_ordered
        fields.append(pa.field(name, kind, metadata=metadata))
    if not (notes := schema.pandas_metadata):
        return pa.schema(fields)
    # pandas' note on a column's dtype holds only while the column has the type that was written.
    changed = {name for name, kind in common.items() if name in keys or kind != stored[0][name]}
    notes["columns"] = [
        note for note in notes["columns"] if note.get("field_name") not in changed - index
    ]
    return pa.schema(fields, {"pandas": json.dumps(notes)})


def _key_type(name: str, files: Sequence[File], schema: pa.Schema) -> pa.DataType:
    """The type of a column in folders' names: text if pandas says so, or else what they spell."""
    if _pandas_notes(schema).get(name, {}).get("pandas_type") in {"unicode", "object"}:
        return pa.string()
    return types.folder_type(file.keys.get(name) for file in files)


def index_fields(schema: pa.Schema) -> list[str]:
    """The columns in which pandas stored a frame's index."""
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if name in schema.names]
