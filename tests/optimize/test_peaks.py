"""Small, skewed samples whose likelihood has more than one peak."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close
from scipy.optimize import minimize
from scipy.special import expit

from pdlogit.optimize import peaks


def firth_loss(coef, x, y):
    eta = x @ coef
    information = x.T * (expit(eta) * expit(-eta)) @ x
    return (np.logaddexp(0, eta) - y * eta).sum() - np.linalg.slogdet(information)[1] / 2


def squares(coef, x, y):
    return ((y - np.exp(np.minimum(x @ coef, 100))) ** 2).sum()


def skewed(seed, response):
    rng = np.random.default_rng(seed)
    x = np.exp(1.5 * rng.normal(size=15))
    return pd.DataFrame({"x": x, "y": response(rng, np.log(x))})


CASES = {
    "firth": (firth_loss, {"method": "firth"}, lambda rng, eta: rng.logistic(size=15) < eta),
    "gaussian": (
        squares,
        {"family": "gaussian", "link": "log"},
        lambda rng, eta: np.exp(rng.normal(size=15) - eta / 2),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_no_start_finds_a_higher_peak(case, monkeypatch):
    loss, options, response = CASES[case]
    mended = 0
    for seed in range(40):
        df = skewed(seed, response)
        given = np.column_stack([np.ones(15), df.x]), df.y.to_numpy(float)
        found = loss(df.glm.fit("y ~ x", **options).coef.to_numpy(), *given)
        with monkeypatch.context() as patch:
            patch.setattr(peaks, "_ROUNDS", 0)
            first = loss(df.glm.fit("y ~ x", **options).coef.to_numpy(), *given)
        assert found <= first + 1e-9
        if found < first - 1e-6 or seed < 5:
            starts = [(0, 0), (0, 1), (1, -1), (2, -10), (-2, 3)]
            with np.errstate(all="ignore"):
                others = [minimize(loss, start, given, "Nelder-Mead").fun for start in starts]
            assert found <= min(others) + 1e-6
        mended += found < first - 1e-6
    assert mended


def test_each_group_gets_its_highest_peak():
    _, options, response = CASES["gaussian"]
    frames = [skewed(seed, response).assign(id=seed) for seed in range(40)]
    alone = [frame.glm.fit("y ~ x", **options).coef for frame in frames]
    assert_close(pd.concat(frames).glm.fit("y ~ x", by="id", **options).coef, pd.concat(alone))
