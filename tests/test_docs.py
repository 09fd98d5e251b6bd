"""Run the code in the README and the manual, and follow their links."""

import doctest
import re
from pathlib import Path

import dask
import pytest

import pdcat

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


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    owners = [pdcat.CatAssoc, pdcat.Grouping, pdcat.Selection, pdcat.Segmentation, pdcat.Report]
    owners += [pdcat.Effects, pdcat.Banner]
    names = [*pdcat.__all__, *pdcat.plot.__all__, *pdcat.sklearn.__all__]
    names += [name for owner in owners for name in dir(owner) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", reference)] == []
