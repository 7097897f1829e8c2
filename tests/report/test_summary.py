"""The summary, as text and as HTML."""

from xml.etree import ElementTree

import pytest
from helpers import fit_family, quietly

import pdlogit

HOSTILE = ["<script>alert(1)</script>", '"><img src=x onerror=1>', "$5 & $6", r"\(x\)"]


def page(fit):
    return ElementTree.fromstring(fit._repr_html_())


def words(text):
    return "".join(text.replace(":", "").split())


def test_text_has_the_figures_that_r_prints():
    fit = pdlogit.datasets.study_hours().glm.logit("passed ~ hours")
    text = " ".join(fit.summary().split())
    assert repr(fit) == fit.summary()
    for part in (
        "Event: passed = 1",
        "hours 1.5046 0.6287 2.393 0.0167 *",
        "Null deviance: 27.7259 on 19 degrees of freedom",
        "AIC: 20.0598",
    ):
        assert part in text


def test_text_tells_of_dropped_rows_references_and_aliasing(df):
    with quietly():
        fit = df.assign(x=df.x.mask(df.index < 3)).glm.lpm("y ~ x + I(2 * x) + g")
    outside = (~fit.predict().dropna().between(0, 1)).sum()
    for part in ("3 dropped", "Reference levels: g =", "Aliased: 1", f"0 to 1: {outside} "):
        assert part in fit.summary()


@pytest.mark.parametrize("by", [None, "g"])
def test_html_says_what_the_text_says(df, family, by):
    with quietly():
        fit = fit_family(df, family, "x", by=by)
    assert words("".join(page(fit).itertext())) == words(fit.summary())


@pytest.mark.parametrize(("formula", "by"), [("y ~ `<b>$`", None), ("y ~ x", "<b>$")])
def test_html_keeps_labels_as_text(df, formula, by):
    root = page(df.assign(**{"<b>$": HOSTILE * 50}).glm.logit(formula, by=by))
    assert {node.tag for node in root.iter()} <= {
        *("div", "span", "table", "thead", "tbody", "tr", "th", "td")
    }
    assert all(label in "".join(root.itertext()) for label in HOSTILE)
    # MathJax finds a formula only within one run of text.
    assert all(len(run) == 1 for run in root.itertext() if "$" in run or "\\" in run)


def test_html_takes_its_colours_from_the_theme(df):
    styles = ";".join(node.get("style", "") for node in page(df.glm.logit("y ~ x")).iter())
    assert {rule for rule in styles.split(";") if rule.startswith("color")} == {"color:inherit"}
    assert "#" not in styles
