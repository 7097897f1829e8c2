"""A model too large to build is refused before it is built; a long one works."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, mentions

from pdlogit import GlmError

NAMES = [f"v{i}" for i in range(40)]


@pytest.mark.parametrize(
    "right",
    [
        pytest.param("*".join(NAMES), id="product"),
        pytest.param(f"({'+'.join(NAMES)})^20", id="power"),
        pytest.param("(" * 5000 + "v0" + ")" * 5000, id="brackets"),
        pytest.param("abs(" * 5000 + "v0" + ")" * 5000, id="calls"),
        pytest.param("I(" + "-" * 50_000 + "v0)", id="signs"),
        pytest.param("v0 + " * 2_000_000 + "v1", id="length"),
        "poly(v0, 1000000000)",
        "bs(v0, df=1000000000)",
        "ns(v0, 1000000000)",
        "cut(v0, 1000000000)",
        "I(v0 * 9^9^9^9)",
    ],
)
def test_oversized_formula_is_refused(right):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 41)), columns=[*NAMES, "y"])
    with pytest.raises(GlmError):
        wide.glm.fit(f"y ~ {right}", "gaussian")


@pytest.mark.parametrize(
    ("right", "named"), [("C(buyer) + C(seller)", "er)"), ("C(receipt)", "receipt")]
)
def test_identifiers_used_as_factors_are_refused(right, named):
    row = np.arange(400_000)
    sales = pd.DataFrame({"y": row % 3, "buyer": row // 4, "seller": row % 99_991, "receipt": row})
    with pytest.raises(GlmError, match=mentions(named)):
        sales.glm.fit(f"y ~ {right}", "gaussian")


def test_two_thousand_terms():
    rng = np.random.default_rng(0)
    x, truth = rng.normal(size=(2500, 2000)), rng.normal(size=2000)
    wide = pd.DataFrame(x).add_prefix("v")
    formula = "y ~ 0 + " + " + ".join(wide.columns)
    y = x @ truth + 1e-3 * rng.normal(size=len(x))
    fit = wide.assign(y=y).glm.fit(formula, "gaussian")
    assert_close(fit.coef, np.linalg.solve(x.T @ x, x.T @ y))
