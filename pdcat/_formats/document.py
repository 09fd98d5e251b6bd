"""Saved files: versioned JSON with a checksum, written whole or not at all."""

from __future__ import annotations

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from pdcat._formats.tagged import from_json, to_json

FORMAT = "pdcat"
VERSION = 1


def write(path: str | os.PathLike[str], kind: str, content: dict[str, Any]) -> None:
    """Write a result's content. A failure leaves any earlier file as it was."""
    plain = to_json(content)
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "sha256": _checksum(kind, plain)}
    text = _laid_out({**header, "content": plain}) + "\n"
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {str(path)!r}: create its folder first.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> tuple[str, int, dict[str, Any]]:
    """Return the kind of result in a file, its format version and its content."""
    name = repr(os.fspath(path))
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name} is damaged, or is not a pdcat file: it is not JSON ({error}). "
            "pdcat.load reads what Grouping.save and Selection.save write."
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(
            f"{name} is not a pdcat file. pdcat.load reads what Grouping.save and "
            "Selection.save write."
        )
    version, kind, content = (document.get(key) for key in ("version", "kind", "content"))
    if isinstance(version, int):
        check_version(version, name)
    if version not in range(1, VERSION + 1) or document.get("sha256") != _checksum(kind, content):
        raise ValueError(
            f"{name} is damaged or was edited: it does not match its checksum. Restore it or save "
            "it again; to change groups, use Grouping.move."
        )
    return str(kind), int(document["version"]), from_json(content)


def check_version(version: int, subject: str) -> None:
    """Refuse what a later release saved."""
    if version > VERSION:
        raise ValueError(
            f"{subject} has format version {version}, newer than the {VERSION} that this release "
            "reads. Upgrade pdcat."
        )


def _checksum(kind: Any, content: Any) -> str:
    """Of the values, so that layout and line endings may change."""
    return hashlib.sha256(json.dumps([kind, content], sort_keys=True).encode()).hexdigest()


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
