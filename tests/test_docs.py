"""Every `>>>` example of the docstrings, the README and docs/ gives the output that it shows.

`python tests/test_docs.py` redraws docs/images: an image that is linked right after a block of
examples is the figure that the block left open.
"""

import doctest
import re
import sys
import warnings
from contextlib import chdir, contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest

import pdlogit

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = Path(pdlogit.__file__).parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```\w*\n(.*?)^```\n(?:\n!\[[^]]*\]\((\S+)\))?", re.MULTILINE | re.DOTALL)
EXTRAS = {"matplotlib": r"\.plot\b", "dask": r"(import|from) dask", "sklearn": "sklearn"}


def docstrings():
    for path in sorted(PACKAGE.rglob("*.py")):
        if re.search(r"^\s*>>> ", path.read_text(encoding="utf-8"), re.MULTILINE):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            if name == "pdlogit.sklearn" and not find_spec("sklearn"):
                continue
            module = import_module(name.removesuffix(".__init__"))
            yield from (test for test in doctest.DocTestFinder().find(module) if test.examples)


def absent_extra(test):
    source = "".join(example.source for example in test.examples)
    needed = (extra for extra, sign in EXTRAS.items() if re.search(sign, source))
    return next((extra for extra in needed if not find_spec(extra)), None)


@contextmanager
def reader():
    """An empty folder and a wide screen, on which pdlogit's warnings are part of the output."""
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        pd.option_context("display.width", 100, "display.max_columns", None),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("always", pdlogit.GlmWarning)
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        yield


def run(test, names, image=None):
    """Run the examples with these names in scope, which gain those that the examples define."""
    if draws := any(re.search(EXTRAS["matplotlib"], e.source) for e in test.examples):
        with warnings.catch_warnings():  # Old releases warn of their own dependencies.
            warnings.simplefilter("ignore")
            pyplot = import_module("matplotlib.pyplot")
        pyplot.switch_backend("agg")
    test.globs, report = names, []
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    )
    runner.run(test, out=report.append, clear_globs=False)
    if draws:
        if image:
            pyplot.savefig(image, dpi=72)
        pyplot.close("all")
    if report:
        pytest.fail("".join(report), pytrace=False)


def run_page(page, redraw=False):
    """Run a page's blocks in order, and return the extras for want of which some were left out."""
    text, names, absent = page.read_text(encoding="utf-8"), {}, set()
    with reader():
        for block in BLOCK.finditer(text):
            line = text.count("\n", 0, block.start(1))
            test = doctest.DocTestParser().get_doctest(block[1], {}, page.name, str(page), line)
            absent |= {extra := absent_extra(test)} - {None}
            if extra == "dask":  # Later blocks build on this one, as they never do on a plot.
                break
            if not extra:
                run(test, names, redraw and block[2] and page.parent / block[2])
    return absent


@pytest.mark.parametrize("test", list(docstrings()), ids=lambda test: test.name)
def test_docstring(test):
    if extra := absent_extra(test):
        pytest.skip(f"the example needs {extra}, which is not installed")
    with reader():
        students = pdlogit.datasets.study_hours()
        run(test, {"pdlogit": pdlogit, "pd": pd, "np": np, "students": students})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    if absent := run_page(page):
        pytest.skip(f"some examples of {page.name} need {' and '.join(absent)}; the others passed")


def test_every_public_call_has_an_example():
    calls = {n: getattr(pdlogit, n) for n in ("compare", "load", "lr_test", "regression_table")}
    for owner in (pdlogit.GlmAccessor, pdlogit.Fit):
        calls |= {f"{owner.__name__}.{n}": getattr(owner, n) for n in dir(owner) if n[0] != "_"}
    assert [name for name, call in calls.items() if ">>>" not in (call.__doc__ or "")] == []


if __name__ == "__main__":
    for page in PAGES:
        if "](images/" in page.read_text(encoding="utf-8") and run_page(page, redraw=True):
            sys.exit('Drawing needs the extras. Run: pip install ".[plot,test]"')
