"""What the expressions inside a call compute."""

import numpy as np
import pytest
from helpers import assert_close, assert_same_fit, stat

EXPRESSIONS = {
    "log2(z)": lambda d: np.log2(d.z),
    "log10(z)": lambda d: np.log10(d.z),
    "log1p(k)": lambda d: np.log1p(d.k),
    "exp(x)": lambda d: np.exp(d.x),
    "np.log(np.sqrt(z) + np.abs(x))": lambda d: np.log(np.sqrt(d.z) + d.x.abs()),
    "center(z)": lambda d: d.z - d.z.mean(),
    "scale(gappy)": lambda d: (d.gappy - d.gappy.mean()) / d.gappy.std(),
    "I(-x^2 + 2 * z**3)": lambda d: -(d.x**2) + 2 * d.z**3,
    "I(z^-1)": lambda d: 1 / d.z,
    "I(2^z^0.5)": lambda d: 2 ** (d.z**0.5),
    "I(x > 0 | z < 2 & t > 2)": lambda d: (d.x > 0) | ((d.z < 2) & (d.t > 2)),
    "I(!x > 0 & z != 3)": lambda d: (d.x <= 0) & (d.z != 3),
    "I(g == 'b')": lambda d: d.g == "b",
    'I(g %in% ["a", "c"])': lambda d: d.g != "b",
    "I(site %in% c(1, 2, 9))": lambda d: d.site.isin([1, 2, 9]),
    "I((x > 0) == TRUE)": lambda d: d.x > 0,
    "I((x > 0) != True)": lambda d: d.x <= 0,
    "I(gappy > 2)": lambda d: (d.gappy > 2).astype(float).where(d.gappy.notna()),
    "is_na(gappy)": lambda d: d.gappy.isna(),
    "C(h, ref='v')": lambda d: d.h == "u",
}


@pytest.mark.parametrize("term", EXPRESSIONS)
def test_term_equals_the_column_computed_by_hand(df, term):
    by_hand = df.assign(v=EXPRESSIONS[term](df).astype(float))
    assert_same_fit(df.glm.logit(f"y ~ {term}"), by_hand.glm.logit("y ~ v"))


def test_operators_inside_text_are_just_text(df):
    df["g"] = df.g.replace("b", "a^b & !c ~ `d`")
    fit = df.glm.logit("y ~ I(g == 'a^b & !c ~ `d`')")
    assert_same_fit(fit, df.assign(v=df.g.str.len() > 1).glm.logit("y ~ v"))


def test_context_passes_values_and_functions(df):
    context = {"cap": 4, "clip": np.minimum}
    fit = df.glm.logit("y ~ clip(z, cap)", context=context)
    assert_same_fit(fit, df.assign(z=df.z.clip(upper=4)).glm.logit("y ~ z"))
    context["cap"] = 2
    assert_close(fit.predict(df), fit.predict())


def test_offsets_add_up(df):
    fit = df.glm.poisson("k ~ x + offset(z / 10)", offset="off", exposure="t")
    summed = df.assign(off=df.off + df.z / 10 + np.log(df.t)).glm.poisson("k ~ x", offset="off")
    assert_same_fit(fit, summed)
    assert_close(stat(fit, "null_deviance"), stat(summed, "null_deviance"))
