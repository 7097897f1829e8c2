"""Expressions have R's values. reference/formulas.R records them."""

import json

import numpy as np
import pytest
from helpers import REFERENCE, assert_close

from pdlogit.formula.operators import numbers
from pdlogit.frame.source import source_of
from pdlogit.model.options import Options
from pdlogit.model.recipe import Recipe

R = json.loads((REFERENCE / "formulas.json").read_text())


@pytest.mark.parametrize("text", R["values"])
def test_values(df, text):
    source = source_of(df)
    recipe = Recipe.of(f"y ~ I({text})", Options.checked("gaussian"), None, source)
    recipe = recipe.learned_from(source.parts(()))
    values = numbers(recipe.scope.evaluate(recipe.predictors[0], source.columns))
    assert_close(values[:60], np.array(R["values"][text], float), rtol=1e-10)


@pytest.mark.parametrize("formula", R["fits"])
def test_fits(df, formula):
    assert_close(df.glm.lpm(formula).coef, R["fits"][formula])


@pytest.mark.parametrize(
    ("nested", "plain"),
    [
        ("(0 + g + x)^2", "0 + g * x"),
        ("(g + x - 1)^2", "0 + g * x"),
        ("(g - 1) * x", "0 + g * x"),
        ("0 + (1 + x + z)^2", "x * z"),
        ("x + z - (z - 1)", "x"),
        ("x + z - (z + 1)", "0 + x"),
    ],
)
def test_the_last_zero_or_one_settles_the_intercept_inside_any_brackets(df, nested, plain):
    one, other = (df.glm.logit(f"y ~ {terms}").coef.index.tolist() for terms in (nested, plain))
    assert one == other
