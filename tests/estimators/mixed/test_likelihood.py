"""The marginal likelihood: its derivatives, its edges, and what must not change it."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, estimates, mentions, quietly, recorded, stat
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import PATHS, forced
from scipy import special, stats

import pdlogit
from pdlogit.estimators.mixed.chunks import _stable_order
from pdlogit.estimators.mixed.search import Search
from pdlogit.optimize.newton import Want

ROWS = pd.DataFrame(recorded("mixed")["rows"])
TWINS = pd.concat([ROWS.head(60).assign(a=level) for level in range(6)])


def grouped(seed, groups, size, spread=1.0, slope=0.0):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(groups), size), rng.normal(size=groups * size)
    eta = -0.5 + 0.7 * x + rng.normal(0, spread, groups)[g] + rng.normal(0, slope, groups)[g] * x
    outcomes = {"y": rng.binomial(1, special.expit(eta)), "k": rng.poisson(np.exp(eta + 1))}
    return pd.DataFrame({"g": g, "x": x, **outcomes})


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ x + (1 | a)", "binomial", {"quadrature": 1, "weights": "w"}),
        ("y ~ x + (1 | a)", "binomial", {"quadrature": 2, "link": "probit"}),
        ("k ~ x + (1 | a)", "negative_binomial", {"quadrature": 3, "weights": "w"}),
        ("y ~ x + (1 + x + t | a)", "binomial", {"link": "cloglog"}),
        ("k ~ x + (1 + x | a) + (1 + t | b)", "negative_binomial", {"weights": "w"}),
    ],
)
@np.errstate(divide="ignore")
def test_derivatives_are_exact_away_from_the_maximum(formula, family, options, monkeypatch):
    searches, snap = [], Search.snap
    monkeypatch.setattr(Search, "snap", lambda self: searches.append(self) or snap(self))
    with quietly():
        ROWS.glm.fit(formula, family, **options)
    marginal, size = searches[0].marginal, len(searches[0].vector)
    vector = searches[0].vector + np.random.default_rng(0).uniform(0.1, 0.3, size)
    marginal.use(marginal.points)
    point = marginal(vector, Want.CURVATURE)
    ends = [[marginal.total(vector + s * step) for s in (1, -1)] for step in 1e-4 * np.eye(size)]
    assert_close(-point.gradient, [(a.loss - b.loss) / 2e-4 for a, b in ends], 1e-5, 1e-5)
    slopes = [(a.gradient - b.gradient) / 2e-4 for a, b in ends]
    assert_close(point.curvature.hessian, slopes, 1e-5, 1e-4)


@pytest.mark.parametrize("spread", [0.5, 4.0])
def test_the_default_matches_a_fine_grid_on_pairs(spread):
    d = grouped(1, 150, 2, spread)
    fit = d.glm.logit("y ~ x + (1 | g)")
    u = np.linspace(-9, 9, 2001)
    eta = fit.coef.iloc[0] + fit.coef.iloc[1] * d.x.to_numpy()[:, None]
    eta = eta + fit.variance_components().std_dev[0] * u
    chances = special.expit(np.where(d[["y"]], eta, -eta)).reshape(150, 2, -1).prod(axis=1)
    exact = np.log(chances @ stats.norm.pdf(u) * (u[1] - u[0])).sum()
    assert_close(stat(fit, "log_likelihood"), exact, 0, 5e-5)


@pytest.mark.parametrize("part", ["(1 | a)", "(1 + x | a)", "(1 + x || a)"])
def test_no_variance_is_exactly_zero(part):
    with pytest.warns(pdlogit.BoundaryWarning, match=mentions("'a'", "zero")):
        fit = TWINS.glm.logit(f"y ~ x + {part}")
    plain, table = TWINS.glm.logit("y ~ x"), fit.variance_components()
    assert (table.std_dev == 0).all() and (table.conf_low == 0).all()
    assert (fit.group_effects()[["estimate", "std_error"]] == 0).all(axis=None)
    assert stat(fit, "boundary") and stat(fit, "icc") == 0
    assert_same_fit(fit, plain)
    assert pdlogit.lr_test(plain, fit).p_value[0] == pytest.approx(1)


def test_a_correlation_of_one_is_exact():
    x, g = np.tile([-1.0, 0, 1, 2], 8), np.repeat(np.arange(8), 4)
    d = pd.DataFrame({"x": x, "g": g, "k": np.rint(np.exp(4 + (g - 3.5) / 5 * (1 - x / 3)))})
    with pytest.warns(pdlogit.BoundaryWarning, match="perfectly correlated"):
        table = d.glm.poisson("k ~ x + (1 + x | g)").variance_components()
    assert table.correlation[1] == -1
    assert_close(table.std_dev[0] / table.std_dev[1], 3, 0.02)


def test_slopes_that_vary_about_a_common_intercept():
    """The first pivot of the root is then nearly zero."""
    x, g = np.tile([-2.0, -1, 1, 2], 8), np.repeat(np.arange(8), 4)
    d = pd.DataFrame({"x": x, "g": g, "k": np.rint(np.exp(3 + (g - 3.5) / 8 * x))})
    with pytest.warns(pdlogit.BoundaryWarning):
        both = d.glm.poisson("k ~ x + (1 + x | g)")
    alone = d.glm.poisson("k ~ x + (0 + x | g)")
    assert_close(stat(both, "log_likelihood"), stat(alone, "log_likelihood"), 1e-9)


def test_counts_without_excess_are_the_poisson():
    d = grouped(2, 12, 6).assign(k=lambda d: np.rint(np.exp(2 + d.g / 6 + d.x / 2)))
    fit, poisson = (d.glm.fit("k ~ x + (1 | g)", f) for f in ("negative_binomial", "poisson"))
    assert stat(fit, "theta") == np.inf
    assert_same_fit(fit, poisson)


def test_theta_does_not_take_what_the_groups_explain():
    """A variance of zero with a theta of 0.05 is a lesser peak. The value is glmmTMB's."""
    d = pd.DataFrame(
        {"k": [1314, 1407, 1268, 253, *[0] * 8], "g": [0, 0, 0, 4, 1, 1, 2, 2, 3, 5, 5, 5]}
    )
    fit = d.glm.fit("k ~ (1 | g)", "negative_binomial", quadrature=1)
    assert_close(stat(fit, "log_likelihood"), -33.008494, 1e-6)


def test_a_second_start_does_not_follow_laplace_to_a_false_peak():
    """Most levels have one row, and the approximation is higher still at a spread of 7.85."""
    d = grouped(7, 40, 2, 0.5)
    d = d.assign(y=d.y * (d.x > 0), h=d.index - (d.index % 8 == 1))
    with pytest.warns(pdlogit.BoundaryWarning):
        fit = d.glm.probit("y ~ (1 | g) + (1 | h)")
    assert (fit.variance_components().std_dev == 0).all()


def test_huge_counts_and_variances_need_no_start():
    d = grouped(3, 30, 5, 4.0, 0.5).assign(k=lambda d: d.k * 1000)
    fit = d.glm.poisson("k ~ x + (1 | g)")
    with quietly():
        fixed = d.glm.poisson("k ~ x + factor(g)")
    assert_close(fit.coef["x"], fixed.coef["x"], 1e-5)


@pytest.mark.parametrize("crossed", ["", " + (1 | b)"])
@pytest.mark.parametrize(
    ("response", "family", "code"),
    [("k", "poisson", 999), ("k", "poisson", -9999), ("y", "binomial", 99999)],
)
def test_an_outlier_in_a_slope_leaves_its_variance(response, family, code, crossed):
    formula, odd = f"{response} ~ x + (1 + x | a){crossed}", ROWS.index == 0
    fits = (d.glm.fit(formula, family) for d in (ROWS.assign(x=ROWS.x.mask(odd, code)), ROWS[~odd]))
    assert_close(*(fit.variance_components().std_dev for fit in fits), 0.1)


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([1e-6, 1e5]), st.sampled_from([0, 1e4]))
def test_units_origins_and_order_do_not_matter(seed, unit, origin):
    d = grouped(seed, 12, 8, 0.7, 0.3)
    moved = d.assign(x=(d.x + origin) * unit, g=-d.g).sample(frac=1, random_state=seed)
    with quietly():
        one, other = (rows.glm.poisson("k ~ x + (1 + x | g)") for rows in (d, moved))
    assert_close(stat(other, "log_likelihood"), stat(one, "log_likelihood"), 1e-8)
    assert_close(estimates(other).iloc[1] * unit, estimates(one).iloc[1], 1e-4)
    assert_close(other.predict().sort_index(), one.predict(), 1e-5)


@pytest.mark.parametrize("path", PATHS)
def test_the_form_of_the_model_matrix_does_not_matter(path):
    formula = "y ~ f + factor(b) + (1 | a)"
    with forced(PATHS[path]):
        fit = ROWS.glm.logit(formula)
    assert_same_fit(fit, ROWS.glm.logit(formula))


def test_frequencies_are_repeated_rows():
    formula, repeated = "k ~ x + (1 + x | a)", ROWS.loc[ROWS.index.repeat(ROWS.w)]
    fit = ROWS.glm.poisson(formula, weights="w", weight_type="frequency")
    assert_same_fit(fit, repeated.glm.poisson(formula))
    assert_close(stat(fit, "icc"), stat(repeated.glm.poisson(formula), "icc"))


@pytest.mark.parametrize("part", ["(1 | a)", "(1 | a) + (1 | b)"])
def test_separated_rows_leave_the_fit_of_the_others(part):
    d = ROWS.assign(sure=1 * ((ROWS.y == 1) & ((ROWS.t > 2.8) | (ROWS.a == 3))))
    d = d[(d.a != 3) | (d.y == 1)]
    with pytest.warns(pdlogit.SeparationWarning, match="sure"):
        fit = d.glm.logit(f"y ~ x + sure + {part}")
    rest = d[d.sure == 0].glm.logit(f"y ~ x + {part}")
    assert fit.coef["sure"] == np.inf and (fit.predict()[d.sure == 1] == 1).all()
    assert_close(estimates(fit).head(2), estimates(rest), 1e-4)
    assert_close(stat(fit, "log_likelihood"), stat(rest, "log_likelihood"))
    idle = fit.group_effects().iloc[2]
    assert_close([idle.estimate, idle.std_error], [0, fit.variance_components().std_dev[0]])


def test_complete_separation_leaves_no_variance():
    with pytest.warns(pdlogit.SeparationWarning, match="remove the terms.$"):
        fit = ROWS.assign(y=1 * (ROWS.x > 0)).glm.logit("y ~ x + (1 | a)")
    assert fit.coef["x"] == np.inf and fit.variance_components().std_dev.isna().all()
    assert np.isnan(stat(fit, "icc")) and "Random effects" in repr(fit)


def test_an_aliased_column_changes_nothing():
    with pytest.warns(pdlogit.AliasWarning, match="double"):
        fit = ROWS.assign(double=2 * ROWS.x).glm.logit("y ~ x + double + (1 | a)")
    assert_close(estimates(fit).head(2), estimates(ROWS.glm.logit("y ~ x + (1 | a)")))


def test_variances_that_only_add_up_are_reported():
    with pytest.warns(pdlogit.AliasWarning, match=mentions("'a'", "'twin'")):
        fit = ROWS.assign(twin=-ROWS.a).glm.poisson("k ~ x + (1 | a) + (1 | twin)")
    one, table = ROWS.glm.poisson("k ~ x + (1 | a)", quadrature=1), fit.variance_components()
    assert_close(estimates(fit), estimates(one), 1e-4)
    assert_close(stat(fit, "icc"), stat(one, "icc"))
    assert table[["std_dev", "conf_low", "conf_high"]].isna().all(axis=None)


def test_only_the_variances_that_are_arbitrary_are_nan(tmp_path):
    d = ROWS.assign(odd=ROWS.a % 2, even=1 - ROWS.a % 2)
    with pytest.warns(pdlogit.AliasWarning, match="variances for 'a' fit"):
        d.glm.poisson("k ~ x + (1 + odd | a) + (1 | b)").save(tmp_path / "fit.json")
    fit, same = pdlogit.load(tmp_path / "fit.json"), "k ~ x + (0 + even + odd || a) + (1 | b)"
    table, expected = (f.variance_components().iloc[:, 2:] for f in (fit, d.glm.poisson(same)))
    assert table.iloc[1].isna().all() and "equally well" in fit.summary()
    assert_close(table.iloc[[0, 2]], expected.iloc[[0, 2]], 1e-4)


def test_laplace_says_when_it_is_overstretched():
    with pytest.warns(pdlogit.InferenceWarning, match=mentions("Laplace", "leave quadrature out")):
        fit = grouped(1, 80, 3, 9.0).glm.logit("y ~ x + (1 | g)", quadrature=1)
    assert "trusted" in fit.summary()


def test_many_levels_are_sorted():
    codes = np.random.default_rng(0).integers(200_000, size=5_000)
    assert (_stable_order(codes, 200_000) == np.argsort(codes, kind="stable")).all()


@pytest.mark.parametrize(
    ("formula", "family", "shape", "truth"),
    [
        ("y ~ x + (1 | g)", "binomial", (120, 4, 1.5), [-0.5, 0.7, 1.5]),
        ("k ~ x + (1 + x | g)", "poisson", (50, 8, 0.6, 0.4), [0.5, 0.7, 0.6, 0.4]),
    ],
)
def test_intervals_cover(formula, family, shape, truth):
    covered = []
    for seed in range(150):
        with quietly():
            fit = grouped(seed, *shape).glm.fit(formula, family)
        table = pd.concat([fit.tidy(), fit.variance_components()])
        covered.append((table.conf_low < truth) & (truth < table.conf_high))
    # Each share has a standard error of 0.018, and their mean about half of that.
    assert np.mean(covered, axis=0).min() > 0.9
    assert 0.925 < np.mean(covered) < 0.975
