"""The higher derivatives of the losses are the slopes of the lower ones."""

import numpy as np
import pytest
from scipy import stats

from pdlogit.families.binomial import Binomial
from pdlogit.families.counts import NegativeBinomial, Poisson
from pdlogit.families.links import LINKS

ETA = np.linspace(-3, 2, 12)
SHARES, COUNTS = np.resize([0, 1, 0.3], 12), np.resize([0.0, 1, 4, 30], 12)


@pytest.mark.parametrize(
    ("family", "y"),
    [
        *((Binomial(LINKS[link], proportions=True), SHARES) for link in Binomial.random_links),
        (Poisson(LINKS["log"]), COUNTS),
        (NegativeBinomial(LINKS["log"], theta=1.7), COUNTS),
    ],
)
@np.errstate(divide="ignore")
def test_each_derivative_is_the_slope_of_the_last(family, y):
    def lower(eta):
        return np.array([family.row_loss(y, eta), *family.derivatives(y, eta, 3)])

    slopes = (lower(ETA + 1e-5) - lower(ETA - 1e-5)) / 2e-5
    np.testing.assert_allclose(family.derivatives(y, ETA, 4), slopes, 1e-6, 1e-8)


@pytest.mark.parametrize("theta", [0.4, 30, 5_000])
def test_derivatives_in_the_excess_variance(theta):
    def values(excess):
        density = stats.nbinom.logpmf(COUNTS, 1 / excess, 1 / (1 + excess * np.exp(ETA)))
        family = NegativeBinomial(LINKS["log"], theta=1 / excess)
        return np.array([-density, *family.derivatives(COUNTS, ETA, 2)])

    slopes = (values(1 / theta + 1e-5) - values(1 / theta - 1e-5)) / 2e-5
    found = NegativeBinomial(LINKS["log"], theta=theta).excess_derivatives(COUNTS, ETA)
    np.testing.assert_allclose(found, slopes, 1e-5, 1e-5)
