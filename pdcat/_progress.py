"""The one progress bar, which every long loop shows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pdcat._errors import check_choice

PATIENCE_SECONDS = 2  # before the bar appears


def progress_bar(
    progress: bool | None, what: str, unit: str, items: Iterable[Any] | None = None, **style: Any
) -> Any:
    """A tqdm bar: at once if `progress` is True, never if it is False, and else after a while."""
    from tqdm import tqdm

    check_choice("progress", progress, [None, True, False])
    delay = 0 if progress else PATIENCE_SECONDS
    return tqdm(
        items, what, unit=f" {unit}", disable=progress is False, delay=delay, leave=False, **style
    )
