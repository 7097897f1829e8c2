"""Ordinary-sized data on which a solver can be slow. Each case should take under 3 s."""

from functools import partial

import numpy as np
import pandas as pd

import pdlogit  # noqa: F401
from benchmarks.timing import Case, Side, Timed

LIMIT = 3.0  # Seconds.


def factor(rng, levels, rows):
    return pd.Categorical(rng.integers(levels, size=rows))


def two_factors(rng, scale, rows, levels, outcomes):
    rows, levels = int(rows * scale), int(levels * scale)
    a, b = factor(rng, levels, rows), factor(rng, levels, rows)
    frame = pd.DataFrame({"a": a, "b": b, "y": rng.integers(outcomes, size=rows)})
    family = "binomial" if outcomes == 2 else "multinomial"
    return rows, lambda: frame.glm.fit("y ~ a + b", family).tidy()


def slope_in_each_level(rng, scale):
    rows = int(20_000 * scale)
    frame = pd.DataFrame({"g": factor(rng, rows // 10, rows), "x": rng.normal(size=rows)})
    frame["y"] = rng.integers(2, size=rows)
    return rows, lambda: frame.glm.logit("y ~ g + g:x").tidy()


def many_outcomes(rng, scale):
    rows = int(10_000 * scale)
    frame = pd.DataFrame({"y": factor(rng, 200, rows), "x": rng.normal(size=rows)})
    return rows, lambda: frame.glm.multinomial("y ~ x").tidy()


def profile_past_an_outlier(rng, scale):
    """The reference level has no event, and one of its rows lies far out."""
    rows = int(42_000 * scale)
    frame = pd.DataFrame({"g": factor(rng, 4, rows), "x": rng.normal(size=rows)})
    frame["y"] = (rng.logistic(size=rows) < frame.x) & (frame.g != 0)
    frame.loc[(frame.g == 0).idxmax(), "x"] = 99_999
    return rows, lambda: frame.glm.fit("y ~ x + g", link="cloglog").tidy(conf_method="profile")


def case(make, options):
    rows, run = make(np.random.default_rng(options.seed), options.scale)
    return Case(rows, Side(run), {"the limit": Side(lambda: Timed(LIMIT))}, goal=1, at_most=True)


CASES = {
    name: partial(case, make)
    for name, make in {
        "separated_logit": partial(two_factors, rows=6_000, levels=1_000, outcomes=2),
        "separated_multinomial": partial(two_factors, rows=900, levels=300, outcomes=3),
        "slope_in_each_level": slope_in_each_level,
        "many_outcomes": many_outcomes,
        "profile_past_an_outlier": profile_past_an_outlier,
    }.items()
}
