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
