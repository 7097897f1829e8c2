"""What `maximise` does when its first start or its first basis will not do."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, estimates, fit_family, quietly

from pdlogit.estimators.choice import estimator_of
from pdlogit.optimize import maximise
from pdlogit.optimize.problem import Problem
from pdlogit.runtime.threads import numerical


def test_columns_that_differ_only_in_rows_of_no_weight_get_a_new_basis():
    """Far out the curve is flat. Where it is steep, z is x but for a millionth."""
    rng = np.random.default_rng(0)
    x, gap = rng.normal(size=(2, 400))
    df = pd.DataFrame({"x": x, "z": x + 1e-6 * gap, "y": rng.logistic(size=400) < x + gap})
    df.loc[:39] = df.loc[:39].assign(x=-300.0, z=-300 - 3 * abs(gap[:40]), y=False)
    with patch.object(maximise, "_rebase", wraps=maximise._rebase) as rebase:
        fit = df.glm.logit("y ~ x + z")
    assert rebase.called
    plain = df[40:].glm.logit("y ~ x + I(z - x)")
    assert_close(estimates(fit).iloc[[0, 2]], estimates(plain).iloc[[0, 2]], rtol=1e-7)


@pytest.mark.parametrize(
    ("family", "link", "response", "offset"),
    [
        ("binomial", "log", "y", lambda d: -6.0 * (d.y == 0) * (d.index % 2)),
        ("poisson", "identity", "k", lambda d: 40.0 * (d.k > 0) * (d.index % 2)),
        ("gamma", "inverse", "cost", lambda d: 5.0 * (d.index % 2)),
    ],
)
def test_offset_that_puts_the_first_start_out_of_range(df, family, link, response, offset):
    """With one value of the offset for each level, it only moves that level's coefficient."""
    df = df.assign(o=offset(df)).assign(level=lambda d: d.o != 0)
    df.loc[:9, response] = df[response][10:20].to_numpy()  # Neither level is pure.
    taken, starts = [], Problem.cold_starts

    def counted(problem):
        for place, start in enumerate(starts(problem)):
            taken.append(place)
            yield start

    with quietly(), patch.object(Problem, "cold_starts", counted):
        fit = df.glm.fit(f"{response} ~ level", family, link=link, offset="o")
    assert 1 <= max(taken) <= 3  # One of those that allow for the offset.
    assert_close(fit.predict(), df.groupby("level")[response].transform("mean"))


def test_refit_with_fewer_terms_keeps_the_rows_and_the_options(df, family):
    options = {"weights": "w", "cov": "HC1"}
    fit = fit_family(df, family, "x + gappy + g", **options)
    result = fit._results.first
    terms = tuple(term for place, term in enumerate(result.model.terms) if place != 2)
    smaller = numerical(estimator_of(result.model.recipe).refit)(result, terms, "A test")
    refitted = type(fit)(type(fit._results)(smaller))
    assert_same_fit(refitted, fit_family(df.dropna(subset="gappy"), family, "x + g", **options))
