"""Margins and effects beside the marginaleffects package, and their growth with the levels."""

from functools import cached_property, lru_cache, partial

import numpy as np
import statsmodels.formula.api as smf

import pdlogit  # noqa: F401  It registers the accessor.
from benchmarks import data
from benchmarks.timing import Case, Side

GOAL = 5
LEVELS = 500
#: Ours, then the same call of the peer: its function and its options.
CALLS = {
    "margins": (lambda fit: fit.margins("f0"), "avg_predictions", {"variables": "f0", "by": "f0"}),
    "margins_by": (lambda fit: fit.margins(by="f1"), "avg_predictions", {"by": "f1"}),
    "effects": (lambda fit: fit.marginal_effects(), "avg_slopes", {}),
    "slope_by": (
        lambda fit: fit.marginal_effects("x0", by="f0"),
        "avg_slopes",
        {"variables": "x0", "by": "f0"},
    ),
    "ratio": (
        lambda fit: fit.marginal_effects("f0", scale="ratio"),
        "avg_comparisons",
        {"variables": "f0", "comparison": "ratioavg"},
    ),
    "change": (
        lambda fit: fit.marginal_effects("x0", change={"x0": 2}),
        "avg_comparisons",
        {"variables": {"x0": lambda x: np.column_stack([x, x + 2])}},
    ),
}


@lru_cache(maxsize=1)
class Subject:
    def __init__(self, rows, levels, seed):
        workload = data.simulate(rows, 5, list(levels), seed=seed)
        self.frame, self.formula = workload.frame, workload.formula

    def fit(self):
        return self.frame.glm.logit(self.formula)

    @cached_property
    def logit(self):
        return smf.logit(self.formula, self.frame).fit(disp=0)


def estimates(table):
    """The two sides order their rows differently."""
    return np.sort(np.asarray(table["estimate"]))


def beside_the_peer(name, rows, options):
    ours, function, arguments = CALLS[name]
    rows = rows if rows <= 1_000 else int(rows * options.scale)
    subject = Subject(rows, (5, 12), options.seed)

    def theirs(fit):
        import marginaleffects

        return getattr(marginaleffects, function)(fit, **arguments)

    peers = {"marginaleffects": Side(theirs, estimates, lambda: subject.logit)}
    return Case(rows, Side(ours, estimates, subject.fit), peers, GOAL, tolerance=1e-4)


def many_levels(run, options):
    """A hundred times the levels may take twenty times as long, and not a hundred."""
    rows = int(200_000 * options.scale)
    few, many = (Subject(rows, (levels, 12), options.seed) for levels in (5, LEVELS))
    yardstick = {"5 levels": Side(run, setup=few.fit)}
    return Case(rows, Side(run, setup=many.fit), yardstick, goal=20, at_most=True)


CASES = {
    f"{name}/{size}": partial(beside_the_peer, name, rows)
    for size, rows in (("small", 1_000), ("large", 1_000_000))
    for name in CALLS
} | {
    "levels/margins": partial(many_levels, lambda fit: fit.margins("f0")),
    "levels/effects": partial(many_levels, lambda fit: fit.marginal_effects("f0")),
    "levels/by": partial(many_levels, lambda fit: fit.marginal_effects("x0", by="f0")),
}
