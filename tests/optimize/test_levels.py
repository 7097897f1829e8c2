"""Sweeps over the levels of a large factor improve the start, and leave the answer alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdlogit  # noqa: F401
from pdlogit.optimize import levels, maximise
from pdlogit.optimize.newton import Want
from pdlogit.runtime import thresholds


@pytest.fixture(scope="module")
def frame():
    rng, rows = np.random.default_rng(0), 12_000
    g, x = rng.integers(100, size=rows), rng.normal(size=rows)
    eta = rng.normal(size=100)[g] + x / 2
    y = rng.logistic(size=rows) < eta
    columns = {"g": pd.Categorical(g), "x": x, "w": rng.integers(1, 4, rows), "y": y}
    return pd.DataFrame(columns | {"n": rng.poisson(np.exp(eta)), "pure": y & (g % 40 > 0)})


@pytest.mark.filterwarnings("ignore::pdlogit.SeparationWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ g + x", {}),
        ("y ~ 0 + g + x", {"weights": "w"}),
        ("y ~ g + x", {"link": "cloglog"}),
        ("n ~ g + x", {"family": "poisson", "exposure": "w"}),
        ("pure ~ g + x", {}),
    ],
)
def test_sweeps_lower_the_loss_and_change_no_result(frame, formula, options, monkeypatch):
    expected, falls = frame.glm.fit(formula, **options).tidy(), []

    def watched(problem, coef):
        better = levels.swept(problem, coef)
        falls.append(problem(coef, Want.LOSS).loss - problem(better, Want.LOSS).loss)
        return better

    monkeypatch.setattr(maximise, "swept", watched)
    monkeypatch.setattr(thresholds, "PILOT_FROM", 10_000)
    found = frame.glm.fit(formula, **options).tidy()
    assert len(falls) == thresholds.LEVEL_SWEEPS and min(falls) > 0
    for column in ("estimate", "std_error"):
        assert_allclose(found[column], expected[column], rtol=1e-7, atol=1e-10)
