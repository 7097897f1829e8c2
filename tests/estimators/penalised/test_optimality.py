"""Each answer meets the optimality conditions, as worked out here from the textbook's formulas."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, stat
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pdlogit.estimators.penalised import columns, cost, curvature, training
from pdlogit.families import FAMILIES
from pdlogit.families.links import LINKS

with np.errstate(divide="ignore"):
    CASES = [
        (name, link)
        for name, kind in FAMILIES.items()
        for link in kind.links
        if not kind(LINKS[link]).has_boundary
    ]
MEANS = {
    "logit": special.expit,
    "probit": stats.norm.cdf,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
    "log": np.exp,
    "identity": lambda eta: eta,
    "inverse": lambda eta: 1 / eta,
}
SLOPES = {
    "logit": stats.logistic.pdf,
    "probit": stats.norm.pdf,
    "cloglog": lambda eta: np.exp(eta - np.exp(eta)),
    "log": np.exp,
    "identity": np.ones_like,
    "inverse": lambda eta: -1 / eta**2,
}
FORMULA = "y ~ x0 + x1 + x2 + x3 + g + h + h:x0"


def draw(family, link="", seed=0, rows=120, numbers=4, levels=4):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, numbers)) + rng.normal(size=(rows, 1))
    g = rng.permutation(np.arange(rows) % levels)
    eta = 0.5 * x[:, 0] - 0.4 * x[:, 1] + 0.5 * rng.normal(size=levels)[g]
    rate = 4 * special.expit(eta) + 1
    amount = rng.gamma(8, rate / 8)
    y = {
        "binary": eta + rng.logistic(size=rows) > 0,
        "outcomes": np.digitize(eta + rng.logistic(size=rows), [-0.7, 0.7]),
        "ordered": np.digitize(eta + rng.logistic(size=rows), [-1, 0, 1]),
        "number": amount / 8 if link == "logit" else amount,
    }[FAMILIES[family].response]
    if family in ("poisson", "quasipoisson", "negative_binomial", "tweedie"):
        y = rng.poisson(rng.gamma(2, rate / 2))
    frame = pd.DataFrame(x * np.resize([1, 10, 0.1], numbers) + 1).add_prefix("x")
    return frame.assign(
        g=[f"g{level:03d}" for level in g],
        h=rng.choice(["u", "v"], rows),
        w=rng.integers(1, 4, rows),
        off=rng.uniform(0, 0.05, rows),
        fold=np.arange(rows) % 3,
        y=y * 1,
    )


def column_of(frame, name):
    values = np.ones(len(frame))
    for part in name.split(":") if name != "Intercept" else ():
        variable, _, level = part.rstrip("]").replace("[T.", "[").partition("[")
        values = values * (frame[variable] == level if level else frame[variable]).to_numpy()
    return values


def scores(fit, family, link, y, eta, cuts):
    """Of each row in its linear predictors, and of the cutpoints."""
    if family == "multinomial":
        return np.eye(eta.shape[1])[y] - special.softmax(eta, axis=1), np.zeros((len(y), 0))
    if family == "ordinal":
        below = np.pad(MEANS[link](cuts - eta), ((0, 0), (1, 1)), constant_values=(0, 1))
        seen = np.eye(len(cuts) + 1)[y] / np.diff(below)[np.arange(len(y)), y, None]
        of_cuts = SLOPES[link](cuts - eta) * -np.diff(seen)
        return -of_cuts.sum(axis=1, keepdims=True), of_cuts
    mu = MEANS[link](eta)
    if "binomial" in family and family != "negative_binomial":
        variance = mu * (1 - mu)
    else:
        variance = mu ** {"gaussian": 0, "gamma": 2, "tweedie": 1.5}.get(family, 1)
        variance = variance + (mu**2 / stat(fit, "theta") if family == "negative_binomial" else 0)
    return (y[:, None] - mu) * SLOPES[link](eta) / variance, np.zeros((len(y), 0))


def violation(fit, frame, l1_ratio, weights=None, offset=None, unpenalized=()):
    family, link, strength = (stat(fit, name) for name in ("family", "link", "strength"))
    table = fit.tidy()
    is_cut = table.term.str.contains("|", regex=False)
    names = table.term[~is_cut].unique()
    x = np.column_stack([column_of(frame, name) for name in names])
    coef = table.estimate[~is_cut].to_numpy().reshape(-1, len(names)).T
    w = np.ones(len(frame)) if weights is None else frame[weights].to_numpy()
    w = w / w.sum()
    eta = x @ coef + (0 if offset is None else frame[[offset]].to_numpy())
    cuts = table.estimate[is_cut].to_numpy()
    of_rows, of_cuts = scores(fit, family, link, frame.y.to_numpy(), eta, cuts)
    is_free = np.array([name.split("[")[0] in ("Intercept", *unpenalized) for name in names])
    is_free &= [":" not in name for name in names]
    sd = np.where(is_free, 1, np.sqrt(w @ (x - w @ x) ** 2))[:, None]
    own = strength * ~is_free[:, None]
    pull = (x.T * w) @ of_rows / sd - own * (1 - l1_ratio) * coef * sd
    missed = abs(pull - own * l1_ratio * np.sign(coef)) - own * l1_ratio * (coef == 0)
    return max(missed.max(), abs(w @ of_cuts).max(initial=0))


@pytest.mark.parametrize(("family", "link"), CASES)
@settings(max_examples=4)
@given(
    seed=st.integers(0, 10_000),
    l1_ratio=st.sampled_from([1, 0, 0.4]),
    strength=st.sampled_from([0.02, 1e-4, 0.3, "cv"]),
    weights=st.sampled_from([None, "w"]),
    offset=st.sampled_from([None, "off"]),
    unpenalized=st.sampled_from([(), ("x1",), ("g", "x2")]),
)
def test_every_family_and_link(
    family, link, seed, l1_ratio, strength, weights, offset, unpenalized
):
    frame = draw(family, link, seed, rows=200)
    offset = offset if FAMILIES[family].takes_offset else None
    shared = {"weights": weights, "offset": offset, "unpenalized": unpenalized}
    own = {"l1_ratio": l1_ratio, "strength": strength, "folds": 3 if strength == "cv" else None}
    fit = frame.glm.fit(FORMULA, family, link=link, penalty="elastic_net", **own, **shared)
    assert violation(fit, frame, l1_ratio, **shared) < 1e-7


@pytest.mark.parametrize("family", ["binomial", "gaussian", "multinomial", "ordinal"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_more_columns_than_rows(family, l1_ratio):
    frame = draw(family, rows=40, numbers=150).drop(columns=["w", "off", "fold"])
    fit = frame.glm.fit("y ~ .", family, penalty="elastic_net", l1_ratio=l1_ratio, strength=0.01)
    assert violation(fit, frame, l1_ratio) < 1e-7


@pytest.mark.parametrize("family", ["binomial", "gaussian", "multinomial"])
def test_without_an_intercept(family):
    frame = draw(family)
    fit = frame.glm.fit("y ~ 0 + x0 + x1 + g", family, penalty="lasso", strength=0.01)
    assert violation(fit, frame, 1) < 1e-7


def test_ridge_takes_a_factor_of_100_000_levels():
    rng = np.random.default_rng(0)
    g, x = np.arange(200_000) // 2, rng.normal(size=200_000)
    y = x + rng.normal(size=100_000)[g] + rng.logistic(size=len(g)) > 0
    frame = pd.DataFrame({"y": y, "x": x, "g": pd.Categorical(g)})
    fit = frame.glm.logit("y ~ x + g", penalty="ridge", strength=0.1)
    sd = np.sqrt(1e-5 * (1 - 1e-5))
    gradient = np.bincount(g, y - fit.predict()) / len(g) / sd
    assert_close(gradient, 0.1 * sd * fit.coef.to_numpy()[2:], rtol=0, atol=1e-9)


FORMS = {
    "whole": cost.Costs(0, np.inf, np.inf),
    "shared": cost.Costs(0, np.inf, np.inf),
    "on_columns": cost.Costs(1, 0, np.inf),
    "Products": cost.Costs(np.inf, np.inf, 0),
}


@pytest.mark.parametrize(
    ("family", "levels"),  # The larger factor is eliminated.
    [("poisson", 70), ("multinomial", 12), ("ordinal", 12), ("ordinal", 70)],
)
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_the_hessian_gives_the_same_fit(monkeypatch, family, levels, form):
    frame = draw(family, rows=500, levels=levels)
    options = {"penalty": "lasso", "folds": "fold", "weights": "w"}
    expected = frame.glm.fit(FORMULA, family, **options)
    original, calls = getattr(curvature, form), []
    monkeypatch.setattr(curvature, form, lambda *a: calls.append(1) or original(*a))
    monkeypatch.setattr(
        cost, "_costs", lambda t, fits, is_sparse, size: FORMS[form if is_sparse else "whole"]
    )
    monkeypatch.setattr(cost, "SHARED_ROWS", 0 if form == "shared" else np.inf)
    monkeypatch.setattr(columns, "COLUMNS_PER_CODE", 0)
    monkeypatch.setattr(columns, "ELIMINATED_FROM", 0)
    fit = frame.glm.fit(FORMULA, family, **options)
    assert calls
    assert violation(fit, frame, 1, "w") < 1e-7
    assert_close(fit.path().cv_deviance[:10], expected.path().cv_deviance[:10], rtol=1e-4)
    assert_close(fit.predict(), expected.predict())


def test_blocks_that_are_made_again_in_each_pass(monkeypatch):
    frame = draw("binomial", rows=1500)
    expected = frame.glm.logit(FORMULA, penalty="ridge", folds=3)
    monkeypatch.setattr(training, "KEPT_CELLS", 0)
    monkeypatch.setattr(training, "PASS_CELLS", 0)
    fit = frame.glm.logit(FORMULA, penalty="ridge", folds=3)
    assert_close(fit.path(), expected.path())
    assert_close(fit.coef, expected.coef)


def test_a_pass_that_takes_a_few_fits_at_a_time(monkeypatch):
    frame = draw("binomial", rows=600, levels=70)
    expected = frame.glm.logit(FORMULA, penalty="ridge", folds=4)
    monkeypatch.setattr(training, "_CODED_CELLS", 150)
    assert_close(frame.glm.logit(FORMULA, penalty="ridge", folds=4).path(), expected.path())


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
@pytest.mark.parametrize("strength", [0.01, "cv"])
def test_a_response_in_the_millions(family, strength):
    frame = draw(family, rows=200).eval("y = 1_000_000 * y")
    fit = frame.glm.fit(FORMULA, family, penalty="ridge", strength=strength)
    assert violation(fit, frame, 0) < 1e-7


@pytest.mark.parametrize(("seed", "l1_ratio"), [(2, 1), (5, 1), (7, 0)])
def test_a_loss_that_is_far_from_convex(seed, l1_ratio):
    frame = draw("gamma", rows=100, seed=seed)
    frame["y"] = np.random.default_rng(seed).gamma(0.7, np.exp(0.7 * frame.x0))
    fit = frame.glm.fit(FORMULA, "gamma", link="identity", penalty="elastic_net", l1_ratio=l1_ratio)
    assert violation(fit, frame, l1_ratio) < 1e-7
