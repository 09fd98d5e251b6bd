"""The type in which each column of some Parquet files is read, and its values in that type."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

# Keys of a field's metadata, for what its type cannot say.
FROM_FOLDERS = b"from_folders"  # its values are in the names of folders, as in year=2024
CATEGORICAL = b"categorical"  # it was written as one; the value is ORDERED or empty
PARTLY_SINGLE = b"partly_single"  # it is float32 in some files, and float64 in others
ORDERED = b"ordered"

_DATES = (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns"))


def is_text(kind: pa.DataType) -> bool:
    """Whether a type is any of Arrow's three for text."""
    return str(kind) in {"string", "large_string", "string_view"}


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Text for a type that only says what the text holds, as JSON does; any other as it is."""
    storage = getattr(kind, "storage_type", kind)
    return storage if is_text(storage) else kind


def folder_type(names: Iterable[str | None]) -> pa.DataType:
    """The type of the values that some folders name. 02134 and 1.10 are codes, and stay text."""
    texts = pa.array(list(set(names) - {None}), pa.string())
    for kind in (pa.int64(), pa.float64(), pa.bool_(), *_DATES):
        with suppress(pa.ArrowInvalid):
            written = texts.cast(kind).cast(pa.string()).to_pylist()
            given = [text.lower().removesuffix(".0") for text in texts.to_pylist()]
            if kind in _DATES or written == given:
                return kind
    return pa.string()


def wider_type(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    """The type for both: floats for whole numbers and floats, text for text and its dictionary."""
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in (first, second)]
    schemas = [pa.schema([("", pa.large_string() if is_text(kind) else kind)]) for kind in plain]
    kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    if pa.types.is_dictionary(first) and pa.types.is_dictionary(second):
        return pa.dictionary(pa.int32(), kind, first.ordered and second.ordered)
    return kind


def as_field(column: pa.Array | pa.ChunkedArray, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    """One file's column in the type that all the files share."""
    column = column.cast(plain_type(column.type))
    if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(column.type):
        column = column.cast(field.type.value_type).dictionary_encode()
    column = column.cast(field.type)
    if PARTLY_SINGLE not in (field.metadata or {}):
        return column
    # Widened, a float32's 0.1 is 0.10000000149. Its shortest digits are what was meant.
    single = column.cast(pa.float32())
    is_widened = pc.and_(pc.equal(single, column), pc.not_equal(pc.floor(column), column))
    return pc.if_else(is_widened, single.cast(pa.string()).cast(field.type), column)
