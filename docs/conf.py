"""Settings of the site. Its source is the repository's root, so the pages' relative links hold."""

import os
import re
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import download_reference, pending_xref
from sphinx.transforms.post_transforms import SphinxPostTransform

import pdcat
from pdcat._accessor.plots import Plots

project = "pdcat"
release = pdcat.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]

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
os.environ["TQDM_DISABLE"] = "1"  # for the notebooks' kernels, whose bars would freeze on the page

copybutton_exclude = ".linenos"
# Of a block with prompts, only their lines are copied. A printed table may have a row of dots.
copybutton_prompt_text = r">>> |\.\.\.(?: (?!\s*\.\.\.)|$)"
copybutton_prompt_is_regexp = True
copybutton_selector = "div.highlight > pre:not(.cell_output *)"

default_role = "code"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # or `grouping_` is read as a link, and loses its underscore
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


def methods_by_task():
    """The accessor's methods under each heading of api.rst."""
    text = Path(__file__).with_name("api.rst").read_text(encoding="utf-8")
    _, *parts = re.split(r"^(.+)\n-{3,}$", text, flags=re.MULTILINE)
    methods = [re.findall(r"^ +(CatAssoc\.\S+)$", part, re.MULTILINE) for part in parts[1::2]]
    return {task: names for task, names in zip(parts[::2], methods, strict=True) if names}


autosummary_context = {"tasks": methods_by_task()}


class LinkNames(SphinxPostTransform):
    """Link code in the prose to the reference, where it can name only one thing."""

    default_priority = 5  # before references are resolved

    def run(self):
        if self.env.docname.startswith("docs/generated/"):
            return  # there, code mostly names arguments
        for node in list(self.document.findall(nodes.literal)):
            if isinstance(node.parent, nodes.reference | nodes.title | pending_xref):
                continue
            if target := self.target(node.astext()):
                link = pending_xref(refdomain="py", reftype="obj", reftarget=target)
                node.replace_self(link)
                link += node

    def target(self, code):
        objects = self.env.domains["py"].objects
        name = re.sub(r"\([^()]*\)$", "", code)
        name = re.sub(r"^\w*df\.catassoc\b", "CatAssoc", name)
        if name.startswith("pdcat."):
            return name if name in objects else None
        owners = ["pdcat", "pdcat.sklearn"]
        owners += [f"pdcat.{result}" for result in pdcat.__all__ if result[0].isupper()]
        found = [f"{owner}.{name}" for owner in owners if f"{owner}.{name}" in objects]
        if len(found) == 1 and objects[found[0]].objtype not in ("attribute", "property"):
            return found[0]
        return None


def add_download_link(app, doctree):
    path = Path(app.env.doc2path(app.env.docname))
    if path.suffix == ".ipynb":
        text = nodes.inline(text="Download this notebook")
        link = download_reference("", "", text, reftarget=path.name, refdoc=app.env.docname)
        doctree.next_node(nodes.section).insert(1, nodes.paragraph("", "", link))


def add_contents(app, page, source):
    """Give the README the tables of contents, which plain Markdown could not show."""
    if page == root_doc:
        source[0] += "\n```{eval-rst}\n.. include:: docs/contents.rst\n```\n"


def add_index_page(app, error):
    if error is None and app.builder.name == "html":
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("doctree-read", add_download_link, priority=400)  # before files are collected
    app.add_post_transform(LinkNames)
    app.connect("build-finished", add_index_page)
