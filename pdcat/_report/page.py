"""The finished report, as text and as HTML."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

from pdcat._levels.text import percent
from pdcat._report.parts import Picture, Section, Text


class Report:
    """What ``df.catassoc.report`` found. It shows in Jupyter, and prints as its sentences.

    A report holds only text and numbers, not the table. They include the names of columns and
    their commonest levels, so read it before you share it.

    Examples
    --------
    >>> import pandas as pd, pdcat
    >>> df = pd.DataFrame({"plan": list("aabb") * 50, "left": list("nnnyyynn") * 25})
    >>> report = df.catassoc.report()
    >>> "No column has gaps." in str(report)
    True
    """

    def __init__(
        self,
        title: Text,
        scope: Text,
        classes: Picture | None,
        sections: Sequence[Section],
        stand_ins: Sequence[str],
        tau: str = "",
    ):
        self._page = {
            "title": title,
            "scope": scope,
            "classes": classes,
            "sections": sections,
            "stand_ins": stand_ins,
            "tau": tau,
        }
        self._title, self._sections = title, sections

    def to_html(self) -> str:
        """The report as a whole HTML page, which has no scripts and loads nothing.

        Returns
        -------
        str

        Examples
        --------
        >>> import pandas as pd, pdcat
        >>> pd.DataFrame({"x": list("ab"), "y": list("pq")}).catassoc.report().to_html()[:15]
        '<!DOCTYPE html>'
        """
        return _template().render(self._page, whole_page=True)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the report as one HTML file that needs no network.

        Parameters
        ----------
        path : str or path
            A file that exists is replaced.

        Examples
        --------
        >>> import pathlib, tempfile, pandas as pd, pdcat
        >>> report = pd.DataFrame({"x": list("ab"), "y": list("pq")}).catassoc.report()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     report.save(pathlib.Path(folder, "report.html"))
        """
        # A name read from badly encoded bytes may hold halves of characters.
        Path(path).expanduser().write_text(self.to_html(), "utf-8", "backslashreplace")

    def _repr_html_(self) -> str:
        return _template().render(self._page, whole_page=False)

    def __repr__(self) -> str:
        lines = [str(self._title.quoted()), str(self._page["scope"])]
        for section in self._sections:
            lines += ["", str(section.title)]
            lines += [f"- {finding.sentence.quoted()}" for finding in section.findings]
            lines += [section.footnote] * bool(section.footnote)
        return "\n".join(lines)


@cache
def _template() -> Any:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["percent"] = percent
    return environment.from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )
