"""Draw the pictures of plots.md into images/, by running that page's own code.

A block that is followed by a picture leaves its plot in `ax`. Needs the examples extra.
"""

import io
import re
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image

DOCS = Path(__file__).parent
BLOCK = re.compile(r"```python\n(?P<code>.*?)```\n(\n!\[[^]]*\]\((?P<picture>[^)]+)\))?", re.DOTALL)


def save_small(figure: Figure, path: Path) -> None:
    """Save with a palette of 256 colours, which takes a third of the bytes."""
    full = io.BytesIO()
    figure.savefig(full, dpi=100)
    Image.open(full).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path)


def main() -> None:
    plt.switch_backend("agg")
    names: dict[str, Any] = {}
    for block in BLOCK.finditer((DOCS / "plots.md").read_text(encoding="utf-8")):
        exec(block["code"], names)
        if block["picture"]:
            save_small(names["ax"].figure, DOCS / block["picture"])
            print("Wrote", block["picture"])
        plt.close("all")


if __name__ == "__main__":
    main()
