"""Simulated panels, and the model with its absorbed factors as terms, which a fit must equal."""

import numpy as np
import pandas as pd
from helpers import assert_close, quietly

FIGURES = ["rank", "df_residual", "df_null", "deviance", "null_deviance", "aic", "dispersion"]


def outcomes(frame, eta, rng):
    """With a binary `y`, a count `k` and a measurement `t`."""
    noise = rng.logistic(size=len(frame))
    return frame.assign(y=(eta + noise > 0) * 1, k=rng.poisson(np.exp(eta / 2)), t=eta + noise)


def crossed(rows, *sizes, seed=0):
    """Factors `a`, `b` and `c`, drawn at random."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.integers(0, size, rows) for name, size in zip("abc", sizes)})
    effects = sum(rng.normal(size=size)[frame[name]] for name, size in zip("abc", sizes))
    frame = frame.assign(x=rng.normal(size=rows) + effects / 2, z=rng.normal(size=rows))
    return outcomes(frame, 0.5 * frame.x + effects / 2, rng)


def workers(count, firms, years=6, moving=0.1, seed=0):
    """Workers `a`, of whom few move, and only to the next of a line of firms `b`, in years `c`."""
    rng = np.random.default_rng(seed)
    moves = (rng.random((count, years)) < moving) * rng.choice([-1, 1], (count, years))
    firm = (rng.integers(0, firms, (count, 1)) + moves.cumsum(axis=1)).clip(0, firms - 1).ravel()
    worker, year = np.divmod(np.arange(count * years), years)
    effects = rng.normal(size=count)[worker] + np.sin(firm / 9)
    x, z = rng.normal(size=(2, len(firm)))
    frame = pd.DataFrame({"a": worker, "b": firm, "c": year, "x": x + firm / firms, "z": z})
    return outcomes(frame, 0.5 * frame.x + effects / 2, rng)


def both(frame, left, factors, family="binomial", **options):
    """The fit that absorbs the factors, and the one that has them as its first terms."""
    response, terms = left.split("~")
    dummies = " + ".join(f"C({factor})" for factor in factors.split(" + "))
    with quietly():
        return (
            frame.glm.fit(f"{left} | {factors}", family, **options),
            frame.glm.fit(f"{response} ~ {dummies} + {terms}", family, **options),
        )


def assert_same_model(absorbed, dummies):
    table = absorbed.tidy().set_index("term")
    assert_close(table, dummies.tidy().set_index("term").loc[table.index], atol=1e-8)
    assert_close(absorbed.glance()[FIGURES], dummies.glance()[FIGURES])
    assert_close(absorbed.predict(), dummies.predict(), atol=1e-8)
