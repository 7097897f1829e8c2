"""A refused formula says what is wrong, and where."""

import numpy as np
import pytest
from helpers import mentions

from pdlogit import GlmError


@pytest.mark.parametrize(
    ("formula", "parts"),
    [
        ("y ~ trails", ["trails", "trials"]),
        ("y ~ . - trails", ["trails", "trials"]),
        ("y ~ log(Year)", ["Year", "year"]),
        ("rsik ~ x", ["rsik", "risk"]),
        ("y ~ sine(x)", ["sine"]),
        ("y ~ x + strata(g)", ["conditional_on="]),
        ("y ~ z + z^2", ["I(z^2)"]),
        ("y ~ z**2", ["I(z"]),
        ("y ~ x + (z", ["(z"]),
        ("y ~ x + `z", ["`z"]),
        ("y ~ x z", ["x z"]),
        ("y ~ x ~ z", ["~"]),
        ("x + z", ["~"]),
        ("", ["~"]),
        ("y ~ log(g)", ["log(g)"]),
        ("y ~ C(g, ref='zinc')", ["zinc"]),
        ("y ~ poly(w, 4)", ["poly(w, 4)"]),
    ],
)
def test_message_names_the_fault(df, formula, parts):
    with pytest.raises(GlmError, match=mentions(*parts)):
        df.glm.logit(formula)


@pytest.mark.parametrize(
    ("term", "value"), [("log(z)", 0), ("sqrt(z)", -1), ("I(1 / z)", 0), ("exp(z)", 1e4)]
)
def test_term_that_is_not_finite_is_refused_with_its_count_of_rows(df, term, value):
    df.loc[:36, "z"] = value
    df.loc[190:, "z"] = np.nan
    with pytest.raises(GlmError, match=mentions(term, 37)):
        df.glm.logit(f"y ~ {term}")


def test_empty_sample_names_the_columns_that_emptied_it(df):
    df = df.assign(early=df.x.where(df.index < 100), late=df.z.where(df.index >= 100))
    with pytest.raises(GlmError, match=mentions("early", "late")):
        df.glm.logit("y ~ early + late + t")


def test_frame_without_rows_is_refused(df):
    with pytest.raises(GlmError, match="row"):
        df.head(0).glm.logit("y ~ x")


def test_factor_with_one_level_is_named(df):
    with pytest.raises(GlmError, match="country"):
        df.assign(country="Peru").glm.logit("y ~ x + country")


def test_constant_response_is_named(df):
    with pytest.raises(GlmError, match="cured"):
        df.assign(cured=1).glm.logit("cured ~ x")


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ standardize(x)", "Did you mean 'scale'"),
        ("y ~ is.na(gappy)", "Did you mean 'is_na'"),
        ("y ~ np.poly(x, 2)", "Did you mean 'poly'"),
        ("y ~ sin(x)", r"function\. Compute"),
        ("y ~ x (z + t)", "operator"),
        ("y ~ x - offset(off)", r"offset\(-x\)"),
        ("y ~ -offset(off) + x", r"offset\(-x\)"),
        ("cost ~ x", "gaussian"),
        ("k ~ x", "poisson"),
        ("g ~ x", "multinomial"),
        ("I(wins / trials) ~ x", "trials as weights"),
    ],
)
def test_advice_suits_the_mistake(df, formula, advice):
    with pytest.raises(GlmError, match=advice):
        df.glm.fit(formula)
