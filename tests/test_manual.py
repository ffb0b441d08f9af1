"""Everything that we show to users runs: the README, the docs, the docstrings and the notebooks."""

import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import brian_tdsrc

pytestmark = pytest.mark.usefixtures("optimised_cpp")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("tutorials/*.ipynb"))


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def name_of(path):
    return path.name


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_reference_lists_every_public_name():
    public = set()
    for name in brian_tdsrc.__all__:
        if not inspect.ismodule(thing := getattr(brian_tdsrc, name)):
            public.add(name)
            continue
        own = [k for k, x in vars(thing).items() if getattr(x, "__module__", "") == thing.__name__]
        public |= {f"{name}.{k}" for k in getattr(thing, "__all__", own) if k[0] != "_"}
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^   (\w[\w.]*)$", page, re.M)) == public


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(examples(page)), encoding="utf-8")
    # Most of Brian's Cython here runs once, to connect synapses, so optimising it would not pay.
    flags = "codegen.cpp.extra_compile_args_gcc = ['-w', '-O0', '-std=c++17']"
    (tmp_path / "brian_preferences").write_text(flags, encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_docstring_examples_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [found.name for found in pkgutil.walk_packages(brian_tdsrc.__path__, "brian_tdsrc.")]
    modules = [importlib.import_module(n) for n in names if not n.endswith(("__main__", "_kernel"))]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) > 100
    assert sum(result.failed for result in results) == 0


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=name_of)
def test_notebooks_run(path, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
