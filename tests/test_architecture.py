import ast
import doctest
import inspect
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest

import pdcat

PACKAGE = Path(pdcat.__file__).parent
LAYERS = [
    {"_errors"},
    {"_progress", "_threads"},
    {"_levels"},
    {"_findings"},
    {"_stats"},
    {"_sources"},
    {"measures", "_merging"},
    {"_explore"},
    {"_search", "_effects"},
    {"plot", "_formats"},
    {"_results"},
    {"_report"},
    {"_accessor"},
    {"sklearn", "dask", "__init__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "pdcat":
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_imports_point_down_the_layers():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        others = set(imported_layers(path)) - {own}
        upward += [(path.name, other) for other in others if HEIGHT[other] >= HEIGHT[own]]
    assert upward == []


def test_no_modules_import_each_other():
    imports = {}
    for path in PACKAGE.rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        imports[name] = {node.module for node in froms}
        imports[name] |= {f"{node.module}.{alias.name}" for node in froms for alias in node.names}
    assert set(TopologicalSorter(imports).static_order()) >= set(imports)  # a circle raises


def test_drawing_and_storing_know_nothing_of_fitting():
    paths = [*PACKAGE.glob("plot/*.py"), *PACKAGE.glob("_formats/*.py")]
    used = {layer for path in paths for layer in imported_layers(path)}
    assert used <= {"_errors", "_levels", "_findings", "_stats", "plot", "_formats"}


def test_the_statistics_never_warn():
    assert not [
        path.name for path in PACKAGE.glob("_stats/*.py") if "warn(" in path.read_text("utf-8")
    ]


def test_import_loads_only_pandas_and_numpy():
    loaded = run_python(
        "import sys, numpy, pandas; before = set(sys.modules); import pdcat;"
        "new = {name.partition('.')[0] for name in set(sys.modules) - before};"
        "print(*sorted(new - sys.stdlib_module_names - {'numpy', 'pandas'}))"
    )
    assert loaded.stdout.split() == ["pdcat"]


@pytest.mark.parametrize(("extra", "package"), [("sklearn", "scikit-learn"), ("dask", "dask")])
def test_a_missing_extra_says_what_to_install(extra, package):
    result = run_python(f"import sys; sys.modules[{extra!r}] = None; import pdcat.{extra}")
    assert f'pip install "{package}' in result.stderr
    assert f".[{extra}]" in result.stderr


def test_the_package_is_marked_as_typed():
    assert (PACKAGE / "py.typed").exists()


def test_every_public_function_and_method_has_an_example():
    modules = [pdcat, pdcat.measures, pdcat.plot]
    public = [getattr(module, name) for module in modules for name in module.__all__]
    owners = [
        pdcat.CatAssoc,
        pdcat.Grouping,
        pdcat.Selection,
        pdcat.Segmentation,
        pdcat.Report,
        type(pd.DataFrame().catassoc.plot),
    ]
    for owner in owners:
        members = inspect.getmembers(owner, inspect.isfunction)
        public += [member for name, member in members if not name.startswith("_")]
    lacking = [item for item in public if callable(item) and ">>>" not in item.__doc__]
    assert lacking == []


def public_examples():
    """The docstrings with examples, of each public name and of each class's public members."""
    names = ["pdcat", "pdcat.measures", "pdcat.plot", "pdcat.sklearn", "pdcat.dask"]
    public = {name: import_module(name) for name in names}
    for name in names:
        exported = getattr(public[name], "__all__", [])
        public |= {f"{name}.{item}": getattr(public[name], item) for item in exported}
    public["pdcat.CatAssoc.plot"] = type(pd.DataFrame().catassoc.plot)
    for name, owner in list(public.items()):
        for item, member in inspect.getmembers(owner) if inspect.isclass(owner) else []:
            ours = getattr(getattr(member, "fget", member), "__module__", None) or ""
            if ours.startswith("pdcat") and (item == "__call__" or not item.startswith("_")):
                public.setdefault(f"{name}.{item}", member)
    docs = {name: item.__doc__ or "" for name, item in public.items()}
    return [pytest.param(doc, id=name) for name, doc in docs.items() if ">>>" in doc]


@pytest.mark.parametrize("docstring", public_examples())
def test_an_example_runs_without_the_names_of_its_module(docstring, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(docstring, {}, "example", None, 0)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    )
    code = "".join(step.source for step in example.examples)
    assert re.search(r"(import|from) .*\bpdcat\b", code)  # which registers the accessor
    report = []
    assert not runner.run(example, out=report.append).failed, "".join(report)


def test_no_two_modules_share_a_name():
    names = [path.name for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    assert sorted(names) == sorted(set(names))
