"""The one way to write a file: whole, or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from pathlib import Path


def write_file(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace a file in one step, and keep its permissions. A failure leaves it as it was."""
    if isinstance(content, str):  # badly decoded names may hold halves of characters
        content = content.encode(errors="backslashreplace")
    name, target = os.fspath(path), Path(path).expanduser().resolve()
    if name.endswith(("/", os.sep)) or target.is_dir():
        raise IsADirectoryError(f"Cannot save to {name!r}: it names a folder. Add a file name.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save to {name!r}: it is not an ordinary file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {name!r}: create its folder first.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)  # before there is anything to read
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename is None:
            raise
        raise OSError(error.errno, error.strerror, name) from None  # the draft's name means nothing
    finally:
        if draft.exists():
            draft.unlink()
