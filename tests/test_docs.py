"""Run the code in the README and the manual, and follow their links."""

import doctest
import re
from pathlib import Path

import dask
import pytest

import pdcat
from pdcat._accessor.plots import Plots

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_code_runs_and_prints_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, report = {}, []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    with dask.config.set(scheduler="synchronous"):
        for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
            if language == "python":
                exec(code, names)
            else:
                examples = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0)
                runner.run(examples, out=report.append, clear_globs=False)
                names = examples.globs
    assert not report, "".join(report)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_api_reference_lists_every_public_name():
    def public(owner):
        return [name for name in dir(owner) if not name.startswith("_")]

    # A result's page lists its own members.
    names = {*pdcat.__all__, *pdcat.sklearn.__all__}
    names |= {f"CatAssoc.{name}" for name in public(pdcat.CatAssoc)}
    names |= {f"CatAssoc.plot.{name}" for name in public(Plots)}
    names |= {f"plot.{name}" for name in pdcat.plot.__all__}
    names |= {f"measures.{name}" for name in pdcat.measures.__all__}
    api = (ROOT / "docs" / "api.rst").read_text(encoding="utf-8")
    listed = set(re.findall(r"^   ([\w.]+)$", api, re.MULTILINE))
    assert names - listed == {"measures", "CatAssoc.plot"}

    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    names = [*pdcat.__all__, *public(pdcat.CatAssoc)]
    assert [name for name in names if not re.search(rf"[`.]{name}`", reference)] == []


def test_the_readme_links_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
