"""Properties of every family and link."""

import numpy as np
import pytest
from helpers import assert_close
from scipy import special

from pdlogit.families import FAMILIES
from pdlogit.families.links import LINKS

SINGLE = [
    (name, link)
    for name, kind in FAMILIES.items()
    if name not in ("multinomial", "ordinal")
    for link in kind.links
]


@pytest.mark.parametrize(("name", "link"), SINGLE)
def test_score_and_curvature_are_the_derivatives_of_the_loss(name, link):
    family = FAMILIES[name](LINKS[link], **{"theta": 2.0} if name == "negative_binomial" else {})
    y = np.array([0.0, 1, 1] if family.response == "binary" else [1.0, 2, 5])
    eta, step = family.link.forward(np.array([0.2, 0.5, 0.7])), 1e-6
    with np.errstate(all="ignore"):
        up, down, here = (family.evaluate(y, eta + shift, True) for shift in (step, -step, 0))
    assert_close(here[1], (down[0] - up[0]) / (2 * step))
    assert_close(here[2], (down[1] - up[1]) / (2 * step))


@pytest.mark.parametrize(
    ("link", "log_p"), [("logit", special.log_expit), ("probit", special.log_ndtr)]
)
def test_loss_is_exact_in_the_tails(link, log_p):
    eta = np.array([-800.0, -45, -25, -9, 0, 9, 25])
    with np.errstate(all="ignore"):
        loss = FAMILIES["binomial"](LINKS[link]).evaluate(np.ones(7), eta, False)[0]
    assert_close(loss, -log_p(eta), rtol=1e-12, atol=0)
