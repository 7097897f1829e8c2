"""How columns are written in a formula, and how its terms are named."""

import pytest
from helpers import assert_same_fit, terms


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("g", ["Intercept", "g[T.b]", "g[T.c]"]),
        ("0 + h + g", ["h[u]", "h[v]", "g[T.b]", "g[T.c]"]),
        ("x:h + z + x", ["Intercept", "z", "x", "x:h[T.v]"]),
        ("x:h", ["Intercept", "x:h[u]", "x:h[v]"]),
        ("h * x", ["Intercept", "h[T.v]", "x", "h[T.v]:x"]),
        ("h / x", ["Intercept", "h[T.v]", "h[u]:x", "h[v]:x"]),
        ("x + x + z - z", ["Intercept", "x"]),
        ("poly(x, 2)", ["Intercept", "poly(x, 2)[1]", "poly(x, 2)[2]"]),
        ("log(z) + offset(off)", ["Intercept", "log(z)"]),
    ],
)
def test_term_names(df, right, expected):
    assert terms(df.glm.logit(f"y ~ {right}")) == expected


@pytest.mark.parametrize(
    "written",
    [
        *["per.cent", "lambda", "in", "scale", "I", "np", "température", "体重"],
        *["`net pay`", "`2nd`", "`a:b`", "`x ~ (y`", "`it's`", "`log(x)`", "`100%`"],
    ],
)
def test_any_name_works_bare_and_inside_a_call(df, written):
    renamed = df.rename(columns={"z": written.strip("`")})
    formula = "y ~ {0} + I({0}^2):scale(x)"
    assert_same_fit(renamed.glm.logit(formula.format(written)), df.glm.logit(formula.format("z")))


def test_dot_is_every_column_not_otherwise_in_use(df):
    used = df[["z", "k", "w", "off", "t", "site", "h", "x"]]
    fit = used.glm.poisson("k ~ .", weights="w", offset="off", exposure="t", cluster="site", by="h")
    assert terms(fit) == ["Intercept", "z", "x"] * 2


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("cbind(wins, losses) ~ . - z", ["Intercept", "x"]),
        ("cbind(wins, losses) ~ .^2", ["Intercept", "x", "z", "x:z"]),
    ],
)
def test_dot_takes_part_in_the_algebra(df, formula, expected):
    assert terms(df[["wins", "losses", "x", "z"]].glm.logit(formula)) == expected
