"""Slopes are exact, and a column that has none gets a discrete change."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, fit_family

ESTIMATE = ["estimate", "std_error"]
SMOOTH = [
    "I(z - 1 / z) + I(-z^2)",
    "I(z^z) + I(2^z)",
    "I(x / z) + I(z / t)",
    "log(z, 3) + log(3, z + 1) + log(z + t, base=2)",
    "log2(z) + np.log10(z + 1) + log1p(z^2)",
    "exp(z / 2) + sqrt(z) + abs(z - 3.0001)",
    "scale(z) * g + I(center(z)^2)",
    "I((z - mean(z))^2 / sd(z))",
    "poly(z, 3) * h",
    "poly(z, 2, raw=TRUE)",
    "bs(z, 5)",
    "ns(z, 3, Boundary.knots=c(2, 4))",
    "cbind(z, log(z), x)",
    "z:log(z) + x:z:g",
    "I((z - 3.0001) * (z > 3.0001))",
    "I(z * (g == 'a'))",
    "z + offset(log(z))",
    "pmin(z, 3.0001) + pmax(z, t + 0.0001)",
    "clip(z, 2.0001, upper=4.0001)",
    "ifelse(x > 0, z, z^2)",
    "ifelse(z > 3.0001, 3.0001, z)",
]


def assert_slope_is_the_limit(fit, name):
    up, down = (fit.marginal_effects(name, change={name: h})[ESTIMATE] for h in (1e-6, -1e-6))
    slope = fit.marginal_effects(name)
    assert set(slope.contrast) == {"dY/dX"}
    assert_close(slope.estimate, (up.estimate - down.estimate) / 2e-6, rtol=1e-5, atol=1e-8)
    assert_close(slope.std_error, (up.std_error + down.std_error) / 2e-6, rtol=1e-5)


@pytest.mark.parametrize("terms", SMOOTH)
def test_a_slope_is_the_limit_of_changes(df, terms):
    assert_slope_is_the_limit(df.glm.logit(f"y ~ {terms}"), "z")


def test_every_family_has_exact_slopes(df, family):
    assert_slope_is_the_limit(fit_family(df, family, "g * z + log(z) + x"), "z")


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_ordinal_slopes_with_an_offset(df, link):
    assert_slope_is_the_limit(df.glm.ordinal("o ~ z + offset(log(z))", link=link), "z")


def test_a_slope_over_many_orders_of_magnitude(df):
    df = df.assign(v=np.exp(12 * df.x))
    fit = df.glm.logit("y ~ log(v)")
    p = fit.predict()
    exact = (p * (1 - p) * fit.coef.iloc[1] / df.v).mean()
    assert_close(fit.marginal_effects().estimate, [exact], rtol=1e-12, atol=0)


def test_a_slope_beside_a_stray_date(df):
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(df.x, "min")
    when[df.y.argmin()] = pd.Timestamp("1970-01-01")
    fit = df.assign(when=when).glm.logit("y ~ when * h")
    p, slope = fit.predict(), fit.coef.iloc[1] + fit.coef.iloc[3] * (df.h == "v")
    assert_close(fit.marginal_effects("when").estimate, [(p * (1 - p) * slope).mean()])


@pytest.mark.parametrize(
    ("function", "term", "spread"),
    [
        (np.log, "log(v)", lambda x: np.exp(7 * x)),
        (np.exp, "exp(v)", lambda x: (x * 1e-3) ** 3 + x),
    ],
)
def test_a_users_function_has_the_slope_of_the_built_in_one(df, function, term, spread):
    df = df.assign(v=spread(df.x).mask(df.index == 0, 1e-12))
    own = df.glm.logit("y ~ f(v)", context={"f": function}).marginal_effects()
    assert_same_table(own, df.glm.logit(f"y ~ {term}").marginal_effects())


@pytest.mark.parametrize(
    "term",
    [
        "I(1 * (w > 2))",
        "I(w %/% 2)",
        "I(w %% 3)",
        "I(z * (w >= 3))",
        "I(1 * (w == 2))",
        "f(w)",
        "floor(w / 2)",
        "ifelse(w > 2.5, w, 0)",
        "I(1 * (w > z))",
        "I(1 * (log(w) > 1))",
    ],
)
def test_a_step_gets_a_change_of_one(df, term):
    fit = df.glm.logit(f"y ~ x + {term}", context={"f": lambda w: (w > 2.5) * 1.0})
    effect = fit.marginal_effects("w")
    assert effect.contrast.tolist() == ["+1"]
    assert fit.marginal_effects("w", data=df[:1]).contrast.tolist() == ["+1"]
    assert_close(effect.estimate, fit.predict(df.assign(w=df.w + 1)).mean() - fit.predict().mean())


def test_a_change_is_large_enough_to_cross_a_step(df):
    fit = df.assign(months=6 * df.w).glm.logit("y ~ I(months %/% 12)")
    assert_same_table(fit.marginal_effects(), fit.marginal_effects(change={"months": 10}))


def test_a_factor_made_from_a_number_is_compared_by_level(df):
    table = df.glm.lpm("y ~ z + I(z > 3)").marginal_effects()
    assert table[["term", "contrast"]].to_numpy().tolist() == [
        ["z", "dY/dX"],
        ["I(z > 3)", "True - False"],
    ]


@pytest.mark.parametrize(
    ("terms", "options"), [("z", {"missing": "fill"}), ("fill(z) + is_na(z)", {})]
)
def test_filled_gaps_do_not_dilute_an_effect(df, terms, options):
    fit = df.assign(z=df.z.mask(df.index < 60)).glm.lpm(f"y ~ {terms}", **options)
    assert fit.marginal_effects().term.tolist() == ["z", "is_na(z)"]
    assert_close(fit.marginal_effects().estimate, fit.coef[1:])
    assert_close(fit.marginal_effects(change={"z": 2}).estimate, 2 * fit.coef.iloc[1])
