"""Saved files: versioned JSON with a checksum."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from pdcat._errors import listing
from pdcat._findings.catalogue import Kind
from pdcat._findings.log import record
from pdcat._formats.files import write_file
from pdcat._formats.migrations import VERSION, check_version, matches_checksum
from pdcat._formats.tagged import checksum, to_json

FORMAT = "pdcat"


def write(path: str | os.PathLike[str], kind: str, content: dict[str, Any]) -> None:
    """Write a result's content. A failure leaves any earlier file as it was."""
    plain = to_json(content)
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "sha256": checksum(kind, plain)}
    write_file(path, _laid_out({**header, "content": plain}) + "\n")


def read(path: str | os.PathLike[str], kinds: Collection[str]) -> tuple[str, int, dict[str, Any]]:
    """Return the kind of result in a file, its format version and its content as JSON."""
    name, advice = repr(os.fspath(path)), "pdcat.load reads what a result's save method writes."
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name} is damaged, or is not a pdcat file: it is not JSON ({error}). {advice}"
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is not a pdcat file. {advice}")
    version, kind = document.get("version"), document.get("kind")
    if isinstance(version, int):
        check_version(version, name)
    if isinstance(kind, str) and kind not in kinds:
        raise ValueError(
            f"{name} holds the kind {kind!r}, and this release reads {listing(kinds)}. "
            "Upgrade pdcat."
        )
    content: Any = document.get("content")
    expected = document.get("sha256")
    try:
        is_whole = isinstance(kind, str) and isinstance(content, dict)
        intact = is_whole and matches_checksum(document["kind"], version, content, expected)
    except (OverflowError, RecursionError):  # no saved number is past a float, or nested so deep
        intact = False
    if intact is None:
        record([Kind.UNVERIFIED_FILE(path=name)])
    elif not intact:
        raise ValueError(
            f"{name} is damaged or was edited: it does not match its checksum. Restore it or save "
            "it again; to change a result, use its methods, such as move and rename."
        )
    return str(kind), int(document["version"]), document["content"]


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with a line for each field, and each list of values on one line."""
    inner = indent + "  "
    if _is_record(value):
        lines = [
            f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and _is_record(value[0]):
        return "[" + ", ".join(_laid_out(item, indent) for item in value) + "]"
    return json.dumps(value, ensure_ascii=False)


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and len(value) > 1
