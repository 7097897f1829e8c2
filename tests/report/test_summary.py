"""The summary, as text and as HTML."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import fit_family, quietly
from hypothesis import given
from hypothesis import strategies as st

import pdlogit
from pdlogit.report import numbers

HOSTILE = ["<script>alert(1)</script>", '"><img src=x onerror=1>', "$5 & $6", r"\(x\)"]


def page(fit):
    return ElementTree.fromstring(fit._repr_html_())


def words(text):
    return "".join(text.replace(":", "").split())


def line(fit, start):
    return next(text for text in fit.summary().splitlines() if text.lstrip().startswith(start))


def test_text_has_the_figures_that_r_prints():
    fit = pdlogit.datasets.study_hours().glm.logit("passed ~ hours")
    text = " ".join(fit.summary().split())
    assert repr(fit) == fit.summary()
    for part in (
        "Event: passed = 1",
        "hours 1.5046 0.6287 2.393 0.0167 * 4.503 1.313 to 15.439",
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


def test_one_small_coefficient_leaves_the_other_rows_alone(df):
    plain, tiny = (d.glm.logit("y ~ x + z + g") for d in (df, df.assign(x=df.x * 1e6)))
    assert line(plain, "z ").split() == line(tiny, "z ").split()
    assert float(line(tiny, "x ").split()[1]) == pytest.approx(tiny.coef["x"], rel=5e-3)
    assert not re.search(r"\de[-+]\d", tiny.summary())


@given(st.lists(st.tuples(st.floats(-20, 20), st.floats(-4, 2)), min_size=1, max_size=6))
def test_columns_have_one_notation_and_round_well_within_the_error(powers):
    estimates = np.array([10**size for size, _ in powers])
    errors = estimates * [10**ratio for _, ratio in powers]
    written = numbers.with_errors(estimates, errors)
    assert len({"e" in cell for column in written for cell in column}) == 1
    for column, values in zip(written, (estimates, errors)):
        assert (abs(np.array(column, float) - values) <= 0.05 * errors + 6e-4 * values).all()


def test_a_large_factor_is_one_line_and_every_term_is_shown(df):
    noise = {f"n{k}": np.random.default_rng(k).normal(size=200) for k in range(70)}
    fit = df.assign(id=df.index % 50, **noise).glm.lpm(f"y ~ C(id) + x * z + {'+'.join(noise)}")
    assert "49 coefficients" in line(fit, "C(id)")
    assert all(line(fit, f"{term} ") for term in ["x:z", *noise])
    assert words("".join(page(fit).itertext())) == words(fit.summary())


def test_ratios_are_for_slopes_under_a_link_that_has_them(df):
    fit = df.glm.ordinal("o ~ x")
    ratio = fit.tidy(exponentiate=True).iloc[0]
    assert line(fit, "x ").endswith(f"{ratio.conf_low:.3f} to {ratio.conf_high:.3f}")
    assert " to " not in line(fit, "low|mid")
    assert " to " not in line(df.glm.logit("y ~ 0 + g + x"), "g[a]")  # It would be an odds.
    assert "Rate ratio" in df.glm.poisson("k ~ x").summary()
    assert "interval" not in df.glm.probit("y ~ x").summary()


def test_an_estimator_has_its_say(df):
    lasso = df.assign(id=df.index % 40).glm.logit("y ~ x + C(id)", penalty="lasso", strength=0.08)
    assert line(lasso, "Estimate").split() == ["Estimate"]  # No level is a reference.
    assert "40 coefficients of exactly 0" in line(lasso, "(the rest)")
    assert "NaN" not in lasso.summary()
    assert "no standard errors" in lasso.summary()
    mixed = df.assign(k=df.k * (1 + df.site % 4)).glm.poisson("k ~ x + (1 | site)")
    assert line(mixed, "site").split()[2] == f"{mixed.variance_components().std_dev[0]:.4f}"


def test_groups_show_their_coefficients(df):
    fit = df.glm.logit("y ~ x", by="g")
    slopes = [float(text.split()[1]) for text in fit.summary().splitlines() if " x " in text[:9]]
    assert slopes == pytest.approx(fit.coef[:, "x"].tolist(), abs=1e-3)
    with quietly():
        assert "only 6 clusters" in df.glm.logit("y ~ x", by="h", cluster="wave").summary()
    many = df.assign(id=df.index % 40).glm.fit("cost ~ x", "gaussian", by="id")
    assert "10 more groups" in many.summary()


@pytest.mark.parametrize(
    ("fit", "start", "reason"),
    [
        (lambda d: d.glm.logit("y ~ x + I(2 * x)"), "I(2", "aliased"),
        (lambda d: d.assign(s=d.y * (d.z > 2)).glm.logit("y ~ s", cov="HC0"), "Wald", "separation"),
        (lambda d: d.glm.logit("y ~ x + z + g", cluster="h"), "Wald", "too few clusters"),
        (lambda d: d.glm.fit("k ~ x", "quasipoisson"), "AIC", "no likelihood"),
        (lambda d: d.glm.logit("y ~ x", weights="t", weight_type="sampling"), "AIC", "sampling"),
        (lambda d: d[:2].glm.fit("cost ~ x", "gaussian"), "Residual standard", "no degrees"),
    ],
)
def test_a_missing_figure_has_its_reason(df, fit, start, reason):
    with quietly():
        assert reason in line(fit(df), start)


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
