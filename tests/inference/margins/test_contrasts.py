"""Contrasts are differences of mean linear predictors."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_table, fit_family, quietly

import pdlogit

ESTIMATE = ["estimate", "std_error"]


@pytest.mark.parametrize(
    "terms", ["g * h * poly(x, 2)", "x:h:g + g", "C(g, contr.sum) * z", "g + I(x * (g == 'b'))"]
)
def test_what_a_factor_interacts_with_is_averaged(df, terms):
    fit = df.glm.logit(f"y ~ {terms}", weights="w", weight_type="frequency")
    a, b, c = (np.average(fit.predict(df.assign(g=g), type="link"), weights=df.w) for g in "abc")
    assert_close(fit.contrasts("g").estimate, [b - a, c - a, c - b])


def test_pairs_in_a_stratum_are_those_of_its_own_fit(df):
    table = df.glm.logit("y ~ g * h").contrasts("g", by="h", exponentiate=True)
    alone = df[df.h == "v"].glm.logit("y ~ g")
    assert table.contrast.tolist() == ["b / a", "c / a", "c / b"] * 2
    assert_same_table(table[3:].drop(columns="h"), alone.contrasts("g", exponentiate=True))
    assert_close(table[3:5][ESTIMATE], alone.tidy(exponentiate=True)[1:][ESTIMATE])


def test_pairs_with_the_reference_are_coefficients(df, family):
    fit = fit_family(df, family)
    table, coefficients = fit.contrasts("g"), fit.tidy()
    expected = coefficients[coefficients.term.str.startswith("g")]
    columns = [*ESTIMATE, "conf_low"]
    assert_close(table[table.contrast != "c - b"][columns], expected[columns])


def test_a_loaded_fit_needs_no_rows_for_strata(df, tmp_path):
    fit = df.assign(treated=(df.h == "v") * 1).glm.logit("y ~ g * scale(treated) + x")
    fit.save(tmp_path / "fit.json")
    loaded = pdlogit.load(tmp_path / "fit.json")
    assert_same_table(loaded.contrasts("treated", by="g"), fit.contrasts("treated", by="g"))


def test_a_small_factor_beside_a_large_one_takes_little_memory():
    rng = np.random.default_rng(0)
    df = pd.DataFrame({"id": np.arange(20_000) % 4000, "g": rng.integers(3, size=20_000)})
    with quietly():
        fit = df.assign(y=rng.integers(2, size=len(df)) * (df.g > 0)).glm.logit("y ~ C(g) + C(id)")
    tracemalloc.start()
    table = fit.contrasts("g")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(table.estimate).tolist() == [False, False, True]
    assert peak < 4000**2  # An eighth of a square matrix.
