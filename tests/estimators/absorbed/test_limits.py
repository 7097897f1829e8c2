"""Levels with a single outcome, and other separation."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, assert_same_fit, mentions, quietly, stat
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import assert_same_model, both, crossed
from scipy.optimize import linprog

from pdlogit import BiasWarning, ConvergenceError, SeparationWarning


@pytest.fixture
def frame():
    return crossed(900, 15, 10)


def test_levels_are_peeled_in_turn_and_counted(frame):
    frame.loc[frame.b == 2, "y"] = 0  # Pure only once the rows of a = 1 are gone.
    frame.loc[frame.a == 1, "y"] = 1
    gone = (frame.a == 1) | (frame.b == 2)
    fit = frame.glm.logit("y ~ x | a + b")
    assert_same_fit(fit, frame[~gone].glm.logit("y ~ x | a + b"))
    assert_close(fit.predict()[gone], frame.y[gone])
    assert (stat(fit, "n_separated"), stat(fit, "nobs")) == (gone.sum(), 900)
    assert not stat(fit, "separated")
    summary = " ".join(str(fit.summary()).split())
    assert f"{gone.sum()} rows" in summary
    assert "1 level of a, 1 level of b" in summary
    effects = fit.group_effects().set_index(["group", "level"]).estimate
    assert effects[np.isinf(effects)].to_dict() == {("a", 1): np.inf, ("b", 2): -np.inf}


def test_frequencies_count_among_the_separated_rows(frame):
    frame = frame.assign(n=3, k=frame.k * (frame.a != 4))
    fit = frame.glm.poisson("k ~ x | a + b", weights="n", weight_type="frequency")
    assert stat(fit, "n_separated") == 3 * (frame.a == 4).sum()


def test_opposite_infinities_give_no_prediction(frame):
    frame = frame[(frame.a != 1) | (frame.b != 2)]
    frame = frame.assign(y=frame.y.mask(frame.a == 1, 1).mask(frame.b == 2, 0))
    new = pd.DataFrame({"a": [1, 0, 1], "b": [0, 2, 2], "x": 0})
    with quietly():
        assert_close(frame.glm.logit("y ~ x | a + b").predict(new), [1, 0, np.nan])


def test_sets_of_levels_can_separate_although_no_one_level_does(frame):
    low_a, low_b = frame.a < 7, frame.b < 5
    frame = frame.assign(k=frame.k * (low_a == low_b))[low_a | ~low_b]
    fit = frame.glm.poisson("k ~ x | a + b")
    assert stat(fit, "n_separated") == (low_a & ~low_b).sum()
    assert_same_model(*both(frame, "k ~ x", "a + b", "poisson"))
    with quietly():
        assert fit.predict(pd.DataFrame({"a": [9], "b": [0], "x": 0})).isna().all()


def test_separation_by_a_term_is_found(frame):
    frame["sure"] = (frame.index % 40 == 0) * frame.y + 0.3 * frame.a
    with pytest.warns(SeparationWarning, match="'sure'"):
        fit = frame.glm.logit("y ~ x + sure | a + b", cluster="a")
    assert fit.coef["sure"] == np.inf
    assert_same_model(*both(frame, "y ~ x + sure", "a + b", cluster="a"))


def test_a_term_that_varies_only_in_pure_levels_has_no_estimate(frame):
    frame = frame.assign(y=frame.y.mask(frame.a == 1, 1), lost=frame.z * (frame.a == 1))
    with pytest.warns(SeparationWarning, match="'lost'"):
        assert frame.glm.logit("y ~ lost + x | a + b").coef.isna().tolist() == [True, False]


@pytest.mark.parametrize("pure", [0, 2])
def test_a_pure_level_of_a_term(frame, pure):
    frame = frame.assign(g=frame.index % 4).assign(k=lambda d: d.k * (d.g != pure))
    assert_same_model(*both(frame, "k ~ x + C(g)", "a + b", "poisson"))


def test_a_term_that_is_constant_in_the_rows_that_are_left(frame):
    frame = frame.assign(usual=frame.index % 30 > 0).assign(k=lambda d: d.k * d.usual)
    fit, dummies = both(frame, "k ~ x + usual", "a + b", "poisson")
    assert fit.coef.iloc[-1] == np.inf
    assert_same_model(fit, dummies)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_complete_separation_within_the_levels(frame, link):
    frame = frame[:200].assign(y=lambda d: (d.x > d.a / 10 - 0.7) * 1)
    fit, dummies = both(frame, "y ~ x + z", "a", link=link)
    assert fit.coef["x"] == np.inf
    assert_same_model(fit, dummies)


def test_a_steep_finite_maximum_is_not_separation():
    frame = crossed(600, 60, 6, seed=2)
    frame["y"] = (9 * frame.x + np.random.default_rng(0).normal(size=600) * 3 > 0) * 1
    fit, dummies = both(frame, "y ~ x", "a + b", link="probit")
    assert np.isfinite(fit.coef).all()
    assert_close(fit.coef, dummies.coef["x"])


@settings(max_examples=20)
@given(seed=st.integers(0, 9_999), response=st.sampled_from("yk"))
def test_the_separated_rows_are_those_of_a_linear_program(seed, response):
    frame = crossed(60, 9, 7, 3, seed=seed).assign(k=lambda d: d.k // 2)
    matrix = pd.get_dummies(frame[["x", "a", "b", "c"]], columns=[*"abc"]).to_numpy(float)
    side = np.where(frame[response] == 0, -1, 1 * (response == "y"))
    size, is_edge = matrix.shape[1], side != 0
    slack = np.eye(60)[:, is_edge]
    program = linprog(
        np.append(np.zeros(size), -np.ones(is_edge.sum())),
        np.hstack([-side[:, None] * matrix, slack]),
        np.zeros(60),
        np.hstack([matrix, 0 * slack]) * ~is_edge[:, None],
        np.zeros(60),
        [(None, None)] * size + [(0, 1)] * is_edge.sum(),
    )
    with quietly():
        family = {"y": "binomial", "k": "poisson"}[response]
        fit = frame.glm.fit(f"{response} ~ x | a + b + c", family)
    assert np.isinf(fit.predict(type="link")).tolist() == (slack @ program.x[size:] > 0.5).tolist()


def test_a_maximum_on_the_boundary_is_refused(frame):
    frame.loc[frame.a == 1, "y"] = 1
    with pytest.raises(ConvergenceError, match=mentions("edge", "logit link", "as terms")):
        frame.glm.fit("y ~ x | a", "binomial", link="log")


class TestSmallGroups:
    @pytest.fixture
    def pairs(self):
        return crossed(400, 2).assign(a=np.arange(400) // 2)

    @pytest.mark.parametrize("link", ["logit", "probit"])
    def test_the_bias_is_told(self, pairs, link):
        with pytest.warns(BiasWarning, match=mentions("200 groups", "conditional_on='a'")):
            fit = pairs.glm.fit("y ~ x | a", "binomial", link=link)
        assert "conditional_on='a'" in str(fit.summary())

    def test_it_doubles_a_logit(self, pairs):
        with quietly():
            absorbed = pairs.glm.logit("y ~ x | a")
            assert_close(absorbed.coef, 2 * pairs.glm.logit("y ~ x", conditional_on="a").coef)

    def test_unbiased_models_are_left_in_peace(self, pairs):
        assert np.isfinite(pairs.glm.lpm("y ~ x | a").coef).all()
        assert np.isfinite(pairs.glm.poisson("k ~ x | a").coef).all()
        assert np.isfinite(pairs.assign(a=pairs.a // 10).glm.logit("y ~ x | a").coef).all()
