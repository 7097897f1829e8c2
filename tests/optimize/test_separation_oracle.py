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
from helpers import assert_close, quietly, stat
from scipy.optimize import linprog, minimize
from scipy.special import xlogy

from pdlogit import SeparationWarning
from pdlogit.optimize import cone, signs
from pdlogit.runtime import thresholds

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


def draw_factors(family, seed, levels, slopes):
    """Few rows in each level, so that some are pure and others hang on them."""
    for attempt in count():
        rng = np.random.default_rng([seed, attempt])
        n = int(levels * rng.uniform(2.5, 5))
        g, h, a = rng.integers(levels, size=n), rng.integers(4, size=n), rng.integers(-3, 4, n)
        by_g, by_h = np.eye(levels)[g], np.eye(4)[h]
        other = by_g * (a := a + rng.normal(size=n) / 4)[:, None] if slopes else by_h[:, 1:]
        x = np.column_stack([np.ones(n), *([] if slopes else [a]), by_g[:, 1:], other])
        eta = x @ rng.normal(size=x.shape[1]) * rng.choice([0.3, 1, 3])
        if family == "poisson":
            y = rng.poisson(np.exp(np.minimum(eta - 1, 1.5)))
        else:
            y = np.digitize(eta + rng.logistic(size=n), [0] if family == "binomial" else [-1, 1])
        if len(set(y)) > 1 + (family != "binomial") and np.linalg.matrix_rank(x) == x.shape[1]:
            response = pd.Categorical(y) if family in ("multinomial", "ordinal") else y
            return pd.DataFrame({"y": response, "a": a, "g": g, "h": h}), x, y


def signs_of_limit(margins):
    """0 for a finite coefficient, and else as it is reported."""
    axes = np.eye(margins.shape[1])
    up, down = (np.array([can_grow(margins, side * axis) for axis in axes]) for side in (1, -1))
    return np.select([up & down, up, down], [np.nan, np.inf, -np.inf], 0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("right", ["a + C(g) + C(h)", "C(g) + C(g):a"])
@pytest.mark.parametrize("family", MODELS)
def test_signs_beside_an_eliminated_factor(family, right, seed, monkeypatch):
    frame, x, y = draw_factors(family, seed, 7, slopes=":" in right)
    expected = signs_of_limit(MODELS[family](x, y)[0])
    with quietly():
        plain = frame.glm.fit(f"y ~ {right}", family)
        monkeypatch.setattr(thresholds, "ELIMINATED_COLUMNS", 4)
        fits = [plain, frame.glm.fit(f"y ~ {right}", family)]
        monkeypatch.setattr(thresholds, "SPARSE_DIRECTIONS", 0)
        fits.append(frame.glm.fit(f"y ~ {right}", family))
        monkeypatch.setattr(signs, "MAX_WORK", 0)  # Leaves the proofs to the active set.
        fits.append(frame.glm.fit(f"y ~ {right}", family))
    for fit in fits:
        estimates = fit.tidy().estimate
        assert_close(estimates.mask(np.isfinite(estimates), 0), expected)
        assert_close(fit.predict(), plain.predict())


def test_sparse_search_finds_the_same_widest_margin(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.integers(6, size=200), "a": rng.normal(size=200)})
    frame["y"] = frame.a > frame.g / 5 - 0.5
    new = frame.assign(a=frame.g / 5 - 0.5 + frame.a / 10)
    with quietly():
        dense = frame.glm.logit("y ~ C(g) * a").predict(new)
        monkeypatch.setattr(thresholds, "SPARSE_DIRECTIONS", 0)
        monkeypatch.delattr(cone.DenseCone, "_restart")
        assert_close(frame.glm.logit("y ~ C(g) * a").predict(new), dense)


def test_a_sign_that_is_not_proved_within_the_limit_is_left_open(monkeypatch):
    frame = pd.DataFrame({"x": [1, 2, 3, 7, 8, 20], "y": [0, 0, 0, 1, 1, 1]})
    monkeypatch.setattr(signs, "MAX_WORK", 0)
    monkeypatch.setattr(signs, "MAX_DENSE", 0)
    monkeypatch.setattr(thresholds, "SPARSE_DIRECTIONS", 0)
    with pytest.warns(SeparationWarning):
        fit = frame.glm.logit("y ~ x")
    assert fit.coef.isna().all()
    assert_close(fit.predict(), frame.y)
