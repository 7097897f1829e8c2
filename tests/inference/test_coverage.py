"""95% intervals hold the truth in about 95% of seeded samples."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.special import expit, logit
from scipy.stats import binom, norm

SAMPLES, ROWS, CLUSTERS = 400, 240, 60
INTERCEPT, SLOPE = -0.4, 0.7
AVERAGE_EFFECT = (
    SLOPE
    * quad(
        lambda x: expit(INTERCEPT + SLOPE * x) * expit(-INTERCEPT - SLOPE * x) * norm.pdf(x), -9, 9
    )[0]
)
#: A true 95% interval leaves this range of counts for one seed in a thousand.
FEWEST, MOST = binom.interval(0.999, SAMPLES, 0.95)


def draw(seed, shared):
    """Rows of a cluster share that part of the variance of both x and the noise."""
    rng, cluster = np.random.default_rng(seed), np.arange(ROWS) % CLUSTERS
    x, noise = (
        np.sqrt(shared) * rng.normal(size=CLUSTERS)[cluster]
        + np.sqrt(1 - shared) * rng.normal(size=ROWS)
        for _ in range(2)
    )
    y = INTERCEPT + SLOPE * x > logit(norm.cdf(noise))
    return pd.DataFrame({"y": y, "x": x, "cluster": cluster})


def times_covered(table_of, truth, shared=0.0, **options):
    tables = (table_of(draw(s, shared).glm.logit("y ~ x", **options)) for s in range(SAMPLES))
    return sum(t.conf_low.iloc[-1] <= truth <= t.conf_high.iloc[-1] for t in tables)


@pytest.mark.parametrize(
    ("table_of", "truth"),
    [
        pytest.param(lambda fit: fit.tidy(), SLOPE, id="wald"),
        pytest.param(lambda fit: fit.tidy(conf_method="profile"), SLOPE, id="profile"),
        pytest.param(lambda fit: fit.marginal_effects(), AVERAGE_EFFECT, id="marginal effect"),
    ],
)
def test_independent_rows(table_of, truth):
    assert FEWEST <= times_covered(table_of, truth) <= MOST


def test_correlated_rows_need_clustered_errors():
    assert times_covered(lambda fit: fit.tidy(), SLOPE, 0.8) < FEWEST
    assert FEWEST <= times_covered(lambda fit: fit.tidy(), SLOPE, 0.8, cluster="cluster") <= MOST
