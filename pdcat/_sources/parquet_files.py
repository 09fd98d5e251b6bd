"""Find the Parquet files behind some paths, and the one table that they make."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from pdcat._errors import listing

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # a leading zero makes a code, as in 02134


@dataclass(frozen=True, eq=False)
class File:
    """What is remembered of a file's footer, and of the folders above it."""

    path: Path
    stamp: tuple[int, int]
    row_groups: tuple[int, ...]  # the rows of each
    keys: dict[str, str | None]  # from folders named as in year=2024

    def open(self, as_dictionaries: Sequence[str]) -> pq.ParquetFile:
        """Open the file again, unless it has been rewritten."""
        if _stamp(self.path) != self.stamp:
            raise ValueError(
                f"{str(self.path)!r} has changed since it was opened. Call pdcat.catassoc again."
            )
        stored = [name for name in as_dictionaries if name not in self.keys]
        return pq.ParquetFile(self.path, read_dictionary=stored)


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
    if (path / "_delta_log").exists():
        raise ValueError(
            f"{str(path)!r} is a Delta table, whose folder keeps the files of old versions too. "
            "Pass the list of its current files."
        )
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(("_", ".")):  # as _SUCCESS, _metadata and checksums are
            yield from _files_in(entry, entry)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _read_footer(path: Path, top: Path) -> tuple[File, pa.Schema]:
    try:
        with pq.ParquetFile(path) as opened:
            footer, schema = opened.metadata, opened.schema_arrow
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):  # the system's own complaint, as of permissions
            raise
        raise ValueError(
            f"{str(path)!r} is not a Parquet file, or is cut short. Leave it out of the paths; or "
            "read it with pandas, as with pd.read_csv, and pass the frame."
        ) from error
    folders = (name.partition("=") for name in path.parent.relative_to(top).parts)
    keys = {
        unquote(key): None if value == HIVE_NULL else unquote(value)
        for key, equals, value in folders
        if equals and unquote(key) not in schema.names
    }
    rows = tuple(footer.row_group(group).num_rows for group in range(footer.num_row_groups))
    return File(path, _stamp(path), rows, keys), schema


def _same_kind(file: File, schema: pa.Schema, other: File, its_schema: pa.Schema) -> bool:
    same_rows = any(file.row_groups) == any(other.row_groups)
    return same_rows and file.keys.keys() == other.keys.keys() and schema.equals(its_schema)


def _common_schema(kinds: Sequence[tuple[File, pa.Schema]], files: Sequence[File]) -> pa.Schema:
    """The types that hold every file's values, with pandas' notes on the first."""
    keys = {name: _key_type(f.keys.get(name) for f in files) for k, _ in kinds for name in k.keys}
    types = [
        {field.name: field.type for field in schema} | {name: keys[name] for name in file.keys}
        for file, schema in kinds
    ]
    (first, schema), common = kinds[0], types[0]
    index = {name for _, own in kinds for name in index_fields(own)}
    witness = dict.fromkeys(common, first)
    for (file, _), own in zip(kinds[1:], types[1:], strict=True):
        odd = sorted(own.keys() ^ common.keys())
        if strays := [name for name in odd if name not in index]:
            raise ValueError(
                f"The files' schemas disagree: only one of {str(first.path)!r} and "
                f"{str(file.path)!r} has {listing(strays)}. Pass files with the same columns."
            )
        common = {name: kind for name, kind in common.items() if name in own}
        for name, before in common.items():
            try:
                common[name] = _wider(before, own[name])
            except pa.ArrowException as error:
                raise ValueError(
                    f"The files' schemas disagree: column {name!r} is {before} in "
                    f"{str(witness[name].path)!r} and {own[name]} in {str(file.path)!r}. Write it "
                    "with one type, or pass only the files that agree."
                ) from error
            witness[name] = witness[name] if common[name] == before else file
    if not (notes := schema.pandas_metadata):
        return pa.schema(common.items())
    # pandas' note on a column's dtype holds only while the column has the type that was written.
    changed = {name for name, kind in common.items() if name in keys or kind != types[0][name]}
    notes["columns"] = [
        note for note in notes["columns"] if note.get("field_name") not in changed - index
    ]
    return pa.schema(common.items(), {"pandas": json.dumps(notes)})


def index_fields(schema: pa.Schema) -> list[str]:
    """The columns in which pandas stored a frame's index."""
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in stored if name in schema.names]


def _key_type(values: Iterable[str | None]) -> pa.DataType:
    is_whole = all(value is None or _WHOLE_NUMBER.fullmatch(value) for value in values)
    return pa.int64() if is_whole else pa.string()


def is_text(kind: pa.DataType) -> bool:
    """Whether a type is any of Arrow's three for text."""
    return str(kind) in {"string", "large_string", "string_view"}


def _wider(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """The type for both: floats for whole numbers and floats, text for text and its dictionary."""
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in (first, second)]
    schemas = [pa.schema([("", pa.large_string() if is_text(kind) else kind)]) for kind in plain]
    wider = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    if pa.types.is_dictionary(first) and pa.types.is_dictionary(second):
        return pa.dictionary(pa.int32(), wider, first.ordered and second.ordered)
    return wider
