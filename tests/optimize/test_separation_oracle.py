"""Separation on small random data, against linear programs that share no code with pdlogit.

Each likelihood is a function of margins, `margins @ b`, and never falls as a margin grows. The
directions that shrink no margin therefore form a cone. The margins that some direction in the
cone makes grow are infinite in the limit, and a coefficient diverges with the sign that it has
across the cone.
"""

from contextlib import nullcontext
from itertools import count

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, stat
from scipy.optimize import linprog, minimize
from scipy.special import xlogy

from pdlogit import SeparationWarning

# A model gives its margins, a start, and its deviance as a function of exp(-margins).


def multinomial(x, y):
    outcomes = np.eye(y.max() + 1)[:, 1:]
    margins = np.array(
        [
            np.kron(outcomes[seen] - outcomes[other], row)
            for row, seen in zip(x, y, strict=True)
            for other in range(len(outcomes))
            if other != seen
        ]
    )
    start = np.zeros(margins.shape[1])
    return margins, start, lambda odds: 2 * np.log(1 + odds.reshape(len(y), -1).sum(1)).sum()


def ordinal(x, y):
    cuts, slopes = np.eye(3)[:, :2], x[:, 1:]
    has_upper, has_lower = y < 2, y > 0
    upper = np.hstack([-slopes, cuts[y]]) * has_upper[:, None]
    lower = np.hstack([slopes, -cuts[y - 1]]) * has_lower[:, None]

    def deviance(odds):
        above, below = odds.reshape(2, -1) * [has_upper, has_lower]
        chance = 1 / (1 + above) - below / (1 + below)
        return -2 * np.log(chance).sum() if (chance.real > 0).all() else 1e6

    return np.vstack([upper, lower]), np.r_[np.zeros(slopes.shape[1]), -1, 1], deviance


def poisson(x, y):
    def deviance(means):
        mean, seen = means[: len(y)], y > 0
        return 2 * ((xlogy(y, y) - y + mean).sum() - (y[seen] * np.log(mean[seen])).sum())

    # A positive count has a margin on each side, which pins its linear predictor.
    return np.vstack([-x, x[y > 0]]), np.zeros(x.shape[1]), deviance


MODELS = {
    "binomial": multinomial,
    "multinomial": multinomial,
    "ordinal": ordinal,
    "poisson": poisson,
}


def draw(family, seed):
    """A frame with many ties and strong effects, so that every kind of separation is common."""
    for attempt in count():
        rng = np.random.default_rng([seed, attempt])
        n = rng.integers(10, 25)
        a, b, g = rng.integers(-2, 3, n), rng.integers(0, 3, n), rng.integers(3, size=n)
        x = np.column_stack([np.ones(n), a, b, g == 1, g == 2])
        eta = x @ rng.normal(size=5) * rng.choice([0.5, 2, 4])
        if family == "poisson":
            y = rng.poisson(np.exp(np.minimum(eta - 1, 1.5)))
            complete = 0 < np.count_nonzero(y) < n
        else:
            cuts = [0] if family == "binomial" else [-1, 1]
            y = np.digitize(eta + rng.logistic(size=n), cuts)
            complete = len(set(y)) > len(cuts)
        if complete and np.linalg.matrix_rank(x) == 5:
            response = pd.Categorical(y) if family in ("multinomial", "ordinal") else y
            return pd.DataFrame({"y": response, "a": a, "b": b, "g": g}), x, y


def can_grow(margins, objective):
    """Whether the objective is positive for some direction that shrinks no margin."""
    best = linprog(-objective, -margins, np.zeros(len(margins)), bounds=(-1, 1))
    assert best.success
    return -best.fun > 1e-7


def infinite_margins(margins):
    """Maximise the count of margins that reach 1; in a cone, those that can all do at once."""
    n, p = margins.shape
    bounds = [(None, None)] * p + [(0, 1)] * n
    objective = np.r_[np.zeros(p), -np.ones(n)]
    best = linprog(objective, np.hstack([-margins, np.eye(n)]), np.zeros(n), bounds=bounds)
    assert best.success
    return best.x[p:] > 0.5


def limit(family, x, y):
    """The coefficients and the deviance of the limit."""
    margins, start, deviance = MODELS[family](x, y)
    finite = ~infinite_margins(margins)

    def objective(b):
        odds = np.zeros(len(margins), dtype=b.dtype)
        odds[finite] = np.exp(-margins[finite] @ b)
        return deviance(odds)

    best = minimize(objective, start, jac="cs", method="BFGS", tol=1e-10)
    assert np.abs(best.jac).max() < 1e-6
    coefficients = best.x
    for j, axis in enumerate(np.eye(len(start))):
        up, down = can_grow(margins, axis), can_grow(margins, -axis)
        if up or down:
            coefficients[j] = np.nan if up and down else np.inf if up else -np.inf
    return coefficients, best.fun


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("family", MODELS)
def test_fit_is_the_limit(family, seed):
    frame, x, y = draw(family, seed)
    coefficients, deviance = limit(family, x, y)
    diverges = ~np.isfinite(coefficients)
    with pytest.warns(SeparationWarning) if diverges.any() else nullcontext():
        fit = frame.glm.fit("y ~ a + b + C(g)", family)
    assert stat(fit, "separated") == diverges.any()
    assert_close(fit.tidy().estimate, coefficients, atol=1e-6)  # as far as BFGS gets
    assert fit.tidy().std_error.isna().tolist() == diverges.tolist()
    assert_close(stat(fit, "deviance"), deviance)
    assert_close(fit.predict(frame), fit.predict())
