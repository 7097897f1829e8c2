"""Seeded frames in the shapes that users bring."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

SMALL = 1_000


@dataclass(frozen=True)
class Workload:
    frame: pd.DataFrame
    response: str
    numeric: list
    factors: list
    family: str = "binomial"
    by: str | None = None
    weights: str | None = None

    @property
    def formula(self):
        return f"{self.response} ~ " + " + ".join(self.factors + self.numeric)


def scaled(rows, options):
    """Small cases keep their size, and large ones never get smaller than those."""
    return max(round(rows * options.scale), min(rows, SMALL))


def small_and_large(builders, large):
    """Two cases from each function of the rows and the seed."""

    def case(build, rows, options):
        return build(scaled(rows, options), options.seed)

    return {
        f"{name}/{size}": partial(case, build, rows)
        for name, build in builders.items()
        for size, rows in {"small": SMALL, "large": large}.items()
    }


def simulate(
    rows, numeric=0, levels=(), *, family="binomial", classes=5, groups=0, text=False, seed=0
):
    """Correlated columns on mixed scales, and factors with uneven level counts.

    Factors are `category` columns, or with `text` strings as `read_csv` gives them.
    """
    rng = np.random.default_rng(seed)
    outputs = classes if family == "multinomial" else 1
    spread = (numeric + len(levels)) ** -0.5
    eta = np.full((rows, outputs), -0.4)
    columns = {}
    common = rng.standard_normal(rows)
    for j in range(numeric):
        z = 0.5 * common + rng.standard_normal(rows)
        eta += z[:, None] * rng.normal(0, spread, outputs)
        columns[f"x{j}"] = (z + j % 3) * 10.0 ** (j % 4 - 1)
    for j, count in enumerate(levels):
        share = np.arange(1, count + 1) ** -0.5
        codes = rng.choice(count, rows, p=share / share.sum())
        eta += rng.normal(0, spread, (count, outputs))[codes]
        column = pd.Series(pd.Categorical.from_codes(codes, [f"l{k:05d}" for k in range(count)]))
        columns[f"f{j}"] = column.astype("str") if text else column
    if family == "multinomial":
        codes = (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
        columns["y"] = pd.Categorical.from_codes(codes, [f"c{k}" for k in range(classes)])
    elif family == "poisson":
        columns["y"] = rng.poisson(np.exp(0.5 * eta[:, 0]))
    else:
        columns["y"] = (eta[:, 0] + rng.logistic(size=rows) > 0).astype(np.int64)
    if groups:
        columns["group"] = rng.integers(groups, size=rows)
    return Workload(
        pd.DataFrame(columns),
        "y",
        [f"x{j}" for j in range(numeric)],
        [f"f{j}" for j in range(len(levels))],
        family,
        "group" if groups else None,
    )
