"""What the families and the solver take for granted of every link."""

import numpy as np
import pytest
from helpers import assert_close

from pdlogit.families import FAMILIES
from pdlogit.families.links import LINKS

MEANS, STEP = np.array([0.02, 0.2, 0.45, 0.7, 0.98]), 1e-6


def links(condition):
    chosen = [link for link in LINKS.values() if condition(link)]
    return pytest.mark.parametrize("link", chosen, ids=lambda link: link.name)


def slope(function, eta):
    return (function(eta + STEP) - function(eta - STEP)) / (2 * STEP)


@links(lambda link: True)
def test_the_functions_agree(link):
    eta = link.forward(MEANS)
    first = link.derivative(eta, MEANS)
    assert_close(link.mean(eta), MEANS)
    assert_close(first, slope(link.mean, eta))
    second = slope(lambda at: link.derivative(at, link.mean(at)), eta)
    assert_close(first * link.derivative_ratio(eta, MEANS), second)
    assert ((first > 0) == link.rises).all()


@links(lambda link: link.limits is not None)
def test_only_an_infinite_predictor_reaches_a_limit(link):
    with np.errstate(divide="ignore"):
        assert link.forward(np.array(link.limits, float)).tolist() == [-np.inf, np.inf]


@links(lambda link: link.limits is not None)
def test_the_stand_in_for_infinity_is_as_good(link):
    far = FAMILIES["binomial"](link).finite(np.array([-np.inf, np.inf]))
    assert (
        np.clip(link.mean(far), 1e-40, 1e40).tolist() == np.clip(link.limits, 1e-40, 1e40).tolist()
    )


@links(lambda link: link.name in FAMILIES["binomial"].links + FAMILIES["ordinal"].links)
def test_tails_agree_with_the_mean_and_their_logs_are_concave(link):
    eta = link.forward(MEANS)
    tails, first = link.tails(eta), link.derivative(eta, MEANS)
    assert_close(np.exp([tails.log_p, tails.log_q]), np.array([MEANS, 1 - MEANS]))
    assert_close(tails.up * MEANS, first)
    assert_close(tails.down * (1 - MEANS), first)
    assert (np.diff(np.broadcast_to(tails.up, eta.shape)) <= 0).all()
    assert (np.diff(tails.down) >= 0).all()
    ratio = link.derivative_ratio(eta, MEANS)
    assert np.allclose(link.derivative_ratio(eta, tails.down), ratio)


@links(lambda link: link.ratio_derivatives is not None)
def test_ratio_derivatives(link):
    eta = link.forward(MEANS)
    first, second = (np.broadcast_to(part, eta.shape) for part in link.ratio_derivatives(eta))
    assert_close(first, slope(lambda at: link.derivative_ratio(at, link.mean(at)), eta))
    assert_close(second, slope(lambda at: link.ratio_derivatives(at)[0] + 0 * at, eta))
