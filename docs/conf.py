"""Settings of the site. Its source is the repository's root, so the pages' relative links hold."""

import shutil
from pathlib import Path

import pdcat
from pdcat._accessor.plots import Plots

project = "pdcat"
release = pdcat.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "benchmarks/README.md",
    "docs/*.md",
    "docs/**.rst",
    "examples/*.ipynb",
]
exclude_patterns = [".*", "build", "docs/_templates", "docs/contents.rst"]
templates_path = [str(Path(__file__).parent / "_templates")]  # autosummary needs it absolute
smartquotes_action = "D"  # dashes only, so that quoted values can be copied
highlight_language = "pycon"

myst_heading_anchors = 3
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 120
nb_merge_streams = True

default_role = "code"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
# Some file systems would take the function's page and the class's for one file.
autosummary_filename_map = {"pdcat.catassoc": "pdcat.catassoc-function"}
# Autodoc cannot look through a property, and the plots are to be listed as users call them.
pdcat.CatAssoc.plot = Plots

html_theme = "pydata_sphinx_theme"
html_title = "pdcat"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False
html_sidebars = {"**": ["contents"]}
html_theme_options = {"navbar_center": [], "secondary_sidebar_items": ["page-toc"]}


def add_contents(app, page, source):
    """Give the README the tables of contents, which plain Markdown could not show."""
    if page == root_doc:
        source[0] += "\n```{eval-rst}\n.. include:: docs/contents.rst\n```\n"


def add_index_page(app, error):
    if error is None and app.builder.name == "html":
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_index_page)
