"""Absorbed effects beside pyfixest, with clustered errors, and how their cost grows."""

import tracemalloc
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import pdlogit  # noqa: F401
from benchmarks.data import scaled
from benchmarks.timing import Case, Side

GROWTH_GOAL = 12  # Times as long for ten times the rows and levels, at most.
YEARS = 10


def crossed(rng, rows, *rows_in_a_level):
    """Levels of uneven sizes, which meet at random."""
    counts = (max(rows // size, 2) for size in rows_in_a_level)
    return [rng.choice(count, rows, p=rng.dirichlet(np.full(count, 8))) for count in counts]


def panel(rng, rows):
    return [*crossed(rng, rows, 30, 150), rng.integers(25, size=rows)]


def workers(rng, rows):
    """Workers, firms and years. One in twenty moves each year, and only to a firm nearby."""
    count, firms = rows // YEARS, max(rows // 100, 2)
    moves = (rng.random((count, YEARS)) < 0.05) * rng.integers(-10, 11, (count, YEARS))
    firm = (rng.integers(firms, size=(count, 1)) + moves.cumsum(axis=1)) % firms
    worker, year = np.divmod(np.arange(count * YEARS), YEARS)
    return [worker, firm.ravel(), year]


def trade(rng, rows):
    """Pairs of countries, exporters by year, and importers by year."""
    countries = round((rows / YEARS) ** 0.5)
    exporter, importer, year = np.indices((countries, countries, YEARS)).reshape(3, -1)
    return [exporter * countries + importer, exporter * YEARS + year, importer * YEARS + year]


class Shape(NamedTuple):
    family: str
    rows: int
    factors: object  # From a generator and the number of rows to the codes of each factor.
    goal: float


SHAPES = {
    "linear": Shape("gaussian", 3_000_000, panel, 5),
    "logit": Shape("binomial", 2_000_000, lambda rng, rows: crossed(rng, rows, 60, 200), 5),
    "poisson": Shape("poisson", 2_000_000, lambda rng, rows: crossed(rng, rows, 60, 200, 200), 4),
    "small": Shape("binomial", 5_000, lambda rng, rows: crossed(rng, rows, 25, 500), 2),
    "workers": Shape("gaussian", 1_000_000, workers, 2),
    "workers_poisson": Shape("poisson", 300_000, workers, 2),
    "trade": Shape("poisson", 400_000, trade, 2),
}


def simulated(shape, rows, seed):
    """The frame and its formula. One column is correlated with the effects."""
    rng = np.random.default_rng(seed)
    factors = {f"g{k}": codes for k, codes in enumerate(shape.factors(rng, rows))}
    effects = sum(rng.normal(0, 0.4, codes.max() + 1)[codes] for codes in factors.values())
    x = rng.normal(size=(4, len(effects)))
    x[0] += effects
    eta = np.array([0.3, -0.3, 0.2, 0]) @ x + effects
    draws = {
        "gaussian": lambda: rng.normal(eta),
        "binomial": lambda: (rng.logistic(eta) > 0).astype(np.int64),
        "poisson": lambda: rng.poisson(np.exp(eta + 1)),
    }
    numbers = {f"x{j}": column for j, column in enumerate(x)}
    frame = pd.DataFrame(numbers | factors | {"y": draws[shape.family]()})
    return frame, f"y ~ {' + '.join(numbers)} | {' + '.join(factors)}"


def ours(family, frame, formula):
    return frame.glm.fit(formula, family, cluster="g0").tidy().estimate.to_numpy()


def with_pyfixest(family, frame, formula):
    import pyfixest

    fitters = {"gaussian": pyfixest.feols, "poisson": pyfixest.fepois}
    fitter = fitters.get(family, partial(pyfixest.feglm, family="logit"))
    return fitter(formula, frame, vcov={"CRV1": "g0"}).coef().to_numpy()


def peak_memory(run, seconds):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f} MB"


def fit(shape, options):
    rows = shape.rows if shape.rows < 10_000 else scaled(shape.rows, options)
    frame, formula = simulated(shape, rows, options.seed)
    side, peer = (
        Side(partial(fitter, shape.family, frame, formula), lambda slopes: slopes[:3])
        for fitter in (ours, with_pyfixest)
    )
    note = partial(peak_memory, side.run)
    return Case(len(frame), side, {"pyfixest": peer}, shape.goal, tolerance=1e-5, note=note)


def growth(shape, options):
    rows = scaled(shape.rows, options)
    large, small = (
        Side(partial(ours, shape.family, *simulated(shape, size, options.seed)))
        for size in (rows, rows // 10)
    )
    return Case(rows, large, {"a tenth of the rows": small}, GROWTH_GOAL, at_most=True)


CASES = {f"fit/{name}": partial(fit, shape) for name, shape in SHAPES.items()} | {
    f"growth/{name}": partial(growth, SHAPES[name])
    for name in ("linear", "logit", "poisson", "workers")
}
