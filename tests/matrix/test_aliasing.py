"""Columns that earlier ones determine."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, estimates, fit_family, mentions, stat

from pdlogit import AliasWarning


def test_aliased_column_keeps_its_row_and_changes_nothing_else(df, family):
    with pytest.warns(AliasWarning, match="total"):
        fit = fit_family(df, family, "x + z + total + g")
    plain, aliased = fit_family(df, family), fit.tidy().term == "total"
    assert_close(estimates(fit)[aliased], np.nan)
    assert_close(estimates(fit)[~aliased], estimates(plain))
    assert_close(fit.predict(df), plain.predict())
    for name in ["rank", "df_residual", "deviance", "aic", "p_value"]:
        assert_close(stat(fit, name), stat(plain, name))


@pytest.mark.parametrize(
    ("right", "aliased"),
    [
        ("total + z + x", ["x"]),
        ("x + I(x * 1e9) + z", ["I(x * 1e9)"]),
        ("year + age", ["age"]),
        ("constant + x", ["constant"]),
        ("zero + x", ["zero"]),
        ("shop + region", ["region[T.west]"]),
        ("region + shop", ["shop[T.s15]"]),
        ("shop + size", ["size"]),
        ("size + shop", ["shop[T.s15]"]),
    ],
)
def test_the_later_column_in_the_formula_gives_way(df, right, aliased):
    df = df.assign(
        age=2025.1 - df.year,
        constant=0.1,
        zero=0,
        shop=df.site.map("s{:02}".format),
        region=np.where(df.site > 8, "west", "east"),
        size=np.sqrt(df.site),
    )
    with pytest.warns(AliasWarning, match=mentions(*aliased)):
        fit = df.glm.poisson(f"k ~ {right}")
    assert fit.coef.index[fit.coef.isna()].tolist() == aliased


def test_new_row_that_breaks_the_dependence_predicts_nan(df):
    with pytest.warns(AliasWarning):
        fit = df.glm.logit("y ~ x + z + total")
    new = pd.DataFrame({"x": [1, 1], "z": [2, 2], "total": [5, 5.1]})
    assert fit.predict(new).isna().tolist() == [False, True]
    assert fit.predict_interval(new).conf_low.isna().tolist() == [False, True]


def test_empty_cell_predicts_nan(df):
    empty = (df.g == "b") & (df.h == "v")
    with pytest.warns(AliasWarning):
        fit = df[~empty].glm.logit("y ~ g * h")
    assert_close(fit.predict(df), df.groupby(["g", "h"]).y.transform("mean").mask(empty))


def test_more_columns_than_rows(df):
    with pytest.warns(AliasWarning):
        fit = df.head(3).glm.fit("cost ~ x + z + t + off", "gaussian")
    assert fit.coef.isna().tolist() == [False] * 3 + [True] * 2
    assert stat(fit, "df_residual") == 0
    assert_close(fit.predict(), df.cost.head(3))
