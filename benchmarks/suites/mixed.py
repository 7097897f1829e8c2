"""Random effects beside glmm and gpboost, and what the default quadrature costs."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import pdlogit  # noqa: F401
from benchmarks.data import scaled
from benchmarks.timing import Case, Side

QUADRATURE_GOAL = 3  # Times as long as Laplace's approximation, at most.


class Shape(NamedTuple):
    rows: int
    columns: int
    group_size: int  # On average.
    random: str
    goal: float
    items: int = 0  # Crossed with the groups.
    per_site: int = 0  # Groups that are nested in each site.
    family: str = "binomial"

    @property
    def fixed(self):
        return [f"x{j}" for j in range(self.columns)]

    @property
    def formula(self):
        return "y ~ " + " + ".join([*self.fixed, self.random])


SHAPES = {
    "small": Shape(2_000, 4, 33, "(1 | g)", 1),
    "tall": Shape(1_000_000, 6, 50, "(1 | g)", 5),
    "counts": Shape(500_000, 6, 20, "(1 | g)", 2, family="poisson"),
    "slopes": Shape(200_000, 4, 100, "(1 + x0 | g)", 3),
    "crossed": Shape(100_000, 4, 50, "(1 | g) + (1 | other)", 2, items=300),
    "nested": Shape(200_000, 4, 20, "(1 | g) + (1 | other)", 2, per_site=20),
}


def grouped_rows(shape, options):
    """Groups of uneven sizes, with a column that differs between them as well as within."""
    rng = np.random.default_rng(options.seed)
    rows = shape.rows if shape.rows < 10_000 else scaled(shape.rows, options)
    groups = rows // shape.group_size
    g = rng.choice(groups, rows, p=rng.dirichlet(np.full(groups, 6)))
    x = rng.normal(size=(shape.columns, rows))
    x[-1] += rng.normal(0, 0.5, groups)[g]
    eta = np.resize([0.5, -0.3, 0.2], shape.columns) @ x + rng.normal(-0.5, 0.75, groups)[g]
    if "x0" in shape.random:
        eta += x[0] * rng.normal(0, 0.35, groups)[g]
    labels = {"g": g}
    if shape.items or shape.per_site:
        labels["other"] = (
            rng.integers(shape.items, size=rows) if shape.items else g // shape.per_site
        )
        eta += rng.normal(0, 0.4, labels["other"].max() + 1)[labels["other"]]
    y = rng.poisson(np.exp(eta)) if shape.family == "poisson" else rng.logistic(eta) > 0
    factors = {name: pd.Categorical(codes.astype(str)) for name, codes in labels.items()}
    return pd.DataFrame(dict(zip(shape.fixed, x)) | factors | {"y": y.astype(np.int64)})


def ours(frame, shape, quadrature):
    fit = frame.glm.fit(shape.formula, shape.family, quadrature=quadrature)
    fit.tidy()
    return fit


def with_glmm(frame, shape):
    import glmm

    return glmm.fit(frame, shape.formula, shape.family).loglik


def with_gpboost(frame, shape):
    import gpboost

    groups = [frame[name].cat.codes for name in ("g", "other") if name in frame]
    likelihood = {"binomial": "bernoulli_logit", "poisson": "poisson"}[shape.family]
    model = gpboost.GPModel(group_data=np.column_stack(groups), likelihood=likelihood)
    model.fit(frame.y, X=frame[shape.fixed].assign(intercept=1.0))
    return -model.get_current_neg_log_likelihood()


def laplace(shape, options):
    """gpboost is tried where there is a single intercept."""
    frame = grouped_rows(shape, options)
    fitters = {"glmm": with_glmm} | ({"gpboost": with_gpboost} if shape.random == "(1 | g)" else {})
    peers = {name: Side(partial(fit, frame, shape), float) for name, fit in fitters.items()}
    side = Side(partial(ours, frame, shape, 1), lambda fit: fit.glance().log_likelihood.item())
    return Case(len(frame), side, peers, shape.goal, tolerance=1e-5)


def quadrature(shape, options):
    frame = grouped_rows(shape, options)
    default, yardstick = (Side(partial(ours, frame, shape, points)) for points in (None, 1))
    return Case(len(frame), default, {"quadrature=1": yardstick}, QUADRATURE_GOAL, at_most=True)


CASES = {f"laplace/{name}": partial(laplace, shape) for name, shape in SHAPES.items()} | {
    f"quadrature/{name}": partial(quadrature, SHAPES[name]) for name in ("small", "tall", "counts")
}
