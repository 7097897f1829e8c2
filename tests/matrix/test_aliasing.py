"""Columns that earlier ones determine."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, estimates, fit_family, mentions, quietly, stat

from pdlogit import AliasWarning, InferenceWarning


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
        ("region + shop", ["region[T.west]"]),
        ("shop + size", ["size"]),
        ("size + shop", ["size"]),
        ("region * x + shop", ["region[T.west]"]),
        ("x + size:x + x:shop", ["x:size"]),
        ("size + C(shop, contr.sum)", ["size"]),
        ("I(1 * (g == 'b') * (h == 'v')) + g * h", ["I(1 * (g == 'b') * (h == 'v'))"]),
        ("I(1 * (h == 'v')) + h", ["h[T.v]"]),
        ("shop + C(site)", [f"C(site)[T.{site}]" for site in range(2, 16)]),
    ],
)
def test_a_nested_term_gives_way_and_else_the_later_column(df, right, aliased):
    df = df.assign(
        age=2025.1 - df.year,
        constant=0.1,
        zero=0,
        shop=df.site.map("s{:02}".format),
        region=np.where(df.site > 8, "west", "east"),
        size=np.sqrt(df.site),
    )
    with pytest.warns(AliasWarning, match=mentions(aliased[0])):
        fit = df.glm.poisson(f"k ~ {right}")
    assert fit.coef.index[fit.coef.isna()].tolist() == aliased


def test_new_row_that_breaks_the_dependence_predicts_nan(df):
    with pytest.warns(AliasWarning):
        fit = df.glm.logit("y ~ x + z + total")
    new = pd.DataFrame({"x": [1, 1], "z": [2, 2], "total": [5, 5.1]})
    with quietly():
        assert fit.predict(new).isna().tolist() == [False, True]
        assert fit.predict_interval(new).conf_low.isna().tolist() == [False, True]


def test_empty_cell_predicts_nan(df):
    empty = (df.g == "b") & (df.h == "v")
    with pytest.warns(AliasWarning):
        fit = df[~empty].glm.logit("y ~ g * h")
    with pytest.warns(InferenceWarning, match="g:h"):
        assert_close(fit.predict(df), df.groupby(["g", "h"]).y.transform("mean").mask(empty))


def test_more_columns_than_rows(df):
    with pytest.warns((AliasWarning, InferenceWarning)) as caught:
        fit = df.head(3).glm.fit("cost ~ x + z + t + off", "gaussian")
    caught = str(caught.pop(AliasWarning).message)
    assert all(part in caught for part in ("5 columns for 3 rows", "nothing can be", "penalty="))
    assert fit.coef.isna().tolist() == [False] * 3 + [True] * 2
    assert stat(fit, "df_residual") == 0
    assert_close(fit.predict(), df.cost.head(3))


@pytest.mark.parametrize(
    ("right", "cause"),
    [
        ("x + t + z + total", "'total' is a linear combination of 'x', 'z', so"),
        ("year + t + I(2025.1 - year)", "linear combination of 'Intercept', 'year', so"),
        ("year + x + I(year + x)", "linear combination of 'year', 'x', so"),
        ("x + I(0 * x + 5)", "linear combination of 'Intercept', so"),
        ("x + I(0 * x)", "is zero in every row"),
        ("I(site^2) + C(site)", "'I(site^2)' is constant within each level of 'C(site)'"),
        ("x + I(2 * x) + z + I(3 * z)", "of 'x'; 'I(3 * z)' is a linear combination of 'z', so"),
    ],
)
def test_warning_names_the_terms_involved_and_no_others(df, right, cause):
    with pytest.warns(AliasWarning, match=mentions(cause)):
        df.glm.poisson(f"k ~ {right}")


def test_renumbering_the_levels_changes_no_estimate_of_another_term(df, family):
    df = df.assign(coastal=df.site % 3 == 0, other=-df.site)
    with quietly():
        fits = [fit_family(df, family, f"coastal + x + C({ids})") for ids in ("site", "other")]
    first, second = (fit.tidy().query("term.str.match('coastal|x')") for fit in fits)
    assert first.estimate.isna().tolist() == first.term.str.match("coastal").tolist()
    assert_close(first[["estimate", "std_error"]], second[["estimate", "std_error"]])
